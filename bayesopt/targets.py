"""The usual posteriors, as targets for `bayesopt.samplers`."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.random import Generator

from bayesopt.arrays import Array
from bayesopt.likelihoods import Binomial, Likelihood
from bayesopt.samplers import laplace
from bayesopt.samplers.mode import inverse_root, times


@dataclass(frozen=True)
class Latent:
    """v ~ N(centre, I) a priori, and the readings depend on f = mean + design v.

    With the Cholesky factor of a kernel matrix as the design this is a GP; with features, a
    linear or logistic regression.
    """

    likelihood: Likelihood
    mean: Array | float  # (n,)
    design: Array  # (n, dims)
    centre: Array | float = 0.0

    @property
    def start(self) -> Array:
        return np.zeros(self.design.shape[1])

    @property
    def readings(self) -> int:
        return len(self.design)

    def values(self, v: Array) -> Array:
        return self.mean + v @ self.design.T

    def log_density(self, v: Array) -> Array:
        offset = v - self.centre
        fit = self.likelihood.log_density(self.values(v)).sum(axis=-1)
        height: Array = fit - 0.5 * np.vecdot(offset, offset)
        return height

    def gradient(self, v: Array) -> Array:
        return self.likelihood.gradient(self.values(v)) @ self.design - (v - self.centre)

    def curvature(self, v: Array) -> Array:
        weighted = np.sqrt(self.likelihood.curvature(self.values(v)))[..., None] * self.design
        return weighted.mT @ weighted + np.eye(v.shape[-1])

    def draw(self, count: int, rng: Generator) -> Array:
        """Exact for Gaussian readings. Any others are replaced by their Gaussian approximation."""
        return laplace(replace(self, likelihood=self.likelihood.as_gaussian()), count, rng)

    def resampled(self, count: int, rng: Generator) -> Self:
        centre = self.centre + rng.standard_normal((count, len(self.start)))
        return replace(self, likelihood=self.likelihood.resampled(count, rng), centre=centre)

    def minibatch(self, size: int, rng: Generator) -> Self:
        rows = rng.integers(self.readings, size=size)
        return replace(
            self,
            likelihood=self.likelihood.subset(rows, self.readings / size),
            mean=np.broadcast_to(self.mean, self.readings)[rows],
            design=self.design[rows],
        )


@dataclass(frozen=True)
class LogOdds:
    """The log odds of a rate that is Beta(successes, failures), the prior's counts included.

    The counts have shape (*stack, 1). Unlike the rate, the log odds have no bounds to clip to.
    """

    counts: Binomial

    @property
    def start(self) -> Array:
        return np.log(self.counts.successes / self.counts.failures)

    def log_density(self, x: Array) -> Array:
        return self.counts.log_density(x)[..., 0]

    def gradient(self, x: Array) -> Array:
        return self.counts.gradient(x)

    def curvature(self, x: Array) -> Array:
        return self.counts.curvature(x)[..., None]

    def draw(self, count: int, rng: Generator) -> Array:
        """Gamma(a) / Gamma(b) are the odds of a Beta(a, b): here the bootstrap is exact."""
        return self.resampled(count, rng).start

    def resampled(self, count: int, rng: Generator) -> Self:
        return type(self)(self.counts.resampled(count, rng))


@dataclass(frozen=True)
class Normal:
    """log p(x) = shift' x - x' precision x / 2. The prior and each reading add to both terms."""

    shift: Array  # (*stack, dims)
    precision: Array  # (*stack, dims, dims)

    @property
    def start(self) -> Array:
        return np.zeros_like(self.shift)

    def log_density(self, x: Array) -> Array:
        height: Array = np.vecdot(x, self.shift - 0.5 * times(self.precision, x))
        return height

    def gradient(self, x: Array) -> Array:
        return self.shift - times(self.precision, x)

    def curvature(self, x: Array) -> Array:
        return self.precision

    def draw(self, count: int, rng: Generator) -> Array:
        root = inverse_root(self.precision)
        noise = rng.standard_normal((count, *self.shift.shape))
        return times(root, times(root.mT, self.shift) + noise)

    def resampled(self, count: int, rng: Generator) -> Self:
        """Moving the prior's centre and each reading by its error adds N(0, precision) in all."""
        noise = rng.standard_normal((count, *self.shift.shape))
        return replace(self, shift=self.shift + times(np.linalg.cholesky(self.precision), noise))
