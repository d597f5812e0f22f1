"""The one posterior. Every number that a user sees comes from here, whichever method searched."""

from collections.abc import Mapping
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import expit

from bayesopt.acquisition import Constraint, Problem
from bayesopt.arrays import Array, Mask
from bayesopt.distances import find
from bayesopt.numerics import numerics
from tuners.core.goals import Guardrail, wildcard
from tuners.core.history import CONTROL, Column, History
from tuners.errors import TunerError, unknown
from tuners.models import failures
from tuners.models.anchors import anchor_of
from tuners.models.bandit import ArmResponse
from tuners.models.evidence import EDGE, MOST_ROWS, Evidence
from tuners.models.kind import Kind, has_listed_arms, kind
from tuners.models.levels import at_level
from tuners.models.priors import prior
from tuners.models.regression import BREACH, Regression, chance_of, margin_for
from tuners.models.response import Response
from tuners.models.results import eased_bound, goal_column, segments_of
from tuners.models.segments import SegmentResponse, Segments, column_of, readings_of
from tuners.models.shifts import shifts

PRIOR_LOG_ODDS = 1.0  # that the parameters move the goal at all
BUSY = 0.1  # the share by which a day's level must exceed the mean, to be modelled apart
PLAINLY = 5.0  # standard errors by which one reading alone breaks a bound
SHORTFALL_PRICE = 4.0  # in typical differences of the goal, for one of a guardrail's metric


