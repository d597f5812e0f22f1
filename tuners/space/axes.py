"""How each kind of parameter lies in the unit cube.

`encode` and `decode` take one value and are plain Python, because population methods call them
once per evaluation. `snap` takes many points at once, because models score thousands.
"""

import json
import math
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple, Protocol

import numpy as np

from bayesopt.arrays import Array
from tuners.checking import finite, mapping, only_keys, whole
from tuners.errors import TunerError
from tuners.space.parameters import Choice, Float, Int, Parameter, Simplex, plain

KNEE = 0.25  # in a control study, weights above this share of the control's are compared by ratio
SHARE_UNITS = 10**6  # shares are whole millionths, so they still sum to 1 once printed


class Span(NamedTuple):
    """The values of one number. A step of 0 means any between the two ends."""

    low: float
    high: float
    step: float


class Axis(Protocol):
    width: int  # coordinates taken; a fixed value takes none
    size: float  # distinct values, or infinity
    rest: list[float]  # the coordinates of an inactive parameter: central, and always the same

    def encode(self, value: Any) -> list[float]: ...

    def decode(self, point: Sequence[float], start: int) -> Any:
        """The value that the coordinates from `start` onwards stand for."""

    def snap(self, block: Array) -> Array:
        """`encode(decode(row))` for each row of a (count, width) block."""

    def check(self, value: Any, what: str) -> Any:
        """The value in its stored form. It may lie outside the bounds."""

    def allows(self, value: Any) -> bool:
        """Whether `decode` could give this checked value."""


def axis_for(parameter: Parameter, control: Any = None) -> Axis:
    if isinstance(parameter, Choice):
        return ChoiceAxis(parameter)
    if isinstance(parameter, Simplex):
        return SimplexAxis(parameter)
    return RangeAxis(parameter, control)


