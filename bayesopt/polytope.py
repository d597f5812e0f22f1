"""The points of a box that meet linear limits, `matrix @ x <= bounds`, and that lie on steps."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import null_space
from scipy.optimize import Bounds, LinearConstraint, linprog, milp

from bayesopt.arrays import Array, Mask

ROUNDING = 1e-13  # of the size of a limit's terms, so that 0.1 + 0.2 <= 0.3 holds
NEAR_MISS = 1.25  # a point up to this many times too far from the centre lands on the boundary
RETREATS = (1 - 1e-9, 0.999, 0.97, 0.85, 0.6, 0.3)  # towards the centre, if rounding breaks a limit
MOST_STEPS = 1e9  # finer steps are left to rounding, since a solver cannot tell them apart
SOLVER_SECONDS = 5


class EmptyError(ValueError):
    """No point was found that meets all the limits."""


class Shape(NamedTuple):
    """A box that is turned to fit the polytope closely."""

    centre: Array
    axes: Array  # one per row, in units of the polytope's extent along each coordinate
    low: Array  # along each axis, from the centre
    high: Array


def excess(matrix: Array, bounds: Array, points: Array) -> Array:
    """By how much each point breaks each limit; 0 where it holds but for rounding."""
    over = points @ matrix.T - bounds
    return np.where(over > ROUNDING * (np.abs(points) @ np.abs(matrix).T + np.abs(bounds)), over, 0)


class Polytope:
    """Coordinate i takes the values low[i], low[i] + step[i], ..., or any if its step is 0.

    It may be flat, or a tiny part of the box. `least` and `most` bound each coordinate, and
    `inside` is one of its points.
    """

    def __init__(self, matrix: Array, bounds: Array, low: Array, high: Array, step: Array) -> None:
        sizes = np.linalg.norm(matrix * (high - low), axis=1)
        sizes[sizes == 0] = 1
        self.matrix, self.bounds = matrix / sizes[:, None], bounds / sizes
        self.low, self.high, self.step = low, high, step
        self.least, self.most = low, high
        corners = np.vstack([self._chord(direction) for direction in np.eye(len(low))])
        self.least, self.most = corners.min(axis=0), corners.max(axis=0)
        self.inside = self._settled(corners.mean(axis=0)[None])[0]
        if not self.holds(self.inside):
            self.inside = self._settled(self._solved()[None])[0]
        if not self.holds(self.inside):
            raise EmptyError

    def holds(self, points: Array) -> Mask:
        """Whether each point meets every limit."""
        return np.asarray(~excess(self.matrix, self.bounds, points).any(axis=-1))

    def slice(self, pinned: Mask, point: Array) -> "Polytope":
        """The part in which the `pinned` coordinates are those of a point."""
        low, high = (np.where(pinned, point, edge) for edge in (self.low, self.high))
        return Polytope(self.matrix, self.bounds, low, high, self.step)

    def pull_in(self, points: Array) -> Array:
        """A point of the polytope for each of these, which lie outside it.

        Near misses land on the boundary, where an optimum often lies. Others land within, and
        stay spread out: the nearest points of a small polytope would be its few corners.
        """
        centre, axes, low, high = self._shape
        along = (points - centre) / self._extent @ axes.T
        reach = np.clip(along, NEAR_MISS * low, NEAR_MISS * high)
        width = np.maximum(high - low, 1e-300)
        folded = low + np.abs((along - low + width) % (2 * width) - width)
        offsets = np.where(along == reach, along.clip(low, high), folded) @ axes * self._extent

        room = np.concatenate(
            [self.bounds - self.matrix @ centre, self.high - centre, centre - self.low]
        )
        used = np.hstack([offsets @ self.matrix.T, offsets, -offsets])
        binding = room > 1e-12 * np.concatenate([np.ones(len(self.bounds)), *[self._extent] * 2])
        gauge = (used[:, binding] / room[binding]).max(axis=1, initial=1.0, keepdims=True)
        offsets *= np.minimum(1, NEAR_MISS / gauge) ** (1 / len(centre)) / gauge

        pulled, left = np.tile(self.inside, (len(points), 1)), np.arange(len(points))
        for share in RETREATS:
            settled = self._settled(centre + share * offsets[left])
            holds = self.holds(settled)
            pulled[left[holds]], left = settled[holds], left[~holds]
            if not len(left):
                break
        return pulled

    @property
    def _extent(self) -> Array:
        return np.where(self.most > self.least, self.most - self.least, 1.0)

    @cached_property
    def _shape(self) -> Shape:
        """Each chord is sought at right angles to the earlier ones, so their ends span the
        polytope (Betke and Henk, 1993). The axes are the principal ones of those ends."""
        ends, spanned = [], np.empty((0, len(self.low)))
        for _ in self.low:
            direction = null_space(spanned)[:, 0] if len(spanned) else np.eye(len(self.low))[0]
            ends.append(self._chord(direction))
            chord = (ends[-1][1] - ends[-1][0]) / self._extent
            spanned = np.vstack([spanned, chord if chord @ direction > 1e-10 else direction])
        centre = np.vstack(ends).mean(axis=0)
        axes = np.linalg.svd((np.vstack(ends) - centre) / self._extent, full_matrices=False)[2]
        low, high = np.transpose([(self._chord(a) - centre) / self._extent @ a for a in axes])
        return Shape(centre, axes, np.minimum(low, 0), np.maximum(high, 0))

    def _chord(self, direction: Array) -> Array:
        """The points that lie least and most far along a direction, with steps ignored."""
        extent, ends = self.most - self.least, []
        matrix, bounds = self.matrix * extent, self.bounds - self.matrix @ self.least
        sizes = np.linalg.norm(matrix, axis=1)
        rows = sizes > 1e-9  # the others hardly vary, and scaling would blow up their rounding
        matrix, bounds = matrix[rows] / sizes[rows, None], bounds[rows] / sizes[rows]
        for sign in (1, -1):
            found = linprog(
                sign * direction,
                matrix,
                bounds,
                bounds=(0, 1),
                options={"primal_feasibility_tolerance": 1e-9},
            )
            if found.x is None:
                raise EmptyError
            ends.append(self.least + extent * found.x)
        return np.array(ends)

    def _solved(self) -> Array:
        """Any point on the steps, by integer programming."""
        counted = (self.step > 0) & (self.high - self.low < MOST_STEPS * self.step)
        unit = np.where(counted, self.step, self._extent)
        matrix, bounds = self.matrix * unit, self.bounds - self.matrix @ self.low
        sizes = np.abs(matrix).max(axis=1).clip(1e-300)
        found = milp(
            np.zeros(len(unit)),
            integrality=counted,
            bounds=Bounds(0, (self.high - self.low) / unit + 1e-9),
            constraints=LinearConstraint(matrix / sizes[:, None], ub=bounds / sizes),
            options={"time_limit": SOLVER_SECONDS},
        )
        if found.x is None:
            raise EmptyError
        return np.asarray(self.low + unit * found.x)

    def _settled(self, points: Array) -> Array:
        """Rounded to the steps. While that breaks a limit, one coordinate moves to mend the
        worst: the one that leaves the least broken, and of those the one that moves least."""
        points = self._rounded(points)
        unit = np.where(self.step > 0, self.step, 1)
        for _ in range(min(len(self.low), 8) + 1):
            over = excess(self.matrix, self.bounds, points)
            rows = np.flatnonzero(over.any(axis=1))
            if not len(rows):
                break
            broken, worst = points[rows], over[rows].argmax(axis=1)
            slopes = self.matrix[worst]
            spare = 0.1 * ROUNDING * np.abs(slopes * broken).sum(axis=1)
            needed = (over[rows, worst] + spare)[:, None] / np.where(slopes, np.abs(slopes), np.inf)
            needed = np.where(self.step > 0, np.ceil(needed / unit - 1e-6) * unit, needed)
            moved = self._rounded(broken - np.sign(slopes) * needed)
            moves = moved - broken
            after = (broken @ self.matrix.T - self.bounds)[:, None] + moves[
                ..., None
            ] * self.matrix.T
            cost = after.clip(0).sum(axis=2) + 1e-6 * np.abs(moves) / self._extent
            best = np.where(moves, cost, np.inf).argmin(axis=1)
            points[rows, best] = moved[np.arange(len(rows)), best]
        return points

    def _rounded(self, points: Array) -> Array:
        unit = np.where(self.step > 0, self.step, 1)
        stepped = self.low + np.rint((points - self.low) / unit) * unit
        stepped[np.abs(stepped) < 1e-9 * unit] = 0  # -0.3 + 3 * 0.1 is not quite 0
        return np.where(self.step > 0, stepped, points).clip(self.low, self.high)
