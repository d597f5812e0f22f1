"""The geometry of several goals. Values have a row for each point, and more is better."""

import numpy as np
from numpy.random import Generator

from bayesopt.arrays import Array, Indices


def undominated(values: Array) -> Indices:
    """The rows that no other beats in one column and equals or beats in all.

    They come in falling order of the first column, and equal rows are all kept.
    """
    rows = np.lexsort(-values.T[::-1])  # no row can then be beaten by a later one
    if values.shape[1] == 2 and len(rows):
        ordered = values[rows]
        fresh = np.append(True, (ordered[1:] != ordered[:-1]).any(axis=1))
        record = np.append(True, ordered[1:, 1] > np.maximum.accumulate(ordered[:-1, 1]))
        return np.asarray(rows[record[fresh][fresh.cumsum() - 1]])
    place = 0
    while place < len(rows):
        leader, others = values[rows[place]], values[rows]
        rows = rows[(others > leader).any(axis=1) | (others >= leader).all(axis=1)]
        place += 1
    return rows


def standing(values: Array, layers: int = 30) -> Array:
    """One number to sort by, as in NSGA-II (Deb et al., 2002): each front comes before the one
    behind it, and within a front the rows with the most room around them come first."""
    merit, left = np.full(len(values), -float(layers)), np.arange(len(values))
    for layer in range(layers):
        if not len(left):
            break
        front = undominated(values[left])
        merit[left[front]] = _room(values[left[front]]) / 2 - layer
        left = np.delete(left, front)
    return merit


def random_tradeoff(draws: Array, rng: Generator) -> Array:
    """From draws of (goals, worlds, points) to one value, by a random direction in each world.

    A point counts by the goal in which it comes least far, so any point of the front can win,
    concave parts included (Knowles, 2006).
    """
    shares = draws - draws.min(axis=2, keepdims=True)
    shares /= shares.max(axis=2, keepdims=True).clip(1e-300)
    direction = rng.exponential(size=(*draws.shape[:2], 1))
    return np.asarray(((shares + 0.1) / direction).min(axis=0) + 1e-6 * shares.sum(axis=0))


def free_boxes(front: Indices, top: int) -> tuple[Indices, Indices]:
    """The lower and upper corners of disjoint boxes that fill what a front leaves undominated.

    Coordinates are whole numbers from 0 to `top`. Each row of the front cuts the boxes that it
    reaches into, and in falling order of the first column few of them are ever cut again.
    """
    goals = front.shape[1]
    reachable = [([0] * goals, [top] * goals)]
    settled: list[tuple[list[int], list[int]]] = []
    for row in front.tolist():
        kept = []
        for low, high in reachable:
            if any(map(int.__ge__, low, row)):
                kept.append((low, high))
                continue
            for goal, level in enumerate(row):
                if level < high[goal]:
                    beyond = [*low[:goal], level, *low[goal + 1 :]], high
                    (kept if goal else settled).append(beyond)
                    high = [*high[:goal], level, *high[goal + 1 :]]
        reachable = kept
    lows, highs = np.array(settled + reachable).swapaxes(0, 1)
    return lows, highs


def _room(front: Array) -> Array:
    """From 0 to 1: the mean gap between a row's neighbours in each goal, and 1 at the ends."""
    gaps = np.zeros(front.shape)
    for column, gap in zip(front.T, gaps.T, strict=True):
        order = np.argsort(column, kind="stable")
        if span := np.ptp(column):
            gap[order[1:-1]] = (column[order[2:]] - column[order[:-2]]) / span
            gap[order[[0, -1]]] = np.inf
    return np.asarray(gaps.mean(axis=1).clip(0, 1))
