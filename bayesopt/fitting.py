"""A GP's hyperparameters, by maximising the marginal likelihood times their priors."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotri, dpotrs
from scipy.optimize import minimize

from bayesopt.arrays import Array
from bayesopt.gp import GP, Data, Noise, cholesky
from bayesopt.kernels import Kernel, Shape, matern52, squared_distances
from bayesopt.numerics import numerics

REACH = 4.0  # the search stays within this many prior standard deviations
MOST_ROWS = 256  # hyperparameters settle long before the posterior does, and a step costs n^3


class LogNormal(NamedTuple):
    median: float
    spread: float  # the standard deviation of the logarithm


@dataclass(frozen=True)
class Priors:
    """The defaults suit standardised values on the unit cube."""

    lengthscale: LogNormal = field(default=LogNormal(0.4, 1.0))  # times sqrt(d), as distances grow
    variance: LogNormal = field(default=LogNormal(1.0, 2.0))
    unknown_noise: LogNormal = field(default=LogNormal(1e-3, 3.0))
    extra_noise: LogNormal = field(default=LogNormal(1e-3, 3.0))
    shape: Shape = matern52
    level: float = 1.0


class Evidence:
    """The log posterior of theta = log(lengthscales, variance, unknown noise, extra noise).

    With a = K^-1 y and W = a a' - K^-1,      d log p(y) = sum(W * dK) / 2.
    """

    def __init__(self, data: Data, priors: Priors) -> None:
        self.data, self.priors = data, priors
        dims = data.points.shape[1]
        lengthscale = LogNormal(priors.lengthscale.median * dims**0.5, priors.lengthscale.spread)
        each = [lengthscale] * dims + [priors.variance, priors.unknown_noise, priors.extra_noise]
        medians, self.spreads = np.array(each).T
        self.centre = np.log(medians)
        self._points = data.points - data.points.mean(axis=0)
        self._constant = priors.level + data.offsets()
        self._known = np.nan_to_num(data.variances)
        self._noisy = np.array([np.isnan(data.variances), data.variances > 0], dtype=float)

    def model(self, theta: Array, data: Data) -> GP:
        *lengthscales, variance, unknown, extra = np.exp(theta)
        kernel = Kernel(np.array(lengthscales), variance, self.priors.shape, self.priors.level)
        return GP(kernel, data, Noise(unknown, extra))

    def __call__(self, theta: Array) -> tuple[float, Array]:
        """Its value, up to a constant, and its gradient."""
        scales = np.exp(theta)
        scaled, variance, noises = self._points / scales[:-3], scales[-3], scales[-2:]
        correlation, slope = self.priors.shape(squared_distances(scaled, scaled))
        covariance = variance * correlation + self._constant
        factor = cholesky(covariance, self._known + noises @ self._noisy)
        a = dpotrs(factor, self.data.values, lower=True)[0]
        likelihood = -0.5 * self.data.values @ a - np.log(factor.diagonal()).sum()

        lower = dpotri(factor, lower=True, overwrite_c=True)[0]
        w = np.outer(a, a) - lower - lower.T
        w_diagonal = a * a - lower.diagonal()
        np.fill_diagonal(w, w_diagonal)
        pull = w * slope
        # sum_ij pull_ij (z_i - z_j)^2, expanded so that no (n, n, d) array is made.
        spread = 2 * (pull.sum(axis=1) @ scaled**2 - (scaled * (pull @ scaled)).sum(axis=0))
        gradient = np.concatenate(
            [
                -variance * spread,
                [0.5 * variance * np.vdot(w, correlation)],
                0.5 * noises * (self._noisy @ w_diagonal),
            ]
        )
        surprise = (theta - self.centre) / self.spreads
        return likelihood - 0.5 * surprise @ surprise, gradient - surprise / self.spreads


class Fit(NamedTuple):
    gp: GP
    theta: Array  # where to start the next fit
    log_posterior: float


@numerics()
def fit(
    data: Data, priors: Priors | None = None, start: Array | None = None, steps: int = 40
) -> Fit:
    """At most `steps` of L-BFGS-B, from `start` or from the priors' medians."""
    rows = np.linspace(0, len(data) - 1, min(len(data), MOST_ROWS)).astype(int)
    evidence = Evidence(data[rows], priors or Priors())
    low, high = (evidence.centre + side * REACH * evidence.spreads for side in (-1, 1))
    theta = evidence.centre if start is None else np.clip(start, low, high)

    def loss(theta: Array) -> tuple[float, Array]:
        value, gradient = evidence(theta)
        return -value, -gradient

    options = {"maxiter": steps, "maxfun": steps + 5, "ftol": 1e-5, "gtol": 0.03}
    bounds = np.column_stack([low, high])
    found = minimize(loss, theta, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    return Fit(evidence.model(found.x, data), found.x, -float(found.fun))
