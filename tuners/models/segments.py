"""One metric in many segments: a response that they share, and each one's departure from it.

A small segment says little by itself, so it is taken to be like the others until its readings
differ. How far segments tend to depart is learned from all of them (Efron and Morris, 1975).
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import softmax

from bayesopt.acquisition import Constraint
from bayesopt.arrays import Array, Indices
from bayesopt.distances import distinct, find, squared_distances
from bayesopt.gp.trends import Trend, plus
from tuners.core.goals import Guardrail
from tuners.core.history import CONTROL, Column, History
from tuners.models.habits import STICKY
from tuners.models.levels import Level, at_level, usable_rows
from tuners.models.regression import Regression, margin_for
from tuners.models.response import Response
from tuners.models.results import segments_of

# Sizes of a departure, as variances over the square of the shared response's typical effect.
SIZES = np.geomspace(1e-3, 1e3, 13)
SIZE_PRIOR = softmax(-np.abs(np.log(SIZES / 0.03)) / 2)
PLAIN = 4.0  # standard errors of a breach in an arm's own readings, which many segments must share


class Readings(NamedTuple):
    """Every segment's readings as changes from its control: in percent, where all allow that."""

    names: list[str]
    levels: list[Level]
    units: Array  # of each segment, in which 1 is one of those changes
    changes: Array  # (segments, rows)
    errors: Array

    @classmethod
    def of(cls, history: History, names: list[str]) -> "Readings":
        table = history.table()
        pairs = [
            at_level(table, name) if history.space.control else (Level(0.0), table.column(name))
            for name in names
        ]
        levels, (means, errors, _) = (
            [level for level, _ in pairs],
            np.stack([c for _, c in pairs], 1),
        )
        centres = np.array([[level.mean] for level in levels])
        clear = np.array([[level.gives_percentages] for level in levels])
        # A segment whose own level is too near zero is measured against the usual one.
        usual = np.median(np.abs(centres[clear])) if clear.any() else 100.0
        units, limit = np.where(clear, np.abs(centres), usual) / 100, 100 if clear.any() else 1e100
        changes = np.clip((means - centres) / units, -limit, 10 * limit)
        return cls(
            names, levels, units[:, 0], changes, np.where(errors > 0, errors / units, np.nan)
        )

    def rebased(self, history: History, behind: Array) -> "Readings":
        """At the present control's levels, given the changes from it to each round's control."""
        table, levels = history.table(), []
        controls = np.flatnonzero(table.trials == CONTROL)
        for name, level, gaps in zip(
            self.names, self.levels, behind * self.units[:, None], strict=True
        ):
            column = table.column(name)
            read = np.isin(controls, usable_rows(table, column))
            means, errors, _ = column.rows(controls[read])
            moved = level.moved(means, np.nan_to_num(errors), -gaps[read]) if read.any() else level
            levels.append(moved)
        return self._replace(levels=levels)

    def shared(self) -> Column:
        """Each row's mean over the segments, weighted by their usual precision."""
        usual = np.array([_usual(errors) for errors in self.errors])
        weights = ~np.isnan(self.changes) / np.nan_to_num(usual, nan=_usual(usual))[:, None] ** 2
        weights = np.nan_to_num(weights, nan=1.0) * ~np.isnan(self.changes)
        weights /= weights.sum(axis=0)
        errors = np.sqrt(np.where(weights > 0, (weights * self.errors) ** 2, 0).sum(axis=0))
        means = (weights * np.nan_to_num(self.changes)).sum(axis=0)
        return Column(means, np.where(np.isnan(means), np.nan, errors), np.nan * means)


def readings_of(history: History, metric: str) -> Readings | None:
    """Those of all the segments of a metric such as "retention[*]", if it has any."""
    names = segments_of(history, metric)
    return (
        history.cached(("segments", metric), lambda: Readings.of(history, names)) if names else None
    )


def column_of(history: History, metric: str) -> Column:
    """A metric's readings; or for one such as "retention[*]", what its segments share."""
    readings = readings_of(history, metric)
    build = readings.shared if readings else partial(history.table().column, metric)
    return history.cached(("column", metric), build)


