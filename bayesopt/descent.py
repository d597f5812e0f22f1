"""A few steps of L-BFGS-B, for problems that are solved again at every ask."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from bayesopt.arrays import Array


class _Enough(Exception):
    pass


def descend(
    loss: Callable[[Array], tuple[float, Array]],
    start: Array,
    bounds: tuple[Array, Array],
    evaluations: int,
) -> tuple[Array, float]:
    """The best point seen in so many evaluations of the loss and its gradient, and its loss.

    SciPy's own limit is checked only between line searches, and it reports success after an inf.
    """
    from scipy.optimize import fmin_l_bfgs_b  # slow to import, and `tell` never needs it

    best, least, left = start, np.inf, evaluations

    def counted(point: Array) -> tuple[float, Array]:
        nonlocal best, least, left
        value, gradient = loss(point)
        if value < least:
            best, least = point.copy(), value
        left -= 1
        if not left or not np.isfinite(value):
            raise _Enough
        return value, gradient

    with suppress(_Enough):
        pairs = np.column_stack(bounds).tolist()
        fmin_l_bfgs_b(counted, start, bounds=pairs, factr=1e11, pgtol=0.01)
    return best, float(least)
