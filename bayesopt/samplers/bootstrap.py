"""The bootstrap with a random prior: perturb the problem, then solve it.

After Russo et al., A Tutorial on Thompson Sampling (2018), section 5.
"""

import numpy as np
from numpy.random import Generator

from bayesopt.arrays import Array
from bayesopt.numerics import numerics
from bayesopt.samplers.mode import find_mode
from bayesopt.samplers.target import Resamplable, Target

MATRIX_ENTRIES = 2_000_000  # of curvature held at once: every draw may need its own matrix


@numerics()
def bootstrap(target: Target, count: int, rng: Generator) -> Array:
    """x = argmax likelihood(resampled data | x) prior(x; centred on a draw from the prior).

    Exact on Gaussian targets. Resampling alone would leave no spread where there are no data.
    """
    if not isinstance(target, Resamplable):
        raise TypeError(
            f"{type(target).__name__} has no resampled(count, rng): use another sampler."
        )
    shape = target.start.shape
    draws = np.empty((count, *shape))
    at_once = max(1, MATRIX_ENTRIES // (target.start.size * shape[-1]))
    for part in np.split(draws, range(at_once, count, at_once)):
        part[:] = find_mode(target.resampled(len(part), rng)).point
    return draws
