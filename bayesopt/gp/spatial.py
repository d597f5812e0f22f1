"""Terms that read the points: how a function may vary over its inputs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

import numpy as np

from bayesopt.arrays import Array, Indices
from bayesopt.distances import fingerprints, squared_distances
from bayesopt.gp.data import Inputs
from bayesopt.gp.terms import (
    Gram,
    Hyperparameter,
    Matrix,
    PointGradient,
    Term,
    ValueGradient,
    no_gradient,
)
from bayesopt.gp.trends import Trend

# From squared distances r^2 to the correlations and their derivatives in r^2.
Shape: TypeAlias = Callable[[Array], tuple[Array, Array]]


def matern52(squared: Array) -> tuple[Array, Array]:
    """(1 + s + s^2 / 3) exp(-s), with s = sqrt(5) r (Rasmussen and Williams, section 4.2)."""
    s = np.sqrt(5 * squared)
    decay = np.exp(-s)
    rough = (1 + s) * decay
    return rough + (5 / 3) * squared * decay, (-5 / 6) * rough


def rbf(squared: Array) -> tuple[Array, Array]:
    """exp(-r^2 / 2)."""
    correlation = np.exp(-0.5 * squared)
    return correlation, -0.5 * correlation


@dataclass(frozen=True)
class Stationary(Term):
    """k(a, b) = shape(|(a - b) / lengthscales|^2)."""

    lengthscales: Array
    spread: float = 0.0
    shape: Shape = matern52

    def between(self, a: Inputs, b: Inputs) -> tuple[Matrix, PointGradient]:
        x, y = a.points / self.lengthscales, b.points / self.lengthscales
        correlation, slope = self.shape(squared_distances(x, y))

        def gradient(weights: Array) -> Array:
            pull = weights * slope
            return np.asarray((pull.sum(axis=1)[:, None] * x - pull @ y) * (2 / self.lengthscales))

        return correlation, gradient

    def diagonal(self, a: Inputs) -> tuple[Matrix, Matrix]:
        return 1.0, 0.0

    def hyperparameters(self) -> list[Hyperparameter]:
        values = self.lengthscales.tolist() if self.spread else []
        return [Hyperparameter(each, self.spread, each) for each in values]

    def with_values(self, values: Iterator[float]) -> Term:
        if not self.spread:
            return self
        return replace(self, lengthscales=np.fromiter(values, float, len(self.lengthscales)))

    def gram(self, inputs: Inputs) -> Gram:
        if not self.spread:
            return super().gram(inputs)

        def gram(values: Iterator[float]) -> tuple[Matrix, ValueGradient]:
            z = inputs.points / np.fromiter(values, float, len(self.lengthscales))
            correlation, slope = self.shape(squared_distances(z, z))

            def gradient(weights: Array) -> list[float]:
                # -2 sum_ij pull_ij (z_i - z_j)^2, expanded so that no (n, n, d) array is made.
                pull = weights * slope
                return list(4 * (z * (pull @ z)).sum(axis=0) - 4 * pull.sum(axis=1) @ z**2)

            return correlation, gradient

        return gram


@dataclass(frozen=True)
class Quadratic(Term):
    """k(a, b) = (1 + 4 a'b / d)^2: random quadratics, of unit size on [-1/2, 1/2]^d."""

    def between(self, a: Inputs, b: Inputs) -> tuple[Matrix, PointGradient]:
        rate = 4 / max(a.points.shape[1], 1)
        root = 1 + (rate * a.points) @ b.points.T
        return root**2, lambda weights: (2 * rate) * ((weights * root) @ b.points)

    def diagonal(self, a: Inputs) -> tuple[Matrix, Matrix]:
        rate = 4 / max(a.points.shape[1], 1)
        root = 1 + rate * np.vecdot(a.points, a.points)
        return root**2, (4 * rate) * root[:, None] * a.points


@dataclass(frozen=True)
class Identical(Term):
    """k(a, b) = 1 where a = b, and else 0: what is true of a point and not of its neighbours."""

    def between(self, a: Inputs, b: Inputs) -> tuple[Matrix, PointGradient]:
        return (fingerprints(a.points)[:, None] == fingerprints(b.points)).astype(
            float
        ), no_gradient

    def diagonal(self, a: Inputs) -> tuple[Matrix, Matrix]:
        return 1.0, 0.0


@dataclass(frozen=True)
class Cells(Term):
    """A level for the points that are nearest to each centre, as beyond a cliff.

    The level of cell c has the variance v_c. Nobody knows where in the cell it ends, so a point
    also has one of its own, v_c (r_1 / r_2)^2 / 4, with r its distances to the two nearest centres.
    """

    centres: Array
    variances: Array

    def between(self, a: Inputs, b: Inputs) -> tuple[Matrix, PointGradient]:
        (cell, own), (other, _) = self._place(a.points), self._place(b.points)
        shares = (cell[:, None] == other) + own[:, None] * Identical().between(a, b)[0]
        return self.variances[cell, None] * shares, no_gradient

    def diagonal(self, a: Inputs) -> tuple[Matrix, Matrix]:
        cell, own = self._place(a.points)
        return self.variances[cell] * (1 + own), 0.0

    def _place(self, points: Array) -> tuple[Indices, Array]:
        squared = squared_distances(points, self.centres)
        cell, rows = squared.argmin(axis=1), np.arange(len(points))
        first = np.where(squared[rows, cell] > 1e-13, squared[rows, cell], 0)  # below, rounding
        squared[rows, cell] = np.inf
        return cell, first / (4 * squared.min(axis=1) + 1e-300)


@dataclass(frozen=True)
class Along(Term):
    """k(a, b) = g(a) g(b): a known function g, times a standard normal weight."""

    function: Trend

    def between(self, a: Inputs, b: Inputs) -> tuple[Matrix, PointGradient]:
        (ours, slopes), theirs = self.function(a.points), self.function(b.points)[0]
        return np.outer(ours, theirs), lambda weights: (weights @ theirs)[..., None] * slopes

    def diagonal(self, a: Inputs) -> tuple[Matrix, Matrix]:
        values, slopes = self.function(a.points)
        return values**2, 2 * values[:, None] * slopes


class Frame(NamedTuple):
    """The coordinates z = (x - origin) matrix, which run from about -1/2 to 1/2."""

    origin: Array | float = 0.5
    matrix: Array | None = None

    def __call__(self, inputs: Inputs) -> Inputs:
        shifted = inputs.points - self.origin
        return Inputs(shifted if self.matrix is None else shifted @ self.matrix, inputs.columns)

    def pull_back(self, gradient: Matrix) -> Matrix:
        """From a gradient in z to one in x."""
        return (
            gradient if self.matrix is None or not np.ndim(gradient) else gradient @ self.matrix.T
        )


CENTRED = Frame()


@dataclass(frozen=True)
class Framed(Term):
    """k(a, b) = term(frame(a), frame(b))."""

    term: Term
    frame: Frame = CENTRED

    def between(self, a: Inputs, b: Inputs) -> tuple[Matrix, PointGradient]:
        matrix, gradient = self.term.between(self.frame(a), self.frame(b))
        return matrix, lambda weights: self.frame.pull_back(gradient(weights))

    def diagonal(self, a: Inputs) -> tuple[Matrix, Matrix]:
        values, gradient = self.term.diagonal(self.frame(a))
        return values, self.frame.pull_back(gradient)

    def hyperparameters(self) -> list[Hyperparameter]:
        return self.term.hyperparameters()

    def with_values(self, values: Iterator[float]) -> Term:
        return Framed(self.term.with_values(values), self.frame)

    def gram(self, inputs: Inputs) -> Gram:
        return self.term.gram(self.frame(inputs))
