"""Signs that an experiment, and not its weights, is what the numbers show."""

from collections.abc import Iterator

import numpy as np

from bayesopt.arrays import Array
from bayesopt.distances import find
from tuners.advice.finding import UNLIKELY, Finding
from tuners.advice.scatter import Scatter
from tuners.advice.split import split_mismatch
from tuners.core.flat import round_name
from tuners.core.goals import Guardrail
from tuners.core.history import CONTROL, History
from tuners.core.periods import Period, stored_periods
from tuners.models.habits import WEEK
from tuners.models.measure import Measure
from tuners.models.posterior import Posterior
from tuners.models.regression import BREACH
from tuners.models.results import rounds_in_order
from tuners.models.shifts import shifts

LATEST = 100  # rounds, which are enough to judge the errors by
UNDERSTATED = 2.5  # the true error over the stated one, from which it is worth a warning


def check(history: History) -> list[Finding]:
    """What is wrong with the rounds told so far, the most urgent first."""
    periods = stored_periods(history)
    found = [*_breaches(history)]
    for period in reversed(periods):
        found += split_mismatch(period)
        found += _missing_control(history, period)
    found += _shift(history)
    found += _implausible_errors(history, periods)
    return sorted(found, key=lambda each: ("stop", "broken", "warning").index(each.severity))


def _missing_control(history: History, period: Period) -> Iterator[Finding]:
    told = {metric for _, metric in period.cells()} - period.readings.get(CONTROL, {}).keys()
    missing = [metric for metric in history.goals.metrics if metric in told]
    if missing and history.space.control:
        message = (
            f"There is no control reading of {', '.join(missing)} in {period}, so its buckets "
            "are compared only with each other. Tell the control's under the same label."
        )
        yield Finding("control", "warning", message, period.label)


def _breaches(history: History) -> Iterator[Finding]:
    """Among the trials of the latest round, which may still be serving."""
    rounds, table = rounds_in_order(history), history.table()
    if not (rounds and history.goals.guardrails):
        return
    index, rows = rounds[-1]
    ids = [i for i in table.trials[rows].tolist() if i > 0 and history.trial(i).state == "done"]
    ids = [i for i in ids if not history.space.is_control(history.params(i))]
    posterior, points = Posterior.of(history), history.points(ids)
    for rail in history.goals.guardrails if ids else ():
        for row in np.flatnonzero(posterior.chance_of_holding(rail, points) < BREACH):
            measure = Measure.of(history, posterior.worst_segment(rail.metric, points[[row]]))
            message = (
                f"Stop {_name(history, ids[row])} today: its {measure.name} clearly breaks "
                f"'{rail}'. {_readings(measure, rail, points[row])}"
            )
            yield Finding("guardrail", "stop", message, history.rounds[index].label, ids[row])


def _name(history: History, trial_id: int) -> str:
    bucket = history.trial(trial_id).bucket
    return f"trial {trial_id}" + (f" in bucket {bucket}" if bucket else "")


def _readings(measure: Measure, rail: Guardrail, point: Array) -> str:
    """What the arm's own rounds showed, in the units of the guardrail."""
    table, percent = measure.history.table(), rail.relative and measure.percent
    column = measure.readings(table) if percent else table.column(measure.name)
    own = column.means[(find(table.points, point[None]) >= 0) & ~np.isnan(column.means)]
    if not len(own):
        return "That follows from the readings of its neighbours."
    worst = own[rail.slack(own).argmin()]
    shown = f"{worst:+.2f}%" if percent else f"{worst:.4g}"
    return (
        f"It read {shown}." if len(own) == 1 else f"Its worst of {len(own)} readings was {shown}."
    )


def _shift(history: History) -> Iterator[Finding]:
    """Reported for as long as it holds a verdict back."""
    if (ages := shifts(history)) and ages[0] < 2 * WEEK:
        timeline = history.timeline()
        since = (
            timeline.starts + timeline.lengths / 2
            > (timeline.starts + timeline.lengths).max() - ages[0]
        )
        first = int(np.where(since, timeline.starts, np.inf).argmin())
        message = (
            f"The effect of the parameters shifted around round {round_name(history, first)!r}, as "
            "when another launch changes the product. Earlier readings now count for less, and "
            "prove nothing; the search goes on from the new ones."
        )
        yield Finding("shift", "warning", message)


def _implausible_errors(history: History, periods: list[Period]) -> Iterator[Finding]:
    for metric in history.goals.metrics:
        # Different weights can only add scatter, so too little of it convicts the errors.
        among = Scatter.within([p.noisy(b, metric) for b in p.readings] for p in periods[-LATEST:])
        if among.ratio < 1 / 3 and among.chance < UNLIKELY:
            times = f"{1 / among.ratio:,.0f} times less" if among.ratio > 1e-9 else "far less"
            yield Finding(
                "errors",
                "warning",
                f"The standard errors of {metric} look too large: buckets differ {times} than "
                "they imply. Was a standard deviation given as a standard error? If so, tell the "
                "rounds again as sd and count, with replace=True (--replace).",
            )
            continue
        model = Posterior.of(history).regression(metric) if len(periods) > 1 else None
        if model and model.evidence.stated and model.noise_scale > UNDERSTATED**2:
            yield Finding(
                "errors",
                "warning",
                f"The standard errors of {metric} look too small: the lift of the same weights "
                f"moves {model.noise_scale**0.5:,.1f} times more between rounds than they imply. "
                "The verdict allows for that. Compute them over users, not impressions.",
            )
