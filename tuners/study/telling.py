"""From what a user tells to the events that record it. Every refusal happens here, before a write.

Each function returns no event for what the study already knows, so a job can safely run twice.
"""

import math
import time
from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

from tuners.checking import finite, mapping, text
from tuners.core.goals import MOST_METRICS
from tuners.core.history import CONTROL, NO_ROUND, Event, History, Trial, check_room
from tuners.core.readings import Rate, Readings, Round, check_reading, is_usable, readings_to_json
from tuners.errors import TunerError


def tell(history: History, bucket: object, result: object, replace: bool) -> list[Event]:
    trial_id = bucket_id(history, bucket)
    readings, failure = _result(history, trial_id, result)
    if failure:
        return fail(history, trial_id, failure, replace)
    if trial_id == CONTROL:
        _require_percentages(history, readings)
    failed = trial_id != CONTROL and history.trial(trial_id).state == "failed"
    if failed and not replace:
        raise _conflict(f"Trial {trial_id} has failed ({history.trial(trial_id).note})")
    news = _news(history, trial_id, NO_ROUND, readings, replace)
    if not (news or failed):
        return []
    return [{"type": "tell", "trial": trial_id, "readings": readings_to_json(news)}]


def tell_many(history: History, results: object, replace: bool) -> list[Event]:
    given = mapping(results, "results", "{1: 0.31, 2: 0.29}")
    if len({bucket_id(history, bucket) for bucket in given}) < len(given):
        raise TunerError("results lists a trial twice; keep one.")
    return [event for told in given.items() for event in tell(history, *told, replace)]


def add(history: History, params: object, result: object) -> list[Event]:
    check_room(history, 1)
    events = [{"type": "add", "params": history.space.check(params), "at": time.time()}]
    if result is None:
        return events
    trial_id = len(history.trials) + 1
    readings, failure = _result(history, trial_id, result)
    if failure:
        return [*events, {"type": "fail", "trial": trial_id, "reason": failure}]
    return [*events, {"type": "tell", "trial": trial_id, "readings": readings_to_json(readings)}]


def tell_rounds(
    history: History, rounds: Iterable[Round], replace: bool, force: bool
) -> list[Event]:
    events: list[Event] = []
    labels: set[str | None] = set()
    for readings, given_label, users in rounds:
        label = check_label(given_label)
        if label is not None and label in labels:
            raise TunerError(f"Round {label!r} is given twice; merge the two or rename one.")
        labels.add(label)
        events += _round(history, Round(readings, label, users), replace, force)
    # One bad day undoes no others.
    read = {
        int(bucket)
        for event in events
        if event["type"] == "round"
        for bucket, row in event["readings"].items()
        if history.goals.weights.keys() <= row.keys()
    }
    kept = [event for event in events if event["type"] != "fail" or event["trial"] not in read]
    revived = [i for i in sorted(read - {CONTROL}) if _revives(history.trial(i), replace)]
    return [*({"type": "tell", "trial": i, "readings": {}} for i in revived), *kept]


def _revives(trial: Trial, replace: bool) -> bool:
    """A reading of the goal mends a trial that failed only for want of one."""
    unread = str(trial.note).endswith((" was nan", " was inf", " was -inf"))
    return trial.state == "failed" and (replace or unread)


def retract(history: History, label: object) -> list[Event]:
    if check_label(label) not in history.round_labels:
        known = ", ".join(history.round_labels) or "none has a label"
        raise TunerError(f"There is no round {label!r}. The rounds: {known}.")
    return [{"type": "retract", "label": check_label(label)}]


def fail(history: History, bucket: object, reason: object, replace: bool) -> list[Event]:
    trial = history.trial(_trial_id(history, bucket))
    if trial.state == "done" and not replace:
        raise _conflict(f"Trial {trial.id} already has a result")
    failure = {"type": "fail", "trial": trial.id, "reason": str(reason)}
    return [] if trial.state == "failed" else [failure]


def abandon(history: History, bucket: object) -> list[Event]:
    trial = history.trial(_trial_id(history, bucket))
    if trial.state in ("done", "failed"):
        raise TunerError(f"Trial {trial.id} is {trial.state}; only a pending one can be abandoned.")
    return [{"type": "abandon", "trial": trial.id}] if trial.state == "pending" else []


def bucket_id(history: History, bucket: object) -> int:
    """The id of "control" or of a trial that exists."""
    if not (isinstance(bucket, str) and bucket.strip().lower() == "control"):
        return _trial_id(history, bucket)
    if not history.space.control:
        raise TunerError("This study has no control. Give it one, or leave those readings out.")
    return CONTROL


def check_label(label: object) -> str | None:
    return None if label is None else text(str(label).strip(), "label")


def _trial_id(history: History, bucket: Any) -> int:
    if isinstance(bucket, str) and bucket.isdecimal() and len(bucket) < 10:  # a key from JSON
        bucket = int(bucket)
    is_id = type(bucket) is int or (isinstance(bucket, Integral) and not isinstance(bucket, bool))
    if is_id and 1 <= bucket <= len(history.trials):
        return int(bucket)
    known = f"ids run from 1 to {len(history.trials)}" if history.trials else "ask for one first"
    raise TunerError(f"There is no trial {bucket!r}; {known}.")


def _name(trial_id: int) -> str:
    return f"trial {trial_id}" if trial_id else "the control"


def _conflict(fact: str) -> TunerError:
    return TunerError(f"{fact}. To correct that, pass replace=True (--replace).")


