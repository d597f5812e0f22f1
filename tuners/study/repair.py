"""The one step between a method's points and the parameters that are handed out."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeAlias

import numpy as np
from numpy.random import Generator

from bayesopt.arrays import Array
from bayesopt.region import reflected
from tuners.core.history import History
from tuners.models.reach import Reach
from tuners.space import Params

Notes: TypeAlias = tuple[tuple[int, str], ...]

APART = 0.05  # per coordinate, from a trial that another worker was given meanwhile
SPREADS = np.geomspace(0.01, 1, 60)[:, None]  # of ever more distant replacements for a point
PATIENCE = 10_000  # points of a finite space to look through, besides those that are taken
REPEAT = "a repeat: every point of the space has been tried or is running"
NO_ROOM = "a repeat: no new point was found within max_step and the constraints"


def repair(
    history: History,
    points: list[list[float]],
    held: Iterable[Params],
    rivals: Sequence[int],
    repeats: bool,
) -> tuple[list[Params], Notes]:
    """For each point, the nearest parameters that are legal and would teach something new.

    Legal ones meet the conditions, the constraints and `max_step`. Unless the method `repeats` on
    purpose, they also differ from each other, from those `held` for this round, from running
    trials and the control, and without noise from all that were tried. They keep some way off
    `rivals`, the trials that the method did not know of. Returns them, and notes by index.
    """
    space = history.space
    if space.max_steps or space.limits:
        trials = _legal(history, points)
    else:
        trials = [*map(space.decode, points)]
        # Different points are different trials here, and cheap objectives would feel the check.
        twice = len(points) > 1 and len({*map(tuple, points)}) < len(points)
        if not (twice or rivals or space.conditions.needs) and space.size == math.inf:
            return trials, ()
    return trials, () if repeats else _separate(history, trials, held, rivals)


def _separate(
    history: History, trials: list[Params], held: Iterable[Params], rivals: Sequence[int]
) -> Notes:
    """Replace, in place, each trial that would teach nothing."""
    space = history.space
    running = [*held, *(trial.params for trial in history.pending.values())]
    running += [space.control] if space.control else []
    tried = {} if history.noisy else history.tried()
    claimed = {space.key(params) for params in running if space.allows(params)} - tried.keys()
    others, notes = history.points(rivals), []

    def is_new(params: Params) -> bool:
        key = space.key(params)
        return key not in tried and key not in claimed and not space.is_control(params)

    def is_apart(params: Params) -> bool:
        gaps = np.abs(others - space.encode(params)).max(axis=1, initial=0) if rivals else [APART]
        return min(gaps) >= APART

    for index, params in enumerate(trials):
        taken = len(tried) + len(claimed)
        if taken >= space.size:
            notes.append((index, REPEAT))
            continue
        if not (is_new(params) and is_apart(params)):
            rng = np.random.default_rng([history.definition.seed, len(history.trials), index + 1])
            near = filter(is_new, _outwards(history, params, rng))
            anywhere = filter(is_new, _anywhere(history, params, taken))
            found = next(filter(is_apart, near), None) or next(anywhere, None)
            if found is None:
                notes.append((index, NO_ROOM))
            trials[index] = found or params
        claimed.add(space.key(trials[index]))
    return tuple(notes)


def _legal(history: History, points: Array | list[list[float]]) -> list[Params]:
    """Beside a control that lies between steps there may be none, and then it is served itself."""
    space, reach = history.space, Reach.of(history)
    snapped = reach.snap(np.reshape(points, (len(points), space.dims)))
    pairs = zip(snapped, reach.holds(snapped), strict=True)
    return [space.decode(x) if near or not space.control else space.control for x, near in pairs]


def _outwards(history: History, params: Params, rng: Generator) -> list[Params]:
    space = history.space
    steps: Array = SPREADS * rng.standard_normal((len(SPREADS), space.dims))
    return _legal(history, reflected(space.encode(params) + steps))


def _anywhere(history: History, params: Params, taken: int) -> Iterator[Params]:
    """These parameters, and then the points of a finite space that are within reach."""
    space, reach = history.space, Reach.of(history)
    yield params
    if space.size < math.inf:
        for each in space.every(taken + PATIENCE):
            if not space.max_steps or reach.holds(np.array([space.encode(each)]))[0]:
                yield each
