"""What each event does to a history."""

import math
from collections import deque
from collections.abc import Callable
from copy import copy
from typing import Any, TypeVar

from msgspec.structs import replace

from tuners.core import events
from tuners.core.curves import Curve
from tuners.core.definition import Definition
from tuners.core.events import Event, Held
from tuners.core.history import History
from tuners.core.labels import identity, moment
from tuners.core.readings import Readings, readings_from_stored
from tuners.core.records import CONTROL, NO_ROUND, Observation, RoundRecord, State, Trial
from tuners.errors import TunerError
from tuners.space import Params

E = TypeVar("E", bound=Event)
HANDLERS: dict[type[Event], Callable[[History, Any], None]] = {}


def apply(history: History, event: Event) -> None:
    """Change the history by one event."""
    HANDLERS[type(event)](history, event)
    if type(event) is not events.Retract:
        history.events.append(event)


def _handles(handler: Callable[[History, E], None]) -> Callable[[History, E], None]:
    HANDLERS[handler.__annotations__["event"]] = handler
    return handler


@_handles
def _ask(history: History, event: events.Ask) -> None:
    first, label, space = len(history.trials) + 1, event.label, history.space
    for params in event.trials:
        _new_trial(history, params, label, event.at)
    if event.notes or event.roles or event.buckets:
        _describe(history, history.trials[first - 1 :], event)
    if label is not None:
        history.ask_labels[label] = range(first, len(history.trials) + 1)
        history.spellings.setdefault(("ask", identity(label)), label)
        if when := moment(label):
            history.last_ask = max(history.last_ask, when.instant)
        history.control_schedule.set(history.control_schedule.latest, label, math.inf)
    if label is not None or event.split:
        split = event.split or history.split_schedule.latest
        history.split_schedule.set(split, label, _now(history))
    if event.held or history.held:
        history.held = [replace(held, params=space.copy(held.params)) for held in event.held]
    if event.memo is not None:
        history.memo, history.spare = event.memo, deque(event.spare or ())
    for _ in range(min(event.taken, len(history.spare))):
        history.spare.popleft()
    if event.dequeued:
        for _ in range(event.dequeued):
            history.queue.popleft()
    history.asks += 1


def _describe(history: History, trials: list[Trial], event: events.Ask) -> None:
    for index, note in event.notes:
        trials[index].note = note
    for trial, role in zip(trials, event.roles, strict=bool(event.roles)):
        trial.role = role
    for trial, bucket in zip(trials, event.buckets, strict=bool(event.buckets)):
        _seat(history, trial, bucket, event.label)


@_handles
def _add(history: History, event: events.Add) -> None:
    trial = _new_trial(history, event.params, event.label, event.at)
    if event.bucket is not None:
        label = event.label
        if label is None and (seated := history.seats[event.bucket].latest):
            # It takes the place of a trial that has yet to be read, for that trial's round.
            label = history.trial(seated).label if seated in history.pending else None
        _seat(history, trial, event.bucket, label)
    history.spare.clear()
    history.asks += 1


@_handles
def _enqueue(history: History, event: events.Enqueue) -> None:
    history.queue.append(event.params)


@_handles
def _report(history: History, event: events.Report) -> None:
    trial, value, goals = history.trial(event.trial), float(event.value), history.goals
    if event.step <= next(reversed(trial.curve), 0):
        raise TunerError(f"Step {event.step} of trial {trial.id} is out of order.")
    trial.curve[event.step] = value if value == value else math.nan  # so that copies are equal
    curve = history.curves.get(trial.id) or history.curves.setdefault(trial.id, Curve())
    curve.add(event.step, value if goals.weights[goals.metrics[0]] > 0 else -value)


@_handles
def _stop(history: History, event: events.Stop) -> None:
    trial = history.trial(event.trial)
    _observe(history, trial, NO_ROUND, {})  # a partial value is no result
    trial.state, trial.note = "stopped", event.reason


@_handles
def _annotate(history: History, event: events.Annotate) -> None:
    trial = history.trial(event.trial)
    trial.attrs |= event.attrs
    if event.seconds is not None:
        trial.seconds = event.seconds


@_handles
def _tell(history: History, event: events.Tell) -> None:
    if trial := _trial(history, event.trial):
        if trial.state in ("failed", "stopped"):
            _revive(history, trial)
        if event.seconds is not None:
            trial.seconds = event.seconds
    elif not history.readings(CONTROL, NO_ROUND):
        history.single_control = len(history.promotions)
    if event.readings:
        _observe(history, trial, NO_ROUND, readings_from_stored(event.readings))


