"""A Gaussian process conditioned on noisy observations.

    y_i = f(x_i) + offset[round_i] + noise_i,      f ~ GP(trend, kernel)

Each round has an offset of its own, so that what its readings share is never learned as f.
"""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg.blas import dtrmm
from scipy.linalg.lapack import dpotrf, dtrtri

from bayesopt.arrays import Array, Indices, Mask
from bayesopt.gp.kernels import Kernel
from bayesopt.gp.trends import Trend, flat

OFFSET_VARIANCE = 100.0  # as good as flat, for values of unit scale


@dataclass(frozen=True)
class Data:
    points: Array  # (n, d)
    values: Array  # (n,)
    variances: Array  # (n,) squared standard errors: NaN if unknown, 0 for an exact value
    rounds: Indices  # (n,) negative for a value with no offset

    @classmethod
    def of(
        cls,
        points: Array,
        values: Array,
        errors: Array | float = np.nan,
        rounds: Indices | int = -1,
    ) -> Self:
        """With one standard error or round for all, or one each."""
        values = np.asarray(values, dtype=float)
        variances = np.full(len(values), np.square(errors), dtype=float)
        return cls(np.asarray(points, dtype=float), values, variances, np.full(len(values), rounds))

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Indices | Mask | slice) -> Self:
        return type(self)(*(array[rows] for array in vars(self).values()))

    def __add__(self, other: Self) -> Self:
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return type(self)(*(np.concatenate(pair) for pair in pairs))

    def offsets(self) -> Array | float:
        """The covariance that the rounds' offsets add to the values."""
        if self.rounds.max(initial=-1) < 0:
            return 0.0
        shared = (self.rounds[:, None] == self.rounds) & (self.rounds >= 0)
        return np.asarray(OFFSET_VARIANCE * shared)


@dataclass(frozen=True)
class Counts:
    """What Gaussian values approximate: counts at the rate expit(centre + scale * (f + offset)).

    One entry per observation; an exact value, which stands for no counts, has zeros.
    """

    successes: Array
    failures: Array
    centre: float
    scale: float


@dataclass(frozen=True)
class Noise:
    unknown: float = 0.0  # the variance of a value that came with no standard error
    extra: float = 0.0  # the variance beyond a standard error that was given

    def variances(self, data: Data) -> Array:
        known = data.variances + self.extra * (data.variances > 0)
        return np.where(np.isnan(known), self.unknown, known)


