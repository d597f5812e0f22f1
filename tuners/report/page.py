"""Putting the page together."""

import os
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from tuners import plots
from tuners.ab import findings
from tuners.advice import listings, notebook, wording
from tuners.errors import TunerError
from tuners.files import check_outputs, replacing
from tuners.plots.style import check_suffix
from tuners.report import sections
from tuners.report.pictures import page_style, picture
from tuners.report.section import Section
from tuners.study import Study

_TEMPLATES = Environment(
    loader=PackageLoader("tuners.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["table"] = notebook.table


def render(study: Study, title: str | None = None) -> str:
    """The page as HTML, with the parts that apply to this study.

    Args:
        study: The study.
        title: The page's heading.
    """
    history = study.history
    with page_style():
        opening, parts = _opening(study), list(_sections(study))
    return _TEMPLATES.get_template("report.html").render(
        title=title or f"Tuning {', '.join(history.goals.weights)}",
        aim=wording.aim(history.goals),
        tally=wording.tally(history),
        method=history.definition.method["name"],
        written=datetime.now(UTC),
        opening=opening,
        has_control=bool(history.space.control),
        sections=parts,
        findings=findings(study),
        has_rounds=any(row.readings and row.round >= 0 for row in history.observations),
        space=wording.space_listing(history.space),
    )


def write(study: Study, path: str | os.PathLike[str], title: str | None = None) -> None:
    """Write the page, whole or not at all.

    Args:
        study: The study.
        path: The file, whose name must end in .html.
        title: The page's heading.
    """
    check_suffix(path, ["html", "htm"])
    check_outputs(Path(path))
    page = render(study, title)
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8", errors="xmlcharrefreplace")


def _opening(study: Study) -> dict[str, Any]:
    try:
        best, history = study.recommend(), study.history
    except TunerError as error:
        return {"best": None, "why_not": str(error)}
    return {
        "best": best,
        "verdict": wording.verdict(best),
        "headline": (wording.verdict(best) or wording.headline(best)).capitalize(),
        "proof": wording.proof_line(best),
        "parameters": listings.parameters(history, best, partial(listings.rounded, history.space)),
        "metrics": listings.metrics(history, best),
        "lifts": best.lifts and picture(plots.plot_lifts(study), "The lift of each metric"),
    }


def _sections(study: Study) -> Iterator[Section]:
    for build in sections.builders(study):
        with suppress(TunerError):  # the study lacks what this part needs
            if section := build(study):
                yield section