class Segments:
    """A departure is a low-order polynomial, by Bayesian linear regression on the arms' means."""

    def __init__(self, history: History, readings: Readings, shared: Regression) -> None:
        self.readings, self.shared, table = readings, shared, history.table()
        self.has_control = bool(history.space.control)
        middle = np.full(history.space.dims, 0.5)
        self._origin = history.points([CONTROL])[0] if self.has_control else middle
        self._zero = shared.level.mean if shared.level else 0.0  # which a promotion moves
        rows = table.trials != CONTROL
        # A reading is a change from its own round's control, which a promotion replaces.
        controls = np.tile(self._origin, (len(history.rounds) + 1, 1))
        controls[table.rounds[~rows]] = table.points[~rows]
        pairs = np.hstack([table.points, controls[table.rounds]])[rows]
        _, first, arms = np.unique(distinct(pairs), True, True)
        self._arms, against = np.hsplit(pairs[first], 2)
        lengths = np.linalg.norm(self._arms - self._origin, axis=1)
        self._usual, self._unit = _usual(lengths[lengths > 0]), abs(shared.warp.scale)

        departures = (readings.changes - readings.shared().means)[:, rows]
        scatter = np.array([_scatter(each, arms) for each in departures])
        errors = np.where(np.isnan(readings.errors), scatter[:, None], readings.errors)
        weights = np.nan_to_num(
            ~np.isnan(departures) / np.maximum(errors[:, rows], 1e-4 * self._unit) ** 2
        )
        weights /= shared.noise_scale if shared.evidence.stated else 1.0

        def by_arm(cells: Array) -> Array:
            return np.array([np.bincount(arms, row, len(first)) for row in np.nan_to_num(cells)])

        precision, repeats = by_arm(weights), by_arm(1.0 * (weights > 0))
        self._own = by_arm(weights * readings.changes[:, rows]) / precision
        self._own_error = np.sqrt((1 + self.has_control) / precision)
        means = np.nan_to_num(by_arm(weights * departures) / precision)
        if history.rounds:  # repeats by the same users do not average their habits away
            precision /= 1 + STICKY * np.minimum(repeats, 2 * repeats**0.5)
        control_errors = np.array([_usual(each[~rows]) for each in errors])
        features = self._features(self._arms)
        if self.has_control:
            features -= self._features(against)
        self._fit(features, means, precision, np.nan_to_num(control_errors * STICKY**0.5))
        if history.promotions:
            self._own += self.changes(against)[0]
            self.readings = readings.rebased(history, self.changes(table.points[~rows])[0])

    def _fit(self, features: Array, means: Array, precision: Array, control_errors: Array) -> None:
        """For each segment and size, the posterior of the weights; then their mixture."""
        size = features.shape[1]
        # The last weight is the luck of the control's users, which every arm's lift shares.
        design = np.column_stack([features, np.ones(len(features))])
        spreads = np.empty((len(means), len(SIZES), size + 1))
        spreads[..., :-1], spreads[..., -1] = (
            self._unit * SIZES[:, None] ** 0.5,
            control_errors[:, None],
        )
        gram = (design.T * precision[:, None]) @ design
        inner = np.eye(size + 1) + spreads[..., None] * gram[:, None] * spreads[..., None, :]
        pulls, inverse = spreads * ((precision * means) @ design)[:, None], np.linalg.inv(inner)
        whitened = (inverse @ pulls[..., None])[..., 0]
        evidence = (np.vecdot(pulls, whitened) - np.linalg.slogdet(inner)[1]) / 2
        shares = SIZE_PRIOR
        for _ in range(20):  # expectation-maximisation, with the prior worth three segments
            chances = softmax(evidence + np.log(shares), axis=1)
            shares = (chances.sum(axis=0) + 3 * SIZE_PRIOR) / (len(means) + 3)
        weights = (spreads * whitened)[..., :-1]
        second = (spreads[..., None] * inverse * spreads[..., None, :])[..., :-1, :-1]
        second = second + weights[..., None] * weights[..., None, :]
        self._weights = np.einsum("sk,skf->sf", chances, weights)
        outer = self._weights[..., None] * self._weights[:, None]
        self._covariances = np.einsum("sk,skfg->sfg", chances, second) - outer

    def changes(self, points: Array, rows: slice = slice(None)) -> tuple[Array, Array]:
        """Means and standard deviations of the segments in `rows`, (segments, m)."""
        (mean, deviation), features = self.shared.moments(points), self._features(points)
        centre = self.shared.warp.backward(mean)
        spread = deviation / self.shared.warp.slope(centre)
        variances = np.vecdot(features @ self._covariances[rows], features)
        means = centre - self._zero + self._weights[rows] @ features.T
        return means, np.sqrt(spread**2 + np.abs(variances))

    def margins(self, rail: Guardrail, points: Array) -> Array:
        """By how many standard deviations each segment holds the guardrail, (segments, m)."""
        (mean, deviation), bounds = self.changes(points), self._bounds(rail)
        margins = rail.slack(mean - bounds, 0) / (deviation + 1e-300)
        # An arm's own plain breach stands, for the points around it too. And an arm that was read
        # does not pass in a segment in which it was not.
        nearest = squared_distances(points, self._arms).argmin(axis=1)
        own = (rail.slack(self._own - bounds, 0) / self._own_error)[:, nearest]
        unread = np.isnan(own) & ~np.isnan(own).all(axis=0) & (find(points, self._arms) >= 0)
        margins = np.where(unread, np.minimum(margins, 0), margins)
        return np.where(own < -PLAIN, np.minimum(margins, own), margins)

    def shortfall(self, rail: Guardrail, points: Array, margin: float) -> Array:
        """The worst segment's, in typical effects."""
        mean, deviation = self.changes(points)
        gaps = margin * deviation - rail.slack(mean - self._bounds(rail), 0)
        in_breach = self.margins(rail, points).min(axis=0) < -PLAIN
        return np.asarray(np.maximum(in_breach, gaps.max(axis=0) / self._unit))

    def constraints(self, rail: Guardrail, count: int = 3) -> list[Constraint]:
        """For a search: the shared GP, moved by the departures of the segments most at risk."""
        risk = (self.margins(rail, self._arms) < 0).mean(axis=1)
        gp, found, bounds = self.shared.gp, [], self._bounds(rail) + self._zero
        for row in np.argsort(-risk, kind="stable")[:count].tolist():
            departure = self._departure(row)
            prior = gp.prior._replace(trend=plus(gp.prior.trend, 1.0, departure))
            data = replace(gp.data, values=gp.data.values + departure(gp.data.points)[0])
            constraint = self.shared.constraint(float(bounds[row, 0]), rail.sign)
            found.append(constraint._replace(gp=replace(gp, prior=prior, data=data)))
        return found

    def _bounds(self, rail: Guardrail) -> Array:
        levels = self.readings.levels
        if rail.relative and any(level.gives_percentages for level in levels):
            return np.full((len(levels), 1), rail.bound)
        gaps = [level.bound(rail) - level.mean for level in levels]
        return np.asarray((gaps / self.readings.units)[:, None])

    def _features(self, points: Array) -> Array:
        """The step from the control, and its square; with no control, a constant too."""
        steps = (points - self._origin) / self._usual
        constant = np.full(len(points), 0.0 if self.has_control else 3.0)
        return np.column_stack([steps, np.vecdot(steps, steps) / 2, constant])

    def _departure(self, row: int) -> Trend:
        weights = self._weights[row] / self.shared.warp.scale

        def trend(points: Array) -> tuple[Array, Array]:
            features = self._features(points)
            return features @ weights, (weights[:-2] + weights[-2] * features[:, :-2]) / self._usual

        return trend


