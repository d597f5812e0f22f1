"""Several goals: where to look, so that the front comes to dominate the most volume.

What the front leaves free is cut into boxes. The goals' models are independent, so the volume that
a point is expected to gain is (Emmerich, Giannakoglou and Naujoks, 2006)

    sum over boxes, of the product over goals, of E[(min(f, high) - low)+]
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator
from scipy.special import ndtr

from bayesopt.acquisition.scores import LOG_ROOT_TAU, Acquisition, Problem
from bayesopt.acquisition.thompson import draw, draw_worlds, winners
from bayesopt.arrays import Array
from bayesopt.fronts import free_boxes, undominated
from bayesopt.gp import GP
from bayesopt.maximize import BELIEVED, crowding
from bayesopt.numerics import numerics
from bayesopt.region import Region
from bayesopt.samplers import Sampler, exact

MARGIN = 0.1  # beyond the worst value, so that the front's ends are worth extending
POOR = 0.1  # what a gain counts for, where a goal is worse than is typical of the space
BLUR = 0.2  # of its deviation stays on a drawn or optimistic value, so that near misses rank
TINY = 1e-300


class Goal(NamedTuple):
    """One of several goals."""

    gp: GP
    typical: float  # the GP's value at an ordinary point
    worth: Callable[[Array], Array] = np.asarray  # rising; to the goal's own units


class _Ruler(NamedTuple):
    """One goal's levels on the front, and what a gain counts for between them."""

    levels: Array
    weights: Array  # from each level to the next, and beyond the last

    @classmethod
    def of(cls, goal: Goal, values: Array, front: Array) -> Self:
        reference = values.min() - MARGIN * max(float(np.ptp(values)), 1.0)
        levels = np.unique([reference, goal.typical, *front])
        marks = np.append(levels, levels[-1] + 0.1)
        # Half-way between the two scales: the warp alone chases the last digits of each goal, and
        # the goal's own units alone undervalue whatever lies beyond the best so far.
        slopes = np.sqrt(np.diff(goal.worth(marks)).clip(0) / np.diff(marks))
        return cls(levels, slopes * np.where(levels < goal.typical, POOR, 1.0))

    def beyond(self, excess: Array) -> Array:
        """From E[(f - level)+] to the weighted length beyond each level, and 0 beyond them all."""
        steps = excess.copy()
        steps[..., :-1] -= excess[..., 1:]
        totals = np.zeros((*excess.shape[:-1], len(self.levels) + 1))
        totals[..., -2::-1] = (steps * self.weights)[..., ::-1].cumsum(axis=-1)
        return totals


class Room:
    """What some values, with a column for each goal, leave undominated."""

    def __init__(self, goals: Sequence[Goal], values: Array) -> None:
        front = values[undominated(values)].T
        self.rulers = [_Ruler.of(*each) for each in zip(goals, values.T, front, strict=True)]
        pairs = zip(self.rulers, front, strict=True)
        places = np.column_stack([ruler.levels.searchsorted(column) for ruler, column in pairs])
        tops = [len(ruler.levels) for ruler in self.rulers]
        low, high = free_boxes(places, max(tops))
        self.low, self.high = low.T, np.minimum(high, tops).T

    def log_gain(self, means: Array, deviations: Array) -> Array:
        """The log of the volume expected from normal values; both are (goals, m)."""
        sides = [self._sides(j, means[j], deviations[j], 1)[0] for j in range(len(means))]
        return np.asarray(np.log(np.prod(sides, axis=0).sum(axis=1).clip(TINY)))

    def with_slopes(self, means: Array, deviations: Array) -> tuple[Array, Array]:
        """`log_gain`, and its derivatives in the means and in the deviations, (2, goals, m)."""
        parts = np.array([self._sides(j, means[j], deviations[j], 3) for j in range(len(means))])
        sides = parts[:, 0].clip(TINY)
        volumes = sides.prod(axis=0)
        gain = volumes.sum(axis=1).clip(TINY)
        slopes = (parts[:, 1:] * (volumes / sides)[:, None]).sum(axis=-1) / gain
        return np.log(gain), slopes.swapaxes(0, 1)

    def _sides(self, goal: int, mean: Array, deviation: Array, parts: int) -> Array:
        """Each box's expected side, (m, boxes); then its derivatives in mean and deviation."""
        ruler = self.rulers[goal]
        z = (mean[:, None] - ruler.levels) / deviation[:, None]
        chance, density = ndtr(z), np.exp(-0.5 * z * z - LOG_ROOT_TAU)
        excess = deviation[:, None] * (density + z * chance)
        beyond = ruler.beyond(np.array([excess, chance, density][:parts]))
        return beyond[..., self.low[goal]] - beyond[..., self.high[goal]]


