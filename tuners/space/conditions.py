"""Which parameters are active, given the values of those that they depend on."""

import math
from collections import Counter
from collections.abc import Collection, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np

from bayesopt.arrays import Array, Mask
from tuners.errors import TunerError, unknown
from tuners.space.axes import Axis, SimplexAxis
from tuners.space.parameters import Parameter

MOST_BRANCHES = 10_000


class Conditions:
    """A parameter is active if each parent in its `when` is active and has a listed value."""

    def __init__(self, parameters: Mapping[str, Parameter], axes: Mapping[str, Axis]) -> None:
        self._axes = axes
        # Values go by their repr, since True == 1 while they are different choices.
        self.needs: dict[str, dict[str, dict[str, Any]]] = {}
        self.children: dict[str, list[str]] = {}
        for name, parameter in parameters.items():
            for parent, values in (parameter.when or {}).items():
                self.needs.setdefault(name, {})[parent] = self._listed(name, parent, values)
                self.children.setdefault(parent, []).append(name)
        try:
            TopologicalSorter(self.needs).prepare()
        except CycleError as error:
            circle = " -> ".join(error.args[1])
            raise TunerError(f"The conditions go in a circle, {circle}; drop one `when`.") from None
        self.order = self._parents_first()

    def is_active(self, name: str, active: Mapping[str, Any]) -> bool:
        """`active` holds the values of the active parameters that come earlier in `order`."""
        return all(
            parent in active and repr(active[parent]) in listed
            for parent, listed in self.needs.get(name, {}).items()
        )

    def active(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """These values, less those of inactive parameters."""
        kept = dict(values)
        for name in self.order:
            if name in self.needs and not self.is_active(name, kept):
                kept.pop(name, None)
        return kept

    def activating(self, wanted: Mapping[str, Any], others: Mapping[str, Any]) -> dict[str, Any]:
        """A value for every parameter: the `wanted` ones, and the `others` unless a parent must
        change to make a wanted one active."""
        values = {**others, **wanted}
        options = {name: {repr(value): value} for name, value in wanted.items()}
        for name in reversed(self.order):
            if name not in options:
                continue
            if repr(values[name]) not in options[name]:
                values[name] = next(iter(options[name].values()))
            for parent, listed in self.needs.get(name, {}).items():
                options[parent] = {
                    k: x for k, x in options.get(parent, listed).items() if k in listed
                }
                if not options[parent]:
                    raise TunerError(
                        f"{name!r} is active only where {parent!r} is one of "
                        f"{list(listed.values())}, which the other values rule out. Drop one."
                    )
        return values

    def masks(
        self, points: Array, axes: Mapping[str, Axis], columns: Mapping[str, slice]
    ) -> dict[str, Mask]:
        """For each conditional parameter, at which of these snapped points it is active."""
        masks: dict[str, Mask] = {}
        for name in self.order:
            for parent, listed in self.needs.get(name, {}).items():
                wanted = np.array([axes[parent].encode(x) for x in listed.values()])
                equal = np.abs(points[:, None, columns[parent]] - wanted) < 1e-12
                met = equal.all(axis=2).any(axis=1) & masks.get(parent, True)
                masks[name] = met & masks.get(name, True)
        return masks

    def branches(self, watched: Collection[str] = ()) -> Counter[frozenset[str]]:
        """How many points leave each set of the `watched` parameters inactive.

        A continuous parameter counts as one value.
        """
        ways = Counter({frozenset[str](): 1})
        for name in self.order:
            children, switches = frozenset(self.children.get(name, ())), self._switches(name)
            forgotten = set() if name in watched else {name}
            earlier, ways = ways, Counter()
            for off, count in earlier.items():
                for more, values in {children: 1}.items() if name in off else switches.items():
                    ways[(off | more) - forgotten] += count * values
            if len(ways) > MOST_BRANCHES:
                raise TunerError(
                    f"The conditions combine in over {MOST_BRANCHES:,} ways; use fewer parents."
                )
        return ways

    def _switches(self, name: str) -> Counter[frozenset[str]]:
        """How many of a parameter's values switch off each set of its children."""
        listed = {child: self.needs[child][name] for child in self.children.get(name, ())}
        named, size = {key for keys in listed.values() for key in keys}, self._axes[name].size
        switches = Counter(frozenset(c for c in listed if key not in listed[c]) for key in named)
        switches[frozenset(listed)] += 1 if size == math.inf else int(size) - len(named)
        return +switches

    def _listed(self, name: str, parent: str, values: Collection[Any]) -> dict[str, Any]:
        what = f"The `when` of {name!r}"
        if parent not in self._axes:
            raise TunerError(f"{what}: {unknown('parameter', parent, self._axes)}")
        axis = self._axes[parent]
        if axis.size == math.inf or isinstance(axis, SimplexAxis):
            raise TunerError(
                f"{what} names {parent!r}, whose values cannot be listed. A parent is a Choice, "
                "an Int, or a Float with a step."
            )
        checked = [axis.check(value, f"{what}: {parent}") for value in values]
        for value in checked:
            if not axis.allows(value):
                raise TunerError(f"{what} lists {value!r}, which {parent!r} never is; drop it.")
        return {repr(value): value for value in checked}

    def _parents_first(self) -> list[str]:
        """Depth first, so that `branches` has few open conditions to remember at a time."""
        order: dict[str, None] = {}
        waiting = [name for name in reversed(list(self._axes)) if name not in self.needs]
        while waiting:
            order[name := waiting.pop()] = None
            children = reversed(self.children.get(name, ()))
            waiting += [child for child in children if self.needs[child].keys() <= order.keys()]
        return list(order)
