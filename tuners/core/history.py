"""The state of a study: a fold over its journal's events. docs/storage.md lists the events."""

import math
from collections import Counter, deque
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar

import numpy as np

from bayesopt.arrays import Array, Indices, Mask
from tuners.core.definition import Definition
from tuners.core.readings import Readings, readings_from_json, summarise
from tuners.errors import TunerError
from tuners.space import Params

Event: TypeAlias = dict[str, Any]
Memo: TypeAlias = dict[str, Any]
State: TypeAlias = Literal["pending", "done", "failed", "abandoned"]
T = TypeVar("T")

MOST_TRIALS = 1_000_000
CONTROL = 0  # the control's id; trials count from 1
NO_ROUND = -1  # readings told one by one: taken as comparable whenever they were measured


@dataclass(slots=True)
class Trial:
    id: int
    params: Params
    state: State = "pending"
    label: str | None = None
    asked_at: float = 0.0  # seconds since the epoch
    note: str | None = None  # why it failed, or why it was proposed in an unusual way
    readings: Readings = field(default_factory=dict)  # the latest, if it was read in several rounds


class Observation(NamedTuple):
    """What one bucket showed in one round. A failure has no readings."""

    trial: int
    round: int
    readings: Readings


@dataclass
class RoundRecord:
    label: str | None
    users: dict[int, float] = field(default_factory=dict)


class Column(NamedTuple):
    """One metric over some observations, with NaN for what is missing or unknown."""

    means: Array
    errors: Array
    counts: Array  # the trials of a Rate

    def rows(self, rows: Indices | Mask) -> "Column":
        return Column(self.means[rows], self.errors[rows], self.counts[rows])

    def placed(self, rows: Indices, size: int) -> "Column":
        """The inverse of `rows`: a longer column, with nothing in its other rows."""
        cells = np.full((3, size), np.nan)
        cells[:, rows] = self
        return Column(*cells)


@dataclass(frozen=True)
class Table:
    """Observations as arrays, one row each. A failed trial's row holds no readings."""

    trials: Indices
    rounds: Indices
    points: Array
    readings: list[Readings]

    def column(self, metric: str) -> Column:
        missing = (math.nan,) * 3
        cells = [summarise(row[metric]) if metric in row else missing for row in self.readings]
        return Column(*np.array(cells, dtype=float).reshape(-1, 3).T)

    def rows(self, rows: Indices) -> "Table":
        readings = [self.readings[row] for row in rows.tolist()]
        return Table(self.trials[rows], self.rounds[rows], self.points[rows], readings)


