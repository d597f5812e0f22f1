"""`tuners allocate`: how to split the traffic among the arms."""

from dataclasses import asdict
from typing import Annotated

import typer

from tuners.cli.shared import (
    AsJson,
    Format,
    Name,
    StudyPath,
    open_study,
    print_json,
    print_table,
    say,
    write_csv,
)

COLUMNS = ["share", "chance_best", "expected_loss", "chance_safe", "is_control"]


def allocate(
    path: StudyPath,
    floor: Annotated[
        float | None, typer.Option(help="The least share of a safe arm.  [default: 0.01]")
    ] = None,
    format: Annotated[Format, typer.Option(help="csv and json are for programs.")] = Format.table,
    as_json: AsJson = False,
    name: Name = None,
) -> None:
    """Share traffic among the arms by their chance of being best."""
    from tuners.advice.allocation import BREACH, standings
    from tuners.space import flatten

    arms = standings(open_study(path, name).history, floor)
    if as_json or format == Format.json:
        print_json([asdict(arm) for arm in arms])
        return
    parameters = list(flatten(arms[0].params))
    if format == Format.csv:
        rows = ([*flatten(a.params).values(), *(getattr(a, c) for c in COLUMNS)] for a in arms)
        write_csv([*parameters, *COLUMNS], rows)
        return
    print_table(
        [*parameters, "share", "chance best", "expected loss", "chance safe", ""],
        (
            [
                *flatten(arm.params).values(),
                f"{arm.share:.1%}",
                f"{arm.chance_best:.1%}",
                "-" if arm.chance_safe < BREACH else f"{arm.expected_loss:.2g}",
                f"{arm.chance_safe:.1%}",
                "control" if arm.is_control else "unsafe" if arm.chance_safe < BREACH else "",
            ]
            for arm in sorted(arms, key=lambda arm: -arm.share)
        ),
    )
    unit = "percent of control" if any(arm.is_control for arm in arms) else "the goal's own units"
    say(f"\nExpected loss is what settling on that arm now would cost, in {unit}.")
