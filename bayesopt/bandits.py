"""The posterior of a bandit's arms, from sums of readings by round and arm.

With one round the arms are independent. With more, each round has an offset that its arms share,
so that an arm which happened to get the traffic on good days does not pass for a good arm.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import expit

from bayesopt.arrays import Array
from bayesopt.likelihoods import Binomial, Gaussian, Likelihood
from bayesopt.numerics import numerics
from bayesopt.samplers import Sampler, Target
from bayesopt.targets import LogOdds, Normal

PRIOR_SPREADS = 3.0  # the prior deviation of a mean, in standard deviations of all the readings
TINY = 1e-300


class Sums(NamedTuple):
    """Each is (rounds, arms)."""

    successes: Array
    failures: Array
    precision: Array  # of readings y with a standard error s: the sums of 1 / s^2 and y / s^2
    weighted: Array
    number: Array  # of bare readings y: the sums of 1, y and y^2
    total: Array
    squares: Array


class Posterior(NamedTuple):
    target: Target
    link: Callable[[Array], Array]  # from the target's coordinates to rates or means

    def draw(self, sampler: Sampler, count: int, rng: Generator) -> Array:
        """(count, arms)."""
        return self.link(sampler(self.target, count, rng).reshape(count, -1))


def rates(successes: Array, failures: Array) -> Posterior:
    """Uniform priors on the rates; offsets are in log odds."""
    if len(successes) == 1:
        return Posterior(LogOdds(Binomial(successes.T + 1, failures.T + 1)), expit)
    uniform = Binomial(*np.ones((2, successes.shape[1])))
    start = np.log((successes.sum(axis=0) + 1) / (failures.sum(axis=0) + 1))
    return Posterior(_across_rounds(Binomial(successes, failures), uniform, start)[0], expit)


def means(sums: Sums) -> Posterior:
    """A wide normal prior, centred and scaled by the readings so that units do not matter."""
    noise = _noise(sums, 0.0)
    values, precision = _combine(sums, noise)
    seen = values[precision > TINY]
    size = len(seen) or 1
    centre = seen.sum() / size
    error = size / precision.sum() if len(seen) else 1.0
    scale = PRIOR_SPREADS * np.sqrt((seen - centre) @ (seen - centre) / size + error)

    def standardised(values: Array, precision: Array) -> tuple[Array, Array]:
        # The cap keeps an error of zero from cancelling every digit of the prior.
        return (values - centre) / scale, np.minimum(precision * scale**2, 1e10)

    def link(x: Array) -> Array:
        return np.asarray(centre + scale * x)

    values, precision = standardised(values, precision)
    if len(values) == 1:
        return Posterior(Normal((values * precision).T, precision.T[..., None] + 1), link)
    prior = Gaussian(np.zeros(len(noise)), np.ones(len(noise)))
    target, offsets = _across_rounds(Gaussian(values, 1 / precision), prior, prior.values)
    if sums.number.any():  # the first estimate of the noise took the day effects for noise
        values, precision = standardised(*_combine(sums, _noise(sums, scale * offsets[:, None])))
        target, _ = _across_rounds(Gaussian(values, 1 / precision), prior, prior.values)
    return Posterior(target, link)


def _combine(sums: Sums, noise: Array) -> tuple[Array, Array]:
    precision = np.maximum(sums.precision + sums.number / noise, TINY)
    return (sums.weighted + sums.total / noise) / precision, precision


def _noise(sums: Sums, offsets: Array | float) -> Array:
    """The variance of each arm's bare readings, and at least that of all the arms pooled.

    Without that floor, an arm that began with a run of zeros would look certain and be dropped.
    """
    count, total, squares = sums.number[0], sums.total[0], sums.squares[0]
    if len(sums.number) > 1:
        count, total = sums.number.sum(axis=0), (sums.total - offsets * sums.number).sum(axis=0)
        squares = (sums.squares - offsets * (2 * sums.total - offsets * sums.number)).sum(axis=0)
    readings = max(count.sum(), TINY)
    overall = (squares.sum() - total.sum() ** 2 / readings) / readings
    within = squares - total * (total / np.maximum(count, TINY))
    freedom = np.maximum(count - 1, 0)
    spent = np.count_nonzero(sums.number.sum(axis=1) > 0.5) - 1 if np.ndim(offsets) else 0
    # The overall variance counts as one more repeat, for when there are no others.
    pooled = (within.sum() + overall) / (max(freedom.sum() - spent, 0) + 1)
    return np.asarray(np.maximum(within / (freedom + 1), pooled if pooled > 0 else 1.0))


@numerics()
def _across_rounds(cells: Likelihood, prior: Likelihood, start: Array) -> tuple[Normal, Array]:
    """The Laplace posterior of x in f[round, arm] = x[arm] + b[round], b integrated out; and b.

    The offsets are N(0, 1) and average zero over the traffic, so x is an arm's value on an average
    day. With W the cells' curvature and D the offsets' covariance given x, the precision of x is
    diag(W' 1 + the prior's) - W' D W. So Newton's method costs time linear in the rounds.
    """
    traffic = cells.curvature(start).sum(axis=1)
    traffic = traffic / max(traffic.max(), TINY) + 1e-12
    x, b = start, np.zeros(len(traffic))
    for _ in range(100):
        slopes, weights = cells.gradient(x + b[:, None]), cells.curvature(x + b[:, None])
        free = 1 / (weights.sum(axis=1) + 1)
        columns = np.column_stack([slopes.sum(axis=1) - b, weights])
        held = free * traffic
        solved = free[:, None] * columns - np.outer(held, held @ columns / (held @ traffic))
        precision = np.diag(weights.sum(axis=0) + prior.curvature(x)) - weights.T @ solved[:, 1:]
        slope = slopes.sum(axis=0) + prior.gradient(x) - weights.T @ solved[:, 0]
        x_step = np.linalg.solve(precision, slope)
        b_step = solved[:, 0] - solved[:, 1:] @ x_step
        longest = max(np.abs(x_step).max(), np.abs(b_step).max())
        damping = max(1.0, longest)  # in log odds, longer Newton steps can diverge
        x, b = x + x_step / damping, b + b_step / damping
        if longest < 1e-5:
            break
    return Normal(precision @ x, precision), b
