"""From a method's points to the event that hands out trials."""

import math
import time
from collections.abc import Sequence
from itertools import islice

import numpy as np
from msgspec.structs import replace

from tuners.advice.proof import candidates
from tuners.advice.seating import Seat, held_seats
from tuners.core.events import Ask, Event
from tuners.core.history import History, check_room
from tuners.errors import TunerError
from tuners.methods import Method
from tuners.study.repair import repair

MOST_AT_ONCE = 1000


class Proposal:
    """An ask, worked out before the write lock is taken. `ids` stays empty until it is recorded."""

    def __init__(
        self,
        history: History,
        method: Method,
        count: int,
        label: str | None,
        split: object = None,
    ) -> None:
        check_room(history, count)
        definition = history.definition
        self.method, self.label, self.definition = method, label, definition
        self.asks, self.known = history.asks, len(history.trials)
        self.ids = range(0)
        self.event = event = Ask([], time.time(), label, definition.buckets)
        if event.buckets and count != len(event.buckets):
            raise TunerError(
                f"This study has {len(event.buckets)} buckets, and an ask gives a trial to each. "
                f"Ask for {len(event.buckets)}, not {count}."
            )
        if split is not None:
            event.split = definition.check_split(split)
        self.seats = held_seats(history, count, label) if history.rounds else {}
        event.held = tuple(candidates(history)) if history.rounds else ()
        wanted = count - len(self.seats)
        if wanted <= len(history.spare):
            points, event.taken = list(islice(history.spare, wanted)), wanted
        else:
            points = _propose(history, method, wanted, event)
        self._repair(history, points)

    def commit(self, history: History) -> list[Event]:
        """The event, unless another ask came first."""
        return self._accept(history) if history.asks == self.asks else []

    def insist(self, history: History) -> list[Event]:
        """The event, moved off the points that other asks have taken since."""
        asked = self.label and history.spelling(self.label, "ask") in history.ask_labels
        if asked or history.definition is not self.definition:
            return []
        if history.asks != self.asks and not _repeats(self.method):
            points = [*map(history.space.encode, self.event.trials)]
            self._repair(history, points, rivals=range(self.known + 1, len(history.trials) + 1))
        return self._accept(history)

    def seated(self) -> Ask:
        """The event, with the search's trials filled in around the buckets that are held."""
        if not self.seats:
            return self.event
        count = len(self.seats) + len(self.event.trials)
        free = [place for place in range(count) if place not in self.seats]
        searched = (Seat(params, "search") for params in self.event.trials)
        seats = [self.seats.get(place) or next(searched) for place in range(count)]
        return replace(
            self.event,
            trials=[seat.params for seat in seats],
            roles=tuple(seat.role for seat in seats),
            notes=tuple((free[index], note) for index, note in self.event.notes),
        )

    def _repair(
        self, history: History, points: list[list[float]], rivals: Sequence[int] = ()
    ) -> None:
        held = [seat.params for seat in self.seats.values()] if self.seats else ()
        self.event.trials, notes = repair(history, points, held, rivals, _repeats(self.method))
        self.event.notes += notes

    def _accept(self, history: History) -> list[Event]:
        first, event = len(history.trials) + 1, self.seated()
        self.ids = range(first, first + len(event.trials))
        return [event]


def _repeats(method: Method) -> bool:
    return getattr(method, "repeats", False)


def untried(history: History, method: Method) -> float:
    """How many more trials could teach something. The control counts as tried."""
    space = history.space
    if space.size == math.inf or history.noisy or _repeats(method):
        return math.inf
    tried, control = history.tried(), space.control
    only_control = control and space.allows(control) and space.key(control) not in tried
    return space.size - len(tried) - bool(only_control)


def _generator(history: History) -> np.random.Generator:
    # From the seed and the position alone, so that resuming equals never stopping.
    return np.random.default_rng([history.definition.seed, len(history.trials)])


def _propose(history: History, method: Method, count: int, event: Ask) -> list[list[float]]:
    rng, dims = _generator(history), history.space.dims
    if not dims:
        return [[] for _ in range(count)]
    try:
        with np.errstate(all="ignore"):
            proposed, memo = method.propose(history, count, rng, history.memo)
        points = np.asarray(proposed, dtype=float)
        if points.ndim != 2 or points.shape[1] != dims or len(points) < count:
            raise TunerError(
                f"{type(method).__name__}.propose gave points of shape {points.shape}; it must "
                f"give at least {count} rows of {dims} coordinates."
            )
        if not np.isfinite(points).all():
            raise FloatingPointError("a proposal was not finite")
    except (np.linalg.LinAlgError, FloatingPointError) as error:
        points, memo = rng.random((count, dims)), {}
        note = f"chosen at random, because the method failed: {error}"
        event.notes = tuple((index, note) for index in range(count))
    rows: list[list[float]] = points.tolist()
    event.memo, event.spare = memo, rows[count:]
    return rows[:count]
