"""`tuners compare`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tuners.cli.own_code import BOUNDS_HELP, parse_function, parse_method, refuse_idle_bounds
from tuners.cli.shared import print_table, say, write_csv
from tuners.files import check_outputs, replacing

if TYPE_CHECKING:
    from tuners.benchmarks.comparing import Median

METHOD_HELP = (
    "A name with any settings, such as 'ga encoding=binary'; your own module:Class; or an Optuna "
    "sampler, such as optuna:TPESampler."
)
PROBLEM_HELP = "Such as feed, ackley-10 or branin-noisy; or file.py:function, to minimise."


def compare(
    method: Annotated[
        list[str] | None, typer.Option("--method", "-m", help=f"{METHOD_HELP} Repeatable.")
    ] = None,
    problem: Annotated[
        list[str] | None,
        typer.Option("--problem", "-p", help=f"{PROBLEM_HELP} Repeatable."),
    ] = None,
    bounds: Annotated[list[str] | None, typer.Option(help=BOUNDS_HELP)] = None,
    seeds: Annotated[int, typer.Option(help="Runs of each method on each problem.")] = 5,
    trials: Annotated[int, typer.Option(help="Trials in each run.")] = 48,
    batch: Annotated[
        int | None, typer.Option(help="Trials asked at once. [default: 1; 8 a day on the feed]")
    ] = None,
    shift: Annotated[bool, typer.Option(help="Move each function's optimum with the seed.")] = True,
    workers: Annotated[int | None, typer.Option(help="Processes. [default: all cores]")] = None,
    csv: Annotated[Path | None, typer.Option(help="Write a row for each run here.")] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="Draw the regret curves: .png, .svg, .pdf."),
    ] = None,
) -> None:
    """Race methods on test problems, or on a function of your own."""
    from tuners.benchmarks import comparing

    check_outputs(csv, output)
    refuse_idle_bounds(problem or [], bounds)
    problems = [parse_function(text, bounds) for text in problem or comparing.DEFAULT_PROBLEMS]
    if output:
        from tuners import plots

        plots.style.check_suffix(output)
    comparison = comparing.compare(
        [parse_method(text) for text in method or comparing.DEFAULT_METHODS],
        problems,
        seeds=seeds,
        trials=trials,
        batch=batch,
        shift=shift,
        workers=workers,
    )
    print_table(
        ["problem", "method", "final regret", "cumulative regret", "seconds"],
        ([*row[:2], *map(_with_interval, row[2:])] for row in comparison.summary()),
    )
    spread = "90% interval" if seeds >= 5 else "range"
    say(f"\nMedian [{spread}] over {seeds} seeds, after {trials} trials. Lower is better.")
    for own in problems:
        if not isinstance(own, str) and own.argmin is None:
            say(f"The regret on {own.name} is the gap to the least value that any run found.")
    if csv:
        records = comparison.records()
        with replacing(csv) as draft, draft.open("w", encoding="utf-8", newline="") as file:
            write_csv([*records[0]], ([*record.values()] for record in records), file)
        say(f"Wrote {csv}.")
    if output:
        plots.save(plots.plot_regrets(comparison), output)
        say(f"Wrote {output}.")


def _with_interval(figure: "Median") -> str:
    median, low, high = (f"{x:.0f}" if 1e3 <= x < 1e6 else f"{x:.3g}" for x in figure)
    return f"{median} [{low}, {high}]"
