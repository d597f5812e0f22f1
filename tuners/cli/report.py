"""`tuners report`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tuners.cli.shared import Name, StudyPath, open_study, say

if TYPE_CHECKING:
    from tuners.study import Study

Page = Annotated[Path, typer.Option("--output", "-o", help="Where to write the report.")]


def report(
    path: StudyPath,
    output: Page = Path("report.html"),
    title: Annotated[str | None, typer.Option(help="The page's heading.")] = None,
    name: Name = None,
) -> None:
    """Write one self-contained HTML page: the verdict, and the evidence for it."""
    write_report(open_study(path, name), output, title)


def write_report(study: "Study", output: Path, title: str | None) -> None:
    from rich.console import Console

    from tuners.report import write

    with Console(stderr=True).status("Fitting and drawing"):  # silent unless on a terminal
        write(study, output, title)
    say(f"Wrote {output}.")
