"""The Laplace approximation: a Gaussian fitted at the mode (Russo et al., 2018, section 5)."""

from numpy.random import Generator

from bayesopt.arrays import Array
from bayesopt.numerics import numerics
from bayesopt.samplers.mode import find_mode
from bayesopt.samplers.target import Target


@numerics()
def laplace(target: Target, count: int, rng: Generator) -> Array:
    """x ~ N(mode, H^-1), with H the curvature at the mode. Blind to skew."""
    mode = find_mode(target)
    return mode.unwhiten(rng.standard_normal((count, *mode.point.shape)))
