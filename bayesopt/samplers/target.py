"""What a sampler may know of a posterior. Any object with these members will do.

Points have shape (..., dims), and every method broadcasts over the leading axes. One target may
be a *stack* of independent problems, such as a bandit's arms: then `start` is (*stack, dims).
"""

from typing import Protocol, runtime_checkable

from numpy.random import Generator

from bayesopt.arrays import Array


class Target(Protocol):
    """A smooth density with one mode, on the whole of R^dims."""

    @property
    def start(self) -> Array:
        """Where the search for the mode begins, (dims,). A recent mode saves time."""

    def log_density(self, x: Array, /) -> Array:
        """log p(x), up to a constant, (...)."""

    def gradient(self, x: Array, /) -> Array:
        """The gradient of log p, (..., dims)."""

    def curvature(self, x: Array, /) -> Array:
        """The negative Hessian of log p, or a positive definite stand-in, (..., dims, dims).

        Leading axes along which it is constant may be left out.
        """


@runtime_checkable
class Conjugate(Target, Protocol):
    """What `exact` needs."""

    def draw(self, count: int, rng: Generator, /) -> Array:
        """Draws in closed form, (count, dims)."""


@runtime_checkable
class Resamplable(Target, Protocol):
    """What `bootstrap` needs."""

    def resampled(self, count: int, rng: Generator, /) -> Target:
        """A stack of `count` targets, each with resampled data and its prior moved to a draw."""


@runtime_checkable
class Divisible(Target, Protocol):
    """What lets `langevin` take minibatch gradients."""

    @property
    def readings(self) -> int:
        """How many terms the log likelihood has."""

    def minibatch(self, size: int, rng: Generator, /) -> Target:
        """The target on `size` random readings, weighted to stand for them all."""
