"""The binomial bridge: it widens by a node each stage up to the middle, then narrows again.

The wiring is that of the tutorial's code, which made its figures. Node y leads to y and y + 1 of
the next stage, and to the last node there if they do not exist.
"""

import numpy as np

from bayesopt.arrays import Array, Indices

STAGES = 20
WIDTHS = [min(stage, STAGES - stage) + 1 for stage in range(STAGES + 1)]


def _wire() -> tuple[list[Indices], Indices, Indices]:
    """Per stage, each node's two edges (or its one edge twice); each edge's end; and its half."""
    edges: dict[tuple[int, int, int], int] = {}
    exits = []
    for stage, width in enumerate(WIDTHS[:-1]):
        ends = np.minimum(np.arange(width)[:, None] + [0, 1], WIDTHS[stage + 1] - 1)
        numbers = [
            edges.setdefault((stage, y, end), len(edges)) for (y, _), end in np.ndenumerate(ends)
        ]
        exits.append(np.reshape(numbers, ends.shape))
    stages, start, end = np.array(list(edges)).T
    outward = (end > start) == (stages < STAGES // 2)  # settles the side of a middle node's edges
    return exits, end, (2 * start + outward > np.take(WIDTHS, stages)).astype(int)


EXITS, END, HALF = _wire()
EDGES = len(END)


def shortest_paths(lengths: Array) -> Indices:
    """The edges of the shortest path, (runs, STAGES), for edge lengths (runs, EDGES)."""
    runs = np.arange(len(lengths))
    to_go = np.zeros((1, len(runs)))
    choices = []
    for exits in reversed(EXITS):
        first, second = (lengths.T[exits] + to_go[END[exits]]).swapaxes(0, 1)
        choices.append(np.where(first <= second, exits[:, :1], exits[:, 1:]))
        to_go = np.minimum(first, second)

    paths = np.empty((len(runs), STAGES), dtype=int)
    node: Indices = np.zeros_like(runs)
    for stage, choice in enumerate(reversed(choices)):
        paths[:, stage] = choice[node, runs]
        node = END[paths[:, stage]]
    return paths


def path_lengths(lengths: Array, paths: Indices) -> Array:
    total: Array = np.take_along_axis(lengths, paths, axis=1).sum(axis=1)
    return total
