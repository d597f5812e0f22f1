"""Prior covariances between points."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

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


def affine(products: Array, dims: int) -> Array:
    """1 + 4 a'b / d, from the products a'b. Its square is the covariance of random quadratics."""
    return 1 + (4 / max(dims, 1)) * products


class Frame(NamedTuple):
    """The coordinates z = (x - origin) matrix in which a kernel works, about -1/2 to 1/2."""

    origin: Array | float = 0.5
    matrix: Array | None = None

    def __call__(self, points: Array) -> Array:
        shifted = points - self.origin
        return shifted if self.matrix is None else shifted @ self.matrix

    def pull_back(self, gradient: Array) -> Array:
        """From a gradient in z to one in x."""
        return gradient if self.matrix is None else gradient @ self.matrix.T


CENTRED = Frame()


@dataclass(frozen=True)
class Kernel:
    """k(a, b) = variance shape(|(a - b) / lengthscales|^2) + quadratic (1 + 4 a'b / d)^2 + level.

    The last two terms are the prior variances of a quadratic and a constant added to the function.
    """

    lengthscales: Array
    variance: float = 1.0
    shape: Shape = matern52
    level: float = 0.0
    quadratic: float = 0.0
    frame: Frame = CENTRED

    def __call__(self, a: Array, b: Array) -> Array:
        return self.with_gradient(a, b)[0]

    def diagonal(self, a: Array) -> Array:
        return self.diagonal_with_gradient(a)[0]

    def with_gradient(self, a: Array, b: Array) -> tuple[Array, Callable[[Array], Array]]:
        """k(a, b), and the map from weights w, (m, n), to sum_j w_ij dk(a_i, b_j) / da_i."""
        a, b, scales = self.frame(a), self.frame(b), self.lengthscales
        correlation, slope = self.shape(squared_distances(a / scales, b / scales))
        covariance = self.variance * correlation + self.level
        if self.quadratic:
            root = affine(a @ b.T, len(scales))
            covariance += self.quadratic * root**2

        def pull(weights: Array) -> Array:
            weighted = weights * slope
            offsets = weighted.sum(axis=1)[:, None] * a - weighted @ b
            gradient = offsets * (2 * self.variance / scales**2)
            if self.quadratic:
                gradient += (8 * self.quadratic / len(scales)) * ((weights * root) @ b)
            return self.frame.pull_back(gradient)

        return covariance, pull

    def diagonal_with_gradient(self, a: Array) -> tuple[Array, Array]:
        a, dims = self.frame(a), a.shape[1]
        root = affine(np.vecdot(a, a), dims)
        gradient = self.frame.pull_back((16 * self.quadratic / max(dims, 1)) * root[:, None] * a)
        return self.variance + self.level + self.quadratic * root**2, gradient
