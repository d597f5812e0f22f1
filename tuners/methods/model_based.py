"""What the GP methods share: which model and which region each step uses."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayesopt.acquisition import Problem
from bayesopt.acquisition.volume import Goal, Tradeoff
from bayesopt.arrays import Array, Indices
from bayesopt.distances import nearest
from bayesopt.fitting import even_sample
from bayesopt.locality import neighbourhood, updated_steepness
from bayesopt.numerics import numerics
from bayesopt.region import Region
from bayesopt.warping import Warp
from tuners.checking import whole
from tuners.core.history import History, Memo
from tuners.methods import styles
from tuners.methods.opening import first_points, opening_size
from tuners.methods.surrogate import Surrogate
from tuners.models.pareto import pareto_ids
from tuners.models.peak import peak
from tuners.models.posterior import Posterior
from tuners.models.projection import search_table
from tuners.models.regions import weights_region, whole_region
from tuners.models.results import best_row, goal_column

TRUST_RADIUS = 0.25
MOST_ROWS = 200  # in one step's model
MOST_PENDING = 500  # the latest; believing n of them costs n^3
MOST_TILTED = 16  # dimensions; beyond that a local model has too few points to find a valley
LEAST_GAP = 0.02  # between trials under way
NOISY = 0.1  # a local model whose values are this much noise has nothing to add


class Step(NamedTuple):
    """The model and region from which the next points are chosen, and the memo after it."""

    problem: Problem
    warp: Warp  # from the goal's own units to the problem's
    region: Region
    pending: Array
    memo: Memo


@dataclass(frozen=True, kw_only=True)
class ModelBased(ABC):
    """With a control, each step keeps to a trust region, so that no bucket strays far.

    Without one, most steps refine the best point with a local model, and the rest look everywhere.
    """

    initial: int | None = None  # results to gather before the model decides
    plain: bool = False  # the textbook method: one GP over the whole space, with no warping

    def __post_init__(self) -> None:
        if self.initial is not None:
            initial = whole(self.initial, f"{type(self).__name__}: initial", 1, 10_000)
            object.__setattr__(self, "initial", initial)

    @abstractmethod
    def select(self, step: Step, count: int, rng: Generator) -> Array: ...

    @numerics()
    def propose(
        self, history: History, count: int, rng: Generator, memo: Memo
    ) -> tuple[Array, Memo]:
        points = np.empty((0, history.space.dims))
        local_share = sum(self._is_local(history, ahead) for ahead in range(count))
        for local in (True, False):
            share = local_share if local else count - len(points)
            if not share:
                continue
            step = self.plan(history, memo, local)
            if step is None:
                return first_points(history, count, self._initial(history), rng), memo
            step = step._replace(pending=np.vstack([step.pending, points]))
            chosen, memo = self.select(step, share, rng), step.memo
            # A small box has no room for a batch; what does not fit goes to the global step.
            points = np.vstack([points, _apart(chosen, step.pending) if local else chosen])
        return points, memo

    @numerics()
    def plan(self, history: History, memo: Memo, local: bool | None = None) -> Step | None:
        """The next step, or None while there are too few results to model."""
        table, region = search_table(history), whole_region(history)
        goal = goal_column(history, table).means[(table.trials > 0) & table.comparable]
        read = goal[np.isfinite(goal)]
        if len(read) < self._initial(history) or (len(read) > 1 and not np.ptp(read)):
            return None
        pending = history.points(list(history.pending)[-MOST_PENDING:])
        if not history.noisy:
            region = replace(region, spent=_spent(history))

        if history.space.control and history.goals.separate:
            return _between_goals(history, region, pending, memo, self.plain)
        if history.space.control:
            centre = peak(history, 0.5)
            trusted = weights_region(history, centre, TRUST_RADIUS)
            region = region.around(centre) if self.plain else replace(trusted, spent=region.spent)
            posterior = Posterior.of(history)
            return Step(posterior.problem, posterior.goal_regression.warp, region, pending, memo)
        space = history.space
        active = partial(styles.active, space) if space.conditions.needs else None
        region = replace(region, roaming=True, active=active)
        if (best := best_row(history)) is not None:
            region = region.around(table.points[best])
        if self._is_local(history) if local is None else local:
            surrogate, box, memo = _local_model(history, region, memo)
            if surrogate.goal and surrogate.goal.gp.typical_noise < NOISY:
                return Step(surrogate.problem, surrogate.goal.warp, box, pending, memo)
        rows = _global_rows(history)
        style = (
            styles.textbook(space) if self.plain else styles.overview(history, table.points[rows])
        )
        surrogate = Surrogate(history, rows, memo.get("global"), style)
        if surrogate.goal is None:
            return None
        if isinstance(problem := surrogate.problem, Tradeoff):
            region = region.along(problem.front())
        return Step(
            problem, surrogate.goal.warp, region, pending, memo | {"global": surrogate.fits}
        )

    def _initial(self, history: History) -> int:
        return self.initial or (3 if history.space.control else opening_size(history.space))

    def _is_local(self, history: History, ahead: int = 0) -> bool:
        """Three steps in four; but only one in four once the best point has long stood still."""
        if self.plain or history.rounds or history.space.control or history.goals.separate:
            return False
        dims = _numbers_at_best(history)
        # With steps, neighbours of the best are dear: they look as good, so none is stopped.
        results_per_number = 20 if history.definition.steps else 2
        if not dims or len(history.observations) < max(results_per_number * dims, 6):
            return False
        fourth = (len(history.trials) + ahead) % 4 == 0
        return fourth == (_staleness(history) > dims + 10)


def _spent(history: History) -> Array:
    """The points that have had their turn, which those of abandoned failures have not."""
    table = history.table()
    unread = (row for row, readings in enumerate(table.readings) if not readings)
    ids = table.trials.tolist()
    cleared = [row for row in unread if ids[row] and history.trial(ids[row]).state == "abandoned"]
    return np.delete(table.points, cleared, axis=0)


def _between_goals(
    history: History, region: Region, pending: Array, memo: Memo, plain: bool
) -> Step:
    """With a control and several goals, the trust region holds the whole front so far."""
    posterior = Posterior.of(history)
    problem, models = posterior.problem, map(posterior.regression, history.goals.separate)
    # The control is at 0 in every goal, so arms that beat it in all of them count the most.
    goals = [Goal(model.gp, 0.0) for model in models if model]
    tradeoff = Tradeoff(problem.objective, problem.constraints, goals=goals)
    leaders = tradeoff.front() if len(tradeoff.front()) else region.centre[None]
    region = region.along(leaders, np.inf if plain else TRUST_RADIUS)
    return Step(tradeoff, posterior.goal_regression.warp, region, pending, memo)


def _global_rows(history: History) -> Indices:
    """The latest rounds; or else the rows nearest the best, and an even sample of the others."""
    points, best = history.table().points, best_row(history)
    if history.rounds or best is None or len(points) <= MOST_ROWS:
        return np.arange(len(points))[-MOST_ROWS:]
    leaders = points[[best]]
    if history.goals.separate and (front := pareto_ids(history)):
        leaders = history.points(np.array(front)[even_sample(len(front), MOST_ROWS // 2)])
    by_distance = np.argsort(nearest(points, leaders))
    near, far = by_distance[: MOST_ROWS // 2], np.sort(by_distance[MOST_ROWS // 2 :])
    return np.union1d(near, far[even_sample(len(far), MOST_ROWS - len(near))])


def _local_model(history: History, region: Region, memo: Memo) -> tuple[Surrogate, Region, Memo]:
    dims = _numbers_at_best(history)
    steepness = np.array(memo["steepness"]) if memo.get("steepness") else None
    reach = 0.5 * 0.83 ** min(_staleness(history), 10)
    count = min(max(7 * dims, 12), MOST_ROWS)
    rows, frame, box = neighbourhood(history.table().points, region, count, reach, steepness)
    surrogate = Surrogate(history, rows, memo.get("local"), styles.close_up(history.space, frame))
    if surrogate.goal and 1 < region.ordered.sum() <= MOST_TILTED:
        steepness = updated_steepness(steepness, surrogate.goal.gp, region.ordered)
    kept = None if steepness is None else steepness.round(5).tolist()
    return (surrogate, box, memo | {"local": surrogate.fits, "steepness": kept})


def _apart(points: Array, pending: Array) -> Array:
    kept = pending
    for point in points[:, None]:
        if nearest(point, kept)[0] >= LEAST_GAP:
            kept = np.vstack([kept, point])
    return kept[len(pending) :]


def _numbers_at_best(history: History) -> int:
    """How many ordered coordinates are active at the best point; 0 if there is none."""
    if (best := best_row(history)) is None:
        return 0
    space = history.space
    return int(styles.active(space, history.table().points[[best]])[0, space.ordered].sum())


def _staleness(history: History) -> int:
    """How many results have come since the best one."""
    return len(history.observations) - 1 - (best_row(history) or 0)
