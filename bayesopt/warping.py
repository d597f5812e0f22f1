"""Monotone maps from a metric's own units to the values that a GP models.

A negative scale turns a metric around, so that for the GP more is always better.
"""

from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np
from scipy.special import expit, logit

from bayesopt.arrays import Array

FARTHEST = 300.0  # a gap beyond this many typical gaps is simply very bad
GULF = 1e6  # gaps beyond a jump by this factor are outliers, even if they are the majority


class Warp(Protocol):
    def forward(self, values: Array, /) -> Array: ...

    def backward(self, warped: Array, /) -> Array: ...


@dataclass(frozen=True)
class Tamed:
    """(value - centre) / scale down to -edge, and logarithmic below that.

    One bucket that fell off a cliff then does not flatten the differences between the others.
    """

    centre: float
    scale: float
    edge: float

    def forward(self, values: Array) -> Array:
        straight = np.maximum((values - self.centre) / self.scale, -self.edge)
        return np.asarray(straight - np.log1p(self._excess(values)))

    def backward(self, warped: Array) -> Array:
        excess = np.expm1(np.maximum(-warped - self.edge, 0))
        return np.asarray(self.centre + self.scale * (np.maximum(warped, -self.edge) - excess))

    def slope(self, values: Array) -> Array:
        return 1 / (abs(self.scale) * (1 + self._excess(values)))

    def _excess(self, values: Array) -> Array:
        return np.clip((self.centre - values) / self.scale - self.edge, 0, FARTHEST)


@dataclass(frozen=True)
class LogOdds:
    """From a rate to (its log odds - centre) / scale."""

    centre: float
    scale: float

    def forward(self, rates: Array) -> Array:
        return np.asarray((logit(np.clip(rates, 1e-12, 1 - 1e-12)) - self.centre) / self.scale)

    def backward(self, warped: Array) -> Array:
        return np.asarray(expit(self.centre + self.scale * warped))


@dataclass(frozen=True)
class LogGap:
    """-bend * log(1 + u / bend), standardised, where u is the gap to the best in typical gaps.

    It spends the model's resolution near the best value and tames the bad tail. The smaller
    `bend`, the stronger it is. Beyond the best it goes on in a straight line.
    """

    best: float
    typical_gap: float
    bend: float
    centre: float = 0.0
    scale: float = 1.0

    @classmethod
    def of(cls, values: Array, bend: float, sign: int = 1) -> Self:
        """Fitted to these values, of which the largest `sign * value` is the best."""
        best = float(values[np.argmax(sign * values)])
        gaps = np.sort(np.abs(best - values[values != best]))
        jumps = np.flatnonzero((gaps[1:] > GULF * gaps[:-1]) & (gaps[:-1] > abs(best) / GULF))
        if len(jumps := jumps[jumps >= max(1, len(gaps) // 5)]):
            gaps = gaps[: jumps[0] + 1]
        # The lower median, so that it is an ordinary gap even if half the values are outliers.
        typical = float(gaps[(len(gaps) - 1) // 2]) if len(gaps) else abs(best) or 1.0
        raw = cls(best, sign * typical, bend)
        warped = raw.forward(values)
        return replace(raw, centre=warped.mean(), scale=warped.std() or 1.0)

    def forward(self, values: Array) -> Array:
        gaps = self._gaps(values)
        bent = self.bend * np.log1p(np.maximum(gaps, 0) / self.bend) + np.minimum(gaps, 0)
        return (-bent - self.centre) / self.scale

    def backward(self, warped: Array) -> Array:
        bent = -(self.centre + self.scale * warped)
        gaps = self.bend * np.expm1(np.maximum(bent, 0) / self.bend) + np.minimum(bent, 0)
        return self.best - self.typical_gap * gaps

    def slope(self, values: Array) -> Array:
        """|d forward / d value|: it carries standard errors across, and is the Jacobian."""
        flattening = 1 + np.maximum(self._gaps(values), 0) / self.bend
        return 1 / (flattening * abs(self.typical_gap) * self.scale)

    def _gaps(self, values: Array) -> Array:
        return np.minimum((self.best - values) / self.typical_gap, FARTHEST)
