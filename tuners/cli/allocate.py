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
    from tuners.advice.allocation import listing, standings
    from tuners.space import flatten

    arms = standings(open_study(path, name).history, floor)
    if as_json or format == Format.json:
        print_json([asdict(arm) for arm in arms])
    elif format == Format.csv:
        rows = ([*flatten(a.params).values(), *(getattr(a, c) for c in COLUMNS)] for a in arms)
        write_csv([*flatten(arms[0].params), *COLUMNS], rows)
    else:
        table, note = listing(arms)
        print_table(*table)
        say(f"\n{note}")
