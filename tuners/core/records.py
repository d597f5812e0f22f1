"""The values that a history is made of."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from bayesopt.arrays import Array, Indices, Mask
from tuners.core.events import Role
from tuners.core.readings import Readings, summarise
from tuners.errors import TunerError
from tuners.space import Params

State: TypeAlias = Literal["pending", "done", "stopped", "failed", "abandoned"]
Split: TypeAlias = dict[str, float]

CONTROL = 0  # the control's id; trials count from 1
NO_ROUND = -1  # readings told one by one: taken as comparable whenever they were measured


class _Reporting:
    """Holds a trial's way back to its study, which is no part of its value."""

    __slots__ = ("reporter",)
    reporter: Callable[[int, Any, Any], bool]


@dataclass(slots=True)
class Trial(_Reporting):
    """One set of parameters that was handed out, and what became of it.

    Attributes:
        id: Counts from 1.
        params: The values to try, by name.
        state: "pending", "done", "stopped" (early, which is no failure), "failed" or "abandoned".
        label: That of the ask.
        asked_at: In seconds since 1970.
        note: Why it failed or was stopped, or why it was proposed in an unusual way.
        readings: Its result by metric: the latest, if it was read in several rounds.
        bucket: The group of users that serves it, in a study with `buckets`.
        role: Whether it searches, or serves a candidate, the control or the holdback.
        attrs: Yours to fill. They are stored, as JSON, with the trial's next report or its result.
        seconds: How long the objective took, if `optimize` ran it.
        curve: The values that it reported, by step.
    """

    id: int
    params: Params
    state: State = "pending"
    label: str | None = None
    asked_at: float = 0.0
    note: str | None = None
    readings: Readings = field(default_factory=dict)
    bucket: str | None = None
    role: Role = "search"
    attrs: dict[str, Any] = field(default_factory=dict)
    seconds: float | None = None
    curve: dict[int, float] = field(default_factory=dict)

    def report(self, value: Any, step: int | None = None) -> bool:
        """Report the goal's `value` after `step`. False means stop; see `Study.report`."""
        if not hasattr(self, "reporter"):
            raise TunerError(
                "This trial cannot report. Give the study steps=, such as steps=50; or, for a "
                "copy of a trial, call study.report(trial.id, value, step=step)."
            )
        return self.reporter(self.id, value, step)

    def __reduce__(self) -> tuple[Any, ...]:
        return Trial, tuple(getattr(self, each.name) for each in fields(self))


class Observation(NamedTuple):
    """What one bucket showed in one round. A failed or stopped trial has no readings."""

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
    """Observations as arrays, one row each. A failed or stopped trial's row has no readings."""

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
