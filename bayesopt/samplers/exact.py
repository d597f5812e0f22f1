"""Draws in closed form, where the prior is conjugate."""

from typing import cast

from numpy.random import Generator

from bayesopt.arrays import Array
from bayesopt.samplers.target import Conjugate, Target


def exact(target: Target, count: int, rng: Generator) -> Array:
    """The target's own draws."""
    # Not isinstance: before Python 3.12, checking a protocol costs more than a bandit's draw.
    if not hasattr(target, "draw"):
        raise TypeError(f"{type(target).__name__} has no draw(count, rng): use another sampler.")
    return cast(Conjugate, target).draw(count, rng)
