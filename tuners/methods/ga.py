"""A genetic algorithm: cull the worst, recombine the survivors, mutate the children.

    study = Study(space, minimize="loss", method=GA(encoding="binary", bits=12))
    study.optimize(train, n_trials=2000)

Real-coded, a child steps from its parent towards a leader, and along the line from a worse
survivor to a better one:

    child = parent + u (leader - parent) + u (better - worse),      u ~ U(0.5, 1)

Such steps take their size and direction from the population, so they follow a slanted valley.
Some children take only a few genes from that step, which suits parameters that act separately.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from bayesopt.arrays import Array, Mask
from tuners.checking import only_keys
from tuners.core.history import History, Memo
from tuners.methods.population import Population, members, positions, two_ranks
from tuners.methods.ranking import Ranking

LEADERS = 0.25  # of the survivors
SPARSE_CHILDREN, SPARSE_GENES = 0.3, 0.25
MUTATIONS = 0.2  # per real-coded child
LARGEST_MUTATION = 0.2  # sizes are log-uniform, down to a hundredth of this


@dataclass(frozen=True)
class GA(Population):
    """A genetic algorithm: drop the worst, recombine the survivors and mutate their children.

    Args:
        survivors: Results that outlive each cull; by default two generations.
        encoding: "real", or "binary" for Gray-coded bit strings, one-point crossover and bit flips.
        mutation: The chance that each gene, or each bit, mutates.
        bits: The bits for each coordinate, if binary.
        size: The trials in a generation. By default it grows with the space.
        spread: The first generation's standard deviation, as a share of each range.
        min_spread: No later generation is narrower than this.
        memory: The generations after which a result is forgotten, however good.
    """

    survivors: int | None = None
    encoding: str = "real"
    mutation: float | None = None
    bits: int = 16

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("survivors", 2, 10_000, integer=True)
        self._check("mutation", 0, 1)
        self._check("bits", 2, 50, integer=True)
        only_keys({str(self.encoding): None}, ("real", "binary"), "encoding")

    def learn(self, history: History, ranking: Ranking, told: int, state: Memo) -> Memo:
        # A campaign has few rounds, and cannot wait for slow selection.
        generations = 0.75 if history.rounds else 2
        survivors = self.survivors or math.ceil(generations * self.generation_size(history))
        if not state:  # even the first generation is culled
            survivors = min(survivors, max(2, told * 2 // 3))
        return {"rows": ranking.rows[:survivors]}

    def breed(self, history: History, count: int, rng: Generator, state: Memo) -> Array:
        survivors = positions(history, members(history, state["rows"]))
        offspring = self._real if self.encoding == "real" else self._binary
        return offspring(survivors, count, rng)

    def _real(self, survivors: Array, count: int, rng: Generator) -> Array:
        total, dims = survivors.shape
        any_place, top_place, u, kind = rng.random((4, count))
        crossing, mutating, size = rng.random((3, count, dims))
        parent = survivors[(any_place * total).astype(int)]
        leader = survivors[(top_place * LEADERS * total).astype(int)]
        better, worse = two_ranks(total, count, rng)
        step = (0.5 + u[:, None] / 2) * (leader - parent + survivors[better] - survivors[worse])

        # The least of a child's draws always crosses, so that none is a copy of its parent.
        share = np.where(kind < SPARSE_CHILDREN, np.maximum(SPARSE_GENES, crossing.min(axis=1)), 1)
        child: Array = parent + step * (crossing <= share[:, None])

        mutated = mutating < (MUTATIONS / dims if self.mutation is None else self.mutation)
        sizes = LARGEST_MUTATION * 0.01 ** size[mutated]
        child[mutated] += sizes * rng.standard_normal(len(sizes))
        return child

    def _binary(self, survivors: Array, count: int, rng: Generator) -> Array:
        strings = to_gray(survivors, self.bits)
        length = strings.shape[1]
        mother, father = (strings[two_ranks(len(strings), count, rng)[0]] for _ in range(2))
        cut = rng.integers(1, length, (count, 1))
        child = np.where(np.arange(length) < cut, mother, father)
        child ^= rng.random(child.shape) < (1 / length if self.mutation is None else self.mutation)
        return from_gray(child, self.bits)


def to_gray(points: Array, bits: int) -> Mask:
    """One bit string per point. In Gray code, neighbouring values differ by a single bit."""
    numbers = np.rint(points * (2**bits - 1)).astype(np.int64)
    codes = numbers ^ (numbers >> 1)
    return np.asarray((codes[..., None] >> np.arange(bits)[::-1]) & 1, bool).reshape(len(codes), -1)


def from_gray(strings: Mask, bits: int) -> Array:
    digits = np.logical_xor.accumulate(strings.reshape(len(strings), -1, bits), axis=2)
    return np.asarray(digits @ 2.0 ** np.arange(bits)[::-1] / (2**bits - 1))
