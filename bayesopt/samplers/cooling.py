"""Narrower draws explore less, which can pay over a short horizon. The samplers stay faithful."""

from numpy.random import Generator

from bayesopt.arrays import Array
from bayesopt.samplers import Sampler
from bayesopt.samplers.mode import find_mode
from bayesopt.samplers.target import Target


def cooled(sampler: Sampler, temperature: float) -> Sampler:
    """The sampler, with each draw x moved to mode + temperature (x - mode)."""

    def narrowed(target: Target, count: int, rng: Generator) -> Array:
        mode = find_mode(target).point
        return mode + temperature * (sampler(target, count, rng) - mode)

    return sampler if temperature == 1 else narrowed
