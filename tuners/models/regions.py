"""The parts of a study's unit cube that are searched."""

from dataclasses import replace

import numpy as np

from bayesopt.arrays import Array
from bayesopt.region import Region
from tuners.core.history import CONTROL, History
from tuners.models.reach import Reach
from tuners.space import Space
from tuners.space.axes import RangeAxis


def whole_region(history: History) -> Region:
    """The space's cube, centred on the control if there is one. It snaps to legal points."""
    space = history.space
    cube = replace(Region.cube(space.dims), ordered=space.ordered, snap=Reach.of(history).snap)
    return cube.around(history.points([CONTROL])[0]) if space.control else cube


def weights_region(history: History, centre: Array, radius: float) -> Region:
    """A box in a control study, drawn out along the direction that scales all weights together.

    A ranking formula has one more weight than is tuned: the term pinned at 1. Changing that one
    is the same as scaling all the others, a step that independent moves almost never take.
    """
    radii = np.minimum(radius, Reach.of(history).widths(centre))
    together = _scaling_direction(history.space)
    count = np.count_nonzero(together)
    if count < 2:
        return whole_region(history).around(centre, radii)
    unit = together / np.linalg.norm(together)
    tilt = np.eye(len(unit)) + (np.sqrt(count + 1) - 1) * np.outer(unit, unit)
    return whole_region(history).tilted(centre, radii, tilt)


def _scaling_direction(space: Space) -> Array:
    direction = np.zeros(space.dims)
    for name, axis in space.axes.items():
        if isinstance(axis, RangeAxis) and not axis.straight and space.control:
            direction[space.columns[name]] = np.sign(space.control.get(name, 0)) / axis.span
    return direction
