"""Three arms that pay 0 or 1, with Beta(1, 1) priors."""

from typing import Self

import numpy as np
from numpy.random import Generator

from bayesopt.arrays import Array
from bayesopt.likelihoods import Binomial
from bayesopt.samplers import Sampler
from bayesopt.targets import LogOdds


class Arms:
    def __init__(self, rates: Array) -> None:
        self.rates = rates
        self.successes, self.failures = np.ones_like(rates), np.ones_like(rates)

    @classmethod
    def fixed(cls, runs: int, rng: Generator) -> Self:
        return cls(np.tile([0.7, 0.8, 0.9], (runs, 1)))

    @classmethod
    def random(cls, runs: int, rng: Generator) -> Self:
        return cls(rng.random((runs, 3)))

    def expected(self) -> Array:
        return self.successes / (self.successes + self.failures)

    def draw(self, sampler: Sampler, rng: Generator) -> Array:
        target = LogOdds(Binomial(self.successes[..., None], self.failures[..., None]))
        return sampler(target, 1, rng)[0, ..., 0]

    def play(self, beliefs: Array, rng: Generator) -> Array:
        beliefs = beliefs + 1e-9 * rng.random(beliefs.shape)  # ties fall at random
        chosen = np.arange(len(beliefs)), beliefs.argmax(axis=1)
        paid = rng.random(len(beliefs)) < self.rates[chosen]
        self.successes[chosen] += paid
        self.failures[chosen] += ~paid
        regret: Array = self.rates.max(axis=1) - self.rates[chosen]
        return regret