@_handles
def _round(history: History, event: events.TellRound) -> None:
    index = _round_index(history, event)
    record, goal = history.rounds[index], history.goals.weights.keys()
    for trial_id, reason in event.unread.items():
        record.unread.add(trial_id)
        _fails(history, _trial(history, trial_id), reason)
    for trial_id, stored in event.readings.items():
        trial, readings = _trial(history, trial_id), readings_from_stored(stored)
        if trial and trial.bucket:
            record.buckets[trial.bucket] = trial_id
        if trial and trial.state == "failed" and (event.replace or trial_id in history.unread):
            known = readings.keys() | history.readings(trial_id, index)
            if goal & readings.keys() and goal <= known and trial_id not in event.unread:
                _revive(history, trial)
        _observe(history, trial, index, readings)
    for trial_id, count in event.users.items():
        _trial(history, trial_id)
        record.users[trial_id] = count
    if event.through not in (None, record.through, record.label):
        record.through, record.periods = event.through, record.periods + 1
    history.spare.clear()
    history.cache.clear()


def _round_index(history: History, event: events.TellRound) -> int:
    label = event.label
    if label in history.round_labels:
        return history.round_labels[label]
    record = RoundRecord(
        label,
        control=history.control_at(label),
        split=history.split_at(label),
        serving=history.serving,
        asks=len(history.ask_labels),
        unchecked=event.unchecked,
    )
    if label is not None:
        history.round_labels[label] = len(history.rounds)
        history.spellings.setdefault(("round", identity(label)), label)
    if when := moment(label):
        history.last_round = max(history.last_round, when.instant)
    history.rounds.append(record)
    return len(history.rounds) - 1


@_handles
def _retract(history: History, event: events.Retract) -> None:
    """Fold the other events again, so that nothing of the round can remain."""
    index, fresh = history.round_labels[event.label], History(copy(history.origin))
    fresh.retracted = history.retracted
    cells, told = fresh.retracted.setdefault(identity(event.label), set()), False
    for earlier in history.events:
        if isinstance(earlier, events.TellRound) and earlier.label == event.label:
            told = True
            for trial_id, stored in earlier.readings.items():
                bucket = (trial_id and history.trial(trial_id).bucket) or trial_id
                cells.update((bucket, *cell) for cell in readings_from_stored(stored).items())
        elif told and isinstance(earlier, events.Ask):  # its conclusions drew on the round
            held = tuple(Held(h.params, h.since - (index < h.since)) for h in earlier.held)
            apply(fresh, replace(earlier, held=held, memo=None, spare=None))
            fresh.spare.clear()
        else:
            apply(fresh, earlier)
    fresh.asks = history.asks + 1
    history.__dict__ = fresh.__dict__


@_handles
def _fail(history: History, event: events.Fail) -> None:
    _mark_failed(history, history.trial(event.trial), event.reason, event.unread)


@_handles
def _abandon(history: History, event: events.Abandon) -> None:
    trial = history.trial(event.trial)
    if trial.state == "failed":  # its rows stay, but say nothing
        for index in range(NO_ROUND, len(history.rounds)):
            if (row := history.row_of.get((trial.id, index))) is not None:
                history.observations[row] = Observation(trial.id, index, {})
        trial.readings = {}
        history.unread.discard(trial.id)
        history.corrections += 1
        history.spare.clear()
        history.cache.clear()
    _settle(history, trial, "abandoned")


@_handles
def _promote(history: History, event: events.Promote) -> None:
    if not history.space.control:
        raise TunerError("There is no control to replace.")
    history.controls.append(history.space.copy(event.params))
    history.retired_controls.append({})
    history.promotions.append((len(history.rounds), event.at))
    after = math.nextafter(max(history.last_ask, history.last_round), math.inf)
    history.control_schedule.set(len(history.promotions), None, after)
    history.held = []
    history.spare.clear()
    history.asks += 1
    history.define(copy(history.definition))  # a new object, which outdates what was built on it


