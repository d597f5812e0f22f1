"""From what a user tells to the events that record it. Every refusal happens here, before a write.

Each function returns no event for what the study already knows, so a job can safely run twice.
"""

import math
import time
from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

from tuners.checking import mapping, text
from tuners.core.attrs import plain_attrs
from tuners.core.events import Abandon, Add, Annotate, Event, Fail, Tell
from tuners.core.goals import MOST_METRICS, MOST_SEGMENTED, wildcard
from tuners.core.history import CONTROL, NO_ROUND, History, Trial, check_room
from tuners.core.readings import Rate, Readings, check_reading, is_usable, readings_to_stored
from tuners.errors import TunerError, unknown


def tell(history: History, bucket: object, result: object, replace: bool) -> list[Event]:
    trial_id = bucket_id(history, bucket)
    if trial_id < 0:
        raise TunerError(f"{bucket!r} serves the control; tell it in a round, with tell_round.")
    readings, failure = _result(history, trial_id, result)
    if failure:
        return fail(history, trial_id, failure, replace, unread=True)
    if trial_id == CONTROL:
        require_percentages(history, readings)
        if history.readings(CONTROL, NO_ROUND) and history.single_control < len(history.launches):
            raise TunerError(
                "The control that was told outside rounds has since been replaced. Tell the new "
                "one in a round, or as a trial with add(params, result)."
            )
    ended = trial_id != CONTROL and history.trial(trial_id).state in ("failed", "stopped")
    if ended and not replace:
        trial = history.trial(trial_id)
        raise _conflict(f"Trial {trial_id} has {trial.state} ({trial.note})")
    new = news(history, trial_id, NO_ROUND, readings, replace)
    if not (new or ended):
        return []
    return [Tell(trial_id, readings_to_stored(readings if ended else new))]


def tell_many(history: History, results: object, replace: bool) -> list[Event]:
    given = mapping(results, "results", "{1: 0.31, 2: 0.29}")
    if len({bucket_id(history, bucket) for bucket in given}) < len(given):
        raise TunerError("results lists a trial twice; keep one.")
    events = [event for told in given.items() for event in tell(history, *told, replace)]
    limit_metrics(history, (event.readings for event in events if isinstance(event, Tell)))
    return events


def add(
    history: History, params: object, result: object, bucket: str | None, label: str | None
) -> list[Event]:
    check_room(history, 1)
    if bucket is not None and bucket not in history.definition.buckets:
        if not history.definition.buckets:
            raise TunerError("This study has no buckets. Name them with buckets=, or seat nothing.")
        raise unknown("bucket", bucket, history.definition.buckets)
    added = Add(history.space.admit(params, to_serve=result is None), time.time(), bucket, label)
    if result is None:
        return [added]
    trial_id = len(history.trials) + 1
    readings, failure = _result(history, trial_id, result)
    if failure:
        return [added, Fail(trial_id, failure, unread=True)]
    return [added, Tell(trial_id, readings_to_stored(readings))]


def fail(
    history: History, bucket: object, reason: object, replace: bool, unread: bool = False
) -> list[Event]:
    trial = trial_of(history, bucket)
    if trial.state == "done" and not replace:
        raise _conflict(f"Trial {trial.id} already has a result")
    known = trial.state == "failed" and (unread or trial.id not in history.unread)
    return [] if known else [Fail(trial.id, str(reason), unread)]


def abandon(history: History, bucket: object) -> list[Event]:
    trial = trial_of(history, bucket)
    if trial.state in ("done", "stopped"):
        raise TunerError(
            f"Trial {trial.id} is {trial.state}; only a pending or failed one can be abandoned."
        )
    return [] if trial.state == "abandoned" else [Abandon(trial.id)]


def annotate(
    history: History, which: object, attrs: object, seconds: float | None = None
) -> list[Event]:
    trial, given = trial_of(history, which), mapping(attrs, "attrs", "{'checkpoint': '7.pt'}")
    new = {
        key: value
        for key, value in plain_attrs(given).items()
        if key not in trial.attrs or repr(trial.attrs[key]) != repr(value)
    }
    return [Annotate(trial.id, new, seconds)] if new or seconds is not None else []


def trial_of(history: History, which: object) -> Trial:
    """The trial with a user's id."""
    return history.trial(_trial_id(history, which))


def bucket_id(history: History, bucket: object, label: str | None = None) -> int:
    """The id of "control", of a trial that exists, or of what a bucket served in round `label`."""
    if type(bucket) is int and bucket and -len(history.standing) <= bucket <= len(history.trials):
        return bucket
    if not isinstance(bucket, str) or bucket.isdecimal():
        return _trial_id(history, bucket)
    if bucket.strip().lower() != "control":
        if history.seats:
            return history.bucket_trial(bucket.strip(), label)
        return _trial_id(history, bucket)
    if not history.space.control:
        raise TunerError("This study has no control. Give it one, or leave those readings out.")
    return CONTROL


def check_label(label: object) -> str | None:
    return None if label is None else text(str(label).strip(), "label")


def limit_metrics(history: History, rows: Iterable[Mapping[str, Any]]) -> None:
    """Refuse readings that would take the study past its limit on metrics."""
    names = set(history.metrics).union(*rows)
    if len(names) > max(MOST_METRICS, len(history.metrics)) and (
        len(names) > MOST_SEGMENTED or len(set(map(wildcard, names))) > MOST_METRICS
    ):
        raise TunerError(
            f"The study would have over {MOST_METRICS} metrics, or {MOST_SEGMENTED:,} with each "
            "segment counted; tell fewer."
        )


