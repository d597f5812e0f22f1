"""What the GP methods share: the first points, and which model and region a step uses."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayesopt.arrays import Array
from bayesopt.kernels import squared_distances
from bayesopt.numerics import numerics
from bayesopt.region import Region
from tuners.checking import whole
from tuners.history import History, Memo
from tuners.scaling import STRAIGHT
from tuners.surrogate import BENDS, Surrogate, best_row, goal_column, informative_rows, whole_region
from tuners.verdict import incumbent

FIRST_RADIUS = 0.15
TRUST_RADIUS = 0.2
GLOBAL_ROWS = 256


class Step(NamedTuple):
    """The model and region from which the next points are chosen."""

    surrogate: Surrogate
    region: Region
    pending: Array
    scope: str  # which entry of the memo keeps its fits


@dataclass(frozen=True, kw_only=True)
class ModelBased(ABC):
    initial: int | None = None  # results to gather before the model decides; by default 2d
    plain: bool = False  # the textbook method: one GP over the whole space, with no warping

    def __post_init__(self) -> None:
        if self.initial is not None:
            whole(self.initial, f"{type(self).__name__}: initial", 1, 10_000)

    @abstractmethod
    def select(self, step: Step, count: int, rng: Generator) -> Array: ...

    @numerics()
    def propose(
        self, history: History, count: int, rng: Generator, memo: Memo
    ) -> tuple[Array, Memo]:
        step = self.plan(history, memo)
        if step is None:
            return self._first_points(history, count, rng), memo
        points = self.select(step, count, rng)
        return points, memo if history.space.control else memo | {step.scope: step.surrogate.fits}

    def plan(self, history: History, memo: Memo) -> Step | None:
        """None while there are too few results to model."""
        table, region = history.cached("table", history.table), whole_region(history)
        goal = goal_column(history, table).means
        read = np.isfinite(goal)
        if not read.any() or read[table.trials > 0].sum() < self._initial(history):
            return None
        pending = history.points(list(history.pending))
        if history.space.control:
            centre = np.array(history.space.encode(incumbent(history)[0]))
            region = region.around(centre, np.inf if self.plain else TRUST_RADIUS)
            return Step(Surrogate.of(history), region, pending, "global")
        best = best_row(history)
        centre = region.centre if best is None else table.points[best]
        neighbours = 5 * history.space.dims
        if self.plain or history.noisy or len(goal) < neighbours or len(history.trials) % 3 == 0:
            rows, bends = (
                informative_rows(history, GLOBAL_ROWS),
                [STRAIGHT] if self.plain else BENDS,
            )
            surrogate = Surrogate(history, rows, memo.get("global"), bends)
            return Step(surrogate, region.around(centre), pending, "global")
        rows = np.argsort(squared_distances(table.points, centre[None])[:, 0])[:neighbours]
        radius = np.abs(table.points[rows] - centre).max() / 2
        surrogate = Surrogate(history, rows, memo.get("local"))
        return Step(surrogate, region.around(centre, radius), pending, "local")

    def _initial(self, history: History) -> int:
        return self.initial or (3 if history.space.control else min(2 * history.space.dims, 20) + 1)

    def _first_points(self, history: History, count: int, rng: Generator) -> Array:
        region = whole_region(history)
        if history.space.control:
            region = region.around(region.centre, FIRST_RADIUS)
        if history.trials:
            return region.spread_out(count, history.points(range(1, len(history.trials) + 1)), rng)
        if history.space.control:
            return region.latin_hypercube(count, rng)
        design = region.latin_hypercube(max(count, self._initial(history)) - 1, rng)
        return np.vstack([region.centre, design])
