"""A metric, or the goal, in the units that people read it in."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayesopt.arrays import Array
from bayesopt.numerics import numerics
from tuners.core.goals import Guardrail
from tuners.core.history import CONTROL, Column, History, Table
from tuners.errors import TunerError
from tuners.models.levels import at_level, lifts
from tuners.models.model import Model
from tuners.models.results import goal_column
from tuners.models.surrogate import Surrogate


@dataclass(frozen=True)
class Measure:
    """In percent over control wherever that means something, and else in its own units."""

    history: History
    metric: str | None  # None for a goal that is a weighted sum
    model: Model

    @classmethod
    def of(cls, history: History, metric: str | None = None) -> Self:
        """By default, the goal."""
        metric = history.goals.sole if metric is None else metric
        surrogate = Surrogate.of(history)
        model = surrogate.goal if metric is None else surrogate.model(metric)
        if model is None:
            raise TunerError(f"There is no result for {metric or 'the goal'} yet; tell one first.")
        return cls(history, metric, model)

    @classmethod
    def all(cls, history: History) -> list[Self]:
        """The goal, and then each of its and the guardrails' metrics that has readings."""
        goals, surrogate = history.goals, Surrogate.of(history)
        others = [name for name in goals.metrics if name != goals.sole and surrogate.model(name)]
        return [cls.of(history, metric) for metric in (None, *others)]

    @property
    def name(self) -> str:
        return self.metric or str(self.history.goals).removeprefix("maximize ")

    @property
    def sign(self) -> int:
        """+1 where more is better, -1 where less is."""
        return self.history.goals.direction(self.metric) if self.metric else 1

    @property
    def percent(self) -> bool:
        level = self.model.level
        return bool(level and (level.gives_percentages or not self.metric))

    def shown(self, values: Array) -> Array:
        """From the units of the model's warp. Those of a weighted sum are lifts already."""
        return self.model.lift(values) if self.percent and self.metric else values

    def bound(self, rail: Guardrail) -> float:
        level = self.model.level
        if rail.relative and level and not self.percent:
            return level.lifted(rail.bound)
        return rail.bound if rail.relative else float(self.shown(np.array(rail.bound)))

    @numerics()
    def interval(self, points: Array) -> Array:
        """The model's estimate and its 90% interval: rows mean, low, high."""
        values = self.model.interval(points)
        if self.model.level:
            is_control = (points == self.history.points([CONTROL])).all(axis=1)
            values[:, is_control] = self.model.level.mean
        return self.shown(values)

    @numerics()
    def readings(self, table: Table) -> Column:
        """What each row showed, with its round's level taken out; NaN where it showed nothing."""
        if not self.metric:
            return goal_column(self.history, table)
        if not self.history.space.control:
            return table.column(self.metric)
        return lifts(table, self.metric) if self.percent else at_level(table, self.metric)[1]
