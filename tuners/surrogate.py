"""From a history to fitted models. Methods, verdicts and plots all see a study through these."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from bayesopt.acquisition import Constraint, Problem
from bayesopt.arrays import Array, Indices
from bayesopt.fitting import Fit, LogNormal, Priors, fit
from bayesopt.gp import GP, Data
from bayesopt.kernels import squared_distances
from bayesopt.numerics import numerics
from bayesopt.region import Region
from bayesopt.warping import Warp
from tuners import scaling
from tuners.errors import TunerError, unknown
from tuners.goals import Guardrail
from tuners.history import CONTROL, Column, History, Table
from tuners.scaling import Level, Scaled

BENDS = (0.1, 1.0, scaling.STRAIGHT)
MOST_ROWS = 1000
Z90 = 1.6449

PLAIN = Priors()
LIFTS = Priors(
    lengthscale=LogNormal(0.35, 0.5),
    variance=LogNormal(3.0, 1.5),
    unknown_noise=LogNormal(0.1, 2.0),
    extra_noise=LogNormal(0.003, 2.0),
    level=1000.0,
)
FAILURES = Priors(LogNormal(0.2, 0.7), LogNormal(1.0, 0.5), unknown_noise=LogNormal(0.01, 2.0))


@dataclass(frozen=True)
class Model:
    """One metric. For the GP more is always better; `warp` leads from the metric's own units."""

    gp: GP
    warp: Warp
    level: Level | None  # the control's, where there is one

    @numerics()
    def interval(self, points: Array) -> Array:
        """The metric's estimate and its 90% interval: rows mean, low, high."""
        mean, deviation = self.gp.predict(points)
        ends = self.warp.backward(mean + Z90 * deviation * np.array([[-1], [1]]))
        return np.vstack([self.warp.backward(mean), np.sort(ends, axis=0)])

    def lift(self, values: Array) -> Array:
        """From the metric's own units to percent over control."""
        if not (self.level and self.level.gives_percentages):
            raise TunerError("A lift needs a control whose mean is clearly away from zero.")
        return 100 * (values - self.level.mean) / abs(self.level.mean)


class Surrogate:
    """Models of the goal and of each metric, each fitted when first needed.

    `rows` limits them to some observations. `starts` holds earlier fits to begin from, and `fits`
    collects the new ones in the same JSON form.
    """

    def __init__(
        self,
        history: History,
        rows: Indices | None = None,
        starts: Mapping[str, Any] | None = None,
        bends: Sequence[float] = BENDS,
    ) -> None:
        self.history, self.goals, self.space = history, history.goals, history.space
        self.starts, self.bends = starts or {}, bends
        self.fits: dict[str, Any] = {}
        self._models: dict[str, Model | None] = {}
        table = history.cached("table", history.table)
        if rows is None and len(table.trials) > MOST_ROWS:
            rows = informative_rows(history, MOST_ROWS)
        self.table = table if rows is None else table.rows(rows)

    @classmethod
    def of(cls, history: History) -> Self:
        """The models that depend on the results alone, and not on the order of any calls."""
        return history.cached("surrogate", lambda: cls(history))

    def model(self, metric: str) -> Model | None:
        """None while the metric has no readings."""
        if metric not in self.history.metrics and metric not in self.goals.metrics:
            raise unknown("metric", metric, {*self.goals.metrics, *self.history.metrics})
        if metric not in self._models:
            column, sign = self.table.column(metric), self.goals.direction(metric)
            self._models[metric] = self._fit(f"metric {metric}", column, sign)
        return self._models[metric]

    @cached_property
    def goal(self) -> Model | None:
        if self.goals.sole:
            return self.model(self.goals.sole)
        return self._fit("goal", goal_column(self.history, self.table), 1)

    @cached_property
    def guardrails(self) -> dict[Guardrail, Constraint | None]:
        return {rail: self._constraint(rail) for rail in self.goals.guardrails}

    @cached_property
    def problem(self) -> Problem:
        """The goal under the guardrails that have readings, and away from failures."""
        if self.goal is None:
            raise TunerError(f"There is no result for the goal ({self.goals}) yet; tell one first.")
        constraints = [*self.guardrails.values(), self._success()]
        return Problem(self.goal.gp, [c for c in constraints if c is not None])

    def _constraint(self, rail: Guardrail) -> Constraint | None:
        model = self.model(rail.metric)
        if model is None:
            return None
        bound = rail.bound
        if rail.relative and model.level:
            bound = model.level.mean + abs(model.level.mean) * rail.bound / 100
        threshold = round(float(model.warp.forward(np.array(bound))), scaling.DIGITS)
        return Constraint(model.gp, threshold, rail.sign * self.goals.direction(rail.metric))

    def _success(self) -> Constraint | None:
        trials = self.history.trials
        failed = np.array([i > 0 and trials[i - 1].state == "failed" for i in self.table.trials])
        if not failed.any():
            return None
        data = Data.of(self.table.points, np.where(failed, -1.0, 1.0))
        return Constraint(self._tuned("success", data, FAILURES).gp, 0.0)

    @numerics()
    def _fit(self, name: str, column: Column, sign: int) -> Model | None:
        read = np.flatnonzero(np.isfinite(column.means))
        if not len(read):
            return None
        table, column = self.table.rows(read), column.rows(read)
        if self.space.control:
            scaled = scaling.relative(table, column, sign, self.history.points([CONTROL])[0])
            gp = self._tuned(name, scaled.data, LIFTS).gp
        else:
            scaled, gp = self._warped(
                name, lambda bend: scaling.absolute(table, column, sign, bend)
            )
        return Model(replace(gp, counts=scaled.counts), scaled.warp, scaled.level)

    def _warped(self, name: str, scale: Callable[[float], Scaled]) -> tuple[Scaled, GP]:
        """The warp under which the readings are likeliest. Choosing is slow, so a choice lasts."""
        start, size = self.starts.get(name), len(self.history.observations)
        chosen = start and size < start["until"]
        options = []
        for bend in [start["bend"]] if start and chosen else self.bends:
            scaled = scale(bend)
            fitted = self._tuned(name, scaled.data, PLAIN)
            options.append((fitted.gp.log_likelihood + scaled.log_jacobian, bend, scaled, fitted))
        _, bend, scaled, fitted = max(options, key=lambda option: option[0])
        until = start["until"] if start and chosen else size + 5 + size // 10
        self.fits[name] = {"theta": fitted.theta.round(4).tolist(), "bend": bend, "until": until}
        return scaled, fitted.gp

    def _tuned(self, name: str, data: Data, priors: Priors) -> Fit:
        start = self.starts.get(name)
        fitted = fit(data, priors, np.array(start["theta"]), 6) if start else fit(data, priors)
        self.fits[name] = {"theta": fitted.theta.round(4).tolist()}
        return fitted


