"""What each promotion gained, and what all of them did together."""

from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np

from bayesopt.arrays import Array
from bayesopt.numerics import numerics
from tuners.advice.prediction import Interval
from tuners.core.history import CONTROL, History
from tuners.core.readings import Z90
from tuners.errors import TunerError
from tuners.models.habits import STICKY
from tuners.models.measure import Measure
from tuners.space import Params
from tuners.study import Study


@dataclass(frozen=True)
class LaunchEffect:
    """One promotion.

    Attributes:
        params: The parameters that became the control.
        at: When they did.
        rounds: How many rounds had been told by then.
        measured: By metric, the mean of their lifts over the control that they replaced, in the
            rounds that served both. It is empty if none did.
        in_all: By metric, this control's lift over the holdback, in the rounds that served both:
            the sum of all launches so far, with a 90% interval. It is empty without a holdback.
    """

    params: Params
    at: datetime
    rounds: int
    measured: dict[str, float]
    in_all: dict[str, Interval]


@numerics()
def launches(study: Study) -> list[LaunchEffect]:
    """Every promotion, oldest first. The figures are measured, in percent, with no model.

    Args:
        study: The study.
    """
    history, found = study.history, []
    table = history.table()
    controls = np.array([history.control_in(index) for index in table.rounds.tolist()])
    trials = [history.trial(i) if i else None for i in table.trials.tolist()]
    holdback = np.array([bool(trial and trial.role == "holdback") for trial in trials], dtype=bool)
    lifts = _lifts(history)
    for number, launch in enumerate(history.launches, 1):
        same = [bool(trial and trial.params == launch.params) for trial in trials]
        tried, held = (
            np.array(same, dtype=bool) & (controls == number - 1),
            holdback & (controls == number),
        )
        measured, in_all = {}, {}
        for metric, (means, errors) in lifts.items():
            if (rows := tried & np.isfinite(means)).any():
                measured[metric] = float(means[rows].mean())
            if (rows := held & np.isfinite(means)).any():
                # Both groups keep their users, whose own habits never average out.
                error = float(np.sqrt(np.mean(errors[rows] ** 2) * (1 / rows.sum() + STICKY)))
                lifts_over = means[rows].mean() + Z90 * error * np.array([0, 1, -1])
                in_all[metric] = Interval(*(100 * (100 / (100 + lifts_over) - 1)).tolist())
        when = datetime.fromtimestamp(launch.at, UTC)
        found.append(
            LaunchEffect(history.space.copy(launch.params), when, launch.rounds, measured, in_all)
        )
    return found


def _lifts(history: History) -> dict[str, Array]:
    """By metric, each row's lift and its error, the control's included."""
    try:
        measures = [each for each in Measure.all(history) if each.metric and each.percent]
    except TunerError:  # nothing has been read yet
        return {}
    table, lifts = history.table(), {}
    for measure in measures:
        means, errors, _ = measure.readings(table)
        control = np.zeros(len(history.rounds) + 1)
        control[table.rounds[table.trials == CONTROL]] = errors[table.trials == CONTROL]
        lifts[measure.name] = np.array([means, np.hypot(errors, control[table.rounds])])
    return lifts
