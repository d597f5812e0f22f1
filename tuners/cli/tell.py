"""`tuners tell`."""

from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tuners.cli.shared import (
    AsJson,
    Name,
    StudyPath,
    command_for,
    open_study,
    print_json,
    print_table,
    say,
)
from tuners.errors import TunerError

if TYPE_CHECKING:
    from tuners.core.periods import Period

SHOWN_METRICS = 4  # of a round that has none of the goal and guardrails


def tell(
    path: StudyPath,
    table: Annotated[Path, typer.Argument(help="The results: CSV, JSON lines, xlsx or Parquet.")],
    label: Annotated[str | None, typer.Option(help="The round, if no column names it.")] = None,
    metric: Annotated[str | None, typer.Option(help="The metric, if no column names it.")] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="OURS=THEIRS",
            help="The table's name for a column, metric or bucket, such as trial=arm_id or "
            "control=A. Repeatable, and kept in the study.",
        ),
    ] = None,
    cumulative: Annotated[
        str | None,
        typer.Option(
            metavar="latest|subtract|no", help="What to do with running totals. Kept in the study."
        ),
    ] = None,
    where: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN=VALUE", help="Read only these rows.")
    ] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Correct earlier readings.")] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Accept a round that looks broken.")
    ] = False,
    as_json: AsJson = False,
    name: Name = None,
) -> None:
    """Record a table of results, all or nothing. Telling it twice changes nothing."""
    from tuners.ab import tell_table

    study = open_study(path, name)
    told = tell_table(
        study,
        table,
        label=label,
        metric=metric,
        columns=pairs(column or [], "--column"),
        cumulative=cumulative,
        where=pairs(where or [], "--where"),
        replace=replace,
        force=force,
    )
    if as_json:
        print_json(
            {
                "recorded": [period.label for period in told.rounds],
                "known": [period.label for period in told.known],
                "checks": [asdict(finding) for finding in told.findings],
            }
        )
        return
    if told.known:
        say(f"The study already has the data of {_span(told.known)}.")
    if told.rounds:
        readings = sum(len(row) for period in told.rounds for row in period.readings.values())
        say(f"Recorded {readings:,} readings in {_span(told.rounds)}.\n")
        _print_round(told.rounds[-1], study.history.goals.metrics)
    for finding in told.findings:
        say(f"\nCheck: {finding}")
    say(f"\nNext: {command_for('recommend', path, name)}")


def pairs(options: Iterable[str], flag: str) -> dict[str, str]:
    """Options of the form NAME=VALUE, as a dict."""
    found: dict[str, str] = {}
    for option in options:
        name, equals, value = (part.strip() for part in option.partition("="))
        if not (name and equals and value):
            raise TunerError(f"{flag} takes NAME=VALUE, not {option!r}.")
        if found.setdefault(name, value) != value:
            raise TunerError(f"{flag} gives {name} twice; keep one.")
    return found


def _span(periods: "list[Period]") -> str:
    if len(periods) == 1:
        return str(periods[0])
    return f"{len(periods)} rounds, {periods[0].label!r} to {periods[-1].label!r}"


def _print_round(period: "Period", metrics: list[str]) -> None:
    """The readings as they were understood, so that a misread table shows at once."""
    from tuners.core.readings import summarise

    def cell(bucket: int, metric: str) -> str:
        if metric not in period.readings[bucket]:
            return ""
        mean, error, _ = summarise(period.readings[bucket][metric])
        lift = period.lift(bucket, metric)
        spread = f" +/- {error:.2g}" if error >= 0 else ""
        return f"{mean:.6g}{spread}" + (f" ({lift.mean:+.2f}%)" if lift else "")

    told = list(dict.fromkeys(metric for _, metric in period.cells()))
    shown = [metric for metric in metrics if metric in told] or told[:SHOWN_METRICS]
    rows = [
        [period.buckets.get(bucket, bucket or "control"), *(cell(bucket, m) for m in shown)]
        for bucket in sorted(period.readings, key=lambda bucket: (bucket < 0, abs(bucket)))
    ]
    last = period.through if isinstance(period.through, str) else period.label
    print_table([last or "trial", *shown], rows)
