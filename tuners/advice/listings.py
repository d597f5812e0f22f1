"""What is shown of a recommendation, the same in the terminal, a notebook and the report."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias

from tuners.advice import wording
from tuners.advice.verdict import Recommendation
from tuners.advice.wording import Listing
from tuners.core.history import History
from tuners.core.readings import summarise
from tuners.models.kind import Kind, kind
from tuners.models.pareto import pareto_ids
from tuners.models.results import best_row
from tuners.space import Params, Space, flatten
from tuners.space.parameters import Float

Rounding: TypeAlias = Callable[[Params], Params]

MOST_ROWS = 10  # of segments, of the front and of findings, where room is short
RESOLUTION = 300  # a parameter is shown to one part in this many of its range


def account(history: History, best: Recommendation) -> Iterator[str | Listing]:
    """The paragraphs and tables that follow the headline, where room is short."""
    if progress := wording.proof_line(best):
        yield progress
    yield parameters(history, best)
    yield metrics(history, best)
    yield from _first_rows(wording.segment_listing(best, history.goals), "segments")
    if history.goals.separate:
        yield from _first_rows(front(history), "trials on the front")
    yield from wording.finding_lines(best.findings, MOST_ROWS)


def parameters(history: History, best: Recommendation, shown: Rounding = dict) -> Listing:
    """The recommended parameters, beside the control's or the best measured trial's."""
    sides = {title: history.params(trial) for title, trial in _trials(history, best).items()}
    sides = sides or {"recommended": best.params, "control": history.space.control or {}}
    return wording.parameter_listing({title: shown(side) for title, side in sides.items()})


def metrics(history: History, best: Recommendation) -> Listing:
    """The model's figures; and in a search, what the trials themselves measured."""
    header, rows = wording.metric_listing(best, history.goals)
    trials = _trials(history, best)
    for trial in reversed(trials.values()):
        readings = history.trial(trial).readings
        header.insert(1, f"measured in trial {trial}")
        for row in rows:
            row.insert(1, summarise(readings[row[0]])[0] if row[0] in readings else "")
    if len(trials) == 1 and not history.noisy:  # an estimate would only blur the reading
        return Listing([*header[:2], header[-1]], [[*row[:2], row[-1]] for row in rows])
    return Listing(header, rows)


def front(history: History, shown: Rounding = dict) -> Listing:
    """The trials that no other beats in every goal, with their latest readings."""
    goals, names = list(history.goals.separate), history.space.flat_names
    rows = []
    for trial in map(history.trial, pareto_ids(history)):
        readings = [summarise(trial.readings[g])[0] if g in trial.readings else "" for g in goals]
        params = flatten(shown(trial.params))
        rows.append([trial.id, *readings, *(params.get(name, "") for name in names)])
    return Listing(["trial on the front", *goals, *names], rows)


def rounded(space: Space, params: Params) -> Params:
    """Each real number as text, with no more digits than its range gives meaning to."""
    return {name: _rounded(space.parameters.get(name), value) for name, value in params.items()}


def _rounded(parameter: Any, value: Any) -> Any:
    if isinstance(value, Mapping):
        return {part: _rounded(Float(0, 1), share) for part, share in value.items()}
    if not isinstance(parameter, Float):
        return value
    width = parameter.high - parameter.low
    if value and width and not parameter.step:
        decimals = math.ceil(math.log10(RESOLUTION) - math.log10(width))
        own = 2 - math.floor(math.log10(abs(value)))  # for three digits
        value = round(value, max(decimals, own if parameter.log else min(own - 1, decimals + 3)))
    return f"{value:z.12g}"


def _trials(history: History, best: Recommendation) -> dict[str, int]:
    """In a search, the recommended trial, and the best measured one if that is another."""
    if kind(history) is not Kind.SEARCH or best.trial is None:
        return {}
    trials = {f"recommended: trial {best.trial}": best.trial}
    if history.goals.separate or (row := best_row(history)) is None:
        return trials
    luckiest = history.observations[row].trial
    if history.params(luckiest) == best.params:
        return {f"best measured: trial {luckiest}": luckiest}
    return trials | {f"best measured: trial {luckiest}": luckiest}


def _first_rows(listing: Listing, what: str) -> Iterator[str | Listing]:
    if listing.rows:
        yield Listing(listing.header, listing.rows[:MOST_ROWS])
    if len(listing.rows) > MOST_ROWS:
        yield f"These are {MOST_ROWS} of {len(listing.rows):,} {what}. The report lists them all."