@dataclass(frozen=True)
class SegmentResponse(Response):
    """One of the segments."""

    segments: Segments
    row: int

    @property
    def level(self) -> Level | None:
        return self.segments.readings.levels[self.row] if self.segments.has_control else None

    def moments(self, points: Array) -> tuple[Array, Array]:
        mean, deviation = self.segments.changes(points, slice(self.row, self.row + 1))
        scale = self.segments.shared.warp.scale
        return mean[0] / scale, deviation[0] / abs(scale)

    def interval(self, points: Array) -> Array:
        return self._in_own_units(points, margin_for(0.95) * np.array([[0], [-1], [1]]))

    def draws(self, points: Array, count: int, rng: Generator) -> Array:
        return self._in_own_units(points, rng.standard_normal((count, len(points))))

    def _in_own_units(self, points: Array, deviations: Array) -> Array:
        readings = self.segments.readings
        mean, deviation = self.segments.changes(points, slice(self.row, self.row + 1))
        changes = mean + deviations * deviation
        return np.asarray(readings.levels[self.row].mean + readings.units[self.row] * changes)


def _scatter(values: Array, arms: Indices) -> float:
    """The noise of bare numbers: from an arm's repeats, or failing those from all the values."""
    values, arms = values[~np.isnan(values)], arms[~np.isnan(values)]
    sizes = np.bincount(arms)
    if (freedom := len(values) - np.count_nonzero(sizes)) < 3:
        return float(values.std()) if len(values) else np.nan
    within = values - (np.bincount(arms, values) / sizes)[arms]
    return float(np.sqrt(within @ within / freedom))


def _usual(values: Array) -> float:
    known = values[~np.isnan(values)]
    return float(np.median(known)) if len(known) else np.nan
