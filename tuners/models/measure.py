"""A metric, or the goal, in the units that people read it in."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bayesopt.arrays import Array
from bayesopt.numerics import numerics
from tuners.core.goals import Guardrail, is_wildcard
from tuners.core.history import Column, History, Table
from tuners.errors import TunerError
from tuners.models.levels import at_level, lifts
from tuners.models.posterior import Posterior
from tuners.models.regression import Regression
from tuners.models.response import Response
from tuners.models.results import goal_column

LATEST = 20  # readings, by whose parameters a segment's risk is judged


@dataclass(frozen=True)
class Measure:
    """In percent over control wherever that means something, and else in its own units."""

    history: History
    metric: str | None  # None for a goal that is a weighted sum
    response: Response

    @classmethod
    def of(cls, history: History, metric: str | None = None) -> Self:
        """By default the goal, or the first of several. For a metric such as "retention[*]", the
        segment that is most at risk."""
        metric, posterior = metric or history.goals.leading, Posterior.of(history)
        if metric and is_wildcard(metric):
            metric = posterior.worst_segment(metric, history.table().points[-LATEST:])
        response = posterior.response(metric) if metric else posterior.has_goal and posterior.goal
        if not response:
            raise TunerError(f"There is no result for {metric or 'the goal'} yet; tell one first.")
        return cls(history, metric, response)

    @classmethod
    def all(cls, history: History) -> list[Self]:
        """The goal, and then each of its and the guardrails' metrics that has readings."""
        goals, posterior = history.goals, Posterior.of(history)
        others = [m for m in goals.metrics if m != goals.leading and posterior.response(m)]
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
        level = self.response.level
        return bool(level and (level.gives_percentages or not self.metric))

    @property
    def regression(self) -> Regression:
        """The GP behind it. A bandit's goal has one too, for questions that need a smooth model."""
        posterior = Posterior.of(self.history)
        return (self.metric and posterior.regression(self.metric)) or posterior.goal_regression

    @np.errstate(all="ignore")
    def shown(self, values: Array) -> Array:
        """From its own units. Those of a weighted sum are lifts already."""
        level = self.response.level
        return level.lift(values) if level and self.percent and self.metric else values

    def bound(self, rail: Guardrail) -> float:
        return float(
            self.shown(
                np.array(Posterior.of(self.history).bound(replace(rail, metric=self.metric or "")))
            )
        )

    def interval(self, points: Array) -> Array:
        """The estimate and its 90% interval: rows mean, low, high."""
        return self.shown(self.response.interval(points))

    @numerics()
    def readings(self, table: Table) -> Column:
        """What each row showed, with its round's level taken out; NaN where it showed nothing."""
        if not self.metric:
            return goal_column(self.history, table)
        if not self.history.space.control:
            return table.column(self.metric)
        return lifts(table, self.metric) if self.percent else at_level(table, self.metric)[1]
