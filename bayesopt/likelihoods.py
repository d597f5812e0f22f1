"""How n independent readings depend on their latent values f, of shape (..., n)."""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np
from numpy.random import Generator
from scipy.special import expit

from bayesopt.arrays import Array, Indices


class Likelihood(Protocol):
    def log_density(self, f: Array, /) -> Array:
        """log p(reading | f) for each reading, up to a constant."""

    def gradient(self, f: Array, /) -> Array:
        """Its first derivative in f."""

    def curvature(self, f: Array, /) -> Array:
        """Minus its second derivative."""

    def resampled(self, count: int, rng: Generator, /) -> Self:
        """`count` other ways that the readings might have come out, along a new first axis."""

    def subset(self, rows: Indices, weight: float, /) -> Self:
        """These readings alone, each counted `weight` times."""

    def as_gaussian(self) -> "Gaussian":
        """The usual Gaussian approximation."""


@dataclass(frozen=True)
class Gaussian:
    """values ~ N(f, variances)."""

    values: Array
    variances: Array

    def log_density(self, f: Array) -> Array:
        return -0.5 * (self.values - f) ** 2 / self.variances

    def gradient(self, f: Array) -> Array:
        return (self.values - f) / self.variances

    def curvature(self, f: Array) -> Array:
        return 1 / self.variances

    def resampled(self, count: int, rng: Generator) -> Self:
        """Each reading moves by its own error. Dropping one would drop all the users behind it."""
        errors = np.sqrt(self.variances) * rng.standard_normal((count, *self.values.shape))
        return type(self)(self.values + errors, self.variances)

    def subset(self, rows: Indices, weight: float) -> Self:
        return type(self)(self.values[..., rows], self.variances[..., rows] / weight)

    def as_gaussian(self) -> "Gaussian":
        return self


@dataclass(frozen=True)
class Binomial:
    """Counts at the rate r = expit(f): log p = successes log r + failures log(1 - r)."""

    successes: Array
    failures: Array

    def log_density(self, f: Array) -> Array:
        # Written so that neither tail overflows or cancels.
        shared = (self.successes + self.failures) * np.log1p(np.exp(-np.abs(f)))
        return np.where(f < 0, self.successes, -self.failures) * f - shared

    def gradient(self, f: Array) -> Array:
        rate: Array = expit(f)
        return self.successes - (self.successes + self.failures) * rate

    def curvature(self, f: Array) -> Array:
        variance: Array = expit(f) * expit(-f)
        return (self.successes + self.failures) * variance

    def resampled(self, count: int, rng: Generator) -> Self:
        """The Bayesian bootstrap: each user gets an Exp(1) weight, so k of them weigh Gamma(k)."""
        shape = (count, *self.successes.shape)
        return type(self)(
            rng.standard_gamma(self.successes, shape), rng.standard_gamma(self.failures, shape)
        )

    def subset(self, rows: Indices, weight: float) -> Self:
        return type(self)(weight * self.successes[..., rows], weight * self.failures[..., rows])

    def as_gaussian(self) -> Gaussian:
        """The empirical logit, with half a count added to each side so that 0 stays finite."""
        successes, failures = self.successes + 0.5, self.failures + 0.5
        return Gaussian(np.log(successes / failures), 1 / successes + 1 / failures)
