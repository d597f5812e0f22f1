"""A Gaussian process conditioned on noisy observations.

    y_i = f(x_i) + offset[round_i] + noise_i,      f ~ GP(0, kernel)

Each round has an offset of its own, so that what its readings share is never learned as f.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg.blas import dtrmm
from scipy.linalg.lapack import dpotrf, dtrtri

from bayesopt.arrays import Array, Indices, Mask
from bayesopt.kernels import Kernel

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

    def __getitem__(self, rows: Indices | Mask) -> Self:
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
    """The posterior of f. With K = L L' and k = kernel(queries, points):

    mean = k K^-1 y,      covariance = kernel(queries, queries) - (k L^-T)(k L^-T)'
    """

    kernel: Kernel
    data: Data
    noise: Noise = field(default_factory=Noise)
    counts: Counts | None = None  # lets a sampler use the binomial likelihood itself

    @cached_property
    def inverse_factor(self) -> Array:
        """L^-1. Multiplying by it is quicker than solving with L."""
        covariance = self.kernel(self.data.points, self.data.points) + self.data.offsets()
        factor = cholesky(covariance, self.noise.variances(self.data))
        return np.asarray(dtrtri(factor, lower=True, overwrite_c=True)[0])

    @cached_property
    def weights(self) -> Array:
        """K^-1 y."""
        return self.inverse_factor.T @ (self.inverse_factor @ self.data.values)

    @property
    def log_likelihood(self) -> float:
        """log p(y) = -y' K^-1 y / 2 - log det L - n log(2 pi) / 2."""
        fit = self.data.values @ self.weights + len(self.data) * np.log(2 * np.pi)
        return float(np.log(self.inverse_factor.diagonal()).sum() - fit / 2)

    def mean(self, queries: Array) -> Array:
        return self.kernel(queries, self.data.points) @ self.weights

    def predict(self, queries: Array) -> tuple[Array, Array]:
        """The mean and standard deviation of f at each query."""
        cross = self.kernel(queries, self.data.points)
        return cross @ self.weights, self._deviation(queries, self._whiten(cross))

    def predict_with_gradients(self, queries: Array) -> tuple[Array, Array, Array, Array]:
        """`predict`, then the gradients of both in the queries, (m, d) each."""
        cross, pull = self.kernel.with_gradient(queries, self.data.points)
        whitened = self._whiten(cross)
        deviation = self._deviation(queries, whitened)
        deviation_gradient = -pull(whitened @ self.inverse_factor) / deviation[:, None]
        return cross @ self.weights, deviation, pull(self.weights), deviation_gradient

    def joint(self, queries: Array) -> tuple[Array, Array]:
        """The mean and covariance of f over the queries."""
        cross = self.kernel(queries, self.data.points)
        whitened = self._whiten(cross)
        return cross @ self.weights, self.kernel(queries, queries) - whitened @ whitened.T

    def believing(self, points: Array) -> Self:
        """As if f had been read exactly at these points and had equalled its mean there."""
        if not len(points):
            return self
        return type(self)(
            self.kernel, self.data + Data.of(points, self.mean(points), 0), self.noise
        )

    def leave_one_out(self) -> tuple[Array, Array]:
        """The mean and standard deviation of each value, predicted from all the others."""
        precision = np.square(self.inverse_factor).sum(axis=0)
        return self.data.values - self.weights / precision, precision**-0.5

    def _whiten(self, cross: Array) -> Array:
        return np.asarray(dtrmm(1.0, self.inverse_factor, cross.T, lower=True).T)

    def _deviation(self, queries: Array, whitened: Array) -> Array:
        prior = self.kernel.diagonal(queries)
        variance: Array = np.maximum(prior - np.vecdot(whitened, whitened), 1e-16 * prior)
        return np.sqrt(variance)


def cholesky(covariance: Array, noise: Array | float = 0.0) -> Array:
    """The lower factor of covariance + diag(noise), with the least jitter that it needs."""
    diagonal = covariance.diagonal() + noise
    for jitter in (1e-14, 1e-12, 1e-10, 1e-8, 1e-6, 1e-4):
        matrix = covariance.copy()
        np.fill_diagonal(matrix, diagonal + jitter * covariance.diagonal().max())
        factor, failed = dpotrf(matrix.T, lower=True, overwrite_a=True)
        if not failed and np.isfinite(factor[-1, -1]):  # LAPACK lets NaN through
            return np.asarray(factor)
    raise np.linalg.LinAlgError("the covariance matrix is not positive definite")
