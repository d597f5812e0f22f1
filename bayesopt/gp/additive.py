"""Main effects: a function of each input alone (Duvenaud, Nickisch and Rasmussen, 2011).

What one input does is then learned from every result, however far apart they lie in the others.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from bayesopt.arrays import Array
from bayesopt.gp.data import Inputs
from bayesopt.gp.terms import Gram, Hyperparameter, Matrix, PointGradient, Term, ValueGradient

ORDERS = np.arange(1, 5)
FREQUENCIES = 0.8 * np.pi * ORDERS
POWERS = ORDERS**-2.0 / (ORDERS**-2.0).sum()


@dataclass(frozen=True)
class Additive(Term):
    """k(a, b) = sum_i variance_i sum_j power_j cos(frequency_j (a_i - b_i)).

    A few waves make it a product of features, with no (m, n, d) array.
    """

    variances: Array
    spread: float = 0.0

    def between(self, a: Inputs, b: Inputs) -> tuple[Matrix, PointGradient]:
        ours, theirs = _waves(a.points), _waves(b.points) * _by_wave(self.variances)

        def gradient(weights: Array) -> Array:
            pull = (weights @ theirs).view(complex) * ours.view(complex).conj()
            return np.asarray(pull.imag.reshape(*a.points.shape, -1) @ FREQUENCIES)

        return ours @ theirs.T, gradient

    def diagonal(self, a: Inputs) -> tuple[Matrix, Matrix]:
        return float(self.variances.sum()), 0.0

    def hyperparameters(self) -> list[Hyperparameter]:
        return [Hyperparameter(each, self.spread, each) for each in self.variances.tolist()]

    def with_values(self, values: Iterator[float]) -> Term:
        return replace(self, variances=np.fromiter(values, float, len(self.variances)))

    def gram(self, inputs: Inputs) -> Gram:
        waves, dims = _waves(inputs.points), len(self.variances)

        def gram(values: Iterator[float]) -> tuple[Matrix, ValueGradient]:
            scaled = waves * _by_wave(np.fromiter(values, float, dims))

            def gradient(weights: Array) -> list[float]:
                return list(((weights @ waves) * scaled).sum(axis=0).reshape(dims, -1).sum(axis=1))

            return scaled @ waves.T, gradient

        return gram


def _by_wave(variances: Array) -> Array:
    return np.repeat(variances[:, None] * POWERS, 2)


def _waves(points: Array) -> Array:
    """The cosine and the sine of each coordinate at each frequency, side by side."""
    first = np.exp((1j * FREQUENCIES[0]) * points)
    return np.asarray((first[:, :, None] ** ORDERS).reshape(len(points), -1).view(float))
