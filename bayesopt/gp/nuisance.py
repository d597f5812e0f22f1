"""Terms that read other columns than the points: what else moves an observation."""

from dataclasses import dataclass

import numpy as np

from bayesopt.arrays import Array
from bayesopt.gp.data import Column, Inputs
from bayesopt.gp.terms import Matrix, PointGradient, Term, no_gradient


@dataclass(frozen=True)
class White(Term):
    """Independent noise, with these variances."""

    variances: Column

    def between(self, a: Inputs, b: Inputs) -> tuple[Matrix, PointGradient]:
        return np.diag(self.variances(a)) if a is b else 0.0, no_gradient

    def diagonal(self, a: Inputs) -> tuple[Matrix, Matrix]:
        return self.variances(a), 0.0

    def noise(self, a: Inputs) -> Matrix:
        return self.variances(a)


@dataclass(frozen=True)
class Same(Term):
    """k = 1 for rows of one group: a level for each. Group 0 stands for none."""

    groups: Column

    def between(self, a: Inputs, b: Inputs) -> tuple[Matrix, PointGradient]:
        ours, theirs = self.groups(a), self.groups(b)
        return ((ours[:, None] == theirs) & (theirs != 0)).astype(float), no_gradient

    def diagonal(self, a: Inputs) -> tuple[Matrix, Matrix]:
        return (self.groups(a) != 0).astype(float), 0.0


@dataclass(frozen=True)
class Linear(Term):
    """k = a'b: a regression on these features, with standard normal coefficients."""

    features: Column

    def between(self, a: Inputs, b: Inputs) -> tuple[Matrix, PointGradient]:
        return self._matrix(a) @ self._matrix(b).T, no_gradient

    def diagonal(self, a: Inputs) -> tuple[Matrix, Matrix]:
        return np.square(self._matrix(a)).sum(axis=1), 0.0

    def _matrix(self, a: Inputs) -> Array:
        features = self.features(a)
        return features[:, None] if features.ndim == 1 else features


@dataclass(frozen=True)
class Brownian(Term):
    """k = min(s, t): a random walk that starts from 0 at time 0."""

    times: Column

    def between(self, a: Inputs, b: Inputs) -> tuple[Matrix, PointGradient]:
        return np.minimum(self.times(a)[:, None], self.times(b)), no_gradient

    def diagonal(self, a: Inputs) -> tuple[Matrix, Matrix]:
        return self.times(a), 0.0


def stated_variance(inputs: Inputs) -> Array:
    """Each value's squared standard error, and 0 where it has none."""
    return np.fmax(inputs.columns["variance"], 0)


def has_error(inputs: Inputs) -> Array:
    """1 for a value with a standard error above 0."""
    return (inputs.columns["variance"] > 0).astype(float)


def lacks_error(inputs: Inputs) -> Array:
    """1 for a value whose standard error is unknown."""
    return np.isnan(inputs.columns["variance"]).astype(float)
