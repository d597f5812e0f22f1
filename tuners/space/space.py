"""Named parameters, and their place in the unit cube where methods work."""

import math
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import accumulate, islice
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from bayesopt.arrays import Array, Mask
from tuners.checking import mapping, only_keys, text
from tuners.errors import TunerError, unknown
from tuners.space.axes import ChoiceAxis, RangeAxis, SimplexAxis, axis_for
from tuners.space.conditions import Conditions
from tuners.space.listing import walk
from tuners.space.parameters import MOST_COORDINATES, Parameter, Simplex, plain

if TYPE_CHECKING:
    from tuners.space.constraints import Constraints

Params: TypeAlias = dict[str, Any]

MOST_COUNTED = 12_000  # points and dead ends, in counting what the constraints allow


class Space:
    """The parameters of a study, their conditions and constraints, and its control if it has one.

    Params hold the active parameters only. `decode` and `snap` give nothing that `allows` refuses.
    """

    def __init__(
        self,
        parameters: Mapping[str, Parameter],
        control: Mapping[str, Any] | None = None,
        constraints: Sequence[str] | None = (),
    ) -> None:
        self.parameters = dict(mapping(parameters, "The space", "{'w_like': Float(0, 3)}"))
        if not self.parameters:
            raise TunerError("The space is empty; give at least one parameter.")
        for name, parameter in self.parameters.items():
            text(name, "A parameter's name")
            if not isinstance(parameter, Parameter):
                raise TunerError(
                    f"Parameter {name!r} is {parameter!r}; use Float, Int, Choice or Simplex."
                )
        # As they were defined; `axes` are bent around the control, and cut to the constraints.
        self._defined = {name: axis_for(parameter) for name, parameter in self.parameters.items()}
        if (dims := sum(axis.width for axis in self._defined.values())) > MOST_COORDINATES:
            raise TunerError(
                f"The space has {dims} coordinates (one per number, choice and share); "
                f"the limit is {MOST_COORDINATES}. Tune fewer at a time."
            )
        self.conditions = Conditions(self.parameters, self._defined)
        self.constraints = _texts(constraints)
        self.limits: Constraints | None = None
        if self.constraints:
            from tuners.space import constraints as module  # its solvers take long to import

            self.limits = module.Constraints(self.constraints, self._defined, self.conditions)
        self.control = None if control is None else self.check_control(control)
        self._lay_out()

    @cached_property
    def size(self) -> float:
        """How many points there are. Where constraints leave too many to count, an upper bound."""
        if any(axis.size == math.inf for axis in self.axes.values()):
            return math.inf
        if self.limits:
            found = list(islice(self._walk(), MOST_COUNTED))
            if len(found) < MOST_COUNTED:
                return len(found) - found.count(None)
        return self.conditions.branches().total()

    @property
    def flat_names(self) -> list[str]:
        """Every name that `flatten` can give."""
        return list(flatten(self.central))

    @property
    def central(self) -> Params:
        """A middling value for every parameter, active or not."""
        return {name: axis.decode(axis.rest, 0) for name, axis in self.axes.items()}

    def every(self, patience: int | None = None) -> Iterator[Params]:
        """The points of a finite space, until `patience` points and dead ends have been met."""
        return filter(None, islice(self._walk(), patience))

    def encode(self, params: Params) -> list[float]:
        """The coordinates of some parameters."""
        point: list[float] = []
        for name, axis in self.axes.items():
            point += axis.encode(params[name]) if name in params else axis.rest
        return point

    def decode(self, point: Array | list[float]) -> Params:
        """The legal parameters that a point stands for."""
        coordinates = point if isinstance(point, list) else point.tolist()
        params = {name: decode(coordinates, start) for name, decode, start in self._decoders}
        if self.conditions.needs:
            params = self.conditions.active(params)
        if self.limits and self.limits.broken(params):
            return self.limits.mended_params(params)
        return params

    def snap(self, points: Array) -> Array:
        """Each point moved to the coordinates of the legal parameters that it stands for."""
        snapped, active = self._on_steps(points)
        if self.limits:
            self.limits.mend_points(snapped, self.axes, self.columns, active)
        return snapped

    def completed(self, wanted: Params, proposed: Params, point: Array) -> Params:
        """Legal parameters with the `wanted` values. The rest are as `proposed` where they can be,
        and those that were inactive there are read from a point."""
        others = {name: decode(point.tolist(), start) for name, decode, start in self._decoders}
        params = self.conditions.active(self.conditions.activating(wanted, others | proposed))
        return self.limits.mended_params(params, wanted) if self.limits else params

    def meets_constraints(self, points: Array) -> Mask:
        """Whether each point is left where it is by the constraints."""
        return np.asarray((self.snap(points) == self._on_steps(points)[0]).all(axis=1))

    def check(self, params: object, what: str = "params") -> Params:
        """A user's parameters in stored form, less the inactive ones, whatever those were given.

        Values outside the bounds or the constraints pass; see `allows`.
        """
        checked, missing = self._checked(mapping(params, what, "{'w_like': 1.0}"), what)
        if missing:
            raise TunerError(f"{what} has no value for {', '.join(missing)}; give every one.")
        return checked

    def admit(self, params: object, *, to_serve: bool) -> Params:
        """`check` for a new trial. An unknown choice, which no model could place, is refused; and
        so is a broken constraint, if the trial is yet `to_serve`."""
        checked = self.check(params)
        for name, axis in self.axes.items():
            if name in checked and isinstance(axis, ChoiceAxis) and not axis.allows(checked[name]):
                raise unknown(f"choice of {name}", checked[name], map(repr, axis.choices))
        if to_serve:
            self._refuse_broken(checked, "The trial")
        return checked

    def check_control(self, control: object) -> Params:
        """`check` for a control, which must lie within the bounds and meet the constraints."""
        checked = self.check(control, "control")
        for name, value in checked.items():
            axis = self._defined[name]
            # Production may sit between two steps.
            if not (axis.covers(value) if isinstance(axis, RangeAxis) else axis.allows(value)):
                raise TunerError(
                    f"control[{name!r}] is {value!r}, outside {self.parameters[name]}. "
                    "Widen the parameter or correct the control."
                )
        self._refuse_broken(checked, "The control")
        return checked

    def carried(self, params: Params, what: str) -> Params:
        """Parameters of an earlier space, checked in this one. A new share was 0."""
        kept = {name: params[name] for name in self.axes if name in params}
        for name, parameter in self.parameters.items():
            if isinstance(parameter, Simplex) and isinstance(kept.get(name), dict):
                shares = {part: share for part, share in kept[name].items() if share}
                kept[name] = dict.fromkeys(parameter.names, 0.0) | shares
        checked, missing = self._checked(kept, what)
        if missing:
            raise TunerError(
                f"Say what {missing[0]!r} was in the earlier trials: "
                f"previously={{{missing[0]!r}: ...}} (`previously = ...` in its TOML table)."
            )
        return checked

    def is_control(self, params: Params) -> bool:
        """Whether these are the control's parameters."""
        # Equality alone would take the choice True for the choice 1.
        return params == self.control and all(
            repr(params.get(name)) == repr(self.control.get(name)) for name in self._choices
        )

    def allows(self, params: Params) -> bool:
        """Whether these are within the bounds, on the steps, and meet the constraints."""
        return all(self._defined[name].allows(value) for name, value in params.items()) and not (
            self.limits and self.limits.broken(params)
        )

    def key(self, params: Params) -> Hashable:
        """Equal for equal parameters."""
        return repr([params.get(name, ...) for name in self.axes])

    def copy(self, params: Params) -> Params:
        """A copy that shares nothing with the original, with JSON's lists made tuples again."""
        copied = params.copy()
        for name in self._choices:
            if name in copied:
                copied[name] = plain(copied[name])
        for name in self._simplices:
            if name in copied:
                copied[name] = copied[name].copy()
        return copied

    def _lay_out(self) -> None:
        control, ranges = self.control or {}, self.limits.ranges() if self.limits else {}
        self.axes = {n: axis_for(p, control.get(n)) for n, p in self.parameters.items()}
        for name, axis in self.axes.items():
            if name in ranges and isinstance(axis, RangeAxis):
                self.axes[name] = axis.narrowed(*ranges[name], control.get(name))
        *starts, self.dims = accumulate((axis.width for axis in self.axes.values()), initial=0)
        self.columns = {
            name: slice(start, start + axis.width)
            for (name, axis), start in zip(self.axes.items(), starts, strict=True)
        }
        self._choices, self._simplices = self._names_of(ChoiceAxis), self._names_of(SimplexAxis)
        self.ordered = np.ones(self.dims, dtype=bool)  # false on the coordinates of a Choice
        for name in self._choices:
            self.ordered[self.columns[name]] = False
        self._decoders = [(n, a.decode, self.columns[n].start) for n, a in self.axes.items()]
        self.max_steps: dict[str, float] = {
            name: most
            for name, parameter in self.parameters.items()
            if (most := getattr(parameter, "max_step", None)) and self.axes[name].width
        }

    def _on_steps(self, points: Array) -> tuple[Array, dict[str, Mask]]:
        """`snap` but for the constraints, and where each conditional parameter is active."""
        snapped = np.clip(points, 0.0, 1.0)
        for name, axis in self.axes.items():
            if axis.width and (axis.size < math.inf or name in self._simplices):
                snapped[:, self.columns[name]] = axis.snap(snapped[:, self.columns[name]])
        active = self.conditions.masks(snapped, self.axes, self.columns)
        for name, mask in active.items():
            snapped[~mask, self.columns[name]] = self.axes[name].rest
        return snapped, active

    def _checked(self, given: Mapping[str, Any], what: str) -> tuple[Params, list[str]]:
        """The active parameters that are given, and the names of those that are not."""
        only_keys(given, self._defined, f"parameter in {what}")
        checked: Params = {}
        missing = []
        for name in self.conditions.order:
            if name in self.conditions.needs and not self.conditions.is_active(name, checked):
                continue
            if name in given:
                checked[name] = self._defined[name].check(given[name], f"{what}[{name!r}]")
            else:
                missing.append(name)
        return {name: checked[name] for name in self._defined if name in checked}, missing

    def _refuse_broken(self, params: Params, what: str) -> None:
        if self.limits and (broken := self.limits.broken(params)):
            raise TunerError(
                f"{what} breaks the constraint {broken[0]!r}. Correct it, or loosen the constraint."
            )

    def _walk(self) -> Iterator[Params | None]:
        return walk(self.axes, self.conditions, self.limits)

    def _names_of(self, kind: type) -> list[str]:
        return [name for name, axis in self.axes.items() if isinstance(axis, kind)]


def flatten(params: Params) -> Params:
    """One entry per value, for tables: the shares of a Simplex become `name.share`."""
    flat: Params = {}
    for name, value in params.items():
        shares = isinstance(value, dict)
        flat |= {f"{name}.{part}": x for part, x in value.items()} if shares else {name: value}
    return flat


def tabulate(each: Iterable[Params], blank: Any = "") -> tuple[list[str], list[list[Any]]]:
    """A header and a row for each set of parameters, with a `blank` where one is inactive."""
    rows = [flatten(params) for params in each]
    names = list({name: None for row in rows for name in row})
    return names, [[row.get(name, blank) for name in names] for row in rows]


def _texts(constraints: object) -> tuple[str, ...]:
    listed = [constraints] if isinstance(constraints, str) else constraints or ()
    if not isinstance(listed, list | tuple):
        raise TunerError(f"constraints must be a list such as ['a >= b'], not {constraints!r}.")
    return tuple(dict.fromkeys(text(each, "A constraint").strip() for each in listed))
