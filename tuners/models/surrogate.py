"""From a history to fitted models. Methods, verdicts and plots all see a study through these."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from scipy.special import expit

from bayesopt.acquisition import Constraint, Problem
from bayesopt.arrays import Array, Indices, Mask
from bayesopt.evidence import log_bayes_factor
from bayesopt.fitting import LogNormal, Priors, fit, sample_rows
from bayesopt.gp import Data
from bayesopt.numerics import numerics
from bayesopt.region import nearest
from tuners.core.goals import Guardrail
from tuners.core.history import CONTROL, Column, History
from tuners.errors import TunerError, unknown
from tuners.models import bounds, levels, scaling
from tuners.models.model import BENDS, SEARCH, Model, fit_lifts, fit_warped
from tuners.models.results import goal_column, modelled_table

MOST_ROWS = 1000
SAME = 1e-6  # points this close together are one
UNLIKELY = 1e-300  # a model's least chance: 0 is kept for what was seen
BEYOND_DOUBT = 6.0  # standard errors of one reading: over four of its difference from control

FAILURES = Priors(LogNormal(0.2, 0.7), LogNormal(1.0, 0.5), unknown_noise=LogNormal(0.01, 2.0))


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
        self.table = (
            modelled_table(history, MOST_ROWS) if rows is None else history.table().rows(rows)
        )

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
        constraints = [*self.guardrails.values(), self._success]
        return Problem(self.known_goal.gp, [c for c in constraints if c is not None])

    @cached_property
    @numerics()
    def chance_of_any_effect(self) -> float:
        """That the parameters move the goal at all, from even odds."""
        data = self.problem.objective.data
        data = data[~self._ruined()]  # they would pass for noise
        return float(expit(log_bayes_factor(data[sample_rows(data, 300)])))

    @numerics()
    def chance_of_holding(self, rail: Guardrail, points: Array) -> Array:
        """The model's, except where every reading was clearly on one side of the bound: a smooth
        model blurs a cliff."""
        constraint, model = self.guardrails[rail], self.model(rail.metric)
        if constraint is None or model is None:
            return np.full(len(points), np.nan)
        rows, column, bound, is_exact = self._against(rail, model)
        slack, read = rail.sign * (column.means - bound), self.table.points[rows]
        doubt = BEYOND_DOUBT * np.nan_to_num(column.errors, nan=0.0 if is_exact else np.inf)
        broke = slack < -doubt
        broken = _only(points, read, broke)
        if is_exact:  # a count that jumps from 0: the nearest reading knows better than a GP
            broken = nearest(points, read[broke]) + SAME < nearest(points, read[~broke])
        held = _only(points, read, slack > doubt)
        return np.select([broken, held], [0.0, 1.0], constraint.chance(points).clip(UNLIKELY))

    @numerics()
    def least_chance(self, points: Array) -> Array:
        """The lowest, over holding each guardrail that has readings and not failing."""
        chances = [self.chance_of_holding(rail, points) for rail in self.goals.guardrails]
        if self._success:
            chances.append(self._success.chance(points).clip(UNLIKELY))
        return np.asarray(np.fmin.reduce([np.ones(len(points)), *chances]))

    @numerics()
    def seen_to_lose(self, points: Array) -> Mask:
        """Where every reading of the goal was clearly below the control's."""
        gp = self.known_goal.gp
        data, stated = gp.data, gp.data.variances[gp.data.variances > 0]
        noise = float(np.median(stated)) if len(stated) else gp.typical_noise
        lost = self._ruined() | (data.values < -BEYOND_DOUBT * noise**0.5)
        return _only(points, data.points, lost)

    @numerics()
    def _constraint(self, rail: Guardrail) -> Constraint | None:
        if (model := self.model(rail.metric)) is None:
            return None
        rows, column, bound, _ = self._against(rail, model)
        sign = rail.sign * self.goals.direction(rail.metric)
        if slack := bounds.tamed_slack(column, bound, rail.sign):
            tamed = self._fit(slack.placed(rows, len(self.table.trials)), 1, {str(rail): 1})
            assert tamed
            model, bound, sign = tamed, 0.0, 1
        threshold = round(float(model.warp.forward(np.array(bound))), scaling.DIGITS)
        return Constraint(model.gp, threshold, sign)

    def _against(self, rail: Guardrail, model: Model) -> tuple[Indices, Column, float, bool]:
        """The rows with readings, those and the bound in one unit, and whether they are exact."""
        bound, column = rail.bound, self.table.column(rail.metric)
        rows = levels.usable_rows(self.table, column)
        table, column = self.table.rows(rows), column.rows(rows)
        if model.level:
            _, column = levels.levelled(table, column)
            if rail.relative:
                bound = model.level.lifted(rail.bound)
        eased = bounds.eased_bound(table, column, bound, rail.sign)
        return rows, column, eased, eased != bound

    def _ruined(self) -> Mask:
        """The goal's values that fell off a cliff, which in a campaign is as bad as a failure."""
        goal = self.known_goal
        return np.asarray(goal.gp.data.values < scaling.floor(goal.warp))

    @cached_property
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
        read = levels.usable_rows(self.table, column)
        if not len(read):
            return None
        table, column = self.table.rows(read), column.rows(read)
        is_goal = weights.keys() <= self.goals.weights.keys()
        if self.space.control:
            control = self.history.points([CONTROL])[0]
            scaled = scaling.relative(table, column, sign, control, is_goal)
            gp = fit_lifts(self.history, scaled.data, weights)
        else:
            name, results = " + ".join(weights), len(self.history.observations)
            scale = partial(scaling.absolute, table, column, sign)
            scaled, gp, self.fits[name] = fit_warped(
                scale, self.bends, self.priors, self.starts.get(name), results
            )
        return Model(replace(gp, counts=scaled.counts), scaled.warp, scaled.level, is_goal)


def _only(points: Array, read: Array, marked: Mask) -> Mask:
    """Which points were read, and only in rows that are marked."""
    return (nearest(points, read[marked]) < SAME) & (nearest(points, read[~marked]) >= SAME)
