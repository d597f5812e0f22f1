"""The kinds of parameter that a study can tune."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any, TypeAlias

import numpy as np

from tuners.checking import finite, mapping, only_keys, text, whole
from tuners.errors import TunerError, unknown

MOST_NESTING = 8
MOST_COORDINATES = 2000  # of a whole space


@dataclass(frozen=True)
class Float:
    """A real number from `low` to `high`, both included. With `step`: low, low + step, ..."""

    low: float
    high: float
    log: bool = False
    step: float | None = None

    def __post_init__(self) -> None:
        _settle_range(self, finite)


@dataclass(frozen=True)
class Int:
    """A whole number from `low` to `high`, both included."""

    low: int
    high: int
    log: bool = False
    step: int = 1

    def __post_init__(self) -> None:
        whole(self.step, "Int: step")
        _settle_range(self, whole)


@dataclass(frozen=True)
class Choice:
    """One of some unordered values: None, booleans, numbers, text, or tuples of those."""

    choices: Sequence[Any]

    def __post_init__(self) -> None:
        if any(isinstance(choice, list) for choice in _listed(self.choices, "Choice")):
            raise TunerError("Choice: a list would not come back from storage; write a tuple.")
        choices = tuple(plain(choice) for choice in self.choices)
        if len({repr(choice) for choice in choices}) < len(choices):
            raise TunerError(f"Choice: {list(choices)} repeats a value; list each once.")
        object.__setattr__(self, "choices", choices)


@dataclass(frozen=True)
class Simplex:
    """Shares that sum to 1, as a dict by name. `low` gives the least share of any of them."""

    names: Sequence[str]
    low: Mapping[str, float] | None = None

    def __post_init__(self) -> None:
        names = tuple(text(name, "Simplex: a name") for name in _listed(self.names, "Simplex"))
        if len(set(names)) < len(names):
            raise TunerError(f"Simplex: {list(names)} repeats a name; list each once.")
        given = mapping({} if self.low is None else self.low, "Simplex: low", "{'a': 0.2}")
        only_keys(given, names, "share")
        low = {name: finite(least, f"Simplex: low[{name!r}]", 0) for name, least in given.items()}
        if math.fsum(low.values()) > 1:
            raise TunerError(f"Simplex: the least shares {low} sum to more than 1; lower them.")
        object.__setattr__(self, "names", names)
        object.__setattr__(self, "low", low or None)


Parameter: TypeAlias = Float | Int | Choice | Simplex
KINDS: dict[str, type[Parameter]] = {
    "float": Float,
    "int": Int,
    "choice": Choice,
    "simplex": Simplex,
}


def plain(value: Any, depth: int = 0) -> Any:
    """A choice in the form that survives storage."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, tuple | list) and depth < MOST_NESTING:
        return tuple(plain(item, depth + 1) for item in value)
    if isinstance(value, tuple | list):
        raise TunerError(f"Choice: a value is nested over {MOST_NESTING} deep; flatten it.")
    if value is None or type(value) in (bool, int, str):
        return value
    if type(value) is float and math.isfinite(value):
        return value
    raise TunerError(
        f"Choice: {value!r} cannot be stored. Use None, booleans, finite numbers, text or tuples "
        "of those, and look other objects up by name in your objective."
    )


def parameter_to_json(parameter: Parameter) -> dict[str, Any]:
    return {"type": type(parameter).__name__.lower(), **asdict(parameter)}


def parameter_from_json(spec: Mapping[str, Any], also: Sequence[str] = ()) -> Parameter:
    """Without a `type`, the keys tell: `choices`, `names`, or else a Float.

    `also` are keys that the caller has taken out, and that a misspelt one may have meant.
    """
    settings = dict(spec)
    implied = "choice" if "choices" in spec else "simplex" if "names" in spec else "float"
    name = str(settings.pop("type", implied)).lower()
    if name not in KINDS:
        raise unknown("type", name, KINDS)
    kind = KINDS[name]
    keys = [field.name for field in fields(kind)]
    only_keys(settings, [*keys, *also], "key")
    for key in keys[: 2 if kind in (Float, Int) else 1]:
        if key not in settings:
            raise TunerError(f"{kind.__name__}: {key} is missing; add it.")
    if isinstance(settings.get("choices"), list):
        settings["choices"] = plain(settings["choices"], depth=-1)
    return kind(**settings)


def _listed(values: Any, kind: str) -> Any:
    ordered = isinstance(values, Sequence) or np.ndim(values) > 0
    if isinstance(values, str | bytes) or not ordered or not len(values):
        raise TunerError(f"{kind} needs a list with at least one entry, not {values!r}.")
    if len(values) > MOST_COORDINATES:
        raise TunerError(f"{kind} takes at most {MOST_COORDINATES} entries; list fewer.")
    return values


def _settle_range(parameter: Float | Int, convert: Any) -> None:
    kind = type(parameter).__name__
    for name in ("low", "high", "step"):
        value = getattr(parameter, name)
        if name != "step" or value is not None:
            object.__setattr__(parameter, name, convert(value, f"{kind}: {name}", -1e300, 1e300))
    low, high, step = parameter.low, parameter.high, parameter.step
    if not isinstance(parameter.log, bool):
        raise TunerError(f"{kind}: log must be true or false, not {parameter.log!r}.")
    if low > high:
        raise TunerError(f"{kind}: low ({low}) is above high ({high}); swap them.")
    if parameter.log and low <= 0:
        raise TunerError(f"{kind}: log needs low above 0, not {low}; raise low or drop log.")
    if step is not None and step <= 0:
        raise TunerError(f"{kind}: step must be above 0, not {step}.")
    if step is not None and (high - low) / step > 1e30:
        raise TunerError(f"{kind}: step ({step}) is too fine for the range; drop it.")