@dataclass(frozen=True)
class GP:
    """The posterior of f. With K = L L', k = kernel(queries, points) and r = y - trend(points):

    mean = trend + k K^-1 r,      covariance = kernel(queries, queries) - (k L^-T)(k L^-T)'
    """

    kernel: Kernel
    data: Data
    noise: Noise = field(default_factory=Noise)
    counts: Counts | None = None  # lets a sampler use the binomial likelihood itself
    trend: Trend = flat

    @cached_property
    def inverse_factor(self) -> Array:
        """L^-1. Multiplying by it is quicker than solving with L."""
        covariance = self.kernel(self.data.points, self.data.points) + self.data.offsets()
        return _invert(cholesky(covariance, self.noise.variances(self.data)))

    @cached_property
    def residuals(self) -> Array:
        return self.data.values - self.trend(self.data.points)[0]

    @cached_property
    def weights(self) -> Array:
        """K^-1 r."""
        return self.inverse_factor.T @ (self.inverse_factor @ self.residuals)

    @property
    def log_likelihood(self) -> float:
        """log p(y) = -r' K^-1 r / 2 - log det L - n log(2 pi) / 2."""
        fit = self.residuals @ self.weights + len(self.data) * np.log(2 * np.pi)
        return float(np.log(self.inverse_factor.diagonal()).sum() - fit / 2)

    @property
    def typical_noise(self) -> float:
        """The variance to expect of one more reading."""
        noise = self.noise.variances(self.data)
        return float(np.median(noise[noise > 0])) if noise.any() else 0.0

    def mean(self, queries: Array) -> Array:
        return self._mean(queries, self.kernel(queries, self.data.points))

    def mean_with_gradient(self, queries: Array) -> tuple[Array, Array]:
        """As a `Trend`, this makes one GP's posterior the prior of another."""
        cross, pull = self.kernel.with_gradient(queries, self.data.points)
        trend, trend_gradient = self.trend(queries)
        return trend + cross @ self.weights, trend_gradient + pull(self.weights)

    def predict(self, queries: Array) -> tuple[Array, Array]:
        """The mean and standard deviation of f at each query."""
        cross = self.kernel(queries, self.data.points)
        deviation = _deviation(self.kernel.diagonal(queries), self._whiten(cross))
        return self._mean(queries, cross), deviation

    def predict_with_gradients(self, queries: Array) -> tuple[Array, Array, Array, Array]:
        """`predict`, then the gradients of both in the queries, (m, d) each."""
        cross, pull = self.kernel.with_gradient(queries, self.data.points)
        prior, prior_gradient = self.kernel.diagonal_with_gradient(queries)
        trend, trend_gradient = self.trend(queries)
        whitened = self._whiten(cross)
        deviation = _deviation(prior, whitened)
        half_variance_gradient = prior_gradient / 2 - pull(whitened @ self.inverse_factor)
        return (
            trend + cross @ self.weights,
            deviation,
            trend_gradient + pull(self.weights),
            half_variance_gradient / deviation[:, None],
        )

    def joint(self, queries: Array) -> tuple[Array, Array]:
        """The mean and covariance of f over the queries."""
        cross = self.kernel(queries, self.data.points)
        whitened = self._whiten(cross)
        return self._mean(queries, cross), self.kernel(queries, queries) - whitened @ whitened.T

    def believing(self, points: Array) -> Self:
        """As if f had been read exactly at these points and had equalled its mean there.

        L^-1 grows by a block, which costs n^2 where a new factor would cost n^3.
        """
        if not len(points):
            return self
        cross = self.kernel(points, self.data.points)
        whitened, prior = self._whiten(cross), self.kernel(points, points)
        corner = _invert(cholesky(prior - whitened @ whitened.T, prior=prior.diagonal().max()))
        size = len(self.data)
        grown = np.zeros((size + len(points),) * 2, order="F")
        grown[:size, :size], grown[size:, size:] = self.inverse_factor, corner
        grown[size:, :size] = -corner @ whitened @ self.inverse_factor
        data = self.data + Data.of(points, self._mean(points, cross), errors=0)
        believer = replace(self, data=data, counts=None)
        weights = np.concatenate([self.weights, np.zeros(len(points))])  # the mean is unchanged
        vars(believer).update(inverse_factor=grown, weights=weights)
        return believer

    def predict_over(self, queries: Array, rows: Mask) -> tuple[Array, Array]:
        """`predict` for f - b, where b is an unknown shift, with a flat prior, of these rows alone.

        With g their indicator, b ~ N(g' K^-1 r / p, 1 / p), p = g' K^-1 g, and f - b moves by
        -(1 + k K^-1 g) for each unit of b (Rasmussen and Williams, section 2.7).
        """
        mean, deviation = self.predict(queries)
        solved = self.inverse_factor.T @ (self.inverse_factor @ rows)
        precision, leverage = solved @ rows, 1 + self.kernel(queries, self.data.points) @ solved
        shift = solved @ self.residuals / precision
        return mean - leverage * shift, np.hypot(deviation, leverage / precision**0.5)

    def leave_one_out(self) -> tuple[Array, Array]:
        """The mean and standard deviation of each value, predicted from all the others."""
        precision = np.square(self.inverse_factor).sum(axis=0)
        return self.data.values - self.weights / precision, precision**-0.5

    def _mean(self, queries: Array, cross: Array) -> Array:
        return self.trend(queries)[0] + cross @ self.weights

    def _whiten(self, cross: Array) -> Array:
        return np.asarray(dtrmm(1.0, self.inverse_factor, cross.T, lower=True).T)


def cholesky(covariance: Array, noise: Array | float = 0.0, prior: float = 0.0) -> Array:
    """The lower factor of covariance + diag(noise), with the least jitter that it needs.

    A posterior covariance carries the rounding error of its `prior` variance, so pass that too.
    """
    diagonal, scale = covariance.diagonal() + noise, max(covariance.diagonal().max(), prior)
    for jitter in (1e-13, 1e-11, 1e-9, 1e-7, 1e-5, 1e-3):
        matrix = covariance.copy()
        matrix.flat[:: len(matrix) + 1] = diagonal + jitter * scale
        factor, failed = dpotrf(matrix.T, lower=True, overwrite_a=True)
        if not failed and math.isfinite(factor[-1, -1]):  # LAPACK lets NaN through
            return np.asarray(factor)
    raise np.linalg.LinAlgError("the covariance matrix is not positive definite")


def _invert(factor: Array) -> Array:
    return np.asarray(dtrtri(factor, lower=True, overwrite_c=True)[0])


def _deviation(prior: Array, whitened: Array) -> Array:
    variance: Array = np.maximum(prior - np.vecdot(whitened, whitened), 1e-16 * prior)
    return np.sqrt(variance)
