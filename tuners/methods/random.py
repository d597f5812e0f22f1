"""Uniform random search: the baseline that any method must beat."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from bayesopt.arrays import Array
from tuners.core.history import History, Memo

SPARE_DRAWS = 16


@dataclass(frozen=True)
class Random:
    """Points drawn at random, as a baseline."""

    def propose(
        self, history: History, count: int, rng: Generator, memo: Memo
    ) -> tuple[Array, Memo]:
        space = history.space
        if not space.constraints:
            return rng.random((count, space.dims)), {}
        # Draws that meet the constraints as they fall are uniform; mended ones are only spread out.
        draws = rng.random((SPARE_DRAWS * count, space.dims))
        return draws[np.argsort(~space.meets_constraints(draws), kind="stable")[:count]], {}
