"""`tuners compare`."""

import json
import pkgutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tuners.cli.shared import print_table, say, write_csv
from tuners.errors import TunerError
from tuners.files import check_outputs, replacing

if TYPE_CHECKING:
    from tuners.benchmarks.comparing import Median

METHOD_HELP = "A name with any settings, such as 'ga encoding=binary', or your own module:Class."


def compare(
    method: Annotated[
        list[str] | None, typer.Option("--method", "-m", help=f"{METHOD_HELP} Repeatable.")
    ] = None,
    problem: Annotated[
        list[str] | None,
        typer.Option(
            "--problem", "-p", help="Such as feed, ackley-10 or branin-noisy. Repeatable."
        ),
    ] = None,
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
    """Race methods on problems whose best answer is known."""
    from tuners.benchmarks import comparing

    check_outputs(csv, output)
    if output:
        from tuners import plots

        plots.style.check_suffix(output)
    comparison = comparing.compare(
        [parse_method(text) for text in method or comparing.DEFAULT_METHODS],
        problem or comparing.DEFAULT_PROBLEMS,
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
    if csv:
        records = comparison.records()
        with replacing(csv) as draft, draft.open("w", encoding="utf-8", newline="") as file:
            write_csv([*records[0]], ([*record.values()] for record in records), file)
        say(f"Wrote {csv}.")
    if output:
        plots.save(plots.plot_regrets(comparison), output)
        say(f"Wrote {output}.")


def parse_method(text: str) -> Any:
    """What `Study(method=)` takes, from `name key=value ...` or `module:Class`."""
    name, *pairs = text.split() or [""]
    settings = {key: _value(value) for key, _, value in (pair.partition("=") for pair in pairs)}
    if ":" not in name:
        return settings | {"name": name}
    sys.path.append(str(Path.cwd()))  # last, so that no file here can stand in for a library
    try:
        found = pkgutil.resolve_name(name)
        return found(**settings) if isinstance(found, type) else found
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        raise TunerError(
            f"Cannot make the method {text!r} ({error}). Write module:Class, for a module that is "
            "installed or in this folder."
        ) from error


def _value(text: str) -> Any:
    try:
        return json.loads(text.lower())
    except (ValueError, RecursionError):
        return text


def _with_interval(figure: "Median") -> str:
    median, low, high = (f"{x:.0f}" if 1e3 <= x < 1e6 else f"{x:.3g}" for x in figure)
    return f"{median} [{low}, {high}]"
