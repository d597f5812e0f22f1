"""Where a proof stands, for whoever waits for it."""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np

from bayesopt.distances import find
from bayesopt.numerics import numerics
from tuners.advice import exposure
from tuners.advice.exposure import TICK
from tuners.advice.wording import duration
from tuners.core.events import Held
from tuners.core.history import CONTROL, History
from tuners.core.labels import MONDAY
from tuners.models.measure import Measure
from tuners.models.posterior import Posterior
from tuners.space import Params


@dataclass(frozen=True)
class Proof:
    """How far a candidate has come.

    Attributes:
        days: For how long it has readings of its own.
        days_needed: The study's `proof_days`.
        awaiting: What is still missing, in words. It is empty once the candidate is proved.
        days_left: How many more days of rounds a verdict should take, with each metric's delay.
        expected: The date of the last of those rounds, if rounds are labelled with dates.
    """

    days: float
    days_needed: float
    awaiting: list[str]
    days_left: float
    expected: str | None


@numerics()
def progress(history: History, held: Held) -> Proof:
    point, timeline = np.array([history.space.encode(held.params)]), history.timeline()
    days = {m: float(exposure.own_days(history, point, m)[0]) for m in history.goals.metrics}
    awaiting, left = [], 0.0
    for metric, own in days.items() if not held.proved else ():
        own_needed, needed = exposure.days_needed(history, metric)
        own_missing, missing = own_needed - own, needed - exposure.study_days(history, metric)
        if max(own_missing, missing) > TICK:
            late = exposure.delay(history, metric)
            lateness = f", which comes {duration(late)} late" * (late > TICK)
            awaiting.append(f"another {duration(max(own_missing, missing))} of {metric}{lateness}")
            # Its first late reading arrives a whole delay after it was first served.
            wait = max(0.0, late - max(days.values())) * (own_missing > TICK)
            left = max(left, own_missing + wait, missing)
    if not (held.proved or awaiting):
        awaiting, left = ["clearer readings"], history.definition.period_days
    end = float((timeline.starts + timeline.lengths).max(initial=0))
    expected = (MONDAY + timedelta(end + left - TICK)).date() if timeline.dated and left else None
    return Proof(
        days=min(days[metric] for metric in history.goals.weights),
        days_needed=history.definition.proof_days,
        awaiting=awaiting,
        days_left=left,
        expected=expected.isoformat() if expected else None,
    )


@numerics()
def measured(history: History, params: Params) -> dict[str, float]:
    """By metric, the mean of these parameters' own readings, in the units that people read."""
    point = np.array([history.space.encode(params)])
    table, found = history.table(), {}
    for metric in history.goals.metrics:
        rows = (find(table.points, point) >= 0) & (table.trials != CONTROL)
        if history.space.control:
            rows &= exposure.own_rows(history, metric)
        if rows.any() and Posterior.of(history).response(metric):
            measure = Measure.of(history, Posterior.of(history).worst_segment(metric, point))
            means = measure.readings(table).means[rows]
            if len(means := means[np.isfinite(means)]):
                found[metric] = float((means / len(means)).sum())
    return found
