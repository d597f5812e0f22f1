"""Whether readings scatter as much as their standard errors say."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from tuners.core.periods import Noisy


def pooled(readings: list[Noisy]) -> Noisy:
    """The mean weighted by precision, and its error."""
    least = min(reading.error for reading in readings)
    weights = [(least / reading.error) ** 2 for reading in readings]
    mean = sum(weight * each.mean for weight, each in zip(weights, readings, strict=True))
    return Noisy(mean / sum(weights), least / math.sqrt(sum(weights)))


class Scatter(NamedTuple):
    """Cochran's Q, summed over sets of readings: chi-squared if each set has one true value."""

    squares: float
    freedom: int

    @classmethod
    def within(cls, sets: Iterable[Iterable[Noisy | None]]) -> "Scatter":
        squares, freedom = 0.0, 0
        for given in sets:
            if readings := [reading for reading in given if reading]:
                centre = pooled(readings).mean
                squares += sum(z * z for z in ((r.mean - centre) / r.error for r in readings))
                freedom += len(readings) - 1
        return cls(squares, freedom)

    @property
    def ratio(self) -> float:
        """The scatter that is seen, over the scatter that the errors imply."""
        return math.sqrt(self.squares / self.freedom) if self.freedom else 1.0

    @property
    def chance(self) -> float:
        """At most this chance of a ratio as far from 1, by Chernoff: (r exp(1 - r)) ** (k / 2).

        The bound errs towards silence, and spares `tuners tell` the import of SciPy.
        """
        r = min(self.ratio * self.ratio, 1e6)
        return float((r * math.exp(1 - r)) ** (self.freedom / 2))
