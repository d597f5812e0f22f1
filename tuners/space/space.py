"""Named parameters, and their place in the unit cube where methods work."""

import math
from collections.abc import Hashable, Mapping, Sequence
from itertools import accumulate
from typing import Any, TypeAlias

import numpy as np

from bayesopt.arrays import Array
from tuners.checking import mapping, only_keys, text
from tuners.errors import TunerError
from tuners.space.axes import ChoiceAxis, RangeAxis, SimplexAxis, axis_for
from tuners.space.parameters import MOST_COORDINATES, Parameter, Simplex, plain

Params: TypeAlias = dict[str, Any]


class Space:
    """The parameters of a study and its control, if it has one."""

    def __init__(
        self,
        parameters: Mapping[str, Parameter],
        control: Mapping[str, Any] | None = None,
        constraints: Sequence[str] = (),
    ) -> None:
        self.constraints = tuple(constraints)
        self.parameters = dict(mapping(parameters, "The space", "{'w_like': Float(0, 3)}"))
        if not self.parameters:
            raise TunerError("The space is empty; give at least one parameter.")
        for name, parameter in self.parameters.items():
            text(name, "A parameter's name")
            if not isinstance(parameter, Parameter):
                raise TunerError(
                    f"Parameter {name!r} is {parameter!r}; use Float, Int, Choice or Simplex."
                )
        self.axes = {name: axis_for(parameter) for name, parameter in self.parameters.items()}
        self.control = None if control is None else self._checked_control(control)
        if self.control:
            self.axes = {n: axis_for(p, self.control[n]) for n, p in self.parameters.items()}

        *starts, self.dims = accumulate((axis.width for axis in self.axes.values()), initial=0)
        if self.dims > MOST_COORDINATES:
            raise TunerError(
                f"The space has {self.dims} coordinates (one per number, choice and share); "
                f"the limit is {MOST_COORDINATES}. Tune fewer at a time."
            )
        self.columns = {
            name: slice(start, start + axis.width)
            for (name, axis), start in zip(self.axes.items(), starts, strict=True)
        }
        sizes = [axis.size for axis in self.axes.values()]
        self.size = math.inf if math.inf in sizes else math.prod(sizes)
        self.ordered = np.ones(self.dims, dtype=bool)  # false on the coordinates of a Choice
        for name in self._names_of(ChoiceAxis):
            self.ordered[self.columns[name]] = False
        self._decoders = [(n, a.decode, self.columns[n].start) for n, a in self.axes.items()]
        self._choices, self._simplices = self._names_of(ChoiceAxis), self._names_of(SimplexAxis)

    @property
    def flat_names(self) -> list[str]:
        """Every name that `flatten` can give."""
        return list(flatten({n: a.decode([0.5] * a.width, 0) for n, a in self.axes.items()}))

    def encode(self, params: Params) -> list[float]:
        return [x for name, axis in self.axes.items() for x in axis.encode(params[name])]

    def decode(self, point: Array | list[float]) -> Params:
        coordinates = point if isinstance(point, list) else point.tolist()
        return {name: decode(coordinates, start) for name, decode, start in self._decoders}

    def snap(self, points: Array) -> Array:
        """Each point moved to the coordinates of the legal parameters that it stands for."""
        snapped = np.clip(points, 0.0, 1.0)
        for name, axis in self.axes.items():
            if axis.width and (axis.size < math.inf or name in self._simplices):
                snapped[:, self.columns[name]] = axis.snap(snapped[:, self.columns[name]])
        return snapped

    def check(self, params: object, what: str = "params") -> Params:
        """A user's parameters in stored form. Values outside the bounds pass; see `allows`."""
        given = mapping(params, what, "{'w_like': 1.0}")
        only_keys(given, self.axes, f"parameter in {what}")
        if missing := [name for name in self.axes if name not in given]:
            raise TunerError(f"{what} has no value for {', '.join(missing)}; give every one.")
        return {n: axis.check(given[n], f"{what}[{n!r}]") for n, axis in self.axes.items()}

    def carried(self, params: Params, what: str) -> Params:
        """Parameters of an earlier space, checked in this one. A new share was 0."""
        kept = {name: params[name] for name in self.axes}
        for name, parameter in self.parameters.items():
            if isinstance(parameter, Simplex) and isinstance(kept[name], dict):
                shares = {part: share for part, share in kept[name].items() if share}
                kept[name] = dict.fromkeys(parameter.names, 0.0) | shares
        return self.check(kept, what)

    def is_control(self, params: Params) -> bool:
        # Equality alone would take the choice True for the choice 1.
        return params == self.control and all(
            repr(params[name]) == repr(self.control[name]) for name in self._choices
        )

    def allows(self, params: Params) -> bool:
        """Whether the study could have proposed these: within the bounds and on the steps."""
        return all(axis.allows(params[name]) for name, axis in self.axes.items())

    def key(self, params: Params) -> Hashable:
        """Equal for equal parameters."""
        return repr([params[name] for name in self.axes])

    def copy(self, params: Params) -> Params:
        """A copy that shares nothing with the original, with JSON's lists made tuples again."""
        copied = params.copy()
        for name in self._choices:
            copied[name] = plain(copied[name])
        for name in self._simplices:
            copied[name] = copied[name].copy()
        return copied

    def _names_of(self, kind: type) -> list[str]:
        return [name for name, axis in self.axes.items() if isinstance(axis, kind)]

    def _checked_control(self, control: object) -> Params:
        checked = self.check(control, "control")
        for name, axis in self.axes.items():
            # Production may sit between two steps.
            inside = axis.covers if isinstance(axis, RangeAxis) else axis.allows
            if not inside(checked[name]):
                raise TunerError(
                    f"control[{name!r}] is {checked[name]!r}, outside {self.parameters[name]}. "
                    "Widen the parameter or correct the control."
                )
        return checked


def flatten(params: Params) -> Params:
    """One entry per value, for tables: the shares of a Simplex become `name.share`."""
    flat: Params = {}
    for name, value in params.items():
        shares = isinstance(value, dict)
        flat |= {f"{name}.{part}": x for part, x in value.items()} if shares else {name: value}
    return flat