def goal_column(history: History, table: Table) -> Column:
    """The goal for each row, signed so that more is better. With a control, a sum is of lifts."""
    terms = []
    for metric, weight in history.goals.weights.items():
        column = table.column(metric)
        read = np.flatnonzero(np.isfinite(column.means))
        if history.space.control and len(read):
            level, levelled = scaling.levelled(table.rows(read), column.rows(read))
            unit = abs(level.mean) / 100 or 1.0
            column.means[read] = (levelled.means - level.mean) / unit
            column.errors[read] = levelled.errors / unit
        terms.append((weight, column))
    return scaling.weighted_sum(terms)


def best_row(history: History, *, with_control: bool = True) -> int | None:
    """The observation with the best reading among those that come nearest to every guardrail."""
    table = history.cached("table", history.table)
    goal = goal_column(history, table).means
    shortfall = np.zeros(len(goal))
    for rail in history.goals.guardrails:
        means = table.column(rail.metric).means
        if not rail.relative and np.isfinite(means).any():
            gaps = np.maximum(0, rail.sign * (rail.bound - means))
            shortfall += np.nan_to_num(gaps / (np.nanmax(gaps) or 1.0), nan=1e-9)
    for row in np.lexsort((-goal, shortfall)).tolist():
        trial_id = int(table.trials[row])
        eligible = history.space.allows(history.params(trial_id)) if trial_id else with_control
        if eligible and np.isfinite(goal[row]):
            return int(row)
    return None


def informative_rows(history: History, count: int) -> Indices:
    """The latest rounds; or else the rows nearest the best, and an even sample of the others."""
    table = history.cached("table", history.table)
    size, best = len(table.trials), best_row(history)
    if history.rounds or best is None or size <= count:
        return np.arange(size)[-count:]
    by_distance = np.argsort(squared_distances(table.points, table.points[[best]])[:, 0])
    near, far = by_distance[: count // 2], np.sort(by_distance[count // 2 :])
    sample = far[np.linspace(0, len(far) - 1, count - len(near)).astype(int)]
    return np.union1d(np.concatenate([near, sample]), np.flatnonzero(table.trials == CONTROL))


def whole_region(history: History) -> Region:
    """The space's cube, centred on the control if there is one."""
    space = history.space
    cube = replace(Region.cube(space.dims), ordered=space.ordered, snap=space.snap)
    return cube.around(history.points([CONTROL])[0]) if space.control else cube
