"""Checks on the plain values that users hand in."""

import math
from collections.abc import Mapping
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

from tuners.errors import TunerError, unknown


def number(value: object, what: str) -> float:
    """Any real number, NaN and infinities included, as a Python float."""
    if getattr(value, "ndim", None) == 0:  # a NumPy or tensor scalar
        value = value.item()  # type: ignore[attr-defined]
    if not isinstance(value, Real | Decimal):  # database drivers give Decimals
        raise TunerError(f"{what} must be a number, not {value!r}.")
    try:
        return float(value)
    except (OverflowError, ValueError):
        raise TunerError(f"{what} is too large; use a smaller unit.") from None


def finite(value: object, what: str, low: float = -math.inf, high: float = math.inf) -> float:
    result = number(value, what)
    if isinstance(value, bool) or not math.isfinite(result):
        raise TunerError(f"{what} must be a finite number, not {value!r}.")
    if not low <= result <= high:
        allowed = f"at least {low:.15g}" if result < low else f"at most {high:.15g}"
        raise TunerError(f"{what} must be {allowed}, not {value}.")
    return result


def whole(value: object, what: str, low: float = -math.inf, high: float = math.inf) -> int:
    result = finite(value, what, low, high)
    if not result.is_integer():
        raise TunerError(f"{what} must be a whole number, not {value}.")
    return int(value) if isinstance(value, Integral) else int(result)


def text(value: object, what: str) -> str:
    if not isinstance(value, str) or not value.strip():
        raise TunerError(f"{what} must be some text, not {value!r}.")
    return str(value)


def mapping(value: object, what: str, example: str) -> Mapping[Any, Any]:
    if not isinstance(value, Mapping):
        raise TunerError(f"{what} must be a mapping such as {example}, not {value!r}.")
    return value


def only_keys(given: Mapping[Any, Any], allowed: Any, kind: str) -> None:
    for key in given:
        if key not in allowed:
            raise unknown(kind, key, allowed)
