"""Shortest paths when every edge travelled is timed. Log lengths are N(-1/2, 1) a priori.

A log time is the log length, less 1/2, plus noise of variance 1: so times are unbiased.
"""

import numpy as np
from numpy.random import Generator

from bayesopt.arrays import Array, Indices
from bayesopt.samplers import Sampler
from bayesopt.samplers.mode import inverse_root, times
from bayesopt.targets import Normal
from tuners.benchmarks.tutorial.bridge import EDGES, HALF, STAGES, path_lengths, shortest_paths

PRIOR_MEAN = -0.5


class TimedPaths:
    """What the two kinds of noise share."""

    def __init__(self, runs: int, rng: Generator) -> None:
        self.lengths = np.exp(rng.normal(PRIOR_MEAN, 1, (runs, EDGES)))
        self.shortest = path_lengths(self.lengths, shortest_paths(self.lengths))
        self.shift = np.full((runs, EDGES), PRIOR_MEAN)

    def travel(self, beliefs: Array) -> tuple[Indices, Array, Array]:
        """The paths taken, their edges' true log lengths, and the regret."""
        paths = shortest_paths(beliefs)
        logs = np.log(np.take_along_axis(self.lengths, paths, axis=1))
        return paths, logs, path_lengths(self.lengths, paths) - self.shortest


class IndependentPaths(TimedPaths):
    """Each edge has its own noise, so the posterior is a stack of one-dimensional normals."""

    def __init__(self, runs: int, rng: Generator) -> None:
        super().__init__(runs, rng)
        self.precision = np.ones((runs, EDGES))

    def expected(self) -> Array:
        means: Array = np.exp((self.shift + 0.5) / self.precision)
        return means

    def draw(self, sampler: Sampler, rng: Generator) -> Array:
        target = Normal(self.shift[..., None], self.precision[..., None, None])
        return np.exp(sampler(target, 1, rng)[0, ..., 0])

    def play(self, beliefs: Array, rng: Generator) -> Array:
        paths, logs, regret = self.travel(beliefs)
        travelled = np.arange(len(paths))[:, None], paths
        self.shift[travelled] += rng.normal(logs)
        self.precision[travelled] += 1
        return regret


class CorrelatedPaths(TimedPaths):
    """A third of the noise is the edge's, a third its half of the bridge's, a third the day's.

    The tutorial's agents do not add the 1/2 back to a log time; `bias=-0.5` does as they do.
    """

    def __init__(self, runs: int, rng: Generator, bias: float = 0.0) -> None:
        super().__init__(runs, rng)
        self.bias = bias
        self.precision = np.tile(np.eye(EDGES), (runs, 1, 1))

    def expected(self) -> Array:
        root = inverse_root(self.precision)
        variances: Array = np.vecdot(root, root)
        return np.exp(times(root, times(root.mT, self.shift)) + variances / 2)

    def draw(self, sampler: Sampler, rng: Generator) -> Array:
        # One by one, so that each run's matrices stay in the cache.
        targets = map(Normal, self.shift, self.precision)
        return np.exp([sampler(target, 1, rng)[0] for target in targets])

    def play(self, beliefs: Array, rng: Generator) -> Array:
        paths, logs, regret = self.travel(beliefs)
        half = HALF[paths]
        covariance = (np.eye(STAGES) + (half[:, :, None] == half[:, None, :]) + 1) / 3
        seen = logs + times(np.linalg.cholesky(covariance), rng.standard_normal(logs.shape))
        weights = np.linalg.inv(covariance)
        run = np.arange(len(paths))[:, None]
        self.shift[run, paths] += times(weights, seen + self.bias)
        self.precision[run[..., None], paths[:, :, None], paths[:, None, :]] += weights
        return regret
