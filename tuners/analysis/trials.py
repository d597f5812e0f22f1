"""What each trial measured, as against what the model makes of it."""

import math
from typing import NamedTuple

import numpy as np

from bayesopt.arrays import Array
from tuners.core.history import Trial
from tuners.models.measure import Measure
from tuners.study import Study


class Measured(NamedTuple):
    """What one trial measured.

    Attributes:
        trial: The trial.
        value: The mean of its readings of the metric, or NaN if it has none.
    """

    trial: Trial
    value: float


def present_readings(measure: Measure) -> Array:
    """Each observation's reading, against the present control, as the model's figures are.

    One from before a launch moves by the model's lift of the control that it was read beside.
    """
    history = measure.history
    table = history.table()
    readings = measure.readings(table).means
    if not history.launches:
        return readings
    levels = measure.interval(np.array([*map(history.space.encode, history.controls)]))[0]
    shifts = (levels - levels[-1])[[history.control_in(index) for index in table.rounds.tolist()]]
    return np.asarray(readings + shifts * (1 + readings / 100 * measure.percent))


def measured(study: Study, metric: str | None = None) -> list[Measured]:
    """Every trial that is done, stopped or failed. With a control, the values are lifts.

    Args:
        study: The study.
        metric: Any metric with readings. By default it is the goal.
    """
    history = study.history
    table = history.table()
    values = present_readings(Measure.of(history, metric))
    read = np.isfinite(values) & (table.trials > 0)
    size = len(history.trials) + 1
    counts = np.bincount(table.trials[read], minlength=size)
    means = np.bincount(table.trials[read], values[read] / counts[table.trials[read]], size)
    return [
        Measured(trial, float(means[trial.id]) if counts[trial.id] else math.nan)
        for trial in history.trials
        if trial.state in ("done", "stopped", "failed")
    ]
