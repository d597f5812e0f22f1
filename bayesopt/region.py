"""Where the next points may lie, and candidates within it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.random import Generator

from bayesopt.arrays import Array, Mask
from bayesopt.distances import find, nearest

MOVED = 12  # in many dimensions, a step in all of them at once is almost never an improvement


@dataclass(frozen=True)
class Region:
    """A box, with a `centre` near which half of the candidates fall.

    In a mixed space, `snap` moves points onto legal ones, and `ordered` is false on the one-hot
    coordinates of categories, which are drawn afresh or kept but never nudged. With a `tilt`, the
    box is sheared about its centre by that matrix, and then cut to the unit cube.
    """

    low: Array
    high: Array
    centre: Array
    ordered: Mask
    snap: Callable[[Array], Array] = np.asarray
    tilt: Array | None = None
    spent: Array | None = None  # points that are not worth reading again
    leaders: Array | None = None  # if several points are best, candidates fall near each of them
    roaming: bool = False  # whether long moves are as welcome as short ones
    active: Callable[[Array], Mask] | None = None  # the coordinates that matter at each point

    @classmethod
    def cube(cls, dims: int) -> Self:
        return cls(np.zeros(dims), np.ones(dims), np.full(dims, 0.5), np.ones(dims, dtype=bool))

    def around(self, centre: Array, radius: Array | float = np.inf) -> Self:
        """The part of this region within `radius` of a new centre, on each ordered coordinate."""
        centre = np.clip(centre, self.low, self.high)
        reach = np.where(self.ordered, radius, np.inf)
        low, high = np.maximum(self.low, centre - reach), np.minimum(self.high, centre + reach)
        return replace(self, low=low, high=high, centre=centre)

    def along(self, leaders: Array, radius: float = np.inf) -> Self:
        """The part of this region within `radius` of the least box that holds these points."""
        if not len(leaders):
            return self
        leaders = leaders.clip(self.low, self.high)
        box = self.around(
            (leaders.min(axis=0) + leaders.max(axis=0)) / 2, np.ptp(leaders, axis=0) / 2 + radius
        )
        return replace(box, centre=leaders[len(leaders) // 2], leaders=leaders)

    def tilted(self, centre: Array, radius: Array | float, tilt: Array) -> Self:
        """A box of this radius on each ordered coordinate, sheared about its centre."""
        low, high = np.where(self.ordered, [centre - radius, centre + radius], [[0], [1]])
        return replace(self, low=low, high=high, centre=centre, tilt=tilt)

    def place(self, boxed: Array) -> Array:
        """From points of the upright box to where they really are."""
        return boxed if self.tilt is None else self.centre + (boxed - self.centre) @ self.tilt

    def upright(self, points: Array) -> Array:
        """The inverse of `place`."""
        if self.tilt is None:
            return points
        return self.centre + np.linalg.solve(self.tilt.T, (points - self.centre).T).T

    def legal(self, boxed: Array) -> Array:
        return self.snap(boxed if self.tilt is None else np.clip(self.place(boxed), 0, 1))

    def uniform(self, count: int, rng: Generator) -> Array:
        return self._stretch(rng.random((count, len(self.low))))

    def nearby(
        self, count: int, rng: Generator, scales: tuple[float, float] = (0.01, 0.3)
    ) -> Array:
        """Normal steps from the centre, of log-uniform sizes relative to the box."""
        dims, centre = len(self.low), self._origins(count, rng)
        sizes = scales[0] * (scales[1] / scales[0]) ** rng.random((count, 1))
        steps = sizes * (self.high - self.low) * rng.standard_normal((count, dims))
        if dims > MOVED:
            steps *= rng.random((count, dims)) < MOVED / dims
        if not self.ordered.all():
            switch = rng.random((count, dims)) < 0.5 / (~self.ordered).sum()
            # The present choice drops to a half, so that a switch outranks it.
            steps = np.where(self.ordered, steps, 2.0 * switch - 0.5 * centre)
        return self.legal(np.clip(centre + steps, self.low, self.high))

    def candidates(
        self, count: int, rng: Generator, scales: tuple[float, float] = (0.01, 0.3)
    ) -> Array:
        near = self.nearby(count - count // 2, rng, scales)
        if not self.roaming:
            return np.vstack([self.uniform(count // 2, rng), near])
        far = self.uniform(count // 2 - count // 3, rng)
        return np.vstack([far, self.mutants(count // 3, rng), near])

    def mutants(self, count: int, rng: Generator) -> Array:
        """The centre with a few coordinates drawn afresh, a third of them onto a bound: few
        parameters matter in most problems, and their best values often lie at an end."""
        dims = len(self.low)
        fresh = self.low + (self.high - self.low) * rng.uniform(-0.25, 1.25, (count, dims)).clip(
            0, 1
        )
        redrawn = rng.random((count, dims)) < rng.uniform(0.5, 3, (count, 1)) / dims
        return self.legal(np.where(redrawn, fresh * (2 - self.ordered), self._origins(count, rng)))

    def latin_hypercube(self, count: int, rng: Generator) -> Array:
        """Points that fall one in each of `count` equal slices of every coordinate."""
        slices = rng.permuted(np.tile(np.arange(count), (len(self.low), 1)), axis=1).T
        return self._stretch((slices + rng.random(slices.shape)) / count)

    def orthogonal(self, count: int, spread: float, rng: Generator) -> Array:
        """Steps from the centre, balanced and uncorrelated: the best design to learn a slope."""
        steps = rng.standard_normal((count, len(self.low)))
        left, _, right = np.linalg.svd(steps - steps.mean(axis=0), full_matrices=False)
        steps = left[:, : count - 1] @ right[: count - 1]
        points = self.place(self.centre + spread * steps / np.sqrt(np.mean(steps**2)))
        # Reflected, not clipped: from a centre on the boundary, half would not move at all.
        points = reflected(points)
        return self.snap(np.where(self.ordered, points, self.latin_hypercube(count, rng)))

    def spread_out(self, count: int, taken: Array, rng: Generator) -> Array:
        """Points far from `taken` and from each other: each the most remote of a few."""
        for _ in range(count):
            options = self.uniform(8, rng)
            taken = np.vstack([taken, options[nearest(options, taken).argmax()]])
        return taken[-count:]

    def is_spent(self, points: Array) -> Mask:
        if self.spent is None:
            return np.zeros(len(points), dtype=bool)
        return find(points, self.spent) >= 0

    def _origins(self, count: int, rng: Generator) -> Array:
        return self.centre if self.leaders is None else rng.choice(self.leaders, count)

    def _stretch(self, unit: Array) -> Array:
        return self.legal(self.low + (self.high - self.low) * unit)


def reflected(points: Array) -> Array:
    """Mirrored back into the unit cube at its faces."""
    return np.asarray(np.clip(1 - np.abs(1 - np.abs(points)), 0, 1))
