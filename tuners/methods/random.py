"""Uniform random search: the baseline that any method must beat."""

from dataclasses import dataclass

from numpy.random import Generator

from bayesopt.arrays import Array
from tuners.core.history import History, Memo


@dataclass(frozen=True)
class Random:
    def propose(
        self, history: History, count: int, rng: Generator, memo: Memo
    ) -> tuple[Array, Memo]:
        return rng.random((count, history.space.dims)), {}
