"""The standard test functions. Each takes points along the last axis, and is to be minimised."""

import numpy as np

from bayesopt.arrays import Array

_HARTMANN_DEPTHS = np.array([1.0, 1.2, 3.0, 3.2])
_HARTMANN_STEEPNESS = {
    3: np.array([[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]]),
    6: np.array(
        [
            [10, 3, 17, 3.5, 1.7, 8],
            [0.05, 10, 17, 0.1, 8, 14],
            [3, 3.5, 1.7, 10, 17, 8],
            [17, 8, 0.05, 10, 0.1, 14],
        ]
    ),
}
_HARTMANN_CENTRES = {
    3: np.array([[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]]),
    6: np.array(
        [
            [1312, 1696, 5569, 124, 8283, 5886],
            [2329, 4135, 8307, 3736, 1004, 9991],
            [2348, 1451, 3522, 2883, 3047, 6650],
            [4047, 8828, 8732, 5743, 1091, 381],
        ]
    ),
}


def forrester(x: Array) -> Array:
    """A deep valley and a shallow one."""
    return np.asarray((6 * x[..., 0] - 2) ** 2 * np.sin(12 * x[..., 0] - 4))


def branin(x: Array) -> Array:
    """Smooth, with three equal minima."""
    a, b = x[..., 0], x[..., 1]
    valley = b - 5.1 * (a / (2 * np.pi)) ** 2 + 5 * a / np.pi - 6
    return np.asarray(valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a) + 10)


def hartmann(x: Array) -> Array:
    """Four Gaussian wells, in three or six dimensions."""
    steepness, centres = _HARTMANN_STEEPNESS[x.shape[-1]], _HARTMANN_CENTRES[x.shape[-1]] / 1e4
    distances = (steepness * (x[..., None, :] - centres) ** 2).sum(axis=-1)
    return np.asarray(-np.exp(-distances) @ _HARTMANN_DEPTHS)


def rosenbrock(x: Array) -> Array:
    """A narrow, curved valley."""
    head, tail = x[..., :-1], x[..., 1:]
    return np.asarray((100 * (tail - head**2) ** 2 + (head - 1) ** 2).sum(axis=-1))


def ackley(x: Array) -> Array:
    """A funnel in a rippled plain."""
    funnel = np.exp(-0.2 * np.sqrt((x**2).mean(axis=-1)))
    return np.asarray(20 * (1 - funnel) + np.e - np.exp(np.cos(2 * np.pi * x).mean(axis=-1)))


def rastrigin(x: Array) -> Array:
    """A bowl with a local minimum near every whole point."""
    return np.asarray((x**2 + 10 * (1 - np.cos(2 * np.pi * x))).sum(axis=-1))


def levy(x: Array) -> Array:
    """A bowl whose waves grow with the distance from its minimum."""
    w = 1 + (x - 1) / 4
    head, last = w[..., :-1], w[..., -1]
    middle = ((head - 1) ** 2 * (1 + 10 * np.sin(np.pi * head + 1) ** 2)).sum(axis=-1)
    ends = np.sin(np.pi * w[..., 0]) ** 2 + (last - 1) ** 2 * (1 + np.sin(2 * np.pi * last) ** 2)
    return np.asarray(middle + ends)


def gramacy(x: Array) -> Array:
    """A slope, made hard by `gramacy_margin`."""
    return np.asarray(x.sum(axis=-1))


def gramacy_margin(x: Array) -> Array:
    """At least 0 above a wavy line and inside a circle."""
    a, b = x[..., 0], x[..., 1]
    wave = a + 2 * b + np.sin(2 * np.pi * (a**2 - 2 * b)) / 2 - 1.5
    return np.asarray(np.minimum(wave, 1.5 - a**2 - b**2))
