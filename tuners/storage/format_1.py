"""Reads the events that release 0.1.0 stored."""

from typing import Any

from tuners.core import events
from tuners.core.events import Event, Held
from tuners.core.history import History


def migrate(history: History, stored: dict[str, Any]) -> Event:
    """The present form of the event that follows `history`."""
    plain = dict(stored)
    champion = plain.pop("champion", None) if plain["type"] == "ask" else None
    event = events.parse(plain)
    if isinstance(event, events.Ask):
        event.held = tuple(history.held) if champion is None else _held(history, event, champion)
        if history.retracted and event.memo:  # it counts the rows that a retraction left empty
            event.memo = {}
    elif isinstance(event, events.TellRound):
        event.unchecked = True
    elif isinstance(event, events.Fail):
        return _failure(history, event)
    return event


def _held(history: History, ask: events.Ask, champion: int) -> tuple[Held, ...]:
    known = len(history.trials)
    params = (
        history.trial(champion).params if champion <= known else ask.trials[champion - known - 1]
    )
    same = [held for held in history.held if held.params == params]
    return tuple(same) or (Held(params, len(history.rounds)),)


def _failure(history: History, event: events.Fail) -> Event:
    """Only its wording tells that the goal was unread, and only its place that a round said so."""
    metric, _, value = event.reason.rpartition(" was ")
    event.unread = metric in history.goals.weights and value in ("nan", "inf", "-inf")
    before = history.events[-1] if history.events else None
    in_round = isinstance(before, events.TellRound) and before.label is not None
    if event.unread and in_round and event.trial in history.pending:
        assert isinstance(before, events.TellRound)
        return events.TellRound(before.label, unread={event.trial: event.reason}, unchecked=True)
    return event