@_handles
def _update(history: History, event: events.Update) -> None:
    old, new = history.definition, Definition.from_json(event.definition)
    space, changed = new.space, {key for key, _, _ in old.changes(new)}

    def carried(params: Params, retired: Params, what: str) -> tuple[Params, Params]:
        known = event.previously | retired | params
        kept = space.carried(known, what)
        return kept, {name: known[name] for name in known.keys() - kept.keys()}

    history.removed = {n: x for n, x in history.removed.items() if n not in space.axes}
    for name in old.space.axes.keys() - space.axes.keys():
        present = history.controls[-1]
        values = [present[name]] if name in present else values_read(history, name)
        history.removed |= {name: values[0]} if len(values) == 1 else {}
    for trial in (*history.standing, *history.trials):
        retired = history.retired.pop(trial.id, {})
        trial.params, retired = carried(trial.params, retired, f"trial {trial.id}")
        if retired:
            history.retired[trial.id] = retired
    for index, control in enumerate(history.controls):
        if control:
            pair = carried(control, history.retired_controls[index], "control")
            history.controls[index], history.retired_controls[index] = pair
    for trial in history.standing:  # the first control may change until it is read
        if space.control and trial.params == history.controls[0]:
            trial.params = space.control
    history.controls[0] = space.control or {}

    same_aim = not changed & {"maximize", "guardrails", "control"}
    same_aim &= old.space.axes.keys() == space.axes.keys()
    held = [replace(h, params=space.carried(h.params, "held")) for h in history.held if same_aim]
    history.held = [each for each in held if space.allows(each.params)]
    if "maximize" in changed:
        history.curves = {}
    if "split" in changed:
        history.split_schedule.set(new.split, None, _now(history))
    if changed - {"columns", "split"}:
        history.memo = {}
    history.spare.clear()
    history.asks += 1
    history.define(new)


def values_read(history: History, name: str) -> list[Any]:
    """The different values that a parameter has among the trials with results."""
    values = (t.params[name] for t in history.trials if t.state == "done" and name in t.params)
    return list({repr(value): value for value in values}.values())


def _now(history: History) -> float:
    """When a change without a date takes effect: at the last ask, but after every round told."""
    return max(history.last_ask, math.nextafter(history.last_round, math.inf))


def _new_trial(history: History, params: Params, label: str | None, at: float) -> Trial:
    trial = Trial(len(history.trials) + 1, history.space.copy(params), "pending", label, at)
    history.trials.append(trial)
    history.pending[trial.id] = trial
    return trial


def _seat(history: History, trial: Trial, bucket: str, label: str | None) -> None:
    trial.bucket = bucket
    history.seats[bucket].set(trial.id, label, _now(history))


def _trial(history: History, trial_id: int) -> Trial | None:
    """None for the control."""
    if not (trial_id or history.space.control):
        raise TunerError("The study has no control.")
    return history.trial(trial_id) if trial_id else None


def _fails(history: History, trial: Trial | None, reason: str) -> None:
    """A round without the goal fails a trial that has no other: one bad day undoes no others."""
    if trial and trial.id > 0 and trial.state in ("pending", "abandoned"):
        _mark_failed(history, trial, reason, unread=True)


def _mark_failed(history: History, trial: Trial, reason: str, unread: bool) -> None:
    history.corrections += trial.state == "done"
    _settle(history, trial, "failed")
    trial.note = reason
    if unread:
        history.unread.add(trial.id)
    _observe(history, trial, NO_ROUND, {})


def _revive(history: History, trial: Trial) -> None:
    trial.state, trial.note = "done" if trial.readings else "pending", None
    if not trial.readings:
        history.pending[trial.id] = trial
    history.unread.discard(trial.id)
    history.corrections += 1
    history.cache.clear()


def _settle(history: History, trial: Trial, state: State) -> None:
    if "abandoned" in (state, trial.state):
        history.recount()
    trial.state = state
    history.pending.pop(trial.id, None)


def _observe(history: History, trial: Trial | None, round_index: int, readings: Readings) -> None:
    trial_id, observations = trial.id if trial else CONTROL, history.observations
    for metric in readings:
        history.metrics[metric] = None
    row = history.row_of.setdefault((trial_id, round_index), len(observations))
    if row == len(observations):
        observations.append(Observation(trial_id, round_index, readings))
    else:
        readings = observations[row].readings | readings
        observations[row] = Observation(trial_id, round_index, readings)
        history.corrections += 1
    if trial and trial.state != "failed":
        trial.readings = readings
        _settle(history, trial, "done")
    history.cache.clear()
