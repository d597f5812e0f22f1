"""Grid search: every combination of evenly spread values, then a grid twice as fine."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from numpy.random import Generator

from bayesopt.arrays import Array
from tuners.axes import Axis, ChoiceAxis, SimplexAxis
from tuners.checking import whole
from tuners.history import History, Memo
from tuners.space import Params, Space


@dataclass(frozen=True)
class Grid:
    levels: int = 3  # values per parameter in the first grid, both ends included

    def __post_init__(self) -> None:
        whole(self.levels, "Grid: levels", 2, 10_000)

    def propose(
        self, history: History, count: int, rng: Generator, memo: Memo
    ) -> tuple[Array, Memo]:
        space, tried = history.space, history.tried()
        levels, place = memo.get("levels", self.levels), memo.get("place", 0)
        picks: dict[Any, Params] = {}
        while len(picks) < count and len(tried) + len(picks) < space.size:
            for params in lattice(space, levels, place):
                place += 1
                if space.key(params) not in tried:
                    picks[space.key(params)] = params
                if len(picks) == count:
                    break
            else:
                levels, place = 2 * levels - 1, 0
        points = np.reshape([space.encode(params) for params in picks.values()], (-1, space.dims))
        repeats = rng.random((count - len(picks), space.dims))
        return np.vstack([points, repeats]), {"levels": levels, "place": place}


def lattice(space: Space, levels: int, start: int = 0) -> Iterator[Params]:
    """The grid's points, in strides, so that any first few of them are spread out."""
    values = {name: _values(axis, levels) for name, axis in space.axes.items()}
    size = math.prod(map(len, values.values()))
    stride = size * 618_034 // 10**6  # the golden ratio
    while math.gcd(stride, size) != 1:
        stride += 1
    for place in range(start, size):
        code, params = place * stride % size, {}
        for name, options in values.items():
            code, digit = divmod(code, len(options))
            params[name] = options[digit]
        yield params


def _values(axis: Axis, levels: int) -> Sequence[Any]:
    if isinstance(axis, ChoiceAxis):
        return axis.choices
    if isinstance(axis, SimplexAxis) and axis.width:
        # Stars and bars: each way of dealing levels - 1 equal parts among the shares.
        slots = levels + axis.width - 2
        parts = np.diff(list(combinations(range(slots), axis.width - 1)), prepend=-1, append=slots)
        return [axis.decode(row, 0) for row in (-np.expm1((1 - parts) / levels)).tolist()]
    positions = np.linspace(0, 1, levels).tolist()
    return (
        list(dict.fromkeys(axis.decode([x], 0) for x in positions))
        if axis.width
        else [axis.decode([], 0)]
    )
