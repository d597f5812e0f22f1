"""The state of a study. `fold` builds it from the journal's events."""

import math
from collections import Counter, deque
from collections.abc import Callable, Hashable
from copy import copy
from typing import Any, TypeAlias, TypeVar

import numpy as np

from bayesopt.arrays import Array, Indices
from tuners.core.curves import Curve
from tuners.core.definition import Definition
from tuners.core.events import Event, Held
from tuners.core.labels import identity
from tuners.core.readings import Reading, Readings
from tuners.core.records import (
    CONTROL,
    NO_ROUND,
    Column,
    Launch,
    Observation,
    RoundRecord,
    Split,
    Table,
    Trial,
)
from tuners.core.schedule import Schedule
from tuners.core.timeline import Timeline, place
from tuners.errors import TunerError, unknown
from tuners.space import Params

__all__ = ["CONTROL", "NO_ROUND", "Column", "History", "Observation", "Table", "Trial"]

Memo: TypeAlias = dict[str, Any]
Cell: TypeAlias = tuple[str | int, str, Reading]  # a bucket's name or a trial's id, and a metric
T = TypeVar("T")

MOST_TRIALS = 1_000_000


class History:
    """Read it freely; only `fold` changes it.

    A bucket that was never given a trial serves the control's parameters. It is read as one of
    the `standing` trials, whose ids are below 0, so that the ids that users see count from 1.
    """

    _points: Array  # by id, from the last standing trial's on
    _encoded: int  # `_points` holds the ids below this
    _counted: int  # trials that `_tried` has seen
    _noisy: bool
    _scanned: int  # rows that `_noisy` has seen,
    _scanned_at: int  # with this many corrections

    def __init__(self, definition: Definition) -> None:
        self.origin = definition  # as created
        self.events: list[Event] = []  # since then, less those of retracted rounds
        self.trials: list[Trial] = []
        self.standing: list[Trial] = []  # with ids -1, -2, ...
        self.pending: dict[int, Trial] = {}
        self.unread: set[int] = set()  # trials that failed only for want of a reading
        self.observations: list[Observation] = []  # a correction overwrites its row
        self.row_of: dict[tuple[int, int], int] = {}  # by trial and round
        self.rounds: list[RoundRecord] = []
        self.round_labels: dict[str, int] = {}
        self.ask_labels: dict[str, range] = {}
        self.spellings: dict[tuple[str, object], str] = {}  # of the labels of rounds and asks
        self.last_round = self.last_ask = -math.inf  # the latest dates among those labels
        self.retracted: dict[object, set[Cell]] = {}  # by the label's identity
        self.metrics: dict[str, None] = {}  # every metric told, in order
        self.held: list[Held] = []
        self.asks = 0  # events that outdate a proposal in the making
        self.corrections = 0  # events that changed the meaning of rows of `observations`
        self.retired: dict[int, Params] = {}  # by trial, its values of parameters since removed
        self.removed: Params = {}  # the values at which those parameters are taken to stay
        self.controls = [definition.space.control or {}]  # the first, then each promoted one
        self.retired_controls: list[Params] = [{}]
        self.promotions: list[tuple[int, float]] = []  # the rounds told before each, and its time
        self.single_control = 0  # which control was read outside rounds
        self.control_schedule = Schedule(0)
        self.split_schedule = Schedule(definition.split)
        self.seats: dict[str, Schedule[int | None]] = {}
        self.memo: Memo = {}
        self.spare: deque[list[float]] = deque()  # proposed, not yet handed out
        self.queue: deque[Params] = deque()  # values that the next asks start from
        self.curves: dict[int, Curve] = {}  # of the present goal, by trial
        # While `optimize` runs with `n_trials`: how many it has yet to ask for, the ask in the
        # making included. It is no part of the journal.
        self.remaining: int | None = None
        self.define(definition)

    def trial(self, trial_id: int) -> Trial:
        return self.trials[trial_id - 1] if trial_id > 0 else self.standing[-trial_id - 1]

    def params(self, trial_id: int) -> Params:
        return self.trial(trial_id).params if trial_id else self.controls[-1]

    def readings(self, trial_id: int, round_index: int) -> Readings:
        row = self.row_of.get((trial_id, round_index))
        return {} if row is None else self.observations[row].readings

    def spelling(self, label: str, kind: str = "round") -> str:
        """The label under which the study knows this round (or "ask"), if it is the same time."""
        if label in (self.round_labels if kind == "round" else self.ask_labels):
            return label
        return self.spellings.get((kind, identity(label)), label)

    def round(self, label: str | None) -> RoundRecord | None:
        """The standing round with this label, in any spelling."""
        index = None if label is None else self.round_labels.get(self.spelling(label))
        return None if index is None else self.rounds[index]

    @property
    def serving(self) -> dict[str, int]:
        """The latest trial of each bucket, the holdback included."""
        latest = {name: self.seats[name].latest for name in self.definition.bucket_names}
        return {name: trial for name, trial in latest.items() if trial is not None}

    def bucket_trial(self, name: str, label: str | None = None) -> int:
        """The trial that a bucket served in the round `label`, which need not be told yet."""
        if name not in self.seats:
            raise unknown("bucket", name, ["control", *self.definition.bucket_names])
        seat, record = self.seats[name], self.round(label)
        if record and name in record.buckets:
            return record.buckets[name]
        trial = seat.at(label, record.serving.get(name, seat.latest) if record else seat.latest)
        if trial is None:
            raise TunerError(f"Bucket {name!r} had nothing to serve by then; ask first.")
        return trial

    def control_at(self, label: str | None) -> int:
        """Which of `controls` is served in the round `label`."""
        record, schedule = self.round(label), self.control_schedule
        return record.control if record else schedule.at(label, schedule.latest)

    def control_in(self, round_index: int) -> int:
        """Which of `controls` the control's readings in this round belong to."""
        return self.single_control if round_index == NO_ROUND else self.rounds[round_index].control

    def split_at(self, label: str | None) -> Split | None:
        """The split in force in the round `label`; the definition's, if none was known then."""
        record, schedule = self.round(label), self.split_schedule
        split = record.split if record else schedule.at(label, schedule.latest)
        return split or self.definition.split

    def share(self, split: Split | None, trial_id: int) -> float | None:
        """The planned share of the control or of a trial's bucket, if `split` gives one."""
        name = self.trial(trial_id).bucket if trial_id else "control"
        return split.get(name or "bucket", split.get("bucket")) if split else None

    @property
    def launches(self) -> list[Launch]:
        """Every promotion, oldest first."""
        steps = zip(self.controls[1:], self.controls, self.promotions, strict=False)
        return [Launch(params, previous, *when) for params, previous, when in steps]

    @property
    def noisy(self) -> bool:
        """Whether reading the same parameters again could teach anything."""
        if self.rounds:
            return True
        if self._scanned_at != self.corrections:
            self._forget_noise()
        if not self._noisy and self._scanned < len(self.observations):
            self._noisy = any(map(self._shows_noise, self.observations[self._scanned :]))
            self._scanned = len(self.observations)
        return self._noisy

    def timeline(self) -> Timeline:
        """When each round began, and how long it lasted."""
        period = self.definition.period_days
        key = "timeline", len(self.ask_labels)
        return self.cached(key, lambda: place(self.rounds, list(self.ask_labels), period))

    def points(self, trial_ids: Any) -> Array:
        """The coordinates of these trials. CONTROL, the present one, may be among them."""
        before = len(self.standing)
        if self._encoded <= len(self.trials):
            total = before + len(self.trials) + 1
            if total > len(self._points):
                self._points = np.vstack([self._points, np.empty((total, self.space.dims))])
            fresh = [self.space.encode(trial.params) for trial in self.trials[self._encoded - 1 :]]
            # A result from far outside the bounds must not overflow a distance.
            self._points[before + self._encoded : total] = np.clip(fresh, -1e3, 1e3)
            self._encoded = len(self.trials) + 1
        rows: Indices = np.array(trial_ids, dtype=int) + before
        return self._points.take(rows, axis=0)

    def table(self, start: int = 0) -> Table:
        """The observations from row `start` on, so that a method can read only what is new."""
        return self._table(start) if start else self.cached("table", lambda: self._table(0))

    def rounds_read(self) -> int:
        """How many rounds have readings."""
        return len({row.round for row in self.observations if row.readings} - {NO_ROUND})

    def tried(self) -> Counter[Hashable]:
        """How many trials, other than abandoned ones, have each of the space's own keys."""
        for trial in self.trials[self._counted :]:
            if trial.state != "abandoned" and self.space.allows(trial.params):
                self._tried[self.space.key(trial.params)] += 1
        self._counted = len(self.trials)
        return self._tried

    def cached(self, key: Hashable, build: Callable[[], T]) -> T:
        """`build()`, kept until the results change. It must not depend on pending trials."""
        if key not in self.cache:
            self.cache[key] = build()
        return self.cache[key]  # type: ignore[no-any-return]

    def define(self, definition: Definition) -> None:
        """For `fold`: take up a definition or a new control, and forget all that was derived."""
        self.definition, self.goals = definition, definition.goals
        self.space = copy(definition.space)  # the axes stay bent around the first control
        self.space.control = self.controls[-1] or None
        for name in definition.bucket_names:
            self._stand(name)
        known = [*(trial.params for trial in reversed(self.standing)), self.controls[-1]]
        self._points = np.array(
            [self.space.encode(params) if params else [0.0] * self.space.dims for params in known]
        )
        self._encoded = 1
        self.cache: dict[Hashable, Any] = {}
        self.recount()
        self._forget_noise()

    def recount(self) -> None:
        """For `fold`: start `tried` afresh."""
        self._tried: Counter[Hashable] = Counter()
        self._counted = 0

    def _stand(self, name: str) -> None:
        seat = self.seats.setdefault(name, Schedule(None))
        if not self.controls[0] or seat.latest is not None:
            return
        trial = Trial(-len(self.standing) - 1, self.controls[-1], bucket=name, role="control")
        if name == self.definition.holdback:
            trial.params, trial.role = self.controls[0], "holdback"
            self.retired[trial.id] = self.retired_controls[0]
        self.standing.append(trial)
        self.seats[name] = Schedule(trial.id)

    def _table(self, start: int) -> Table:
        rows = self.observations[start:]
        ids = [row.trial for row in rows]
        readings = [
            {} if row.trial and self.trial(row.trial).state == "failed" else row.readings
            for row in rows
        ]
        points = self.points(ids)
        if self.promotions:
            controls = [self.space.encode(control) for control in self.controls]
            for index, row in enumerate(rows):
                if row.trial == CONTROL:
                    points[index] = controls[self.control_in(row.round)]
        comparable = np.ones(len(rows), dtype=bool)
        fixed = {n: a.decode([], 0) for n, a in self.space.axes.items() if not a.width}
        for name, value in (self.removed | fixed).items():
            comparable &= np.array([self._had(row, name, value) for row in rows], dtype=bool)
        rounds = np.array([row.round for row in rows], dtype=int)
        return Table(np.array(ids, dtype=int), rounds, points, readings, comparable)

    def served(self, row: Observation) -> tuple[Params, Params]:
        """A row's parameters, and its values of those since removed."""
        if row.trial:
            return self.trial(row.trial).params, self.retired.get(row.trial, {})
        index = self.control_in(row.round)
        return self.controls[index], self.retired_controls[index]

    def _had(self, row: Observation, name: str, value: Any) -> bool:
        params, retired = self.served(row)
        had = params.get(name, retired.get(name, value))
        return bool(had == value) and isinstance(had, bool) == isinstance(value, bool)

    def _forget_noise(self) -> None:
        self._noisy, self._scanned, self._scanned_at = False, 0, self.corrections
        self._first_seen: dict[str, dict[Hashable, Any]] = {m: {} for m in self.goals.weights}
        self._numeric = all(hasattr(p, "high") for p in self.space.parameters.values())

    def _shows_noise(self, row: Observation) -> bool:
        if row.trial and self.trial(row.trial).state == "failed":
            return False
        params, retired = self.served(row)
        # A tuple of numbers is much quicker than the general key, and cheap objectives feel it.
        key = tuple(params.values()) if self._numeric else self.space.key(params)
        if retired:
            key = key, repr(sorted(retired.items()))
        for metric, reading in row.readings.items():
            if type(reading) is not float:
                if not isinstance(reading, tuple) or reading[1]:
                    return True
                reading = reading[0]
            seen = self._first_seen.get(metric)
            if seen is not None and seen.setdefault(key, reading) != reading:
                return True
        return False


def check_room(history: History, count: int) -> None:
    if len(history.trials) + count > MOST_TRIALS:
        raise TunerError(f"A study holds at most {MOST_TRIALS:,} trials; start another.")
