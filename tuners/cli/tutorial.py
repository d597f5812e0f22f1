"""`tuners tutorial`: the published Thompson sampling experiments, played with our samplers."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tuners.checking import only_keys
from tuners.cli.shared import print_table, say
from tuners.errors import TunerError
from tuners.files import check_outputs
from tuners.progress import tracked

if TYPE_CHECKING:
    from tuners.benchmarks.tutorial import Curve, Experiment

QUICK_PERIODS, QUICK_SHARE = 250, 0.25


def tutorial(
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The picture: .png, .svg or .pdf.")
    ] = Path("tutorial.png"),
    problem: Annotated[
        list[str] | None, typer.Option(help="Only this problem, such as binary-paths. Repeatable.")
    ] = None,
    agent: Annotated[
        list[str] | None, typer.Option(help="Only this agent, such as laplace. Repeatable.")
    ] = None,
    quick: Annotated[
        bool, typer.Option("--quick", help="Fewer, shorter runs: seconds, not minutes.")
    ] = False,
    runs: Annotated[
        int | None, typer.Option(min=2, max=10_000, help="Runs for every agent.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Reproduce the regret curves of "A Tutorial on Thompson Sampling"."""
    from tuners.benchmarks.tutorial import AGENTS, EXPERIMENTS, simulate
    from tuners.plots import style
    from tuners.plots.tutorial import regret_figure

    only_keys(dict.fromkeys(problem or ()), EXPERIMENTS, "problem")
    only_keys(dict.fromkeys(agent or ()), AGENTS, "agent")
    jobs = [
        (name, player)
        for name in dict.fromkeys(problem or EXPERIMENTS)
        for player in EXPERIMENTS[name].runs
        if player in (agent or AGENTS)
    ]
    if not jobs:
        raise TunerError("None of these agents plays those problems; leave out --agent.")
    style.check_suffix(output)
    check_outputs(output)

    results: dict[str, dict[str, Curve]] = {name: {} for name, _ in jobs}
    for name, player in tracked(jobs, "Agents"):
        experiment = EXPERIMENTS[name]
        results[name][player] = simulate(
            experiment,
            AGENTS[player],
            runs=runs or max(2, round(experiment.runs[player] * (QUICK_SHARE if quick else 1))),
            until=QUICK_PERIODS if quick else experiment.last_checkpoint,
            seed=seed,
        )
    for name, curves in results.items():
        _print(EXPERIMENTS[name], curves)
    style.save(regret_figure(results), output)
    say(f"Regret per period +/- standard error, the paper's in brackets. Wrote {output}.")


def _print(experiment: "Experiment", curves: "dict[str, Curve]") -> None:
    periods = next(iter(curves.values())).checkpoints
    rows = []
    for agent, curve in curves.items():
        published = dict(zip(periods, experiment.published.get(agent, ()), strict=False))
        cells = [
            "{:.4f} +/- {:.4f}".format(*curve.at(period))
            + (f" ({published[period]})" if published else "")
            for period in periods
        ]
        runs, milliseconds = curve.regret.shape[1], 1000 * curve.seconds_per_period
        rows.append([agent, runs, *cells, f"{milliseconds:.2g}"])
    say(experiment.title)
    print_table(["agent", "runs", *(f"t = {period}" for period in periods), "ms a period"], rows)
    say()
