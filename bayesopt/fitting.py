"""A GP's hyperparameters, by maximising the marginal likelihood times their priors
(Rasmussen and Williams, section 5.4.1)."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpotri, dpotrs

from bayesopt.arrays import Array, Indices
from bayesopt.descent import descend
from bayesopt.gp import GP, Constant, Data, Prior, Stationary, Term, White, cholesky
from bayesopt.gp.nuisance import has_error, lacks_error, stated_variance
from bayesopt.numerics import numerics

MOST_ROWS = 200  # hyperparameters settle long before the posterior does, and a step costs n^3
STEP_UNIT = 0.2  # L-BFGS-B's first step is the whole gradient, which would land on the bounds


def smooth(dims: int) -> Term:
    """A function of unit size on the unit cube. Its lengthscales grow with sqrt(d), as distances
    do (Hvarfner, Hellsten and Nardi, 2024)."""
    return Stationary(np.full(dims, 0.4 * dims**0.5), 1.0).scaled(1.0, 2.0) + Constant()


def learned_noise(data: Data, start: float = 0.01, expected: float = 1e-5) -> Term:
    """The stated errors, whatever they fall short by, and the noise of values that have none.

    Near 0 the likelihood is flat in the noise, so a fit begins from the variance `start`.
    `expected` is the prior median for values without an error.
    """
    noise: Term = White(stated_variance)
    for rows, median in ((lacks_error, expected), (has_error, 1e-4)):
        if rows(data).any():
            noise += White(rows).scaled(median, 3.0, max(start, median))
    return noise


class Hyperposterior:
    """The log posterior of u, the log hyperparameters in prior standard deviations from the median.

    With a = K^-1 r and W = a a' - K^-1,      d log p(y) = sum(W * dK) / 2.
    """

    def __init__(self, prior: Prior, data: Data) -> None:
        self.prior, covariance = prior, prior.covariance
        self.medians, self.spreads, starts = np.array(covariance.hyperparameters()).T
        self.start = np.log(starts / self.medians) / np.where(self.spreads, self.spreads, 1)
        self._gram = covariance.gram(data)
        self._residuals = data.values - prior.trend(data.points)[0]

    def at(self, u: Array) -> Prior:
        values = iter((self.medians * np.exp(self.spreads * u)).tolist())
        effect = self.prior.effect.with_values(values)
        return Prior(effect, self.prior.nuisance.with_values(values), self.prior.trend)

    def loss(self, u: Array) -> tuple[float, Array]:
        """Minus its value, up to a constant, and the gradient of that."""
        covariance, gradient = self._gram(iter((self.medians * np.exp(self.spreads * u)).tolist()))
        factor = cholesky(covariance)
        a = dpotrs(factor, self._residuals, lower=True)[0]
        log_likelihood = -0.5 * self._residuals @ a - np.log(factor.diagonal()).sum()
        lower = dpotri(factor, lower=True, overwrite_c=True)[0]
        w = a[:, None] * a - lower - lower.T
        w.flat[:: len(w) + 1] += lower.diagonal()
        return 0.5 * u @ u - log_likelihood, u - 0.5 * self.spreads * np.array(gradient(w))


@dataclass(frozen=True)
class Fit:
    gp: GP
    start: Array  # where to begin the next fit
    log_posterior: float  # up to a constant that depends on the number of rows alone


@numerics()
def fit(
    data: Data,
    prior: Prior | None = None,
    start: Array | None = None,
    evaluations: int = 20,
    reach: float = 4.0,
    rows: Indices | None = None,
) -> Fit:
    """By L-BFGS-B, within `reach` prior standard deviations, on `rows` or else an even sample.

    The default prior suits standardised values on the unit cube. `start` is an earlier fit's, and
    is passed over if that prior had other hyperparameters.
    """
    prior = prior or Prior(smooth(data.points.shape[1]), learned_noise(data))
    sample = data[even_sample(len(data), MOST_ROWS) if rows is None else rows]
    posterior = Hyperposterior(prior, sample)
    if start is None or len(start) != len(posterior.start):
        start = posterior.start

    def loss(x: Array) -> tuple[float, Array]:
        value, gradient = posterior.loss(STEP_UNIT * x)
        return value, STEP_UNIT * gradient

    bound = np.full(len(start), reach / STEP_UNIT)
    x, least = descend(loss, start / STEP_UNIT, (-bound, bound), evaluations)
    return Fit(GP(posterior.at(STEP_UNIT * x), data), STEP_UNIT * x, -least)


def even_sample(size: int, count: int) -> Indices:
    """At most `count` evenly spaced rows of `size`."""
    return np.linspace(0, size - 1, min(size, count)).round().astype(int)
