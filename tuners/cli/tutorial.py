"""`tuners tutorial`: the published Thompson sampling experiments, played with our samplers."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console
from rich.progress import track
from rich.table import Table

from tuners.errors import TunerError, unknown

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
    from tuners.benchmarks.tutorial.figure import regret_figure

    results: dict[str, dict[str, Curve]] = {name: {} for name in problem or EXPERIMENTS}
    if strange := results.keys() - EXPERIMENTS.keys():
        raise unknown("problem", min(strange), EXPERIMENTS)
    if output.suffix.lower() not in {".png", ".svg", ".pdf"} or not output.parent.is_dir():
        raise TunerError(f"--output must be a .png, .svg or .pdf in an existing folder: {output}.")

    stderr = Console(stderr=True)
    jobs = [(name, agent) for name in results for agent in EXPERIMENTS[name].runs]
    for name, agent in track(jobs, "Playing", console=stderr, disable=not stderr.is_terminal):
        experiment = EXPERIMENTS[name]
        results[name][agent] = simulate(
            experiment,
            AGENTS[agent],
            runs=runs or max(2, round(experiment.runs[agent] * (QUICK_SHARE if quick else 1))),
            until=QUICK_PERIODS if quick else experiment.last_checkpoint,
            seed=seed,
        )
    for name, curves in results.items():
        Console().print(_table(EXPERIMENTS[name], curves))
    regret_figure(results).savefig(output, dpi=110)
    typer.echo(f"Regret per period ± standard error, the paper's in brackets. Wrote {output}.")


def _table(experiment: "Experiment", curves: "dict[str, Curve]") -> Table:
    periods = next(iter(curves.values())).checkpoints
    headings = ["agent", "runs", *(f"t = {period}" for period in periods), "ms"]
    table = Table(*headings, title=experiment.title, box=None, padding=(0, 1, 0, 0))
    for agent, curve in curves.items():
        published = dict(zip(periods, experiment.published.get(agent, ()), strict=False))
        cells = [
            "{:.4f}±{:.4f}".format(*curve.at(period))
            + (f" ({published[period]})" if published else "")
            for period in periods
        ]
        runs, milliseconds = curve.regret.shape[1], 1000 * curve.seconds_per_period
        table.add_row(agent, str(runs), *cells, f"{milliseconds:.2f}")
    return table
