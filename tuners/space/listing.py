"""The points of a finite space, one by one."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from tuners.space.axes import Axis, ChoiceAxis, RangeAxis
from tuners.space.conditions import Conditions

if TYPE_CHECKING:
    from tuners.space.constraints import Constraints


def walk(
    axes: Mapping[str, Axis], conditions: Conditions, limits: "Constraints | None"
) -> Iterator[dict[str, Any] | None]:
    """Depth first. Each dead end gives None, so that a caller can bound the work."""
    order = conditions.order

    def extended(chosen: dict[str, Any], depth: int) -> Iterator[dict[str, Any]]:
        name = order[depth]
        if not conditions.is_active(name, chosen):
            return iter([chosen])
        axis, room = axes[name], None
        if limits and name in limits.parameters and isinstance(axis, RangeAxis):
            # A conditional parameter may yet turn out inactive, and waive its constraints.
            room = limits.room(name, chosen, set(order[depth:]) - conditions.needs.keys())
        return (chosen | {name: value} for value in _values(axis, room))

    stack, fruitful = [extended({}, 0)], False
    while stack:
        chosen = next(stack[-1], None)
        if chosen is None:
            stack.pop()
            if not fruitful:
                yield None
        elif len(stack) < len(order):
            stack.append(extended(chosen, len(stack)))
            fruitful = False
        else:
            fruitful = True
            params = {name: chosen[name] for name in axes if name in chosen}
            yield None if limits and limits.broken(params) else params


def _values(axis: Axis, room: tuple[float, float] | None) -> Iterable[Any]:
    if isinstance(axis, ChoiceAxis):
        return axis.choices
    if not (isinstance(axis, RangeAxis) and axis.step):
        return [axis.decode([], 0)]
    first, last = 0, int(axis.size) - 1
    if room:
        first = max(first, math.ceil((room[0] - axis.low) / axis.step - 1e-9))
        last = min(last, math.floor((room[1] - axis.low) / axis.step + 1e-9))
    return map(axis.at_step, range(first, last + 1))