class History:
    """Read it freely; only `apply` changes it."""

    _points: Array  # row i holds the coordinates of trial i, for i below `_encoded`
    _encoded: int
    _counted: int  # trials that `_tried` has seen

    def __init__(self, definition: Definition) -> None:
        self.trials: list[Trial] = []
        self.pending: dict[int, Trial] = {}
        self.observations: list[Observation] = []  # append-only; a correction overwrites its row
        self.rounds: list[RoundRecord] = []
        self.round_labels: dict[str, int] = {}
        self.ask_labels: dict[str, range] = {}
        self.metrics: dict[str, None] = {}  # every metric ever told, in order
        self.noisy = False  # whether reading the same parameters again could teach anything
        self.asks = 0  # events that outdate a proposal in the making
        self.champion: int | None = None  # the trial that an ask last found to be winning
        self.corrections = 0  # events that changed rows of `observations` in place
        self.retired: dict[int, Params] = {}  # by trial, its values of parameters since removed
        self._rows: dict[tuple[int, int], int] = {}
        self._define(definition)

    def apply(self, event: Event) -> None:
        _HANDLERS[event["type"]](self, event)

    def trial(self, trial_id: int) -> Trial:
        return self.trials[trial_id - 1]

    def params(self, trial_id: int) -> Params:
        return self.trials[trial_id - 1].params if trial_id else self.space.control or {}

    def readings(self, trial_id: int, round_index: int) -> Readings:
        row = self._rows.get((trial_id, round_index))
        return {} if row is None else self.observations[row].readings

    def points(self, trial_ids: Any) -> Array:
        """The coordinates of these trials. CONTROL may be among them."""
        if self._encoded <= len(self.trials):
            total = len(self.trials) + 1
            if total > len(self._points):
                self._points = np.vstack([self._points, np.empty((total, self.space.dims))])
            fresh = [self.space.encode(trial.params) for trial in self.trials[self._encoded - 1 :]]
            # A result from far outside the bounds must not overflow a distance.
            self._points[self._encoded : total] = np.clip(fresh, -1e3, 1e3)
            self._encoded = total
        return self._points.take(np.array(trial_ids, dtype=int), axis=0)

    def table(self, start: int = 0) -> Table:
        """The observations from row `start` on, so that a method can read only what is new."""
        return self._table(start) if start else self.cached("table", lambda: self._table(0))

    def _table(self, start: int) -> Table:
        rows = self.observations[start:]
        ids = [row.trial for row in rows]
        readings = [
            {} if row.trial and self.trials[row.trial - 1].state == "failed" else row.readings
            for row in rows
        ]
        rounds = np.array([row.round for row in rows], dtype=int)
        return Table(np.array(ids, dtype=int), rounds, self.points(ids), readings)

    def rounds_read(self) -> int:
        """How many rounds have readings; a retracted one has none."""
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
        if key not in self._cache:
            self._cache[key] = build()
        return self._cache[key]  # type: ignore[no-any-return]

    def _define(self, definition: Definition) -> None:
        self.definition, self.space, self.goals = definition, definition.space, definition.goals
        self.memo: Memo = {}
        self.spare: deque[list[float]] = deque()  # proposed, not yet handed out
        control = self.space.control
        self._points = np.array(
            [self.space.encode(control) if control else [0.0] * self.space.dims]
        )
        self._encoded = 1
        self._cache: dict[Hashable, Any] = {}
        self._recount()

    def _recount(self) -> None:
        self._tried: Counter[Hashable] = Counter()
        self._counted = 0

    def _update(self, event: Event) -> None:
        memo, before = self.memo, self.definition.to_json()
        self._define(Definition.from_json(event["definition"]))
        after = self.definition.to_json()
        if all(before[key] == after[key] for key in before.keys() - {"columns", "split"}):
            self.memo = memo
        for trial in self.trials:
            known = event["previously"] | self.retired.pop(trial.id, {}) | trial.params
            trial.params = self.space.carried(known, f"trial {trial.id}")
            if removed := {name: known[name] for name in known.keys() - trial.params.keys()}:
                self.retired[trial.id] = removed
        self.asks += 1

    def _ask(self, event: Event) -> None:
        first, label = len(self.trials) + 1, event.get("label")
        for params in event["trials"]:
            trial = Trial(
                len(self.trials) + 1, self.space.copy(params), "pending", label, event["at"]
            )
            self.trials.append(trial)
            self.pending[trial.id] = trial
        for index, note in event.get("notes", ()):
            self.trial(first + index).note = note
        if label is not None:
            self.ask_labels[label] = range(first, len(self.trials) + 1)
        self.champion = event.get("champion", self.champion)
        if "memo" in event:
            self.memo, self.spare = event["memo"], deque(event["spare"])
        for _ in range(min(event.get("taken", 0), len(self.spare))):
            self.spare.popleft()
        self.asks += 1

    def _add(self, event: Event) -> None:
        self._ask({"trials": [event["params"]], "at": event["at"]})
        self.spare.clear()

    def _tell(self, event: Event) -> None:
        if event["trial"]:
            trial = self.trials[event["trial"] - 1]
            if trial.state == "failed":
                trial.state, trial.note = "done", None
        self._observe(event["trial"], NO_ROUND, event["readings"])

    def _round(self, event: Event) -> None:
        label = event["label"]
        index = self.round_labels.get(label, len(self.rounds))
        if index == len(self.rounds):
            self.rounds.append(RoundRecord(label))
            if label is not None:
                self.round_labels[label] = index
        for bucket, readings in event["readings"].items():
            self._observe(int(bucket), index, readings)
        self.rounds[index].users |= {int(b): count for b, count in event["users"].items()}
        self.noisy = True
        self.spare.clear()

    def _retract(self, event: Event) -> None:
        index = self.round_labels.pop(event["label"])
        self.rounds[index].users.clear()
        latest: dict[int, Readings] = {}
        for row, (trial_id, round_index, readings) in enumerate(self.observations):
            if round_index == index:
                self.observations[row] = Observation(trial_id, index, {})
            elif readings:
                latest[trial_id] = readings
        for trial in self.trials:
            trial.readings = latest.get(trial.id, {})
            if trial.state == "done" and not trial.readings:
                trial.state, self.pending[trial.id] = "pending", trial
        self.corrections += 1
        self._cache.clear()

    def _fail(self, event: Event) -> None:
        trial = self.trial(event["trial"])
        self.corrections += trial.state == "done"
        self._settle(trial, "failed")
        trial.note = event["reason"]
        self._observe(trial.id, NO_ROUND, {})

    def _abandon(self, event: Event) -> None:
        self._settle(self.trial(event["trial"]), "abandoned")

    def _settle(self, trial: Trial, state: State) -> None:
        if "abandoned" in (state, trial.state):
            self._recount()
        trial.state = state
        self.pending.pop(trial.id, None)

    def _observe(self, trial_id: int, round_index: int, stored: Mapping[str, Any]) -> None:
        readings = readings_from_json(stored)
        for metric, reading in readings.items():
            self.metrics[metric] = None
            if not self.noisy and type(reading) is not float:
                self.noisy = summarise(reading)[1] != 0
        row = self._rows.setdefault((trial_id, round_index), len(self.observations))
        if row == len(self.observations):
            self.observations.append(Observation(trial_id, round_index, readings))
        else:
            readings = self.observations[row].readings | readings
            self.observations[row] = Observation(trial_id, round_index, readings)
            self.corrections += 1
        if trial_id and (trial := self.trials[trial_id - 1]).state != "failed":
            trial.readings = readings
            self._settle(trial, "done")
        self._cache.clear()


def check_room(history: History, count: int) -> None:
    if len(history.trials) + count > MOST_TRIALS:
        raise TunerError(f"A study holds at most {MOST_TRIALS:,} trials; start another.")


_HANDLERS: dict[str, Callable[[History, Event], None]] = {
    "update": History._update,
    "ask": History._ask,
    "add": History._add,
    "tell": History._tell,
    "round": History._round,
    "retract": History._retract,
    "fail": History._fail,
    "abandon": History._abandon,
}
