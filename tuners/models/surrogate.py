"""From a history to fitted models. Methods, verdicts and plots all see a study through these."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import expit

from bayesopt.acquisition import Constraint, Problem
from bayesopt.arrays import Array, Indices, Mask
from bayesopt.evidence import log_bayes_factor
from bayesopt.fitting import Fit, LogNormal, Priors, fit, guided, sample_rows, without_outliers
from bayesopt.gp import GP, Data
from bayesopt.numerics import numerics
from bayesopt.region import nearest
from bayesopt.trends import Trend, dome, flat, plus
from bayesopt.warping import Warp
from tuners.errors import TunerError, unknown
from tuners.goals import Guardrail
from tuners.history import CONTROL, Column, History
from tuners.models import scaling
from tuners.models.results import goal_column, informative_rows
from tuners.models.scaling import Level, Scaled

BENDS = (0.1, 1.0, scaling.STRAIGHT)
MOST_ROWS = 1000
WARM_EVALUATIONS = 6
SAME = 1e-6  # points this close together are one
BEYOND_DOUBT = 6.0  # standard errors of one reading: over four of its difference from control
Z90 = 1.6449
T90 = 1.8125  # Student's t at 10 degrees of freedom: the hyperparameters are estimates too
DOME = 3.0  # production weights were chosen with care, so distant ones are a priori worse

SEARCH = Priors(quadratic=LogNormal(1.0, 3.0))
# A week of noisy buckets says little about hyperparameters, so these priors favour smoothness.
LIFTS = Priors(
    lengthscale=LogNormal(0.7, 0.7),
    variance=LogNormal(20.0, 1.2),
    unknown_noise=LogNormal(0.1, 2.0),
    extra_noise=LogNormal(0.005, 2.0),
    level=1e4,  # as good as flat, so that the exact zero at the control says nothing else
)
FAILURES = Priors(LogNormal(0.2, 0.7), LogNormal(1.0, 0.5), unknown_noise=LogNormal(0.01, 2.0))


@dataclass(frozen=True)
class Model:
    """One metric. For the GP more is always better; `warp` leads from the metric's own units."""

    gp: GP
    warp: Warp
    level: Level | None  # the control's, where there is one
    is_goal: bool

    @numerics()
    def belief(self, points: Array) -> tuple[Array, Array]:
        """The GP's mean and standard deviation; for a goal, over the control's own readings.

        Smoothing rounds off a peak. Where the control is already best, it would put the control
        too low, and so find a gain on every side.
        """
        data = self.gp.data
        if self.level and self.is_goal:
            pinned = data.variances == 0
            at_control = (data.points == data.points[pinned]).all(axis=1) & ~pinned
            if at_control.any():
                return self.gp.predict_over(points, at_control)
        return self.gp.predict(points)

    @numerics()
    def interval(self, points: Array) -> Array:
        """The metric's estimate and its 90% interval: rows mean, low, high."""
        mean, deviation = self.belief(points)
        ends = self.warp.backward(mean + T90 * deviation * np.array([[-1], [1]]))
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
        priors: Priors = SEARCH,
        bends: Sequence[float] = BENDS,
    ) -> None:
        self.history, self.goals, self.space = history, history.goals, history.space
        self.starts, self.priors, self.bends = starts or {}, priors, bends
        self.fits: dict[str, Any] = {}
        self._models: dict[str, Model | None] = {}
        table = history.table()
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
            self._models[metric] = self._fit(column, sign, {metric: sign})
        return self._models[metric]

    @cached_property
    def goal(self) -> Model | None:
        if self.goals.sole:
            return self.model(self.goals.sole)
        return self._fit(goal_column(self.history, self.table), 1, self.goals.weights)

    @property
    def known_goal(self) -> Model:
        if self.goal is None:
            raise TunerError(f"There is no result for the goal ({self.goals}) yet; tell one first.")
        return self.goal

    @cached_property
    def guardrails(self) -> dict[Guardrail, Constraint | None]:
        return {rail: self._constraint(rail) for rail in self.goals.guardrails}

    @cached_property
    def problem(self) -> Problem:
        """The goal under the guardrails that have readings, and away from failures."""
        constraints = [*self.guardrails.values(), self._success()]
        return Problem(self.known_goal.gp, [c for c in constraints if c is not None])

    @cached_property
    @numerics()
    def chance_of_any_effect(self) -> float:
        """That the parameters move the goal at all, from even odds."""
        data = self.problem.objective.data
        data = data[~self._ruined()]  # they would pass for noise
        return float(expit(log_bayes_factor(data[sample_rows(data, 300)])))

    @numerics()
    def seen_to_break(self, rail: Guardrail, points: Array) -> Mask:
        """Where every reading clearly broke the guardrail, whatever a smooth model makes of it."""
        if (model := self.model(rail.metric)) is None:
            return np.zeros(len(points), dtype=bool)
        rows, column, bound, is_exact = self._against(rail, model)
        errors = np.nan_to_num(column.errors, nan=0.0 if is_exact else np.inf)
        broke = rail.sign * (bound - column.means) > BEYOND_DOUBT * errors
        broken, others = (nearest(points, self.table.points[rows[m]]) for m in (broke, ~broke))
        if is_exact:  # a count that jumps from 0: the nearest reading knows better than a GP
            return np.asarray(broken + SAME < others)
        return np.asarray((broken < SAME) & (others >= SAME))

    @numerics()
    def _constraint(self, rail: Guardrail) -> Constraint | None:
        if (model := self.model(rail.metric)) is None:
            return None
        rows, column, bound, _ = self._against(rail, model)
        sign = rail.sign * self.goals.direction(rail.metric)
        if slack := scaling.tamed_slack(column, bound, rail.sign):
            tamed = self._fit(slack.placed(rows, len(self.table.trials)), 1, {str(rail): 1})
            assert tamed
            model, bound, sign = tamed, 0.0, 1
        threshold = round(float(model.warp.forward(np.array(bound))), scaling.DIGITS)
        return Constraint(model.gp, threshold, sign)

    def _against(self, rail: Guardrail, model: Model) -> tuple[Indices, Column, float, bool]:
        """The rows with readings, those and the bound in one unit, and whether they are exact."""
        bound, column = rail.bound, self.table.column(rail.metric)
        rows = scaling.usable_rows(self.table, column)
        table, column = self.table.rows(rows), column.rows(rows)
        if model.level:
            _, column = scaling.levelled(table, column)
            if rail.relative:
                bound = model.level.mean + abs(model.level.mean) * rail.bound / 100
        eased = scaling.eased_bound(table, column, bound, rail.sign)
        return rows, column, eased, eased != bound

    def _ruined(self) -> Mask:
        """The goal's values that fell off a cliff, which in a campaign is as bad as a failure."""
        assert self.goal
        return np.asarray(self.goal.gp.data.values < scaling.floor(self.goal.warp))

    def _success(self) -> Constraint | None:
        trials = self.history.trials
        failed = np.array([i > 0 and trials[i - 1].state == "failed" for i in self.table.trials])
        if self.space.control and self.goal:
            failed |= nearest(self.table.points, self.goal.gp.data.points[self._ruined()]) < SAME
        if not failed.any():
            return None
        data = Data.of(self.table.points, np.where(failed, -1.0, 1.0))
        priors = FAILURES._replace(frame=self.priors.frame)
        return Constraint(fit(data, priors, evaluations=10).gp, 0.0)

    @numerics()
    def _fit(self, column: Column, sign: int, weights: Mapping[str, float]) -> Model | None:
        """`weights` say which sum of metrics the column is, signed so that more is better."""
        read = scaling.usable_rows(self.table, column)
        if not len(read):
            return None
        table, column = self.table.rows(read), column.rows(read)
        if self.space.control:
            control = self.history.points([CONTROL])[0]
            is_goal = weights.keys() <= self.goals.weights.keys()
            scaled = scaling.relative(table, column, sign, control, is_goal)
            gp = self._lifts(scaled.data, weights)
        else:
            name = " + ".join(weights)
            scaled, gp = self._warped(
                name, lambda bend: scaling.absolute(table, column, sign, bend)
            )
        is_goal = weights.keys() <= self.goals.weights.keys()
        return Model(replace(gp, counts=scaled.counts), scaled.warp, scaled.level, is_goal)

    def _lifts(self, data: Data, weights: Mapping[str, float]) -> GP:
        control = self.history.points([CONTROL])[0]
        watched = weights.keys() <= set(self.goals.metrics)  # else it has no better or worse
        trend = dome(control, self.space.ordered, DOME) if watched else flat
        gp = fit(data, LIFTS._replace(trend=trend)).gp
        if guide := _offline_guide(self.history, weights, data.points):
            gp = fit(data, LIFTS._replace(trend=guided(gp, guide, 0.5, 0.7))).gp
        return without_outliers(gp)

    def _warped(self, name: str, scale: Callable[[float], Scaled]) -> tuple[Scaled, GP]:
        """The warp under which the readings are likeliest. Choosing is slow, so a choice lasts."""
        earlier, size = self.starts.get(name), len(self.history.observations)

        def attempt(bend: float, start: Array | None) -> tuple[float, float, Scaled, Fit]:
            scaled = scale(bend)
            evaluations = 15 if start is None else WARM_EVALUATIONS
            fitted = fit(scaled.data, self.priors, start, evaluations)
            share = min(1.0, 200 / len(scaled.data))
            return fitted.log_posterior + share * scaled.log_jacobian, bend, scaled, fitted

        if earlier and size < earlier["until"]:
            attempts, until = (
                [attempt(earlier["bend"], np.array(earlier["start"]))],
                earlier["until"],
            )
        else:
            # One fit from scratch as well, so that a poor local optimum cannot last.
            attempts = [
                attempt(earlier["bend"] if earlier else self.bends[len(self.bends) // 2], None)
            ]
            start = np.array(earlier["start"]) if earlier else attempts[0][3].start
            attempts += [attempt(bend, start) for bend in self.bends]
            until = size + 5 + size // 10
        _, bend, scaled, fitted = max(attempts, key=lambda attempt: attempt[0])
        self.fits[name] = {"start": fitted.start.round(3).tolist(), "bend": bend, "until": until}
        return scaled, fitted.gp


def _offline_guide(history: History, weights: Mapping[str, float], served: Array) -> Trend | None:
    """The offline lifts, smoothed, and scaled like the online values: to unit spread."""
    known = [
        (history.space.encode(params), sum(w * lifts[metric] for metric, w in weights.items()))
        for params, lifts in history.definition.prior
        if weights.keys() <= lifts.keys()
    ]
    if not known:
        return None
    points, values = map(np.array, zip(*known, strict=True))
    data = Data.of(points, values / (np.abs(values).mean() or 1.0))
    data = data[sample_rows(data, 300)] + Data.of(history.points([CONTROL]), np.zeros(1), errors=0)
    model = fit(data, Priors(unknown_noise=LogNormal(1e-3, 3.0))).gp
    spread = float(model.mean(served).std())
    return plus(flat, 1 / spread, model.mean_with_gradient) if spread > 1e-9 else None
