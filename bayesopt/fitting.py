"""A GP's hyperparameters, by maximising the marginal likelihood times their priors."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotri, dpotrs

from bayesopt.arrays import Array, Indices
from bayesopt.descent import descend
from bayesopt.gp import GP, Data, Noise, cholesky
from bayesopt.gp.kernels import CENTRED, Frame, Kernel, Shape, affine, matern52, squared_distances
from bayesopt.gp.trends import Trend, flat, plus
from bayesopt.numerics import numerics

REACH = 4.0  # the search stays within this many prior standard deviations
MOST_ROWS = 200  # hyperparameters settle long before the posterior does, and a step costs n^3
STEP_UNIT = 0.2  # L-BFGS-B's first step is the whole gradient, which would land on the bounds
OUTLYING = 3.0


class LogNormal(NamedTuple):
    median: float
    spread: float  # the standard deviation of the logarithm


class Priors(NamedTuple):
    """The defaults suit standardised values on the unit cube. A median of 0 drops its term."""

    lengthscale: LogNormal = LogNormal(0.4, 1.0)  # times sqrt(d), as distances grow
    variance: LogNormal = LogNormal(1.0, 2.0)
    quadratic: LogNormal = LogNormal(0.0, 1.0)
    unknown_noise: LogNormal = LogNormal(1e-5, 3.0)
    extra_noise: LogNormal = LogNormal(1e-4, 3.0)
    first_noise: float = 0.01  # where a fit begins, since near 0 the likelihood is flat in noise
    shape: Shape = matern52
    level: float = 1.0
    frame: Frame = CENTRED
    trend: Trend = flat


class Posterior:
    """The log posterior of u, the log hyperparameters in prior standard deviations from the median:
    d lengthscales, then the variance, the quadratic's, the unknown noise and the extra noise.

    With a = K^-1 r and W = a a' - K^-1,      d log p(y) = sum(W * dK) / 2.
    """

    def __init__(self, data: Data, priors: Priors) -> None:
        self.priors = priors
        dims = data.points.shape[1]
        lengthscale = LogNormal(priors.lengthscale.median * dims**0.5, priors.lengthscale.spread)
        others = [priors.variance, priors.quadratic, priors.unknown_noise, priors.extra_noise]
        self.medians, self.spreads = np.array([lengthscale] * dims + others).T
        self._points = priors.frame(data.points)
        self._residuals = data.values - priors.trend(data.points)[0]
        self._constant = priors.level + data.offsets()
        self._quadratic = affine(self._points @ self._points.T, dims) ** 2
        self._known = np.fmax(data.variances, 0)
        self._noisy = np.array([np.isnan(data.variances), data.variances > 0], dtype=float)

    def cold_start(self) -> Array:
        u = np.zeros(len(self.medians))
        lift = np.maximum(
            0, np.log(self.priors.first_noise / self.medians[-2:]) / self.spreads[-2:]
        )
        u[-2:] = lift * self._noisy.any(axis=1)
        return u

    def model(self, u: Array, data: Data) -> GP:
        values, priors = self.medians * np.exp(self.spreads * u), self.priors
        variance, quadratic, unknown, extra = values[-4:].tolist()
        kernel = Kernel(values[:-4], variance, priors.shape, priors.level, quadratic, priors.frame)
        return GP(kernel, data, Noise(unknown, extra), trend=priors.trend)

    def loss(self, u: Array) -> tuple[float, Array]:
        """Minus its value, up to a constant, and the gradient of that."""
        values = self.medians * np.exp(self.spreads * u)
        scaled, (variance, quadratic) = self._points / values[:-4], values[-4:-2]
        correlation, slope = self.priors.shape(squared_distances(scaled, scaled))
        covariance = variance * correlation + quadratic * self._quadratic + self._constant
        factor = cholesky(covariance, self._known + values[-2:] @ self._noisy)
        a = dpotrs(factor, self._residuals, lower=True)[0]
        log_likelihood = -0.5 * self._residuals @ a - np.log(factor.diagonal()).sum()

        lower = dpotri(factor, lower=True, overwrite_c=True)[0]
        w = a[:, None] * a - lower - lower.T
        w.flat[:: len(w) + 1] += lower.diagonal()
        pull = w * slope
        # sum_ij pull_ij (z_i - z_j)^2, expanded so that no (n, n, d) array is made.
        spread = 2 * (pull.sum(axis=1) @ scaled**2 - (scaled * (pull @ scaled)).sum(axis=0))
        traces = [np.vdot(w, correlation), np.vdot(w, self._quadratic), *self._noisy @ w.diagonal()]
        gradient = np.concatenate([-variance * spread, 0.5 * values[-4:] * traces])
        return 0.5 * u @ u - log_likelihood, u - self.spreads * gradient


@dataclass(frozen=True)
class Fit:
    gp: GP
    start: Array  # where to begin the next fit
    log_posterior: float  # up to a constant


@numerics()
def fit(
    data: Data, priors: Priors | None = None, start: Array | None = None, evaluations: int = 20
) -> Fit:
    """By L-BFGS-B, from an earlier fit's `start` if there is one."""
    posterior = Posterior(data[sample_rows(data, MOST_ROWS)], priors or Priors())
    reach = np.full(len(posterior.medians), REACH / STEP_UNIT)
    start = posterior.cold_start() if start is None else start

    def loss(x: Array) -> tuple[float, Array]:
        value, gradient = posterior.loss(STEP_UNIT * x)
        return value, STEP_UNIT * gradient

    x, least = descend(loss, start / STEP_UNIT, (-reach, reach), evaluations)
    return Fit(posterior.model(STEP_UNIT * x, data), STEP_UNIT * x, -least)


def sample_rows(data: Data, count: int) -> slice | Indices:
    """At most `count` rows: the latest if they come in rounds, else evenly spaced ones."""
    if len(data) <= count or data.rounds.max() > 0:
        return slice(-count, None)
    return np.linspace(0, len(data) - 1, count).astype(int)


def guided(gp: GP, guide: Trend, mean: float, deviation: float) -> Trend:
    """The GP's trend plus b * guide, with b its posterior mean from a prior N(mean, s^2).

    That is generalised least squares: b = (g' K^-1 r + mean / s^2) / (g' K^-1 g + 1 / s^2).
    """
    g = gp.inverse_factor @ guide(gp.data.points)[0]
    r = gp.inverse_factor @ gp.residuals
    weight = (g @ r + mean / deviation**2) / (g @ g + 1 / deviation**2)
    return plus(gp.trend, max(0.0, float(weight)), guide)


def without_outliers(gp: GP) -> GP:
    """Widen the error of a value that all the others contradict, as a Student t would."""
    mean, deviation = gp.leave_one_out()
    noise = gp.noise.variances(gp.data)
    surprise = np.abs(gp.data.values - mean) / deviation
    outlying = (surprise > OUTLYING) & (noise > 0.3 * deviation**2)  # else it may be a real peak
    if not outlying.any():
        return gp
    variances = np.where(outlying, noise * surprise**2 / 2, gp.data.variances)
    return replace(gp, data=replace(gp.data, variances=variances))
