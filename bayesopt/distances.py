"""How far points lie from each other, and which are the same."""

import numpy as np

from bayesopt.arrays import Array, Indices

RESOLUTION = 1e-10  # of a fingerprint


def squared_distances(a: Array, b: Array) -> Array:
    """|a_i - b_j|^2 for every pair, with no (m, n, d) array.

    Centred first: on clustered points the expansion would otherwise cancel all its digits.
    """
    a, b = a - b[:1], b - b[:1]
    squared = a @ (-2 * b).T
    squared += np.vecdot(a, a)[:, None]
    squared += np.vecdot(b, b)
    return np.abs(squared, out=squared)


def nearest(points: Array, others: Array) -> Array:
    """Each point's distance to the closest of the others."""
    if not len(others):
        return np.full(len(points), np.inf)
    return np.asarray(np.sqrt(squared_distances(points, others).min(axis=1)))


def fingerprints(points: Array) -> Array:
    """A whole number for each point, which points that differ only by rounding share."""
    return np.rint(points @ (np.sin(np.arange(1.0, points.shape[1] + 1) ** 1.5) / RESOLUTION))


def find(points: Array, among: Array) -> Indices:
    """For each point, a row of `among` that is the same, or -1. It makes no (m, n) array."""
    known, wanted = fingerprints(among), fingerprints(points)
    order = np.argsort(known)
    rows = np.append(order, -1)[np.searchsorted(known[order], wanted)]
    return np.asarray(np.where(np.append(known, np.nan)[rows] == wanted, rows, -1))


def distinct(points: Array) -> Indices:
    """A number for each point, counted from 0, that equal points share."""
    return np.unique(fingerprints(points), return_inverse=True)[1]


def farthest_first(points: Array, count: int, apart: float) -> Indices:
    """Up to `count` rows that cover the points evenly, each the farthest from those before it
    (Gonzalez, 1985). It stops early once every point is within `apart` of one."""
    rows, squared = [0], np.full(len(points), np.inf)
    while len(rows) < count:
        offsets = points - points[rows[-1]]
        squared = np.minimum(squared, np.vecdot(offsets, offsets))
        if squared.max() <= apart**2:
            break
        rows.append(int(squared.argmax()))
    return np.array(rows)
