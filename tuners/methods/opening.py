"""The points that a GP method tries before it has a model."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from bayesopt.arrays import Array
from bayesopt.region import Region
from tuners.core.history import History
from tuners.models.guides import best_guesses
from tuners.models.reach import Reach
from tuners.models.regions import weights_region, whole_region
from tuners.space import Space

SHORTEST_OPENING, LONGEST_OPENING = 5, 20
FIRST_SPREAD = 0.11  # of the first buckets around the control, per coordinate


def opening_size(space: Space) -> int:
    """A few results, since a model soon chooses better than a design; but two for each branch."""
    branches = (each.stop - each.start for each in _choices(space, space.conditions.children))
    return min(max(SHORTEST_OPENING, 2 * max(branches, default=0)), LONGEST_OPENING)


def first_points(history: History, count: int, design_size: int, rng: Generator) -> Array:
    region = whole_region(history)
    taken = history.points(range(1, len(history.trials) + 1))[-500:]
    if history.space.control:
        if len(taken) > design_size and not history.pending:  # all flat or failed: look further
            return region.spread_out(count, taken, rng)
        # A whole design at once, so that buckets asked for one by one are balanced too.
        centre, shrunk = region.centre, Reach.of(history).shrunk
        near = replace(weights_region(history, centre, 1.0), snap=history.space.snap)
        steps = shrunk(near.orthogonal(count if count > 2 else 8, FIRST_SPREAD, rng) - centre)
        # With a guess at the best, the buckets run from there back to the control.
        guesses = best_guesses(history)
        towards = shrunk(np.resize(guesses, steps.shape) - centre) if len(guesses) else 0 * steps
        return region.snap(
            centre + shrunk(steps + np.linspace(1, 0, len(steps))[:, None] ** 0.5 * towards)
        )
    if len(taken):
        return region.spread_out(count, taken, rng)
    space = history.space
    design = Region.cube(space.dims).latin_hypercube(max(count, design_size) - 1, rng)
    design = np.vstack([region.centre, design])
    for columns in _choices(space, space.axes):  # each gets its turn; the centre has the first
        width = columns.stop - columns.start
        turns = [0, *1 + rng.permutation(width - 1)]
        while len(turns) < len(design):
            turns += rng.permutation(width).tolist()
        design[:, columns] = np.eye(width)[turns[: len(design)]]
    return np.vstack([best_guesses(history), region.snap(design)])


def _choices(space: Space, names: Iterable[str]) -> list[slice]:
    """The columns of those of these parameters that are choices."""
    return [space.columns[name] for name in names if not space.ordered[space.columns[name]].all()]
