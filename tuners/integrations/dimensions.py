"""Optuna's distributions as our parameters, and the conditions that its trials reveal.

An Optuna objective declares nothing: it suggests a parameter or it does not. A parameter is taken
to be off at those values of an earlier one with which it has only ever been left out. A wrong guess
mends itself, since the first trial that suggests the parameter there refutes it.
"""

from collections.abc import Mapping
from typing import Any, TypeAlias

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from tuners.errors import TunerError
from tuners.integrations.labels import Labels
from tuners.space import Params
from tuners.space.parameters import Float, Int, Parameter

Ranges: TypeAlias = dict[str, BaseDistribution]
Shape: TypeAlias = dict[str, str]  # the parameters that a trial used, with the values of parents

MOST_VALUES = 32  # of an integer that may switch other parameters on, such as a number of layers


class Dimension:
    """One of Optuna's distributions as a parameter, with the way for values to cross."""

    parameter: Parameter

    def __init__(self, distribution: BaseDistribution) -> None:
        self.distribution, self.labels = distribution, None
        self.listed: list[Any] = []  # its values, if it can be a parent
        match distribution:
            case CategoricalDistribution(choices=choices):
                self.labels = Labels(choices)
                self.parameter = self.labels.choice
                self.listed = list(self.labels.choice.choices)
            case IntDistribution(low=low, high=high, log=log, step=step):
                self.parameter = Int(low, high, log, step)
                if (high - low) // step < MOST_VALUES:
                    self.listed = list(range(low, high + 1, step))
            case FloatDistribution(low=low, high=high, log=log, step=step):
                self.parameter = Float(low, high, log, step)
            case _:
                raise TunerError(f"Cannot search {distribution}; use a float, int or categorical.")

    def ours(self, value: Any) -> Any:
        """A value of Optuna's, as a study stores it."""
        if self.labels:
            return self.labels.choice.choices[int(self.distribution.to_internal_repr(value))]
        return int(value) if isinstance(self.parameter, Int) else float(value)

    def theirs(self, value: Any) -> Any:
        """A stored value, as Optuna's objective expects it."""
        return self.labels.value(value) if self.labels else value


class Branches:
    """Which parameters were suggested together."""

    def __init__(self, dimensions: Mapping[str, Dimension]) -> None:
        self._dimensions = dimensions
        self._shapes: dict[frozenset[tuple[str, str]], tuple[Shape, bool]] = {}

    def note(self, used: Params, whole: bool) -> None:
        """Take in a trial. Unless it is `whole`, it may have ended before it suggested the rest."""
        shape = {name: repr(x) if self._dimensions[name].listed else "" for name, x in used.items()}
        key = frozenset(shape.items())
        if whole or key not in self._shapes:
            self._shapes[key] = shape, whole

    def conditions(self) -> dict[str, dict[str, list[Any]]]:
        """The `when` of each parameter that has one. Parents come earlier, so none is circular."""
        names = list(self._dimensions)
        found = {name: self._when(name, names[:place]) for place, name in enumerate(names)}
        return {name: when for name, when in found.items() if when}

    def _when(self, name: str, earlier: list[str]) -> dict[str, list[Any]]:
        """Greedily, the parents that explain the most trials without this parameter."""
        without = [shape for shape, whole in self._shapes.values() if whole and name not in shape]
        if not without:
            return {}
        using = [shape for shape, _ in self._shapes.values() if name in shape]
        on = {
            parent: values
            for parent in earlier
            if (listed := self._dimensions[parent].listed)
            and None not in (values := {shape.get(parent) for shape in using})
            and not values.isdisjoint(map(repr, listed))
        }
        when = {}
        while without and on:
            left = {p: [shape for shape in without if shape.get(p) in on[p]] for p in on}
            parent = min(on, key=lambda p: (len(left[p]), len(self._dimensions[p].listed)))
            if len(left[parent]) == len(without):
                break
            off = {shape.get(parent) for shape in without} - on.pop(parent)
            when[parent] = [x for x in self._dimensions[parent].listed if repr(x) not in off]
            without = left[parent]
        return when
