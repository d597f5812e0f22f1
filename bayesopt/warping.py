"""Monotone maps from a metric's own units to the values that a GP models.

A negative scale turns a metric around, so that for the GP more is always better.
"""

from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np
from scipy.special import expit, logit

from bayesopt.arrays import Array, Mask

LARGEST = 1e305
FARTHEST = 300.0  # a gap beyond this many typical gaps is simply very bad
GULF = 1e6  # gaps beyond a jump by this factor are outliers, even if they are the majority


class Warp(Protocol):
    def forward(self, values: Array, /) -> Array: ...

    def backward(self, warped: Array, /) -> Array: ...


@dataclass(frozen=True)
class LogTails:
    """z = (value - centre) / scale up to `edge` on each side, and logarithmic beyond.

    Ordinary values keep their arithmetic, and any other, even an infinite one, stays in range.
    """

    centre: float
    scale: float
    edge: float

    def forward(self, values: Array) -> Array:
        z = self._standardised(values)
        straight = np.clip(z, -self.edge, self.edge)
        return np.asarray(straight + np.sign(z) * np.log1p(np.abs(z - straight)))

    def backward(self, warped: Array) -> Array:
        straight = np.clip(warped, -self.edge, self.edge)
        z = straight + np.sign(warped) * np.expm1(np.abs(warped - straight))
        return np.asarray(np.clip(self.centre + self.scale * z, -LARGEST, LARGEST))

    def slope(self, values: Array) -> Array:
        """|d forward / d value|: it carries standard errors across."""
        excess = np.maximum(np.abs(self._standardised(values)) - self.edge, 0)
        return np.asarray(1 / (1 + excess) / abs(self.scale))

    def _standardised(self, values: Array) -> Array:
        return np.clip((values - self.centre) / self.scale, -1e100, 1e100)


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

    def is_farthest(self, values: Array) -> Mask:
        """Where the map has stopped telling values apart."""
        return self._gaps(values) >= FARTHEST

    def _gaps(self, values: Array) -> Array:
        return np.minimum((self.best - values) / self.typical_gap, FARTHEST)
