"""Putting the page together."""

import os
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar

from jinja2 import Environment, PackageLoader, StrictUndefined

from tuners import notebook, plots, wording
from tuners.ab.checks import findings
from tuners.errors import TunerError
from tuners.plots.style import check_suffix
from tuners.report import sections
from tuners.report.pictures import page_style, picture
from tuners.study import Study

T = TypeVar("T")

_TEMPLATES = Environment(
    loader=PackageLoader("tuners.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["table"] = notebook.table


def render(study: Study, title: str | None = None) -> str:
    """The page, with the parts that apply to this study."""
    history = study.history
    with page_style():
        opening = _if_possible(_opening, study)
        parts = [_if_possible(section, study) for section in sections.ALL]
    return _TEMPLATES.get_template("report.html").render(
        title=title or f"Tuning {', '.join(history.goals.weights)}",
        aim=wording.aim(history.goals),
        tally=wording.tally(history),
        method=history.definition.method["name"],
        written=datetime.now(UTC),
        opening=opening,
        sections=[part for part in parts if part],
        findings=findings(study),
        has_rounds=any(row.readings and row.round >= 0 for row in history.observations),
        space=wording.space_listing(history.space),
    )


def write(study: Study, path: str | os.PathLike[str], title: str | None = None) -> None:
    """Write the page. The name must end in .html, so that a slip cannot overwrite a study."""
    check_suffix(path, ["html", "htm"])
    page = render(study, title)
    try:
        Path(path).write_text(page, encoding="utf-8", errors="xmlcharrefreplace")
    except OSError as error:
        raise TunerError(f"Cannot write {path}: {error.strerror}. Pick another path.") from None


def _opening(study: Study) -> dict[str, Any]:
    best, history = study.recommend(), study.history
    sides = {"recommended": best.params, "control": history.space.control}
    return {
        "best": best,
        "parameters": wording.parameter_listing(sides),
        "metrics": wording.metric_listing(best, history.goals),
        "lifts": best.lifts and picture(plots.plot_lifts(study), "The lift of each metric"),
    }


def _if_possible(build: Callable[[Study], T], study: Study) -> T | None:
    """A part that lacks its data says so with a TunerError, and is left out."""
    with suppress(TunerError):
        return build(study)
    return None
