"""Prior covariances between points."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from bayesopt.arrays import Array

# From squared distances r^2 to the correlations and their derivatives in r^2.
Shape: TypeAlias = Callable[[Array], tuple[Array, Array]]


def matern52(squared: Array) -> tuple[Array, Array]:
    """(1 + s + s^2 / 3) exp(-s), with s = sqrt(5) r."""
    s = np.sqrt(5 * squared)
    decay = np.exp(-s)
    rough = (1 + s) * decay
    return rough + (5 / 3) * squared * decay, (-5 / 6) * rough


def rbf(squared: Array) -> tuple[Array, Array]:
    """exp(-r^2 / 2)."""
    correlation = np.exp(-0.5 * squared)
    return correlation, -0.5 * correlation


def squared_distances(a: Array, b: Array) -> Array:
    """|a_i - b_j|^2 for every pair, with no (m, n, d) array.

    Centred first: on clustered points the expansion would otherwise cancel all its digits.
    """
    a, b = a - b[:1], b - b[:1]
    squared = a @ (-2 * b).T
    squared += np.vecdot(a, a)[:, None]
    squared += np.vecdot(b, b)
    return np.abs(squared, out=squared)


@dataclass(frozen=True)
class Kernel:
    """k(a, b) = variance * shape(|(a - b) / lengthscales|^2) + level.

    `level` is the prior variance of a constant that is added to the whole function.
    """

    lengthscales: Array
    variance: float = 1.0
    shape: Shape = matern52
    level: float = 0.0

    def __call__(self, a: Array, b: Array) -> Array:
        return self.with_gradient(a, b)[0]

    def diagonal(self, a: Array) -> Array:
        return np.full(len(a), self.variance + self.level)

    def with_gradient(self, a: Array, b: Array) -> tuple[Array, Callable[[Array], Array]]:
        """k(a, b), and the map from weights w, (m, n), to sum_j w_ij dk(a_i, b_j) / da_i."""
        scales = self.lengthscales
        correlation, slope = self.shape(squared_distances(a / scales, b / scales))

        def pull(weights: Array) -> Array:
            weighted = weights * slope
            offsets = weighted.sum(axis=1)[:, None] * a - weighted @ b
            return np.asarray(offsets * (2 * self.variance / scales**2))

        return self.variance * correlation + self.level, pull