def _trial_id(history: History, bucket: Any) -> int:
    if isinstance(bucket, str) and bucket.isdecimal() and len(bucket) < 10:  # a key from JSON
        bucket = int(bucket)
    is_id = type(bucket) is int or (isinstance(bucket, Integral) and not isinstance(bucket, bool))
    if is_id and 1 <= bucket <= len(history.trials):
        return int(bucket)
    known = f"ids run from 1 to {len(history.trials)}" if history.trials else "ask for one first"
    raise TunerError(f"There is no trial {bucket!r}; {known}.")


def name(history: History, trial_id: int) -> str:
    """How a message speaks of a trial."""
    if trial_id < 0:
        return f"bucket {history.trial(trial_id).bucket!r}"
    return f"trial {trial_id}" if trial_id else "the control"


def _conflict(fact: str) -> TunerError:
    return TunerError(f"{fact}. To correct that, pass replace=True (--replace).")


def _result(history: History, trial_id: int, result: object) -> tuple[Readings, str | None]:
    """A result told outside any round."""
    if history.space.control and trial_id and not history.readings(CONTROL, NO_ROUND):
        raise TunerError(
            f"This study has a control, so trial {trial_id} needs a reading of the control from "
            "the same period: use tell_round({'control': ..., id: ...}). If the metrics do not "
            "drift with time, tell('control', result) once, and then tell trials one by one."
        )
    readings, failure = usable(history, trial_id, result)
    for metric in history.goals.weights:
        if not (failure or metric in readings or metric in history.readings(trial_id, NO_ROUND)):
            raise no_goal(history, trial_id, metric, readings)
    return readings, failure


def usable(history: History, trial_id: int, result: object) -> tuple[Readings, str | None]:
    """The usable readings, and the reason if an unusable goal makes the result a failure."""
    goals = history.goals
    if type(result) is float and goals.sole and math.isfinite(result):
        return {goals.sole: result}, None  # the common case, kept quick for cheap objectives
    if hasattr(result, "to_dict"):  # a row of a data frame, which is no (mean, error) pair
        result = result.to_dict()
    if not isinstance(result, Mapping):
        result = _by_metric(history, trial_id, result)
    limit_metrics(history, [result])
    readings, failure = {}, None
    for metric, value in result.items():
        reading = check_reading(value, f"{text(metric, 'A metric')} of {name(history, trial_id)}")
        if metric in goals.weights and not is_usable(reading):
            failure = f"{metric} was {reading}"
        elif not (isinstance(reading, float) and math.isnan(reading)):
            readings[str(metric)] = reading
    if failure and trial_id == CONTROL:
        raise TunerError(f"The control's {failure}. Mend its reading: every lift depends on it.")
    return readings, failure


def _by_metric(history: History, trial_id: int, result: Any) -> Mapping[str, Any]:
    """A result without names: the goal's reading, or one for each of several goals."""
    goals = history.goals
    if goals.sole:
        return {goals.sole: result}
    listed = isinstance(result, list | tuple) or getattr(result, "ndim", 0) > 0
    if goals.separate and listed and len(result) == len(goals.separate):
        return dict(zip(goals.separate, result, strict=True))
    in_order = ", or one value for each, in that order" * bool(goals.separate)
    raise TunerError(
        f"Give {name(history, trial_id)} a dict with {', '.join(goals.weights)}{in_order}."
    )


def no_goal(history: History, trial_id: int, metric: str, readings: Readings) -> TunerError:
    given = ", ".join(readings) or "nothing"
    return TunerError(
        f"The goal {metric!r} is missing for {name(history, trial_id)}, which has {given}."
    )


def news(
    history: History, trial_id: int, round_index: int, readings: Readings, replace: bool
) -> Readings:
    known = history.readings(trial_id, round_index)
    if not known:
        return readings
    changed = {metric: new for metric, new in readings.items() if known.get(metric) != new}
    for metric in changed:
        if metric in known and not replace:
            label = None if round_index == NO_ROUND else history.rounds[round_index].label
            where = name(history, trial_id) + (f" in round {label!r}" if label else "")
            raise _conflict(f"{metric} of {where} is {known[metric]}, not {changed[metric]}")
    return changed


def require_percentages(history: History, control: Readings) -> None:
    """Refuse a first control reading that makes a % guardrail or a sum of lifts meaningless."""
    goals = history.goals
    summed = f"a sum of lifts ({goals}). Make one metric the goal, through study.update(...)"
    remedies = dict.fromkeys(() if goals.sole else goals.weights, summed) | {
        rail.metric: f"the percentage in '{rail}'. Bound the metric itself, without %, through "
        "study.update(guardrails=...)"
        for rail in goals.guardrails
        if rail.relative
    }
    for metric, remedy in remedies.items():
        reading = control.get(metric)
        if reading is None or isinstance(reading, Rate) or metric in history.metrics:
            continue
        mean, error = reading if isinstance(reading, tuple) else (reading, 0.0)
        if abs(mean) <= 2 * error:
            raise TunerError(
                f"The control's {metric} is {mean:g} +/- {error:g}, too near zero for {remedy}; "
                "or tell the round with force=True (--force) if more data will come."
            )