class RangeAxis:
    """One coordinate: linear, logarithmic, or asinh(value / knee) around a control.

    Ranking weights act through their ratios, yet may be zero or negative: asinh is linear near
    zero and logarithmic beyond. Each step owns an equal cell, so the ends get a fair share.
    """

    def __init__(self, parameter: Float | Int, control: float | None) -> None:
        self.parameter = parameter
        self.low, self.top, self.step = parameter.low, parameter.high, parameter.step
        self.size = 1 if self.low == self.top else math.inf
        if self.step:
            low, high, step = (Decimal(repr(x)) for x in (self.low, self.top, self.step))
            self.size = (
                int((Fraction(high) - Fraction(low)) / Fraction(step) + Fraction(1, 10**9)) + 1
            )
            self.digits = -min(int(x.as_tuple().exponent) for x in (low, step))
            self.top = self.at_step(int(self.size) - 1)
        self.width = int(self.size > 1)
        self.rest = [0.5] * self.width
        self.log = parameter.log
        curved = control and not (self.log or isinstance(parameter, Int))
        self.knee = max(KNEE * abs(control or 0), (self.top - self.low) / 200) if curved else 0.0
        self.straight = not (self.log or self.knee)
        margin = (self.step or 0) / 2
        bottom = max(self.low - margin, self.low / 2) if self.log else self.low - margin
        self.origin = float(self._bend(bottom))
        self.span = float(self._bend(self.top + margin)) - self.origin or 1.0
        # Counted from `low`, since a float cannot tell 10**18 from the next whole number.
        self.counted = self.straight and bool(self.step)

    def encode(self, value: float) -> list[float]:
        if self.counted and self.width:
            return [((value - self.low) / (self.step or 1) + 0.5) / self.size]
        bent = value if self.straight else float(self._bend(value))
        return [(bent - self.origin) / self.span] if self.width else []

    def decode(self, point: Sequence[float], start: int) -> float:
        place = point[start] if self.width else 0.0
        if place <= 0.0:
            return self.low
        if place >= 1.0:
            return self.top
        if self.counted:
            return self.at_step(int(place * self.size))
        value = self.origin + place * self.span
        if not self.straight:
            value = float(self._unbend(value))
        if self.step:
            value = self.on_step(value)
        return self.low if value < self.low else self.top if value > self.top else value

    def snap(self, block: Array) -> Array:
        if not self.step:
            return block
        if self.counted:
            size = float(self.size)
            return np.asarray((np.minimum(np.floor(block * size), size - 1) + 0.5) / size)
        steps = np.rint((self._unbend(self.origin + block * self.span) - self.low) / self.step)
        values = self.low + np.clip(steps, 0, self.size - 1.0) * self.step
        return np.asarray((self._bend(values) - self.origin) / self.span)

    def values(self, block: Array) -> Array:
        """`decode` for each row of a block, as a column."""
        if not self.width:
            return np.full((len(block), 1), float(self.low))
        values = self._unbend(self.origin + block * self.span)
        if self.step:
            values = self.low + np.rint((values - self.low) / self.step) * self.step
            values = values.round(min(self.digits, 300))
        return np.asarray(values.clip(self.low, self.top))

    def coordinates(self, values: Array) -> Array:
        """The inverse of `values`."""
        return np.asarray((self._bend(values) - self.origin) / self.span)[:, : self.width]

    def within(self, least: float, most: float) -> tuple[float, float]:
        """The lowest and the highest value between these two."""
        if not self.step:
            return max(self.low, least), min(self.top, most)
        first = math.ceil((max(self.low, least) - self.low) / self.step - 1e-9)
        last = math.floor((min(self.top, most) - self.low) / self.step + 1e-9)
        return self.at_step(first), self.at_step(last)

    def narrowed(self, least: float, most: float, control: float | None) -> "RangeAxis":
        """The axis for a part of the range, so that the cube is spent on what constraints allow."""
        margin = 1e-6 * (self.step or 0)  # for the error of the solver that found the part
        low, high = self.within(least - margin, most + margin)
        bounds: dict[str, Any] = {"low": min(low, high), "high": max(low, high)}
        return RangeAxis(replace(self.parameter, **bounds), control)

    def check(self, value: Any, what: str) -> float:
        result = (whole if isinstance(self.parameter, Int) else finite)(value, what)
        if self.log and result <= 0:
            raise TunerError(f"{what} is {value}, but a log range holds only values above 0.")
        if self.step and self.covers(result):  # 0.1 + 0.2 means the step at 0.3
            nearest = self.on_step(result)
            return nearest if abs(nearest - result) < 1e-9 * self.step else result
        return result

    def allows(self, value: float) -> bool:
        return self.covers(value) and self.on_step(value) == value

    def covers(self, value: float) -> bool:
        return self.low <= value <= self.parameter.high

    def at_step(self, steps: int) -> float:
        value = round(self.low + steps * (self.step or 0), self.digits)
        return min(self.top, value + 0)  # adding 0 turns -0.0 into 0.0

    def on_step(self, value: float) -> float:
        if not self.step:
            return value
        offset = value - self.low
        if type(offset) is int:
            return self.at_step(int((2 * offset + self.step) // (2 * self.step)))
        return self.at_step(round(offset / self.step))

    def _bend(self, value: Any) -> Any:
        if self.log:
            return np.log(value * 1.0)  # NumPy has no logarithm of an integer past 64 bits
        return np.arcsinh(value / self.knee) if self.knee else value

    def _unbend(self, bent: Any) -> Any:
        return np.exp(bent) if self.log else self.knee * np.sinh(bent) if self.knee else bent


class ChoiceAxis:
    """One coordinate per choice, and the largest wins, so that no order is implied."""

    def __init__(self, parameter: Choice) -> None:
        self.choices = parameter.choices
        # By repr, since True == 1 == 1.0 while they are different choices.
        self.positions = {repr(choice): index for index, choice in enumerate(self.choices)}
        self.size: float = len(self.choices)
        self.width = len(self.choices) if self.size > 1 else 0
        self.rest = [1 / self.size] * self.width

    def encode(self, value: Any) -> list[float]:
        coordinates = [0.0] * self.width
        if self.width and self.allows(value):
            coordinates[self.positions[repr(value)]] = 1.0
        return coordinates

    def decode(self, point: Sequence[float], start: int) -> Any:
        block = point[start : start + self.width]
        return self.choices[block.index(max(block)) if block else 0]

    def snap(self, block: Array) -> Array:
        return np.asarray(block.argmax(axis=1)[:, None] == np.arange(self.width), dtype=float)

    def check(self, value: Any, what: str) -> Any:
        try:
            value = plain(value)
        except TunerError:
            raise TunerError(f"{what} is {value!r}; use one of {list(self.choices)}.") from None
        if self.allows(value) or isinstance(value, bool):
            return value
        if isinstance(value, str):
            spelt = [c for c in self.choices if _spells(value, c)]
            return spelt[0] if len(spelt) == 1 else self._closest(value, spelt)
        equals = (c for c in self.choices if c == value and not isinstance(c, bool))
        return next(equals, value)

    def allows(self, value: Any) -> bool:
        return repr(value) in self.positions

    @staticmethod
    def _closest(written: str, spelt: list[Any]) -> Any:
        """Among 1 and 1.0, say, the one that prints as it was written; or else the text itself."""
        return next((choice for choice in spelt if str(choice) == written.strip()), written)


class SimplexAxis:
    """One coordinate u per share, with the free part of the shares proportional to -log(1 - u).

    Normalised exponentials are uniform on the simplex, so a uniform cube gives uniform shares.
    """

    def __init__(self, parameter: Simplex) -> None:
        self.names = parameter.names
        self.least = np.array([(parameter.low or {}).get(name, 0.0) for name in self.names])
        self.floors = np.ceil(self.least * SHARE_UNITS - 1e-6)
        self.free = SHARE_UNITS - self.floors.sum()
        if self.free < 0:  # three least shares of 1/3 each cannot all be rounded up
            self.least -= 1 / SHARE_UNITS
        self.size = math.inf if len(self.names) > 1 and self.free > 0 else 1
        self.width = len(self.names) if self.size > 1 else 0
        self.rate = min(0.7 * len(self.names), 3.0)
        self.rest = [-math.expm1(-self.rate / len(self.names))] * self.width

    def encode(self, value: dict[str, float]) -> list[float]:
        shares = np.array([[value.get(name, 0.0) for name in self.names]])
        return list(self.coordinates(shares)[0].tolist())

    def decode(self, point: Sequence[float], start: int) -> dict[str, float]:
        block = np.array(point[start : start + self.width])
        return dict(zip(self.names, self.values(block[None])[0].tolist(), strict=True))

    def values(self, block: Array) -> Array:
        """`decode` for each row of a block, with a column for each share."""
        block = block if self.width else np.full((len(block), len(self.names)), 0.5)
        # Rounding the running total, not each share, keeps the sum exact.
        totals = np.rint(np.cumsum(self._free_shares(block), axis=1) * self.free)
        return np.asarray((self.floors + np.diff(totals, prepend=0)) / SHARE_UNITS)

    def coordinates(self, values: Array) -> Array:
        """The inverse of `values`."""
        free_shares = np.maximum((values * SHARE_UNITS - self.floors) / (self.free or 1), -1.0)
        return np.asarray(-np.expm1(-self.rate * free_shares))[:, : self.width]

    def spans(self) -> dict[str, Span]:
        """The values of each share."""
        lows = self.floors / SHARE_UNITS if self.width else self.values(np.empty((1, 0)))[0]
        free = float(self.free) / SHARE_UNITS if self.width else 0.0
        pairs = zip(self.names, lows.tolist(), strict=True)
        return {name: Span(low, low + free, 1 / SHARE_UNITS) for name, low in pairs}

    def snap(self, block: Array) -> Array:
        return np.asarray(-np.expm1(-self.rate * self._free_shares(block)))

    def check(self, value: Any, what: str) -> dict[str, float]:
        given = mapping(value, what, "{'a': 0.7, 'b': 0.3}")
        only_keys(given, self.names, "share")
        shares = {name: finite(given.get(name), f"{what}[{name!r}]", 0) for name in self.names}
        if abs(sum(shares.values()) - 1) > 1e-6:
            raise TunerError(f"{what} sums to {sum(shares.values()):g}; make the shares sum to 1.")
        return shares

    def allows(self, value: dict[str, float]) -> bool:
        shares = np.array([value.get(name, -1.0) for name in self.names])
        return len(value) == len(self.names) and bool((shares >= self.least - 1e-12).all())

    @staticmethod
    def _free_shares(block: Array) -> Array:
        weights = -np.log1p(-np.clip(block, 1e-12, 1 - 1e-6))
        return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


def _spells(written: str, choice: Any) -> bool:
    """Whether this is how Python, JSON or a spreadsheet writes a choice."""
    if isinstance(choice, str):
        return written.strip() == choice
    if type(choice) in (int, float):
        try:
            return bool(float(written) == choice)
        except ValueError:
            return False
    forms = ("".join(form.lower().split()) for form in (written, str(choice), json.dumps(choice)))
    return next(forms) in forms
