"""`tuners export` and `tuners import`."""

import io
import json
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from tuners.cli.daily import pairs_of
from tuners.cli.shared import Name, StudyPath, open_study, say, write_csv
from tuners.errors import TunerError
from tuners.files import write_text

MOST_BYTES = 2**30
TABLES = (".csv", ".tsv", ".gz", ".xlsx", ".parquet", ".jsonl")


class Export(StrEnum):
    json = "json"
    csv = "csv"


def export(
    path: StudyPath,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="By default, standard output.")
    ] = None,
    format: Annotated[
        Export | None,
        typer.Option(help="json: the whole study, for `tuners import`. csv: one row per reading."),
    ] = None,
    name: Name = None,
) -> None:
    """Write a study out: whole, as JSON, or its trials and readings as CSV."""
    from tuners.core.flat import records

    study, content = open_study(path, name), io.StringIO()
    if format == Export.csv or (not format and output and output.suffix.lower() == ".csv"):
        write_csv(*records(study.history), content)
    else:
        content.write("[\n" + ",\n".join(map(json.dumps, study.events)) + "\n]\n")
    if output is None:
        sys.stdout.write(content.getvalue())
        return
    write_text(output, content.getvalue())
    say(f"Wrote {len(study.history.trials)} trials to {output}.")


def import_(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="A table of trials, or from `tuners export`.")
    ],
    path: StudyPath,
    column: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=TITLE", help="The column of a parameter or a metric."),
    ] = None,
    name: Name = None,
) -> None:
    """Add a table of earlier trials to a study; or store an exported study in a new place.

    The table may come from Optuna, scikit-learn or Weights & Biases.
    """
    from tuners.study import Study

    if file.suffix.lower() in TABLES or column:
        tally = open_study(path, name).add_table(file, pairs_of(column or []))
        counts = ", ".join(f"{count} {end}" for end, count in tally.items())
        say(f"Read {sum(tally.values())} trials: {counts}.")
    else:
        say(
            f"Imported {len(Study.from_events(read_json(file), path, name).history.trials)} trials."
        )


def read_json(file: Path) -> Any:
    if file.stat().st_size > MOST_BYTES:
        raise TunerError(f"{file} is over the limit of {MOST_BYTES:,} bytes.")
    try:
        return json.loads(file.read_bytes())
    except (ValueError, RecursionError) as error:
        raise TunerError(f"{file} is not valid JSON: {error}.") from None
