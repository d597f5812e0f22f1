"""Learn the most per unit of regret, after information-directed sampling (Russo and Van Roy, 2018).

Thompson sampling serves a point because it may be the best. This serves a point because reading it
tells the plausible best points apart, and costs little. With best_s the best candidate under
draw s, and gap(x) the mean shortfall from it, each pick minimises

    gap(x)^POWER / information(x),
    information(x) = var_s cov(f(best_s), f(x)) / (var f(x) + noise),

where the information is summed over the objective and the constraints that bind.

This is a deterministic proxy of the paper's method, which minimises the ratio over random mixtures
of two points and measures information about the best point itself. Its regret bounds do not apply.
"""

import math

import numpy as np
from numpy.random import Generator

from bayesopt.acquisition.scores import Problem
from bayesopt.acquisition.thompson import draw_worlds
from bayesopt.arrays import Array, Indices
from bayesopt.gp import GP
from bayesopt.maximize import BELIEVED, crowding
from bayesopt.numerics import numerics
from bayesopt.region import Region

DRAWS = 64
MOST_AT_ONCE = 64
SHORTFALL_PRICE = 4.0  # in units of the objective, per unit by which a constraint is broken
POWER = 1.5  # the paper's 2 weighs only the traffic; less also pays for the final choice


class _Uncertainty:
    """One GP's covariance over the candidates, as readings are planned."""

    def __init__(self, gp: GP, points: Array) -> None:
        self.mean, self.covariance = gp.joint(points)
        self.noise = gp.typical_noise + 1e-9

    def information(self, best: Indices) -> Array:
        rows = self.covariance[best]
        return np.asarray(rows.var(axis=0) / (np.abs(self.covariance.diagonal()) + self.noise))

    def read(self, index: int) -> None:
        row = self.covariance[index]
        self.covariance -= np.outer(row, row / (abs(row[index]) + self.noise))


@numerics()
def directed_batch(
    problem: Problem, region: Region, candidates: Array, count: int, pending: Array, rng: Generator
) -> Array:
    """`count` of the candidates. A large batch is chosen in parts, each from its own share of them,
    since the covariance over all at once would make the cost cubic."""
    taken, parts = pending, math.ceil(count / MOST_AT_ONCE)
    for part in range(parts):
        wanted = len(range(part, count, parts))
        chosen = _choose(problem, region, candidates[part::parts], wanted, taken, rng)
        taken = np.vstack([taken, chosen])
    return taken[len(pending) :]


def _choose(
    problem: Problem, region: Region, candidates: Array, count: int, pending: Array, rng: Generator
) -> Array:
    points = np.vstack([candidates, pending[-BELIEVED:]])
    objective, shortfall = draw_worlds(problem, points, DRAWS, rng)
    reward = objective - SHORTFALL_PRICE * shortfall
    best = reward.argmax(axis=1)
    gap = (reward.max(axis=1, keepdims=True) - reward).mean(axis=0) + 1e-9

    sources = [(1.0, _Uncertainty(problem.objective, points))]
    for constraint in problem.constraints:
        source = _Uncertainty(constraint.gp, points)
        # A constraint is reward learning as far as it binds at the plausible best points.
        deviation = np.abs(source.covariance.diagonal()) ** 0.5
        if binding := float((constraint.slack(source.mean) < deviation)[best].mean()):
            sources.append((binding, source))

    picks = list(range(len(candidates), len(points)))
    crowded, planned = crowding(points, pending, region), 0
    for _ in range(count):
        for index in picks[planned:]:
            for _, source in sources:
                source.read(index)
        planned = len(picks)
        information = sum(weight * source.information(best) for weight, source in sources)
        picks.append(int(np.lexsort((gap**POWER / (information + 1e-30), crowded))[0]))
        crowded += crowding(points, points[picks[-1:]], region)
    return points[picks[-count:]]
