"""How far `max_step` lets the next proposals go."""

from itertools import islice

import numpy as np
from scipy.spatial.distance import cdist

from bayesopt.arrays import Array, Mask
from tuners.core.history import History
from tuners.space import Params, Space
from tuners.space.axes import RangeAxis

MOST_ARMS = 500  # the latest served ones are stepped from
RETREATS = (0.9, 0.7, 0.5, 0.3, 0.1)  # towards the arm, if a constraint pushes a point out of reach
SHORT = 1 - 1e-9  # of a step, so that rounding cannot make it too long


class Reach:
    """A box around the control and around each arm that has been served. A proposal lies in one.

    With no `max_step`, or with neither a control nor a result yet, everything is within reach.
    """

    def __init__(self, space: Space, arms: list[Params]) -> None:
        self._space = space
        self._axes = {
            name: axis
            for name, axis in space.axes.items()
            if arms and name in space.max_steps and isinstance(axis, RangeAxis)
        }
        self.columns = [space.columns[name].start for name in self._axes]
        if not self.columns:
            return
        self._steps = np.array([space.max_steps[name] for name in self._axes])
        self._values = np.array([[arm[name] for name in self._axes] for arm in arms], dtype=float)
        self._arms = np.array([space.encode(arm) for arm in arms])
        edges = [[self._edges(name, arm[name]) for name in self._axes] for arm in arms]
        self.low, self.high = np.moveaxis(np.clip(edges, 0, 1), 2, 0)  # by arm, the control first

    @classmethod
    def of(cls, history: History) -> "Reach":
        return history.cached("reach", lambda: cls(history.space, _served(history)))

    def snap(self, points: Array) -> Array:
        """`Space.snap`, with each point drawn into the box of its nearest arm."""
        space, columns = self._space, self.columns
        snapped = space.snap(points)
        if not columns or not len(left := np.flatnonzero(~self.holds(snapped))):
            return snapped
        nearest = self._distances(snapped[left]).argmin(axis=1)
        aims, arms = snapped[left], self._arms[nearest]
        aims[:, columns] = aims[:, columns].clip(self.low[nearest], self.high[nearest])
        for share in (1, *RETREATS):
            between = aims if share == 1 else arms + share * (aims - arms)
            snapped[left] = space.snap(np.where(space.ordered, between, aims))
            far = ~self.holds(snapped[left])
            left, aims, arms = left[far], aims[far], arms[far]
            if not len(left):
                return snapped
        snapped[left] = space.snap(arms)
        return snapped

    def holds(self, points: Array) -> Mask:
        """Whether each of these snapped points is within reach."""
        if not self.columns:
            return np.ones(len(points), dtype=bool)
        longest = [1 + 1e-9 if axis.step else (1 + SHORT) / 2 for axis in self._axes.values()]
        return np.asarray(self._distances(points, np.array(longest)).min(axis=1) <= 1)

    def widths(self, point: Array) -> Array:
        """The sides of the box nearest to a point; infinite along what `max_step` leaves free."""
        widths = np.full(len(point), np.inf)
        if self.columns:
            widths[self.columns] = (self.high - self.low)[self._distances(point[None]).argmin()]
        return widths

    def shrunk(self, steps: Array) -> Array:
        """Steps from the control, scaled down to fit its box. Clipping would make them alike."""
        steps, columns = steps.copy(), self.columns
        if columns:
            limited, centre = steps[:, columns], self._arms[0, columns]
            room = np.where(limited > 0, self.high[0] - centre, centre - self.low[0]).clip(0)
            longest = np.where(limited > 0, limited.max(axis=0), -limited.min(axis=0))
            steps[:, columns] *= np.minimum(1, room / longest.clip(1e-12))
        return steps

    def _distances(self, points: Array, longest: Array | float = 1.0) -> Array:
        """From each point to each arm, in steps, by the parameter that differs most."""
        columns, unit = self._space.columns, self._steps * longest
        values = np.hstack([axis.values(points[:, columns[n]]) for n, axis in self._axes.items()])
        return np.asarray(cdist(values / unit, self._values / unit, "chebyshev"))

    def _edges(self, name: str, value: float) -> list[float]:
        axis = self._axes[name]
        step = self._space.max_steps[name] * (1 if axis.step else SHORT)
        return [axis.encode(edge)[0] for edge in axis.within(value - step, value + step)]


def _served(history: History) -> list[Params]:
    space = history.space
    if not space.max_steps:
        return []
    read = (
        history.served(row)[0]
        for row in reversed(history.observations)
        if row.readings and not (row.trial and history.trial(row.trial).state == "failed")
    )
    arms = {space.key(params): params for params in islice(read, 20 * MOST_ARMS)}
    legal = islice(filter(space.allows, arms.values()), MOST_ARMS)
    return [space.control, *legal] if space.control else list(legal)
