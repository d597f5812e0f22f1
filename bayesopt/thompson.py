"""Thompson sampling: each point is the best under one joint draw from the posterior."""

import numpy as np
from numpy.random import Generator

from bayesopt.acquisition import Problem
from bayesopt.arrays import Array
from bayesopt.gp import GP, cholesky
from bayesopt.maximize import crowding
from bayesopt.numerics import numerics
from bayesopt.region import Region
from bayesopt.samplers import Sampler, exact


@numerics()
def draw(gp: GP, queries: Array, count: int, rng: Generator, sampler: Sampler = exact) -> Array:
    """`count` joint draws of f over the queries, (count, m)."""
    mean, covariance = gp.joint(queries)
    factor = cholesky(covariance, 1e-10 * gp.kernel.diagonal(queries))
    return mean + rng.standard_normal((count, len(queries))) @ factor.T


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

    def tempered(gp: GP) -> Array:
        draws, mean = draw(gp, candidates, count, rng, sampler), gp.mean(candidates)
        return mean + temperature * (draws - mean)

    objective = tempered(problem.objective)
    shortfall = np.zeros_like(objective)
    for constraint in problem.constraints:
        shortfall += np.maximum(0, -constraint.slack(tempered(constraint.gp)))
    crowded, picks = crowding(candidates, pending, region), []
    for values, shortfalls in zip(objective, shortfall, strict=True):
        picks.append(np.lexsort((-values, shortfalls, crowded))[0])
        crowded += crowding(candidates, candidates[picks[-1:]], region)
    return candidates[picks]
