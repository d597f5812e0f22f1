"""Arguments and output that several commands share."""

import csv
import json
import re
import shlex
import sys
from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any, TextIO

import typer

if TYPE_CHECKING:
    from tuners.study import Study

# Variables of the environment that we set for ourselves, as the user had them.
USERS_SETTINGS: dict[str, str | None] = {}


def unmasked(context: typer.Context, argument: str | None) -> str | None:
    """The callback of an argument that may be a URL, which gets its password back here."""
    return (context.obj or {}).get(argument, argument)


StudyPath = Annotated[
    str,
    typer.Argument(
        metavar="STUDY", help="The study's file, or a postgresql:// URL.", callback=unmasked
    ),
]
Name = Annotated[str | None, typer.Option(help="Which study, in a database that holds several.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


def open_study(path: str, name: str | None = None) -> "Study":
    from tuners.study import Study

    return Study.open(path, name)


def command_for(verb: str, path: str, name: str | None) -> str:
    """The start of a command to suggest. A URL may hold a password, so it is never echoed."""
    place = "URL" if ":/" in path[2:] else shlex.quote(path)
    return f"tuners {verb} {place}" + (f" --name {shlex.quote(name)}" if name else "")


def say(text: str = "") -> None:
    print(printable(text))


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """No cell is ever cut short, since a weight with missing digits would be served wrong."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for title in header:
        table.add_column(Text(printable(title)), no_wrap=True)
    for row in rows:
        table.add_row(*(Text(printable(show(cell))) for cell in row))
    Console(width=10**5).print(table)


def write_csv(
    header: Sequence[str], rows: Iterable[Sequence[Any]], to: TextIO | None = None
) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    csv.writer(to or sys.stdout, lineterminator="\n").writerows(
        [
            f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[=+\-@]", cell) else cell
            for cell in row
        ]
        for row in (header, *rows)
    )


def show(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def printable(text: str) -> str:
    """A name from a file must not be able to steer the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)
