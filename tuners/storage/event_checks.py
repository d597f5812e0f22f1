"""Checks on imported events, so that a damaged export is refused whole and not weeks later.

Numbers are also put back in their stored form, since many JSON tools rewrite 1.0 as 1.
"""

from collections.abc import Callable
from typing import Any

from tuners.checking import finite, mapping, only_keys, text, whole
from tuners.core.history import CONTROL, Event, History, check_room
from tuners.core.readings import Rate, check_reading, readings_to_json
from tuners.errors import TunerError, unknown
from tuners.space import Params


def check_event(history: History, event: Any) -> None:
    kind = mapping(event, "An event", "{'type': 'tell', ...}").get("type")
    if kind not in _CHECKS:
        raise unknown("event", kind, _CHECKS)
    _CHECKS[kind](history, event)


def _ask(history: History, event: Event) -> None:
    trials = _list(event["trials"], "trials")
    check_room(history, len(trials))
    event["trials"] = [_params(history, params) for params in trials]
    finite(event["at"], "at", 0, 1e11)
    if "label" in event:
        text(event["label"], "label")
    if "taken" in event:
        event["taken"] = whole(event["taken"], "taken", 0)
    if "champion" in event:
        last = len(history.trials) + len(trials)
        event["champion"] = whole(event["champion"], "champion", 1, last)
    for index, note in _list(event.get("notes", []), "notes"):
        whole(index, "A note's index", 0, len(trials) - 1)
        text(note, "A note")
    if "memo" in event:
        mapping(event["memo"], "memo", "{}")
        for point in _list(event["spare"], "spare"):
            coordinates = [finite(x, "A spare point") for x in _list(point, "spare")]
            if len(coordinates) != history.space.dims:
                raise TunerError(f"A spare point must have {history.space.dims} coordinates.")


def _add(history: History, event: Event) -> None:
    check_room(history, 1)
    event["params"] = _params(history, event["params"])
    finite(event["at"], "at", 0, 1e11)


def _tell(history: History, event: Event) -> None:
    event["trial"] = _bucket(history, event["trial"])
    event["readings"] = _readings(event["readings"])


def _round(history: History, event: Event) -> None:
    if event["label"] is not None:
        text(event["label"], "label")
    for bucket, readings in mapping(event["readings"], "readings", "{'1': ...}").items():
        _bucket(history, int(bucket))
        event["readings"][bucket] = _readings(readings)
    for bucket, count in mapping(event["users"], "users", "{'1': 5000}").items():
        _bucket(history, int(bucket))
        event["users"][bucket] = finite(count, "users", 0)


def _retract(history: History, event: Event) -> None:
    only_keys({event["label"]: None}, history.round_labels, "round")


def _abandon(history: History, event: Event) -> None:
    event["trial"] = whole(event["trial"], "trial", 1, len(history.trials))


def _fail(history: History, event: Event) -> None:
    _abandon(history, event)
    if not isinstance(event["reason"], str):
        raise TunerError("reason must be text.")


def _update(history: History, event: Event) -> None:
    """`History` checks the definition, and each trial against it, as it applies the event."""
    mapping(event["previously"], "previously", "{'w_new': 0.0}")


def _bucket(history: History, bucket: object) -> int:
    return whole(bucket, "trial", CONTROL if history.space.control else 1, len(history.trials))


def _params(history: History, params: object) -> Params:
    return history.space.check(params, "A trial")


def _readings(stored: object) -> dict[str, Any]:
    readings = {
        text(metric, "A metric"): Rate(**value)
        if isinstance(value, dict)
        else check_reading(value, metric)
        for metric, value in mapping(stored, "readings", "{'loss': 0.3}").items()
    }
    return readings_to_json(readings)


def _list(value: object, what: str) -> list[Any]:
    if not isinstance(value, list):
        raise TunerError(f"{what} must be a list, not {value!r}.")
    return value


_CHECKS: dict[str, Callable[[History, Event], None]] = {
    "ask": _ask,
    "add": _add,
    "tell": _tell,
    "round": _round,
    "retract": _retract,
    "fail": _fail,
    "abandon": _abandon,
    "update": _update,
}