@dataclass(frozen=True)
class Tradeoff(Problem):
    """Extend the front of some `goals` where every constraint holds. The first is `objective`."""

    goals: Sequence[Goal] = ()

    def with_pending(self, points: Array) -> Self:
        goals = [goal._replace(gp=goal.gp.with_pending(points)) for goal in self.goals]
        return replace(super().with_pending(points), goals=goals) if len(points) else self

    @cached_property
    def reached(self) -> tuple[Array, Array]:
        """The observed points that are probably feasible, and their posterior means."""
        points = self.feasible()
        return points, np.column_stack([goal.gp.mean(points) for goal in self.goals])

    def front(self) -> Array:
        """The undominated ones among those points."""
        points, means = self.reached
        return points[undominated(means)]


@dataclass(frozen=True)
class _Volume(Acquisition):
    """The log of the volume gained by N(mean + kappa * deviation, (blur * deviation)^2)."""

    gps: Sequence[GP]
    room: Room
    kappa: float
    blur: float

    def __call__(self, points: Array) -> Array:
        means, deviations = np.array([gp.predict(points) for gp in self.gps]).swapaxes(0, 1)
        gain = self.room.log_gain(means + self.kappa * deviations, self.blur * deviations)
        return gain + super().__call__(points)

    def with_gradient(self, points: Array) -> tuple[Array, Array]:
        predictions = zip(*(gp.predict_with_gradients(points) for gp in self.gps), strict=True)
        means, deviations, mean_gradients, deviation_gradients = map(np.array, predictions)
        gain, (by_mean, by_blurred) = self.room.with_slopes(
            means + self.kappa * deviations, self.blur * deviations
        )
        by_deviation = self.kappa * by_mean + self.blur * by_blurred
        slopes = by_mean[..., None] * mean_gradients + by_deviation[..., None] * deviation_gradients
        total, gradient = super().with_gradient(points)
        return total + gain, gradient + slopes.sum(axis=0)


def expected_volume(problem: Problem, kappa: float | None = None) -> Acquisition:
    """log E[volume gained] + log P(feasible); the second alone until something is feasible.

    With `kappa`, it is the volume that the goals' upper confidence bounds would gain.
    """
    assert isinstance(problem, Tradeoff)
    means = problem.reached[1]
    if not len(means):
        return Acquisition(problem.feasibility())
    gps, room = [goal.gp for goal in problem.goals], Room(problem.goals, means)
    return _Volume(problem.feasibility(), gps, room, kappa or 0, 1.0 if kappa is None else BLUR)


@numerics()
def thompson_volume_batch(
    problem: Problem,
    region: Region,
    candidates: Array,
    count: int,
    pending: Array,
    rng: Generator,
    sampler: Sampler = exact,
    temperature: float = 1.0,
) -> Array:
    """For each joint draw of the goals, the feasible candidate that adds the most volume to the
    front and to the points under way (Bradford, Schweidtmann and Lapkin, 2018)."""
    assert isinstance(problem, Tradeoff)
    gps = [goal.gp for goal in problem.goals]
    first, shortfalls = draw_worlds(problem, candidates, count, rng, sampler, temperature)
    others = (draw(gp, candidates, count, rng, sampler, temperature) for gp in gps[1:])
    worlds = np.stack([first, *others], axis=1)
    means, deviations = np.array([gp.predict(candidates) for gp in gps]).swapaxes(0, 1)
    reached = problem.with_pending(pending[-BELIEVED:]).reached[1]
    crowded = crowding(candidates, pending, region)
    picks: list[int] = []
    for values, shortfall in zip(worlds, shortfalls, strict=True):
        known = np.vstack([reached, means.T[picks[-BELIEVED:]]])
        gains = values[0]
        if len(known):
            gains = Room(problem.goals, known).log_gain(values, BLUR * deviations)
        picks.append(int(winners(gains, crowded, shortfall)))
        crowded += crowding(candidates, candidates[picks[-1:]], region)
    return candidates[picks]
