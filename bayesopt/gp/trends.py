"""Prior means: what a GP expects before any data. Each gives values (m,) and gradients (m, d)."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from bayesopt.arrays import Array, Mask
from bayesopt.distances import find

Trend: TypeAlias = Callable[[Array], tuple[Array, Array]]


def flat(points: Array) -> tuple[Array, Array]:
    return np.zeros(len(points)), np.zeros(points.shape)


def falling(centre: Array, ordered: Mask, drop: float) -> Trend:
    """-drop * mean((x - centre)^2): far from a point that was chosen with care, expect worse."""
    curvature = drop * ordered / max(ordered.sum(), 1)

    def trend(points: Array) -> tuple[Array, Array]:
        offsets = points - centre
        return -(offsets**2) @ curvature, -2 * curvature * offsets

    return trend


def spike(at: Array) -> Trend:
    """1 at these points, and 0 everywhere else."""
    return lambda points: ((find(points, at) >= 0).astype(float), np.zeros(points.shape))


def plus(base: Trend, weight: float, other: Trend) -> Trend:
    """base + weight * other."""

    def trend(points: Array) -> tuple[Array, Array]:
        (values, gradient), (more, more_gradient) = base(points), other(points)
        return values + weight * more, gradient + weight * more_gradient

    return trend
