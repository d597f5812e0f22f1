"""Grid search: every combination of evenly spread values, then a grid twice as fine."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from bayesopt.arrays import Array
from tuners.checking import whole
from tuners.core.history import History, Memo
from tuners.space import Params, Space
from tuners.space.axes import Axis, ChoiceAxis, RangeAxis, SimplexAxis

PATIENCE = 10_000  # repeats in one ask; a range only a few floats wide has no finer grid


@dataclass(frozen=True)
class Grid:
    """A grid, whose spacing is halved whenever it has been covered.

    Args:
        levels: The values for each parameter in the first grid, both ends included.
    """

    levels: int = 3

    def __post_init__(self) -> None:
        object.__setattr__(self, "levels", whole(self.levels, "Grid: levels", 2, 10_000))

    def propose(
        self, history: History, count: int, rng: Generator, memo: Memo
    ) -> tuple[Array, Memo]:
        space, tried = history.space, history.tried()
        levels, place = memo.get("levels", self.levels), memo.get("place", 0)
        picks: dict[Any, list[float]] = {}
        wanted, patience = min(count, space.size - len(tried)), PATIENCE + 2 * len(tried) + count
        walk = _ever_finer(space, levels, place)
        while len(picks) < wanted and patience:
            levels, place, params = next(walk)
            patience -= 1
            if space.limits and space.limits.broken(params):
                continue
            point = space.encode(params)
            if (key := space.key(space.decode(point))) not in tried:  # as the trial will have it
                picks[key] = point
        points = np.reshape(list(picks.values()), (-1, space.dims))
        repeats = rng.random((count - len(picks), space.dims))
        return np.vstack([points, repeats]), {"levels": levels, "place": place}


def lattice(space: Space, levels: int, start: int = 0) -> Iterator[Params]:
    """The grid's points, in strides, so that any first few of them are spread out."""
    counts = {name: _count(axis, levels) for name, axis in space.axes.items()}
    size = math.prod(counts.values())
    stride = (math.isqrt(5 * size**2) - size) // 2  # the golden ratio
    while math.gcd(stride, size) != 1:
        stride += 1
    for place in range(start, size):
        code, params = place * stride % size, {}
        for name, axis in space.axes.items():
            code, digit = divmod(code, counts[name])
            params[name] = _value(axis, levels, digit)
        yield space.conditions.active(params)


def _ever_finer(space: Space, levels: int, start: int) -> Iterator[tuple[int, int, Params]]:
    """Each point, with its grid and the place of the next one."""
    while True:
        for place, params in enumerate(lattice(space, levels, start), start + 1):
            yield levels, place, params
        levels, start = min(2 * levels - 1, 2**53), 0


def _count(axis: Axis, levels: int) -> int:
    if isinstance(axis, SimplexAxis) and axis.width:
        return _deals(levels - 1, axis.width)
    return int(axis.size if isinstance(axis, ChoiceAxis) else min(axis.size, levels))


def _value(axis: Axis, levels: int, index: int) -> Any:
    """Worked out from its index, since the values of many shares are too many to list."""
    if isinstance(axis, ChoiceAxis):
        return axis.choices[index]
    if isinstance(axis, SimplexAxis) and axis.width:
        parts = np.array(_deal(levels - 1, axis.width, index))
        return axis.decode((-np.expm1(-parts / levels)).tolist(), 0)
    if isinstance(axis, RangeAxis) and axis.step and axis.size <= levels:
        return axis.at_step(index)
    return axis.decode([index / (levels - 1)], 0)


def _deals(parts: int, shares: int) -> int:
    """Stars and bars: the ways of dealing equal parts among shares."""
    return math.comb(parts + shares - 1, parts)


def _deal(parts: int, shares: int, index: int) -> list[int]:
    """The deal at this index, in lexicographic order."""
    dealt = []
    for later in range(shares - 1, 0, -1):
        taken = 0
        while index >= (ways := _deals(parts - taken, later)):
            index, taken = index - ways, taken + 1
        dealt.append(taken)
        parts -= taken
    return [*dealt, parts]
