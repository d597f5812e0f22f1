"""The dicts of ranges that `SearchCV` is given, as one space with conditions."""

from collections.abc import Mapping
from dataclasses import replace
from pickle import PicklingError
from typing import Any

import joblib
from sklearn.base import clone

from tuners.checking import mapping
from tuners.errors import TunerError
from tuners.integrations.distributions import Range, to_range
from tuners.space import Params, Space
from tuners.space.parameters import Choice, Parameter

FAMILY = "(family)"  # the place of a candidate's dict in the list; no estimator has such a name


class Families:
    """Each dict is a family of candidates, whose ranges are active only within it.

    A range that is the same in several dicts is one parameter, so what is learned carries over.
    """

    def __init__(self, space: object) -> None:
        given = space if isinstance(space, list | tuple) else [space]
        if not given:
            raise TunerError("space is empty; give a dict of ranges by parameter name.")
        self._ranges = [_ranges(each) for each in given]
        self._keys = [self._keys_of(ranges) for ranges in self._ranges]
        self.space: dict[str, Parameter] = {}
        if len(given) > 1 or not self._ranges[0]:  # an empty dict is the estimator as it is
            self.space[FAMILY] = Choice(range(len(given)))
        for ranges, keys in zip(self._ranges, self._keys, strict=True):
            for name, key in keys.items():
                parameter = ranges[name].parameter
                when = {keys.get(n, n): x for n, x in (parameter.when or {}).items()}
                within = [i for i, others in enumerate(self._keys) if others.get(name) == key]
                when |= {FAMILY: within} if len(within) < len(given) else {}
                self.space[key] = replace(parameter, when=when or None)

    @property
    def meaning(self) -> list[Any]:
        """Equal for equal ranges."""
        return [[(n, x.parameter, x.meaning) for n, x in each.items()] for each in self._ranges]

    def settings(self, params: Mapping[str, Any]) -> dict[str, Any]:
        """A trial's parameters, as the estimator takes them."""
        family = params.get(FAMILY, 0)
        ranges, keys = self._ranges[family], self._keys[family]
        return {
            name: ranges[name].value(params[key]) for name, key in keys.items() if key in params
        }

    def check_names(self, estimator: Any) -> None:
        """A misspelt name is refused at once, and not counted as a failure of every candidate."""
        space = Space(self.space)
        for family in range(len(self._ranges)):
            params: Params = space.conditions.active(space.central | {FAMILY: family})
            clone(estimator).set_params(**clone(self.settings(params), safe=False))

    def _keys_of(self, ranges: dict[str, Range]) -> dict[str, str]:
        """The study's name for each range: its own, unless another dict gives that another."""
        keys = {}
        for name, own in ranges.items():
            rivals = {i: each[name] for i, each in enumerate(self._ranges) if name in each}
            same = [i for i, rival in rivals.items() if rival is own or _is_same(rival, own)]
            keys[name] = name if len(same) == len(rivals) else f"{name} (family {same[0]})"
        return keys


def fingerprint(*parts: Any) -> str:
    """A short name that changes with any of the parts, and is the same in every process."""
    try:
        return str(joblib.hash(parts))[:16]
    except (PicklingError, TypeError, AttributeError) as error:
        raise TunerError(
            "With path=, the estimator, the scorers and the data must be picklable, so that a "
            "later fit can be recognised. Define any lambda as a function of a module."
        ) from error


def _ranges(given: object) -> dict[str, Range]:
    ranges = mapping(given, "space", "{'C': loguniform(1e-3, 1e3)}")
    parents = {name for each in ranges.values() for name in getattr(each, "when", None) or ()}
    return {name: to_range(name, each, parent=name in parents) for name, each in ranges.items()}


def _is_same(first: Range, second: Range) -> bool:
    if first.parameter.when or repr(first.parameter) != repr(second.parameter):
        return False
    pairs = zip(first.meaning or (), second.meaning or (), strict=False)
    return len(first.meaning or ()) == len(second.meaning or ()) and all(
        a is b or (isinstance(a, int | float | str | tuple) and repr(a) == repr(b))
        for a, b in pairs
    )
