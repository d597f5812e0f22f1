"""Particle swarm: each particle flies towards its own best point and the swarm's.

    study = Study(space, minimize="loss", method=PSO(inertia=0.6))
    study.optimize(train, n_trials=2000)

    v = inertia v + own_pull r1 (own best - x) + swarm_pull r2 (swarm best - x),   r ~ U(0, 1)^d
    x = x + v,      with v capped, and x stopped at the bounds

Trial i is a move of particle i mod size, so x and v are read off its last two trials. Three things
differ from the textbook. A particle keeps its velocity only after a move that beat its own best.
Most particles draw r along the principal axes of the own bests, and so can follow a slanted
valley. The swarm best is any of the leading few.
"""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.random import Generator

from bayesopt.arrays import Array
from tuners.core.history import History, Memo
from tuners.methods.population import Population, members, positions, two_ranks
from tuners.methods.ranking import Ranking

LEADERS = 1 / 8  # of the swarm
TURNED = 0.8  # the share of particles that use the principal axes
RESEED_REACH = 0.8


@dataclass(frozen=True)
class PSO(Population):
    """A particle swarm: each particle is pulled to its own best point and to a leader's.

    Args:
        inertia: The share of its velocity that a particle keeps.
        own_pull: The weight of the pull to its own best point.
        swarm_pull: The weight of the pull to a leader.
        max_speed: The longest move along any coordinate, as a share of its range.
        reseed: The share of the swarm, worst first, that starts again near a leader.
        size: The trials in a generation. By default it grows with the space.
        spread: The first generation's standard deviation, as a share of each range.
        min_spread: No later generation is narrower than this.
        memory: The generations after which a result is forgotten, however good.
    """

    inertia: float = 0.7
    own_pull: float = 1.0
    swarm_pull: float = 1.75
    max_speed: float = 0.3
    reseed: float = 0.3

    size_factor: ClassVar[float] = 1.5

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("inertia", "own_pull", "swarm_pull"):
            self._check(name, 0, 10)
        self._check("max_speed", 1e-6, 1)
        self._check("reseed", 0, 1)

    def learn(self, history: History, ranking: Ranking, told: int, state: Memo) -> Memo:
        """Each particle's best row, in order of merit."""
        size = self.generation_size(history)
        own_best: dict[int, int] = {}
        for trial, row in zip(ranking.trials, ranking.rows, strict=True):
            own_best.setdefault(trial % size, row)
        return {"rows": list(own_best.values()) if len(own_best) > 1 else ranking.rows[:2]}

    def breed(self, history: History, count: int, rng: Generator, state: Memo) -> Array:
        size, known = self.generation_size(history), len(history.trials)
        best_trials = np.array(members(history, state["rows"]))
        bests = positions(history, best_trials)
        places = np.full(size, len(bests))  # of each particle in the ranking; last if it has none
        places[best_trials % size] = np.arange(len(bests))

        last = known + 1 - size + np.arange(count) % size  # the last trial of each one to move
        place = places[last % size]
        own = np.minimum(place, len(bests) - 1)
        x = positions(history, np.maximum(last, 1))
        before = positions(history, np.where(last > size, last - size, np.maximum(last, 1)))
        v = (x - before) * (best_trials[own] == last)[:, None]

        leader = bests[(rng.random(count) * math.ceil(LEADERS * size)).astype(int) % len(bests)]
        pulls = np.array([self.own_pull * (bests[own] - x), self.swarm_pull * (leader - x)])
        v = self.inertia * v + _randomly_scaled(pulls, bests, rng).sum(axis=0)
        x += v / np.maximum(1, np.abs(v).max(axis=1, keepdims=True) / self.max_speed)

        # A particle at rest on the best point would only repeat its trial.
        weak = (place >= min(len(bests), size - int(self.reseed * size))) | ~v.any(axis=1)
        better, worse = two_ranks(len(bests), count, rng)
        reach = RESEED_REACH * rng.uniform(0.75, 1.25, (count, 1))
        return np.where(weak[:, None], leader + reach * (bests[better] - bests[worse]), x)


def _randomly_scaled(pulls: Array, bests: Array, rng: Generator) -> Array:
    """Each pull times r, axis by axis: the principal axes of `bests`, or the coordinates' own."""
    r = rng.random(pulls.shape)
    if len(bests) <= bests.shape[1]:  # too few to span the space
        return pulls * r
    centred = bests - bests.sum(axis=0) / len(bests)
    axes = np.linalg.eigh(centred.T @ centred)[1]
    turned = rng.random((pulls.shape[1], 1)) < TURNED
    return np.where(turned, (pulls @ axes * r) @ axes.T, pulls * r)
