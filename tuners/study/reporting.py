"""From a report of a trial's progress to the events that record it, and perhaps end the trial."""

import math
from collections.abc import Mapping
from typing import Any

from tuners.checking import whole
from tuners.core.events import Event, Fail, Report, Stop, Tell
from tuners.core.history import History, Trial
from tuners.core.readings import Readings, check_reading, readings_to_stored, summarise
from tuners.errors import TunerError
from tuners.study import telling
from tuners.study.stopping import should_stop


def report(history: History, which: object, result: object, given_step: object) -> list[Event]:
    """No event for a report that is known already, or whose trial was ended before its time."""
    steps = history.definition.steps
    if steps is None:
        raise TunerError("Reports need the length of a training: give the study steps=.")
    trial = telling.trial_of(history, which)
    if not goes_on(history, trial.id):
        return []
    step = _step(trial, given_step, steps)
    metric = history.goals.metrics[0]
    value, others = read(history, trial, result)
    if repr(trial.curve.get(step)) == repr(value):
        return []
    if step <= last_step(trial):
        raise TunerError(
            f"Trial {trial.id} has reported step {last_step(trial)}, so step {step} is out of "
            "order. Report each step once, in rising order."
        )
    if trial.state == "done":
        raise TunerError(f"Trial {trial.id} already has a result, and takes no more reports.")

    event = Report(trial.id, step, value if math.isfinite(value) else str(value))  # type: ignore[arg-type]
    sign = history.goals.direction(metric)
    if step == steps and (best := best_of(history, trial.id, value)) is not None:
        return [event, Tell(trial.id, readings_to_stored(others | {metric: best}))]
    if not math.isfinite(value):
        reason = f"{metric} was {value} at step {step}"
        ending = Fail if best_of(history, trial.id) is None else Stop
        return [event, ending(trial.id, reason)]
    if should_stop(history, trial.id, step, sign * value):
        return [event, Stop(trial.id, f"behind the others at step {step} of {steps}")]
    return [event]


def goes_on(history: History, which: object) -> bool:
    """Whether a trial has not been ended before its time."""
    return telling.trial_of(history, which).state in ("pending", "done")


def is_midway(history: History, step: object) -> bool:
    """Whether a report of this step is sure to give no result."""
    return type(step) is int and step != history.definition.steps


def best_of(history: History, trial_id: int, latest: float = math.nan) -> float | None:
    """The best finite value among a trial's reports and `latest`, if there is one."""
    sign, curve = history.goals.direction(history.goals.metrics[0]), history.curves.get(trial_id)
    values = [*(curve.bests[-1:] if curve else ()), sign * latest]
    return sign * max(finite) if (finite := [*filter(math.isfinite, values)]) else None


def last_step(trial: Trial) -> int:
    """The latest step that a trial has reported, or 0."""
    return next(reversed(trial.curve), 0)


def _step(trial: Trial, given: Any, steps: int) -> int:
    step = last_step(trial) + 1 if given is None else given
    step = step if type(step) is int else whole(step, "step")
    if not 1 <= step <= steps:
        raise TunerError(
            f"Steps count from 1 to the study's steps={steps}, so trial {trial.id} cannot report "
            f"step {step}."
        )
    return step


def read(history: History, trial: Trial, result: object) -> tuple[float, Readings]:
    """The goal's value, which need not be finite, and the readings that came with it."""
    if type(result) is float:
        return result, {}
    metric = history.goals.metrics[0]
    readings, _ = telling.usable(history, trial.id, result)
    if isinstance(result, Mapping):
        if metric not in result:
            raise telling.no_goal(history, trial.id, metric, readings)
        result = result[metric]
    return summarise(check_reading(result, metric))[0], readings