def _result(history: History, trial_id: int, result: object) -> tuple[Readings, str | None]:
    """A result told outside any round."""
    if history.space.control and trial_id and not history.readings(CONTROL, NO_ROUND):
        raise TunerError(
            f"This study has a control, so {_name(trial_id)} needs a reading of the control from "
            "the same period: use tell_round({'control': ..., id: ...}). If the metrics do not "
            "drift with time, tell('control', result) once, and then tell trials one by one."
        )
    readings, failure = _readings(history, trial_id, result)
    for metric in history.goals.weights:
        if not (failure or metric in readings or metric in history.readings(trial_id, NO_ROUND)):
            raise _no_goal(trial_id, metric, readings)
    return readings, failure


def _readings(history: History, trial_id: int, result: object) -> tuple[Readings, str | None]:
    """The usable readings, and the reason if an unusable goal makes the result a failure."""
    goals = history.goals
    if type(result) is float and goals.sole and math.isfinite(result):
        return {goals.sole: result}, None  # the common case, kept quick for cheap objectives
    if hasattr(result, "to_dict"):  # a row of a data frame, which is no (mean, error) pair
        result = result.to_dict()
    if not isinstance(result, Mapping):
        if not goals.sole:
            raise TunerError(f"Give {_name(trial_id)} a dict with {', '.join(goals.weights)}.")
        result = {goals.sole: result}
    if len(result.keys() | history.metrics.keys()) > max(MOST_METRICS, len(history.metrics)):
        raise TunerError(
            f"With {_name(trial_id)}, the study would have over {MOST_METRICS} metrics; tell fewer."
        )
    readings, failure = {}, None
    for metric, value in result.items():
        reading = check_reading(value, f"{text(metric, 'A metric')} of {_name(trial_id)}")
        if is_usable(reading):
            readings[str(metric)] = reading
        elif metric in goals.weights:
            failure = f"{metric} was {reading}"
    if failure and trial_id == CONTROL:
        raise TunerError(f"The control's {failure}. Mend its reading: every lift depends on it.")
    return readings, failure


def _no_goal(trial_id: int, metric: str, readings: Readings) -> TunerError:
    given = ", ".join(readings) or "nothing"
    return TunerError(f"The goal {metric!r} is missing for {_name(trial_id)}, which has {given}.")


def _news(
    history: History, trial_id: int, round_index: int, readings: Readings, replace: bool
) -> Readings:
    known = history.readings(trial_id, round_index)
    if not known:
        return readings
    news = {metric: new for metric, new in readings.items() if known.get(metric) != new}
    for metric in news:
        if metric in known and not replace:
            label = None if round_index == NO_ROUND else history.rounds[round_index].label
            where = _name(trial_id) + (f" in round {label!r}" if label else "")
            raise _conflict(f"{metric} of {where} is {known[metric]}, not {news[metric]}")
    return news


def _round(history: History, told: Round, replace: bool, force: bool) -> list[Event]:
    buckets, failures = _buckets(history, told.readings)
    if told.label is None and _already_told(history, buckets):
        return []
    index = history.round_labels.get(told.label or "", len(history.rounds))
    if history.space.control and not force:
        _require_control(history, told.label, index, buckets)
    if CONTROL in buckets and not force:
        _require_percentages(history, buckets[CONTROL])
    users = {
        bucket_id(history, bucket): finite(count, f"The users of bucket {bucket}", 0)
        for bucket, count in (told.users or {}).items()
    }
    news = {
        str(trial_id): readings_to_json(new)
        for trial_id, readings in buckets.items()
        if (new := _news(history, trial_id, index, readings, replace))
    }
    users_json = {str(trial_id): count for trial_id, count in users.items()}
    event = {"type": "round", "label": told.label, "readings": news, "users": users_json}
    return [event, *failures] if news else failures


def _buckets(history: History, given: object) -> tuple[dict[int, Readings], list[Event]]:
    buckets: dict[int, Readings] = {}
    failures: list[Event] = []
    for bucket, result in mapping(given, "A round", "{'control': ..., 1: ...}").items():
        trial_id = bucket_id(history, bucket)
        if trial_id in buckets:
            raise TunerError(f"The round lists {_name(trial_id)} twice; keep one.")
        readings, failure = _readings(history, trial_id, result)
        if failure and history.trial(trial_id).state != "done":  # one bad day undoes no others
            failures += fail(history, trial_id, failure, replace=False)
        # Metrics may arrive apart, but an unknown name in place of the goal is a misspelling.
        absent = [metric for metric in history.goals.weights if metric not in readings]
        if (
            absent
            and not failure
            and readings.keys() - history.goals.metrics - set(history.metrics)
        ):
            raise _no_goal(trial_id, absent[0], readings)
        buckets[trial_id] = readings
    if not failures and not any(buckets.values()):
        raise TunerError("The round has no readings; give some for each bucket that ran.")
    return dict(sorted(buckets.items())), failures


def _already_told(history: History, buckets: dict[int, Readings]) -> bool:
    newest = max(buckets)
    if newest in history.pending:
        return False
    return any(
        all(history.readings(trial_id, index) == row for trial_id, row in buckets.items())
        for index in range(len(history.rounds))
    )


def _require_control(
    history: History, label: str | None, index: int, buckets: dict[int, Readings]
) -> None:
    control = history.readings(CONTROL, index) | buckets.get(CONTROL, {})
    for metric in history.goals.metrics:
        if metric not in control and any(metric in row for row in buckets.values()):
            raise TunerError(
                f"{f'Round {label!r}' if label else 'The round'} has no control reading of "
                f"{metric}, so a good day would pass for good weights. Add it, or pass force=True "
                "(--force) to compare these buckets only with each other."
            )


def _require_percentages(history: History, control: Readings) -> None:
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
