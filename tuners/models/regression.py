"""A metric's response as a Gaussian process, on which no reading is lost."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.random import Generator
from scipy.special import stdtr, stdtrit

from bayesopt.acquisition import Constraint
from bayesopt.acquisition.thompson import draw
from bayesopt.arrays import Array
from bayesopt.distances import find, squared_distances
from bayesopt.gp import GP, Data, Prior
from bayesopt.numerics import numerics
from bayesopt.warping import LogTails
from tuners.core.history import CONTROL, Column, Table
from tuners.models.evidence import DAY, DIGITS, Evidence
from tuners.models.levels import Level, usable_rows
from tuners.models.response import Response
from tuners.models.surprises import SURPRISING, RobustFit, robust_fit, without_effect

FREEDOM = 20  # estimates have the tails of a Student's t, since hyperparameters are estimates too
BREACH = 0.01  # an arm less likely than this to hold a guardrail is in breach of it
# By a number of latest rounds, the standard errors from which a breach in those alone is plain.
LATELY = {2: 6.0, 7: 4.5}
BATCH = 2000  # points predicted at once, to bound the memory


def chance_of(margin: Array) -> Array:
    """From standard deviations on the right side of a bound to the chance of being there."""
    return np.asarray(stdtr(FREEDOM, margin))


def margin_for(chance: float) -> float:
    return float(stdtrit(FREEDOM, chance))


@dataclass(frozen=True)
class Regression(Response):
    prior: Prior
    fitted: RobustFit
    evidence: Evidence
    anchor: Data  # each control's exact zero, the present one last; no rows without a control
    _recent: dict[bytes, tuple[Array, Array]] = field(default_factory=dict)

    @classmethod
    @numerics()
    def of(cls, evidence: Evidence, prior: Prior, anchor: Data) -> Self:
        return cls(prior, robust_fit(evidence.kept(), prior, anchor), evidence, anchor)

    @property
    def gp(self) -> GP:
        return self.fitted.gp

    @property
    def warp(self) -> LogTails:
        return self.evidence.warp

    @property
    def level(self) -> Level | None:
        return self.evidence.level

    def moments(self, points: Array) -> tuple[Array, Array]:
        # One piece of advice asks several things of the same points, which may be thousands.
        if (key := points.tobytes()) not in self._recent:
            if len(self._recent) > 8:
                del self._recent[min(self._recent, key=len)]
            self._recent[key] = self._moments(points)
        return self._recent[key]

    @numerics()
    def _moments(self, points: Array) -> tuple[Array, Array]:
        batches = np.array_split(points, len(points) // BATCH + 1)
        mean, deviation = np.hstack([self.gp.predict(batch) for batch in batches])
        variance = deviation**2
        if len(self._left_out):
            mean, variance = self._updated(points, mean, variance)
        if len(erratic := self._arms[self.fitted.is_surprising(self._arms)]):
            variance += np.append(erratic.columns["scatter"], 0)[find(points, erratic.points)]
        is_control = find(points, self.anchor.points[-1:]) >= 0
        return np.where(is_control, 0.0, mean), np.where(is_control, 0.0, np.sqrt(variance))

    @numerics()
    def interval(self, points: Array) -> Array:
        mean, deviation = self.moments(points)
        ends = self.warp.backward(mean + margin_for(0.95) * deviation * np.array([[-1], [1]]))
        return np.vstack([self.warp.backward(mean), np.sort(ends, axis=0)])

    @numerics()
    def draws(self, points: Array, count: int, rng: Generator) -> Array:
        (rough, deviation), (mean, sharper) = self.gp.predict(points), self.moments(points)
        offsets = draw(self.gp, points, count, rng) - rough
        return self.warp.backward(mean + offsets * (sharper / deviation))

    @numerics()
    def margin(self, points: Array, bound: float, sign: int, ever: bool = False) -> Array:
        """By how many standard deviations sign * (value - bound) >= 0.

        The model may put a loss down to novelty, the weekday or a bad day, but users bore it all
        the same. So where an arm's own readings are in breach, overall or of late, they
        stand; with `ever`, even those from before a shift.
        """
        constraint, (mean, deviation) = self.constraint(bound, sign), self.moments(points)
        margin = constraint.slack(mean) / (deviation + 1e-300)

        def overruled(margin: Array, arms: Data, at: Array, limit: float) -> Array:
            own = constraint.slack(arms.values) / self._own_noise(arms) ** 0.5
            own = np.append(own, np.inf)[find(at, arms.points)]
            return np.where((own < -limit) & (deviation > 0), np.minimum(margin, own), margin)

        for arms in (self._arms, self._arms_ever)[: 1 + ever]:
            margin = overruled(margin, arms, points, -margin_for(BREACH))
        if self._lately:  # what has plainly gone wrong is held against the points nearby too
            known, nearest = self._arms_ever.points, points.copy()
            new = find(points, known) < 0
            nearest[new] = known[squared_distances(points[new], known).argmin(axis=1)]
            for arms, limit in self._lately:
                margin = overruled(margin, arms, nearest, limit)
        return margin

    @numerics()
    def shortfall(self, points: Array, bound: float, sign: int, margin: float) -> Array:
        """How far, on the model's scale, a point is from holding the bound by this `margin`."""
        mean, deviation = self.moments(points)
        return np.maximum(0, margin * deviation - self.constraint(bound, sign).slack(mean))

    def constraint(self, bound: float, sign: int) -> Constraint:
        """sign * (value - bound) >= 0, on the model's scale."""
        threshold = round(float(self.warp.forward(np.array(bound))), DIGITS)
        return Constraint(self.gp, threshold, sign * int(np.sign(self.warp.scale)))

    def rebased(self, column: Column, table: Table) -> Self:
        """With its level moved to the present control's, where some rounds had an earlier one."""
        rows = np.intersect1d(usable_rows(table, column), np.flatnonzero(table.trials == CONTROL))
        if not (self.level and len(rows)):
            return self
        behind = self.warp.backward(self.gp.mean(table.points[rows])) - self.level.mean
        level = self.level.moved(column.means[rows], np.nan_to_num(column.errors[rows]), -behind)
        evidence = replace(self.evidence, level=level, warp=replace(self.warp, centre=level.mean))
        return replace(self, evidence=evidence)

    def day_levels(self) -> Array:
        """With no control to show them, how far each round lay from the latest, in its units."""
        days = self.gp.data.columns.get("day", np.zeros((len(self.gp.data), 1)))
        return self.warp.backward(DAY * self.gp.weights @ days) - self.warp.centre

    @cached_property
    @numerics()
    def log_odds_of_an_effect(self) -> float:
        """Of the parameters moving the metric at all, against the same model without them."""
        without = without_effect(self.fitted, self.evidence, self.prior, self.anchor)
        return self.fitted.log_posterior - without.log_posterior

    @cached_property
    def _arms_ever(self) -> Data:
        return self._by_arm(self.evidence)

    @cached_property
    def _arms(self) -> Data:
        """By their readings since the last shift."""
        eras = self.evidence.rows.columns.get("era")
        return self._arms_ever if eras is None else self._by_arm(self.evidence.subset(eras == 0))

    @cached_property
    def _lately(self) -> list[tuple[Data, float]]:
        """So that a long good record cannot hide what has just gone wrong."""
        evidence = self.evidence
        windows = LATELY.items() if len(evidence.rows) > len(self._arms_ever) and self.level else ()
        return [(self._by_arm(evidence.subset(evidence.ages < n)), limit) for n, limit in windows]

    def _by_arm(self, evidence: Evidence) -> Data:
        """A row for each arm: the mean of its own readings, over the present control."""
        if "launch" in (rows := evidence.rows).columns:
            earlier = self.gp.mean(self.anchor.points[::-1])[rows.columns["launch"].astype(int)]
            evidence = replace(evidence, rows=replace(rows, values=rows.values + earlier))
        return evidence.pooled(np.unique(evidence.arms, return_inverse=True)[1], by_round=False)

    @cached_property
    def _left_out(self) -> Data:
        """The arms that the GP had no room for."""
        return self._arms[find(self._arms.points, self.gp.data.points) < 0]

    @cached_property
    def noise_scale(self) -> float:
        """The noise's variance over the stated one, which stands until repeats belie it."""
        read, repeats = self.gp.data.variances > 0, len(self.evidence.rows) > len(self._arms_ever)
        if not read.any() or (self.evidence.stated and not repeats):
            return 1.0
        return float(np.median(self.gp.noise[read] / self.gp.data.variances[read]))

    def _own_noise(self, arms: Data) -> Array:
        """The variance of their means, with the control's share."""
        control = (arms.columns["control noise"] / arms.columns["error"]) ** 2
        return np.asarray(self.noise_scale * arms.variances * (1 + control))

    def _updated(self, points: Array, mean: Array, variance: Array) -> tuple[Array, Array]:
        """The GP's belief, updated by the readings of the arms that it has not seen."""
        rows = find(points, self._left_out.points)
        noise = self._own_noise(self._left_out)[rows]
        error = np.where(rows >= 0, self._left_out.values[rows] - mean, 0)
        variance = variance + error**2 * (error**2 > SURPRISING**2 * (variance + noise))
        gain = (rows >= 0) * variance / (variance + noise)
        return mean + gain * error, np.where(rows >= 0, gain * noise, variance)