class Posterior:
    """A model of the goal and of each metric, each fitted when first needed.

    It depends on the standing results alone, and not on the order of any calls.
    """

    def __init__(self, history: History, back: int = 0) -> None:
        """With `back`, as it was before that many of each metric's latest rounds."""
        self.back, self._anchor = back, anchor_of(history)
        self.history, self.goals, self.kind = history, history.goals, kind(history)
        self._regressions: dict[str, Regression | None] = {}
        self._segments: dict[str, Segments | None] = {}
        self._busy: dict[Guardrail, tuple[Regression, float] | None] = {}
        self._thresholds: dict[Guardrail, float] = {}

    @classmethod
    def of(cls, history: History) -> Self:
        return history.cached("posterior", lambda: cls(history))

    @cached_property
    def goal(self) -> Response:
        """The leading metric; or the weighted sum, which with a control is a sum of lifts."""
        return ArmResponse(self.history) if self.kind is Kind.BANDIT else self.goal_regression

    @property
    def has_goal(self) -> bool:
        return self._goal_regression is not None

    @property
    def goal_regression(self) -> Regression:
        if self._goal_regression is None:
            raise TunerError(f"There is no result for the goal ({self.goals}) yet; tell one first.")
        return self._goal_regression

    def column(self, metric: str) -> Column:
        """The readings behind a metric's model."""
        return self._earlier(column_of(self.history, metric))

    def response(self, metric: str) -> Response | None:
        """None while the metric has no readings."""
        if metric == self.goals.sole and self.kind is Kind.BANDIT:
            return self.goal if metric in self.history.metrics else None
        segments = None if metric in self.goals.metrics else self.segments(wildcard(metric))
        if segments and metric in segments.readings.names:
            return SegmentResponse(segments, segments.readings.names.index(metric))
        return self.regression(metric)

    @numerics()
    def segments(self, metric: str) -> Segments | None:
        """The model of a metric such as "retention[*]", if it has readings."""
        if metric not in self._segments:
            readings = readings_of(self.history, metric)
            shared = self.regression(metric) if readings else None
            self._segments[metric] = (
                Segments(self.history, readings, shared) if readings and shared else None
            )
        return self._segments[metric]

    @numerics()
    def worst_segment(self, metric: str, points: Array) -> str:
        """For a guarded metric such as "retention[*]", its segment that is nearest to a breach at
        any of the points. Any other metric stands for itself."""
        rail = next((rail for rail in self.goals.guardrails if rail.metric == metric), None)
        if not (rail and (segments := self.segments(metric))):
            return metric
        return segments.readings.names[int(segments.margins(rail, points).min(axis=1).argmin())]

    def regression(self, metric: str) -> Regression | None:
        known = metric in self.history.metrics or metric in self.goals.metrics
        if not (known or segments_of(self.history, metric)):
            raise unknown("metric", metric, {*self.goals.metrics, *self.history.metrics})
        if metric not in self._regressions:
            column, sign = self.column(metric), self.goals.direction(metric)
            self._regressions[metric] = self._fit(column, sign, {metric: sign})
        return self._regressions[metric]

    @numerics()
    def chance_better(self, points: Array) -> Array:
        """That the goal beats the control's: that the parameters move it at all, and for the good.

        A model fitted to pure noise still has a highest point, and would call it a win.
        """
        chance = self._chance_of_gain(points)
        return np.where(self.is_control(points), 0.0, self.chance_of_any_effect * chance)

    def loses(self, points: Array) -> Mask:
        """Where the goal is all but sure to be worse than the control's."""
        return self._chance_of_gain(points) < BREACH

    @numerics()
    def _chance_of_gain(self, points: Array) -> Array:
        goal = self.goal_regression
        assert goal.level
        return chance_of(goal.margin(points, goal.level.mean, int(np.sign(goal.warp.scale))))

    @property
    def chance_of_any_effect(self) -> float:
        return float(expit(self.goal_regression.log_odds_of_an_effect + PRIOR_LOG_ODDS))

    def chance_of_holding(self, rail: Guardrail, points: Array) -> Array:
        """NaN while its metric has no readings."""
        return chance_of(self.margin(rail, points))

    @numerics()
    def margin(self, rail: Guardrail, points: Array) -> Array:
        """By how many standard deviations a guardrail holds; NaN with no readings."""
        model, margin = self.regression(rail.metric), np.full(len(points), np.nan)
        if segments := self.segments(rail.metric):
            margin = segments.margins(rail, points).min(axis=0)
        elif model:
            margin = model.margin(points, self._threshold(rail), rail.sign, ever=True)
            if busy := self._on_busy_days(rail):
                margin = np.minimum(margin, busy[0].margin(points, busy[1], rail.sign))
            if not rail.relative and self.history.rounds:
                margin = np.minimum(margin, self._worst_day(rail, model, points))
        if model and has_listed_arms(self.history):  # no arm passes on its neighbours' readings
            read = self.history.table().points[~np.isnan(self.column(rail.metric).means)]
            margin = np.where(find(points, read) < 0, np.minimum(margin, 0), margin)
        if rail.relative:  # the control has no lift over itself
            margin[self.is_control(points)] = np.inf if rail.allows(0.0) else -np.inf
        return margin

    def safety(self, points: Array) -> Array:
        """The least chance of holding, over the guardrails that have readings."""
        chances = [self.chance_of_holding(rail, points) for rail in self.goals.guardrails]
        return np.asarray(np.fmin.reduce([np.ones(len(points)), *chances]))

    @numerics()
    def guarded_merit(self, points: Array, safety: float) -> Array:
        """The goal's merit, less a price on each guardrail that is less likely than `safety`."""
        merit, needed = self.goal.merit(points), margin_for(safety)
        for rail in self.goals.guardrails:
            if segments := self.segments(rail.metric):
                merit = merit - SHORTFALL_PRICE * segments.shortfall(rail, points, needed)
            elif model := self.regression(rail.metric):
                judges = [(model, self._threshold(rail)), self._on_busy_days(rail)]
                gaps = [
                    m.shortfall(points, bound, rail.sign, needed)
                    for m, bound in filter(None, judges)
                ]
                merit = merit - SHORTFALL_PRICE * np.max(gaps, axis=0)
        return merit

    @numerics()
    def bound(self, rail: Guardrail) -> float:
        """What the guardrail's metric must reach on an average day, in its own units."""
        model = self.regression(rail.metric)
        assert model
        if model.level:
            return model.level.bound(rail)
        return float(rail.bound - rail.sign * min(0, (rail.sign * model.day_levels()).min()))

    @numerics()
    def _threshold(self, rail: Guardrail) -> float:
        """`bound`, as the model is asked about it."""
        if rail not in self._thresholds:
            table, column = self.history.table(), self.column(rail.metric)
            column = at_level(table, rail.metric)[1] if self.history.space.control else column
            self._thresholds[rail] = eased_bound(table, column, self.bound(rail), rail.sign)
        return self._thresholds[rail]

    @numerics()
    def _on_busy_days(self, rail: Guardrail) -> tuple[Regression, float] | None:
        """For an absolute guardrail, a model of the busiest rounds alone, and its bound. An arm
        may cope with an ordinary day as well as the control does, and with a busy one far worse."""
        if rail not in self._busy:
            table, column, model = (
                self.history.table(),
                self.column(rail.metric),
                self.regression(rail.metric),
            )
            self._busy[rail], level = None, model.level if model else None
            busiest = level.extremes[rail.sign < 0] if level else 0.0
            # Where days hardly differ, it would only be the same model with fewer readings.
            if not rail.relative and level and abs(busiest - level.mean) > BUSY * abs(level.mean):
                nearer = rail.slack(column.means, (busiest + level.mean) / 2) < 0
                rounds = table.rounds[nearer & (table.trials == CONTROL)]
                rows = np.flatnonzero(np.isin(table.rounds, rounds))
                signs = {rail.metric: self.goals.direction(rail.metric)}
                busy = self._fit(
                    column.rows(rows).placed(rows, len(table.trials)), signs[rail.metric], signs
                )
                if busy and busy.level:
                    self._busy[rail] = busy, busy.level.bound(rail)
        return self._busy[rail]

    def _worst_day(self, rail: Guardrail, model: Regression, points: Array) -> Array:
        """The margin of each point's worst reading, if that plainly broke an absolute bound."""
        table, (means, errors, _) = self.history.table(), self.column(rail.metric)
        usual = abs(model.warp.scale) * model.gp.typical_noise**0.5
        scores = rail.slack(means) / np.fmax(errors * model.noise_scale**0.5, usual)
        rows = np.flatnonzero((scores < -PLAINLY) & (table.trials != CONTROL))
        return np.append(scores[rows], np.inf)[find(points, table.points[rows])]

    def is_control(self, points: Array) -> Mask:
        return find(points, self._anchor.points[-1:]) >= 0

    @cached_property
    def success(self) -> Constraint | None:
        """Away from failures, and from arms whose goal fell off a cliff."""
        table, goal = self.history.table(), self.goal_regression
        ruined = goal.gp.data.points[goal.gp.data.values < -max(goal.warp.edge, EDGE)]
        failed = failures.failed_rows(self.history, table) | (find(table.points, ruined) >= 0)
        return failures.success(table.points[-MOST_ROWS:], failed[-MOST_ROWS:])

    @cached_property
    @numerics()
    def problem(self) -> Problem:
        """The goal under the guardrails that have readings, as a search needs them."""
        constraints = []
        for rail in self.goals.guardrails:
            if segments := self.segments(rail.metric):
                constraints += segments.constraints(rail)
            elif model := self.regression(rail.metric):
                constraints.append(model.constraint(self._threshold(rail), rail.sign))
        return Problem(self.goal_regression.gp, [*constraints, *filter(None, [self.success])])

    @cached_property
    @numerics()
    def _goal_regression(self) -> Regression | None:
        if self.goals.leading:
            return self.regression(self.goals.leading)
        return self._fit(
            self._earlier(goal_column(self.history, self.history.table())), 1, self.goals.weights
        )

    def _earlier(self, column: Column) -> Column:
        if not self.back:
            return column
        starts = np.append(self.history.timeline().starts, -np.inf)[self.history.table().rounds]
        end = np.unique(starts[~np.isnan(column.means)])[-self.back :].min(initial=np.inf)
        rows = np.flatnonzero(starts < end)
        return column.rows(rows).placed(rows, len(starts))

    @numerics()
    def _fit(self, column: Column, sign: int, weights: Mapping[str, float]) -> Regression | None:
        """`weights` say which sum of metrics the column is, signed so that more is better."""
        guarded = weights.keys() <= {rail.metric for rail in self.goals.guardrails}
        evidence = Evidence.of(self.history, column, sign, exact=guarded)
        if evidence is None:
            return None
        if ages := shifts(self.history):
            evidence = evidence.in_eras(ages)
        half_life = self.history.definition.method.get("half_life")
        if half_life and not guarded:  # a breach is never forgotten
            evidence = evidence.faded(half_life)
        model = Regression.of(evidence, prior(self.history, evidence, weights), self._anchor)
        single = len(weights) == 1  # a sum of lifts is 0 under any control
        return (
            model.rebased(column, self.history.table())
            if self.history.promotions and single
            else model
        )
