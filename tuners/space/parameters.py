"""The kinds of parameter that a study can tune."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, asdict, dataclass, fields
from typing import Any, TypeAlias

import numpy as np

from tuners.checking import finite, mapping, only_keys, text, whole
from tuners.errors import TunerError, unknown

MOST_NESTING = 8
MOST_COORDINATES = 2000  # of a whole space
UNUSUAL = ("max_step", "when")  # shown and stored only where they are set

When: TypeAlias = Mapping[str, Any]  # by parent, the values at which a parameter is active


class _Brief:
    def __repr__(self) -> str:
        said = {k: x for k, x in vars(self).items() if x or k not in UNUSUAL}
        return f"{type(self).__name__}({', '.join(f'{k}={x!r}' for k, x in said.items())})"


@dataclass(frozen=True, repr=False)
class Float(_Brief):
    """A real number from `low` to `high`, both included.

    Args:
        low: The least value.
        high: The largest value.
        log: Search by ratios, as suits a learning rate.
        step: Take only low, low + step, and so on.
        max_step: How far a proposal may lie from the control, or from an arm already served.
        when: The values of other parameters at which this one is active, such as
            {"model": ["svc"]}. Elsewhere it is absent from a trial's params.
    """

    low: float
    high: float
    log: bool = False
    step: float | None = None
    _: KW_ONLY
    max_step: float | None = None
    when: When | None = None

    def __post_init__(self) -> None:
        _settle_range(self, finite)


@dataclass(frozen=True, repr=False)
class Int(_Brief):
    """A whole number from `low` to `high`, both included.

    Args:
        low: The least value.
        high: The largest value.
        log: Search by ratios, as suits a number of units.
        step: Take only low, low + step, and so on.
        max_step: How far a proposal may lie from the control, or from an arm already served.
        when: The values of other parameters at which this one is active, as for `Float`.
    """

    low: int
    high: int
    log: bool = False
    step: int = 1
    _: KW_ONLY
    max_step: int | None = None
    when: When | None = None

    def __post_init__(self) -> None:
        whole(self.step, "Int: step")
        _settle_range(self, whole)


@dataclass(frozen=True, repr=False)
class Choice(_Brief):
    """One of some unordered values.

    Args:
        choices: The values, which may be None, booleans, numbers, text, or tuples of those.
        when: The values of other parameters at which this one is active, as for `Float`.
    """

    choices: Sequence[Any]
    _: KW_ONLY
    when: When | None = None

    def __post_init__(self) -> None:
        _settle_when(self)
        if any(isinstance(choice, list) for choice in _listed(self.choices, "Choice")):
            raise TunerError("Choice: a list would not come back from storage; write a tuple.")
        choices = tuple(plain(choice) for choice in self.choices)
        if len({repr(choice) for choice in choices}) < len(choices):
            raise TunerError(f"Choice: {list(choices)} repeats a value; list each once.")
        object.__setattr__(self, "choices", choices)


@dataclass(frozen=True, repr=False)
class Simplex(_Brief):
    """Shares that sum to 1. Its value is a dict of them by name.

    Args:
        names: The names of the shares.
        low: The least value of any of them, by name.
        when: The values of other parameters at which this one is active, as for `Float`.
    """

    names: Sequence[str]
    low: Mapping[str, float] | None = None
    _: KW_ONLY
    when: When | None = None

    def __post_init__(self) -> None:
        _settle_when(self)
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
    spec = {k: x for k, x in asdict(parameter).items() if x or k not in UNUSUAL}
    return {"type": type(parameter).__name__.lower(), **spec}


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


def _settle_when(parameter: Parameter) -> None:
    what, when = f"{type(parameter).__name__}: when", {}
    given = {} if parameter.when is None else parameter.when
    for parent, values in mapping(given, what, "{'model': ['svc']}").items():
        if isinstance(values, set | frozenset):
            values = sorted(values, key=repr)
        listed = values if isinstance(values, list | tuple | range | np.ndarray) else [values]
        what_parent = f"{what}[{text(parent, f'{what}: a parent')!r}]"
        when[parent] = tuple(plain(value) for value in _listed(listed, what_parent))
    object.__setattr__(parameter, "when", when or None)


def _settle_range(parameter: Float | Int, convert: Any) -> None:
    kind = type(parameter).__name__
    _settle_when(parameter)
    for name in ("low", "high", "step", "max_step"):
        value = getattr(parameter, name)
        if name in ("low", "high") or value is not None:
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
    if parameter.max_step is None:
        return
    if parameter.max_step <= 0 or parameter.max_step < (step or 0):
        least = f"at least step ({step})" if step else "above 0"
        raise TunerError(f"{kind}: max_step must be {least}, not {parameter.max_step}.")
    if parameter.when:
        raise TunerError(
            f"{kind}: max_step cannot go with when, since an inactive parameter has no value to "
            "step from. Drop one of them."
        )
