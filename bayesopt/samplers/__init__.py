"""Five ways to draw from a posterior, each a pure function `(target, count, rng) -> draws`.

The draws have shape (count, dims), or (count, *stack, dims) for a stack of targets. `target.py`
says what a target is, and `bayesopt.targets` holds the usual ones.
"""

from collections.abc import Callable
from typing import TypeAlias

from numpy.random import Generator

from bayesopt.arrays import Array
from bayesopt.samplers.bootstrap import bootstrap
from bayesopt.samplers.exact import exact
from bayesopt.samplers.gibbs import gibbs
from bayesopt.samplers.langevin import langevin
from bayesopt.samplers.laplace import laplace
from bayesopt.samplers.target import Target

Sampler: TypeAlias = Callable[[Target, int, Generator], Array]

SAMPLERS: dict[str, Sampler] = {
    "exact": exact,
    "gibbs": gibbs,
    "laplace": laplace,
    "langevin": langevin,
    "bootstrap": bootstrap,
}

__all__ = ["SAMPLERS", "Sampler", "Target", "bootstrap", "exact", "gibbs", "langevin", "laplace"]
