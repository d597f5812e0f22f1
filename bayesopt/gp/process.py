"""A Gaussian process conditioned on observations.

    y_i = f(x_i) + e_i,      f ~ GP(trend, effect),      e ~ N(0, nuisance)

Predictions are of f. Whatever else moves an observation, from its own noise to the day on which it
was read, is nuisance: it is allowed for, and never predicted.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg.blas import dtrmm
from scipy.linalg.lapack import dpotrf, dtrtri

from bayesopt.arrays import Array
from bayesopt.gp.data import Counts, Data, Inputs
from bayesopt.gp.nuisance import White, stated_variance
from bayesopt.gp.terms import Matrix, PointGradient, Term
from bayesopt.gp.trends import Trend, flat


class Prior(NamedTuple):
    effect: Term  # reads the points alone
    nuisance: Term = White(stated_variance)
    trend: Trend = flat

    @property
    def covariance(self) -> Term:
        """That of the observations."""
        return self.effect + self.nuisance

    def kernel(self, a: Array, b: Array) -> Array:
        """The covariance of f between two sets of points."""
        matrix = self.effect.between(Inputs(a, {}), Inputs(b, {}))[0]
        return np.broadcast_to(matrix, (len(a), len(b)))

    def variance(self, points: Array) -> Array:
        """The variance of f at each point."""
        return np.broadcast_to(self.effect.diagonal(Inputs(points, {}))[0], len(points))


@dataclass(frozen=True)
class GP:
    """The posterior of f. With K = L L', k = effect(queries, points) and r = y - trend(points):

    mean = trend + k K^-1 r,      covariance = effect(queries, queries) - (k L^-T)(k L^-T)'
    """

    prior: Prior
    data: Data
    counts: Counts | None = None  # lets a sampler use the binomial likelihood itself

    @cached_property
    def inverse_factor(self) -> Array:
        """L^-1. Multiplying by it is quicker than solving with L."""
        return _invert(cholesky(self.prior.covariance.between(self.data, self.data)[0]))

    @cached_property
    def residuals(self) -> Array:
        return self.data.values - self.prior.trend(self.data.points)[0]

    @cached_property
    def weights(self) -> Array:
        """K^-1 r."""
        return self.inverse_factor.T @ (self.inverse_factor @ self.residuals)

    @property
    def log_likelihood(self) -> float:
        """log p(y) = -r' K^-1 r / 2 - log det L - n log(2 pi) / 2."""
        fit = self.residuals @ self.weights + len(self.data) * np.log(2 * np.pi)
        return float(np.log(self.inverse_factor.diagonal()).sum() - fit / 2)

    @cached_property
    def noise(self) -> Array:
        """The variance of each value's own noise."""
        return np.broadcast_to(self.prior.nuisance.noise(self.data), len(self.data))

    @property
    def typical_noise(self) -> float:
        """The variance to expect of one more reading."""
        return float(np.median(self.noise[self.noise > 0])) if self.noise.any() else 0.0

    def mean(self, queries: Array) -> Array:
        return self._mean(queries, self._cross(queries)[0])

    def mean_with_gradient(self, queries: Array) -> tuple[Array, Array]:
        """As a `Trend`, this makes one GP's posterior the prior of another."""
        cross, pull = self._cross(queries)
        trend, trend_gradient = self.prior.trend(queries)
        return trend + cross @ self.weights, trend_gradient + pull(self.weights)

    def predict(self, queries: Array) -> tuple[Array, Array]:
        """The mean and standard deviation of f at each query."""
        cross = self._cross(queries)[0]
        prior = self.prior.effect.diagonal(Inputs(queries, {}))[0]
        return self._mean(queries, cross), _deviation(prior, self._whiten(cross))

    def predict_with_gradients(self, queries: Array) -> tuple[Array, Array, Array, Array]:
        """`predict`, then the gradients of both in the queries, (m, d) each."""
        cross, pull = self._cross(queries)
        prior, prior_gradient = self.prior.effect.diagonal(Inputs(queries, {}))
        trend, trend_gradient = self.prior.trend(queries)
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
        cross = self._cross(queries)[0]
        whitened = self._whiten(cross)
        covariance = self.prior.kernel(queries, queries) - whitened @ whitened.T
        return self._mean(queries, cross), covariance

    def with_pending(self, points: Array) -> Self:
        """As if f had been read exactly at these points and had equalled its mean there: the
        kriging believer (Ginsbourger, Le Riche and Carraro, 2010).

        L^-1 grows by a block, which costs n^2 where a new factor would cost n^3.
        """
        if not len(points):
            return self
        cross = self._cross(points)[0]
        whitened, prior = self._whiten(cross), self.prior.kernel(points, points)
        corner = _invert(cholesky(prior - whitened @ whitened.T, prior.diagonal()))
        size = len(self.data)
        grown = np.zeros((size + len(points),) * 2, order="F")
        grown[:size, :size], grown[size:, size:] = self.inverse_factor, corner
        grown[size:, :size] = -corner @ whitened @ self.inverse_factor
        data = self.data + Data.of(points, self._mean(points, cross), errors=0)
        believer = replace(self, data=data, counts=None)
        weights = np.concatenate([self.weights, np.zeros(len(points))])  # the mean is unchanged
        vars(believer).update(inverse_factor=grown, weights=weights)
        return believer

    def leave_one_out(self) -> tuple[Array, Array]:
        """The mean and standard deviation of each value, predicted from all the others
        (Rasmussen and Williams, section 5.4.2)."""
        precision = np.square(self.inverse_factor).sum(axis=0)
        return self.data.values - self.weights / precision, precision**-0.5

    def _cross(self, queries: Array) -> tuple[Array, PointGradient]:
        return self.prior.effect.between(Inputs(queries, {}), self.data)

    def _mean(self, queries: Array, cross: Array) -> Array:
        return self.prior.trend(queries)[0] + cross @ self.weights

    def _whiten(self, cross: Array) -> Array:
        return np.asarray(dtrmm(1.0, self.inverse_factor, cross.T, lower=True).T)


def cholesky(covariance: Array, prior: Array | float = 0.0) -> Array:
    """The lower factor, with the least jitter that it needs.

    A posterior covariance carries the rounding error of its `prior` variances, so pass those too.
    """
    diagonal = covariance.diagonal()
    scale = np.maximum(diagonal, prior)
    for jitter in (1e-13, 1e-11, 1e-9, 1e-7, 1e-5, 1e-3):
        matrix = covariance.copy()
        matrix.flat[:: len(matrix) + 1] = diagonal + jitter * scale
        factor, failed = dpotrf(matrix.T, lower=True, overwrite_a=True)
        if not failed and math.isfinite(factor[-1, -1]):  # LAPACK lets NaN through
            return np.asarray(factor)
    raise np.linalg.LinAlgError("the covariance matrix is not positive definite")


def _invert(factor: Array) -> Array:
    return np.asarray(dtrtri(factor, lower=True, overwrite_c=True)[0])


def _deviation(prior: Matrix, whitened: Array) -> Array:
    variance: Array = np.maximum(prior - np.vecdot(whitened, whitened), 1e-16 * prior)
    return np.sqrt(variance)
