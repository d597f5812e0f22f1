"""What CEM, GA and PSO share: generations made of whatever results have come in.

Nothing waits for a particular trial. Each proposal first learns from the results that arrived
since the last one, so they may be late, out of order, failed or added from elsewhere.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from typing import ClassVar

import numpy as np
from numpy.random import Generator

from bayesopt.arrays import Array, Indices
from bayesopt.numerics import numerics
from bayesopt.region import reflected
from tuners.checking import finite, whole
from tuners.core.history import History, Memo
from tuners.methods.ranking import Ranking, rank
from tuners.models.regions import whole_region
from tuners.space import Space
from tuners.space.axes import ChoiceAxis

BUCKETS = 8  # the generation of an A/B study
SPREAD, CONTROL_SPREAD = 0.22, 0.1
FLOOR, NOISY_FLOOR = 1e-9, 0.02
MEMORY, NOISY_MEMORY = 25, 3
HOP = 0.35  # the least spread of a stepped or categorical parameter, in steps
SPENT, SETTLED, SETTLED_IF_FLAT = 1e-8, 1e-4, 0.05  # how closely the best results lie together
THREADLESS = 32  # with fewer coordinates BLAS starts no threads, and limiting them only costs time


@dataclass(frozen=True, kw_only=True)
class Population(ABC):
    """Spreads are standard deviations, as shares of each parameter's range."""

    size: int | None = None  # trials per generation; by default it grows with the space
    spread: float | None = None  # of the first generation
    min_spread: float | None = None  # no generation is narrower
    memory: int | None = None  # generations until a result is forgotten, however good

    size_factor: ClassVar[float] = 1.0

    def __post_init__(self) -> None:
        self._check("size", 4, 1000, integer=True)
        self._check("spread", 1e-6, 1)
        self._check("min_spread", 0, 1)
        self._check("memory", 1, 1000, integer=True)

    @abstractmethod
    def learn(self, history: History, ranking: Ranking, told: int, state: Memo) -> Memo:
        """The next state, from `told` new results ranked together with the last state's `rows`."""

    @abstractmethod
    def breed(self, history: History, count: int, rng: Generator, state: Memo) -> Array:
        """The next `count` points. They may lie outside the cube."""

    def propose(
        self, history: History, count: int, rng: Generator, memo: Memo
    ) -> tuple[Array, Memo]:
        size = self.generation_size(history)
        # While it is "lost", the search has no results, or none that it can tell apart.
        # A corrected or retracted round is unlearned by going through all the rounds again.
        basis = [size, history.corrections if history.rounds else 0]
        if memo.get("basis") != basis:
            memo = {"basis": basis, "starts": [0], "state": {}, "lost": True, "converged": False}
        with numerics() if history.space.dims >= THREADLESS else nullcontext():
            for rows in _new_generations(history, memo["starts"][-1], size):
                memo = self._absorb(history, rows, memo)
            count = max(count, size)
            if memo["lost"]:
                return self._scatter(history, count, rng), memo
            points = self.breed(history, count, rng, memo["state"])
        points += self._floor(history) * rng.standard_normal(points.shape)
        return _within_bounds(points), memo

    def converged(self, memo: Memo) -> bool:
        """Whether the best results of the last generation lie together."""
        return bool(memo.get("converged"))

    def generation_size(self, history: History) -> int:
        if history.space.control or history.rounds:
            return self.size or BUCKETS
        return self.size or math.ceil(self.size_factor * (4 + 4 * math.sqrt(history.space.dims)))

    def first_spread(self, history: History) -> float:
        return self.spread or (CONTROL_SPREAD if history.space.control else SPREAD)

    def _absorb(self, history: History, rows: Sequence[int], memo: Memo) -> Memo:
        memory = self.memory or (NOISY_MEMORY if history.noisy else MEMORY)
        starts, state = memo["starts"][-memory:], memo["state"]
        remembered = sorted(row for row in state.get("rows", ()) if row >= starts[0])
        ranking = rank(history, [*remembered, *rows])
        memo = memo | {"starts": [*starts, rows[-1] + 1], "lost": True, "converged": False}
        if len(ranking.rows) < 2:
            return memo
        best = positions(history, ranking.trials[: max(3, len(rows) // 2)])
        radius = float(np.abs(best - best[0]).max()) / 2
        if radius < SPENT and not history.noisy:  # nothing is left to gain here: start again
            return memo | {"state": {}, "converged": True}
        tolerance = (SETTLED_IF_FLAT if ranking.flat else SETTLED) + (self.min_spread or 0)
        state = self.learn(history, ranking, len(rows), state)
        return memo | {"state": state, "lost": ranking.flat, "converged": radius < tolerance}

    def _scatter(self, history: History, count: int, rng: Generator) -> Array:
        """A Latin hypercube: the first generation, and any that has nothing to go on."""
        region = whole_region(history)
        if history.space.control or not history.observations:
            region = region.around(region.centre, math.sqrt(3) * self.first_spread(history))
        points = region.latin_hypercube(count, rng)
        if not (history.space.control or history.trials):
            points[0] = region.centre
        return points

    def _floor(self, history: History) -> Array:
        default = NOISY_FLOOR if history.noisy else FLOOR
        floor = default if self.min_spread is None else self.min_spread
        return np.maximum(_hops(history.space), floor)

    def _check(self, name: str, low: float, high: float, *, integer: bool = False) -> None:
        """Refuse a bad setting, and make a good one a plain number, which can be stored."""
        value = getattr(self, name)
        if value is not None or getattr(type(self), name) is not None:
            what, check = f"{type(self).__name__}: {name}", whole if integer else finite
            object.__setattr__(self, name, check(value, what, low, high))


def positions(history: History, trials: Sequence[int] | Indices) -> Array:
    """Where these trials lie. One added from outside the bounds counts as on them."""
    return _clipped(history.points(trials))


def members(history: History, rows: Sequence[int]) -> list[int]:
    return [history.observations[row].trial for row in rows]


def two_ranks(total: int, count: int, rng: Generator) -> tuple[Indices, Indices]:
    """`count` pairs of different places in a ranking of `total`: the better, and the worse."""
    first, offset = (rng.random((2, count)) * [[total], [total - 1]]).astype(int)
    second = (first + 1 + offset) % total
    return np.minimum(first, second), np.maximum(first, second)


def _new_generations(history: History, start: int, size: int) -> Iterator[Sequence[int]]:
    """The rows from `start` on: round by round, or together once they are half a generation."""
    observations, rows = history.observations, range(start, len(history.observations))
    if not history.rounds:
        if 2 * len(rows) >= size:
            yield rows
        return
    read = (row for row in rows if observations[row].readings)
    generation: list[int] = []
    for _, rows_of_round in groupby(read, lambda row: observations[row].round):
        generation += rows_of_round
        if len({observations[row].trial for row in generation}) > 1:  # one cannot be ranked
            yield generation
            generation = []


def _within_bounds(points: Array) -> Array:
    """Clipped, since an optimum often lies on a bound. But all the points beyond a corner would
    then be one and the same trial, so those after the first are mirrored back inside."""
    clipped = _clipped(points)
    if (outside := clipped != points).any():
        cornered = outside.all(axis=1).nonzero()[0][1:]
        if len(cornered):
            clipped[cornered] = reflected(points[cornered])
    return clipped


def _clipped(points: Array) -> Array:
    return np.asarray(np.minimum(np.maximum(points, 0), 1))  # on small arrays, `clip` is slow


@lru_cache(maxsize=8)
def _hops(space: Space) -> Array:
    """For each coordinate, a share of the way to the next legal value; 0 if it is continuous."""
    return np.array(
        [
            HOP if type(axis) is ChoiceAxis else HOP / axis.size
            for axis in space.axes.values()
            for _ in range(axis.width)
        ]
    )
