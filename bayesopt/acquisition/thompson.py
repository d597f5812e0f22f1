"""Thompson sampling: each point is the best under one joint draw from the posterior.

After Thompson (1933), with constraints as by Eriksson and Poloczek (2021).
"""

import numpy as np
from numpy.random import Generator
from scipy.linalg import solve_triangular

from bayesopt.acquisition.scores import Problem
from bayesopt.arrays import Array, Indices, Mask
from bayesopt.gp import GP, cholesky
from bayesopt.likelihoods import Binomial, Gaussian, Likelihood
from bayesopt.maximize import crowding
from bayesopt.numerics import numerics
from bayesopt.region import Region
from bayesopt.samplers import Sampler, exact
from bayesopt.samplers.cooling import cooled
from bayesopt.targets import Latent

NUGGET = 1e-4  # the share of each reading's noise that keeps L invertible where points repeat
EXACT = 1e-9  # noise below this share of the prior variance leaves a sampler nothing to draw


@numerics()
def draw(
    gp: GP,
    queries: Array,
    count: int,
    rng: Generator,
    sampler: Sampler = exact,
    temperature: float = 1.0,
) -> Array:
    """`count` joint draws of f over the queries, (count, m), narrowed by `temperature`.

    The values behind the readings are trend + L v, with v ~ N(0, I) a priori. The sampler
    draws v, and

        f(queries) | v ~ N(trend + W v, kernel(queries, queries) - W W'),
        W = kernel(queries, points) L^-T

    `exact` takes the GP's own closed form, so on counts it means their Gaussian approximation.
    """
    if sampler is exact:
        means, covariance = gp.joint(queries)
    else:
        points, factor, v = _draw_latent(gp, count, rng, sampler, temperature)
        whitened = solve_triangular(factor, gp.prior.kernel(points, queries), lower=True)
        means = gp.prior.trend(queries)[0] + v @ whitened
        covariance = gp.prior.kernel(queries, queries) - whitened.T @ whitened
    factor = cholesky(covariance, gp.prior.variance(queries))
    return means + temperature * (rng.standard_normal((count, len(queries))) @ factor.T)


def _draw_latent(
    gp: GP, count: int, rng: Generator, sampler: Sampler, temperature: float
) -> tuple[Array, Array, Array]:
    """The points, L and the draws of v. Exact values come first, and so fix the start of v."""
    noise = gp.noise
    noisy = noise > EXACT * gp.prior.variance(gp.data.points)
    order, known = np.argsort(noisy, kind="stable"), int((~noisy).sum())
    data, rows = gp.data[order], order[known:]
    trend = gp.prior.trend(data.points)[0]

    likelihood: Likelihood
    nugget = np.where(noisy, NUGGET * noise, noise)
    if counts := gp.counts:
        nugget[rows] += np.fmax(noise - gp.data.variances, 0)[rows]  # beyond binomial noise
        likelihood = Binomial(counts.successes[rows], counts.failures[rows])
        centre, scale = counts.centre, counts.scale
    else:
        likelihood = Gaussian(data.values[known:], (noise - nugget)[rows])
        centre, scale = 0.0, 1.0

    shared = gp.prior.covariance.between(data, data)[0] - np.diag((noise - nugget)[order])
    factor = cholesky(shared)
    v = np.empty((count, len(data)))
    residuals = (data.values - trend)[:known]
    v[:, :known] = fixed = solve_triangular(factor[:known, :known], residuals, lower=True)
    if len(rows):
        mean = centre + scale * (trend[known:] + factor[known:, :known] @ fixed)
        target = Latent(likelihood, mean, scale * factor[known:, known:])
        v[:, known:] = cooled(sampler, temperature)(target, count, rng)
    return data.points, factor, v


@numerics()
def thompson_batch(
    problem: Problem,
    region: Region,
    candidates: Array,
    count: int,
    pending: Array,
    rng: Generator,
    sampler: Sampler = exact,
    temperature: float = 1.0,
) -> Array:
    """For each draw, its best feasible candidate, or failing that its least infeasible one.

    A `temperature` below 1 narrows the draws about the mean: less exploration, less harm.
    """
    worlds = draw_worlds(problem, candidates, count, rng, sampler, temperature)
    crowded, picks = crowding(candidates, pending, region), []
    for values, shortfall in zip(*worlds, strict=True):
        picks.append(winners(values, crowded, shortfall))
        crowded += crowding(candidates, candidates[picks[-1:]], region)
    return candidates[picks]


def draw_worlds(
    problem: Problem,
    points: Array,
    count: int,
    rng: Generator,
    sampler: Sampler = exact,
    temperature: float = 1.0,
) -> tuple[Array, Array]:
    """Draws of the objective, and by how much each breaks the constraints; both (count, m)."""
    objective = draw(problem.objective, points, count, rng, sampler, temperature)
    shortfall = np.zeros_like(objective)
    for constraint in problem.constraints:
        values = draw(constraint.gp, points, count, rng, sampler, temperature)
        shortfall += constraint.shortfall(points, values)
    return objective, shortfall


def winners(values: Array, *faults: Array | Mask) -> Indices:
    """Along the last axis, the highest value among those with the least of each fault in turn."""
    for fault in faults:
        fault = np.where(values > -np.inf, fault, np.inf)
        values = np.where(fault == fault.min(axis=-1, keepdims=True), values, -np.inf)
    best: Indices = values.argmax(axis=-1)
    return best
