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
    from tuners.space import tabulate

    arms = standings(open_study(path, name).history, floor)
    if as_json or format == Format.json:
        print_json([asdict(arm) for arm in arms])
    elif format == Format.csv:
        names, cells = tabulate(arm.params for arm in arms)
        shares = ([getattr(arm, column) for column in COLUMNS] for arm in arms)
        write_csv([*names, *COLUMNS], (a + b for a, b in zip(cells, shares, strict=True)))
    else:
        table, note = listing(arms)
        print_table(*table)
        say(f"\n{note}")
