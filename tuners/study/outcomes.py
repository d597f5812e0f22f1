"""From what became of a call of the objective to the events that end its trial."""

import math
from collections.abc import Mapping
from typing import Any

from tuners.core.events import Event, Tell
from tuners.core.history import History, Trial
from tuners.errors import TunerError
from tuners.parallel.jobs import Failure, Outcome
from tuners.study import reporting, telling


def ending(history: History, trial_id: int, outcome: Outcome) -> list[Event]:
    """Nothing is refused: a result that cannot be read fails its trial."""
    result, seconds, attrs = outcome
    sole, trial = history.goals.sole, history.trials[trial_id - 1]
    is_plain = type(result) is float and trial.state == "pending" and not (attrs or trial.curve)
    if is_plain and sole and math.isfinite(result):
        return [Tell(trial_id, {sole: result}, seconds)]  # kept quick for cheap objectives
    notes = telling.annotate(history, trial_id, attrs, seconds)
    if trial.curve and trial.state in ("stopped", "failed"):  # however the objective then left
        return notes
    if type(result) is not Failure:
        try:
            result = _with_curve(history, trial, result) if trial.curve else result
            return telling.tell(history, trial_id, result, replace=False) + notes
        except TunerError as error:
            result = Failure(str(error))
    if trial.state == "done" and not trial.curve:  # someone else has told it
        return notes
    return telling.fail(history, trial_id, result.reason, replace=True) + notes


def _with_curve(history: History, trial: Trial, result: Any) -> dict[str, Any]:
    """The goal is the best of the curve, with the returned value as its end if it lacks one."""
    metric = history.goals.metrics[0]
    given = dict(result) if isinstance(result, Mapping) else {metric: result}
    if trial.state == "done":
        return {name: value for name, value in given.items() if name not in trial.readings}
    last = math.nan
    if given.get(metric) is not None:
        last, _ = reporting.read(history, trial, given[metric])
    best = reporting.best_of(history, trial.id, last)
    return given | {metric: last if best is None else best}
