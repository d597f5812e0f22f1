"""The values that a history is made of."""

import math
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from bayesopt.arrays import Array, Indices, Mask
from tuners.core.events import Role
from tuners.core.readings import Readings, summarise
from tuners.space import Params

State: TypeAlias = Literal["pending", "done", "failed", "abandoned"]
Split: TypeAlias = dict[str, float]

CONTROL = 0  # the control's id; trials count from 1
NO_ROUND = -1  # readings told one by one: taken as comparable whenever they were measured


@dataclass(slots=True)
class Trial:
    """One set of parameters that was handed out, and what became of it."""

    id: int
    params: Params
    state: State = "pending"
    label: str | None = None
    asked_at: float = 0.0  # seconds since the epoch
    note: str | None = None  # why it failed, or why it was proposed in an unusual way
    readings: Readings = field(default_factory=dict)  # the latest, if it was read in several rounds
    bucket: str | None = None  # the group of users that serves it, in a study with `buckets`
    role: Role = "search"


class Observation(NamedTuple):
    """What one bucket showed in one round. A failure has no readings."""

    trial: int
    round: int
    readings: Readings


@dataclass
class RoundRecord:
    """What is known of a round besides its readings."""

    label: str | None
    users: dict[int, float] = field(default_factory=dict)
    through: str | int | None = None  # of running totals: the last label, or how many periods
    periods: int = 1  # the least that they cover, going by how often they were extended
    control: int = 0  # which of `History.controls` the control's bucket served
    split: Split | None = None
    buckets: dict[str, int] = field(default_factory=dict)  # the trial of each that was told
    serving: dict[str, int] = field(default_factory=dict)  # when the round was first told
    unread: set[int] = field(default_factory=set)  # trials whose goal was not a finite number
    asks: int = 0  # how many labelled asks came before it was first told
    unchecked: bool = False  # told in format 1, which took any label


class Launch(NamedTuple):
    """A promotion of `params` in place of the control `previous`."""

    params: Params
    previous: Params
    rounds: int  # how many were told before it
    at: float  # seconds since the epoch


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
    comparable: Mask  # false where a parameter since fixed or removed had another value

    def column(self, metric: str) -> Column:
        missing = (math.nan,) * 3
        cells = [summarise(row[metric]) if metric in row else missing for row in self.readings]
        return Column(*np.array(cells, dtype=float).reshape(-1, 3).T)

    def rows(self, rows: Indices) -> "Table":
        readings = [self.readings[row] for row in rows.tolist()]
        return Table(
            self.trials[rows], self.rounds[rows], self.points[rows], readings, self.comparable[rows]
        )
