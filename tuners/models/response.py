"""How one metric responds to the parameters: what every piece of advice reads of a model."""

from abc import ABC, abstractmethod

import numpy as np
from numpy.random import Generator

from bayesopt.arrays import Array
from tuners.models.levels import Level


class Response(ABC):
    """Values are in the metric's own units, on an average day, once any novelty has worn off."""

    @property
    def level(self) -> Level | None:
        """The control's, where there is one."""
        return None

    @abstractmethod
    def moments(self, points: Array) -> tuple[Array, Array]:
        """A mean and a standard deviation, on a scale of the model's own where more is better."""

    @abstractmethod
    def interval(self, points: Array) -> Array:
        """The estimate and its 90% interval: rows mean, low, high."""

    @abstractmethod
    def draws(self, points: Array, count: int, rng: Generator) -> Array:
        """`count` joint draws, (count, m)."""

    def merit(self, points: Array) -> Array:
        """What "best" means everywhere: the mean, less half a standard deviation."""
        mean, deviation = self.moments(points)
        return np.asarray(mean - deviation / 2)
