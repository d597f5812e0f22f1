"""The table of everything that was tried."""

from contextlib import suppress
from typing import Any

from markupsafe import Markup

from tuners import analysis
from tuners.advice.listings import rounded
from tuners.advice.wording import Listing, counted, estimate
from tuners.analysis.arms import BREAKS
from tuners.analysis.effects import recommended
from tuners.errors import TunerError
from tuners.models.kind import Kind, kind
from tuners.models.measure import Measure
from tuners.models.pareto import pareto_ids
from tuners.report.section import Section
from tuners.space import Params, flatten
from tuners.study import Study

MOST_ARMS = 2000
MOST_CELLS = 100_000
MOST_MEASURES = 5  # each is a column
ROOM = 120  # the letters across the page, in a wide font
SMALL = 0.8  # the width of a letter in small print
PADDING = 2  # of a column, in letters


def arms(study: Study) -> Section | None:
    """Each distinct set of parameters, best first."""
    history, found = study.history, analysis.arms(study)
    if not history.trials:
        return None
    measures, best = [], None
    with suppress(TunerError):
        measures = Measure.all(history)[:MOST_MEASURES]
        best = recommended(study)
    modelled, names = bool(measures) and history.noisy, history.space.flat_names
    front = set(pareto_ids(history) if history.goals.separate else ())
    found.sort(key=lambda arm: (arm.params != best, front.isdisjoint(t.id for t in arm.trials)))
    shown = found[: min(MOST_ARMS, MOST_CELLS // (4 + len(measures) + len(names)))]
    header = ["trial", "status", *names, *(measure.name for measure in measures)]
    rows = []
    for arm in shown:
        params = flatten(rounded(history.space, arm.params))
        row: list[Any] = [_trial_ids(arm), _status(arm, best, front, history.definition.safety)]
        row += [params.get(name, "") for name in names]
        for measure in measures:
            interval = arm.estimates.get(measure.name)
            row.append(stacked(*estimate(interval, measure.percent)) if interval else "")
        if modelled:
            own = estimate([arm.measured] * 3, measures[0].percent)[0]
            row.append(stacked(own, counted(arm.readings, "reading")) if arm.readings else "")
        rows.append(row)
    listing = fitted(Listing(header + ["measured"] * modelled, rows), slice(2, 2 + len(names)))

    order = ", the front first" if front else ", best first" * bool(measures)
    text = f"{counted(len(found), 'distinct set')} of parameters{order}."
    if modelled:
        text += (
            " Estimates and their 90% intervals are the model's, which also learns from the "
            f"others. The measured {measures[0].name} is a plain mean, with more luck in it."
        )
    if any(arm.safety < history.definition.safety for arm in shown):
        text += " One in breach probably breaks a guardrail; one in doubt may."
    if len(shown) < len(found):
        text += f" The first {len(shown):,} are shown; tuners export writes them all."
    title = "Every trial" if kind(history) is Kind.SEARCH else "Every arm"
    return Section(title, text, tables=[("", listing)])


def fitted(listing: Listing, parameters: slice) -> Listing:
    """The table; if it is wider than the page, with the `parameters` in one cell that wraps."""
    header, rows = listing
    if sum(max(map(_width, column)) + PADDING for column in zip(header, *rows, strict=True)) < ROOM:
        return listing

    def merged(row: list[Any], cell: str) -> list[Any]:
        return [*row[: parameters.start], cell, *row[parameters.stop :]]

    def pairs(row: list[Any]) -> str:
        given = zip(header[parameters], row[parameters], strict=True)
        return ", ".join(f"{name}={value}" for name, value in given if value != "")

    return Listing(merged(header, "parameters"), [merged(row, pairs(row)) for row in rows])


def _width(cell: Any) -> float:
    """The letters of its longest word, since text wraps; small print does not, but is narrower."""
    figure, _, detail = (f"{cell:.6g}" if isinstance(cell, float) else str(cell)).partition(
        "<small>"
    )
    words = Markup(figure).striptags() if isinstance(cell, Markup) else figure
    lines = detail.removesuffix("</small>").splitlines()
    return max([0, *map(len, words.split()), *(SMALL * len(line) for line in lines)])


def stacked(figure: str, detail: str) -> str:
    """A figure over its interval or another detail, in small print."""
    detail = detail.replace(" to ", " to\n")
    return Markup("{}<small>{}</small>").format(figure, detail) if detail else figure


def _trial_ids(arm: analysis.Arm) -> str:
    ids = [str(trial.id) for trial in arm.trials]
    return ", ".join(ids if len(ids) < 3 else [ids[0], "…", ids[-1]]) or "control"


def _status(arm: analysis.Arm, best: Params | None, front: set[int], safety: float) -> str:
    if arm.params == best:
        return Markup("<b>recommended</b>")
    if not arm.trials:
        return ""
    if arm.readings and arm.safety < safety:
        return "in doubt" if arm.safety >= BREAKS else "breach"
    if arm.readings:
        return "on the front" * any(trial.id in front for trial in arm.trials)
    trial = arm.trials[-1]
    if trial.state == "stopped" and trial.curve:
        return f"stopped at step {max(trial.curve)}"
    return f"failed: {trial.note:.200}" if trial.state == "failed" else trial.state
