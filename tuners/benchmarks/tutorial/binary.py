"""Shortest paths when the only feedback is one bit: was the traveller pleased?

That has chance expit(STAGES - path length), and edge lengths are Gamma(2, scale 1/2) a priori.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.random import Generator
from scipy.special import expit

from bayesopt.arrays import Array, Indices
from bayesopt.likelihoods import Binomial
from bayesopt.samplers import Sampler
from bayesopt.samplers.mode import find_mode
from tuners.benchmarks.tutorial.bridge import EDGES, STAGES, path_lengths, shortest_paths

SHAPE, SCALE = 2.0, 0.5


@dataclass(frozen=True)
class Ratings:
    """The posterior of x = log lengths, whose log prior is shape x - e^x / scale.

    It is also the model for a target of one's own: nothing in the samplers knows of it.
    """

    routes: Array  # (distinct paths, EDGES): 1 where the path takes the edge
    counts: Binomial
    start: Array
    shape: Array | float = SHAPE

    def log_density(self, x: Array) -> Array:
        lengths = np.exp(x)
        fit = self.counts.log_density(STAGES - lengths @ self.routes.T).sum(axis=-1)
        height: Array = fit + (self.shape * x - lengths / SCALE).sum(axis=-1)
        return height

    def gradient(self, x: Array) -> Array:
        lengths = np.exp(x)
        pull = self.counts.gradient(STAGES - lengths @ self.routes.T) @ self.routes
        return self.shape - lengths * (pull + 1 / SCALE)

    def curvature(self, x: Array) -> Array:
        """The true diagonal term is shape - gradient; keep it positive away from the mode."""
        lengths = np.exp(x)
        weights = np.sqrt(self.counts.curvature(STAGES - lengths @ self.routes.T))
        weighted = weights[..., None] * self.routes
        weighted *= lengths[..., None, :]
        curvature, edges = weighted.mT @ weighted, np.arange(EDGES)
        curvature[..., edges, edges] += self.shape + np.maximum(-self.gradient(x), 0)
        return curvature

    def resampled(self, count: int, rng: Generator) -> Self:
        """The prior peaks at shape x scale, so a Gamma shape moves its peak to a prior draw."""
        shape = rng.standard_gamma(self.shape, (count, EDGES))
        return replace(self, counts=self.counts.resampled(count, rng), shape=shape)

    def rated(self, path: Indices, pleased: bool) -> Self:
        """The posterior after one more rating."""
        route = np.zeros(EDGES)
        route[path] = 1
        routes, counts = self.routes, np.array([self.counts.successes, self.counts.failures])
        if not (routes @ route == STAGES).any():
            routes, counts = np.vstack([routes, route]), np.pad(counts, [(0, 0), (0, 1)])
        counts[int(not pleased), routes @ route == STAGES] += 1
        return replace(self, routes=routes, counts=Binomial(*counts))


class BinaryPaths:
    def __init__(self, runs: int, rng: Generator) -> None:
        self.lengths = rng.gamma(SHAPE, SCALE, (runs, EDGES))
        self.best_chance = self._chance(shortest_paths(self.lengths))
        nothing = Binomial(np.zeros(0), np.zeros(0))
        self.posteriors = [Ratings(np.zeros((0, EDGES)), nothing, np.zeros(EDGES))] * runs

    def expected(self) -> Array:
        """The likeliest lengths. Their density lacks the logs' Jacobian, e^x: one unit of shape."""
        self._start_at_modes(SHAPE - 1)
        return np.exp([posterior.start for posterior in self.posteriors])

    def draw(self, sampler: Sampler, rng: Generator) -> Array:
        self._start_at_modes(SHAPE)
        return np.exp([sampler(posterior, 1, rng)[0] for posterior in self.posteriors])

    def play(self, beliefs: Array, rng: Generator) -> Array:
        paths = shortest_paths(beliefs)
        chance = self._chance(paths)
        pleased = rng.random(len(paths)) < chance
        self.posteriors = list(map(Ratings.rated, self.posteriors, paths, pleased))
        return self.best_chance - chance

    def _start_at_modes(self, shape: float) -> None:
        """One rating moves the mode little, so the next search takes a step or two."""
        self.posteriors = [
            replace(posterior, start=find_mode(replace(posterior, shape=shape)).point)
            for posterior in self.posteriors
        ]

    def _chance(self, paths: Indices) -> Array:
        chance: Array = expit(STAGES - path_lengths(self.lengths, paths))
        return chance
