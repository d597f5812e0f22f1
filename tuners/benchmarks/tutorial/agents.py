"""An agent says what it takes each arm or edge to be worth; the problem acts on that belief."""

from collections.abc import Callable
from typing import Protocol, TypeAlias

import numpy as np
from numpy.random import Generator

from bayesopt.arrays import Array
from bayesopt.samplers import Sampler


class Problem(Protocol):
    """Independent runs of one bandit problem, side by side. Beliefs are (runs, arms or edges)."""

    def expected(self) -> Array:
        """The best guess so far."""

    def draw(self, sampler: Sampler, rng: Generator) -> Array:
        """One draw from each run's posterior."""

    def play(self, beliefs: Array, rng: Generator) -> Array:
        """Take the action that is best if the beliefs are true, learn, and return its regret."""


Agent: TypeAlias = Callable[[Problem, Generator], Array]


def greedy(epsilon: float = 0.0) -> Agent:
    """Act on the best guess, or with chance `epsilon` at random."""

    def beliefs(problem: Problem, rng: Generator) -> Array:
        expected = problem.expected()
        explore = rng.random((len(expected), 1)) < epsilon
        return np.where(explore, rng.random(expected.shape), expected)

    return beliefs


def thompson(sampler: Sampler) -> Agent:
    """Act on a draw from the posterior."""
    return lambda problem, rng: problem.draw(sampler, rng)
