"""What the goal can gain for each amount of another metric, and the parameters that get it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bayesopt.arrays import Array, Indices
from bayesopt.distances import find
from bayesopt.numerics import numerics
from tuners.advice import wording
from tuners.advice.prediction import Interval
from tuners.checking import whole
from tuners.core.goals import wildcard
from tuners.core.history import CONTROL, History
from tuners.errors import TunerError
from tuners.models.kind import has_listed_arms
from tuners.models.measure import Measure
from tuners.models.posterior import Posterior
from tuners.models.regions import whole_region
from tuners.models.results import served
from tuners.space import Params, tabulate

if TYPE_CHECKING:
    import pandas as pd

CAUTION = 1.0  # candidates compete on their means less this many standard deviations
SAFE = 0.8  # the chance with which a point holds the other guardrails, all together
LEAST_GAIN = 0.02  # of the other metric's range, from one point to the next
GENERATIONS, PARENTS, CHILDREN = 20, 16, 24
STEPS = (0.01, 0.15)  # from a parent to its children, as shares of each range


class TradeOff(NamedTuple):
    params: Params
    goal: Interval
    metric: Interval
    trial: int | None  # the latest that served these very parameters; 0 is the control


@dataclass(frozen=True)
class Frontier:
    """Trade-offs, from the best for the goal to the best for another metric.

    Index it, or loop over it.

    Attributes:
        goal: The goal's name.
        metric: The other metric's name.
        in_percent: Whether each of the two is a lift over control.
        points: Each has `params`, an `Interval` for the `goal` and for the `metric`, and the
            `trial` that served it, which is 0 for the control and None if none did.
    """

    goal: str
    metric: str
    in_percent: tuple[bool, bool]
    points: list[TradeOff]

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, index: int) -> TradeOff:
        return self.points[index]

    def __iter__(self) -> Iterator[TradeOff]:
        return iter(self.points)

    def to_frame(self) -> "pd.DataFrame":
        """A DataFrame with a row for each point."""
        import pandas as pd

        names = [name + end for name in (self.goal, self.metric) for end in ("", "_low", "_high")]
        parameters, cells = tabulate((point.params for point in self), blank=None)
        rows = [[*p.goal, *p.metric, p.trial, *x] for p, x in zip(self, cells, strict=True)]
        return pd.DataFrame(rows, columns=[*names, "trial", *parameters])

    def listing(self) -> wording.Listing:
        """The points as a header and rows of text."""
        parameters, cells = tabulate(point.params for point in self)
        rows = [
            [
                *map(wording.estimate_in_full, (point.goal, point.metric), self.in_percent),
                {None: "not yet", CONTROL: "control"}.get(point.trial, f"trial {point.trial}"),
                *params,
            ]
            for point, params in zip(self, cells, strict=True)
        ]
        return wording.Listing([self.goal, self.metric, "tried", *parameters], rows)

    def _repr_html_(self) -> str:
        from tuners.advice.notebook import block

        return str(block([self.listing()]))


@numerics()
def frontier(
    history: History, metric: str | None, count: int, less_is_better: bool | None, tried_only: bool
) -> Frontier:
    """Empty if no parameters are known to hold the other guardrails.

    Ranking by the means alone would fill the frontier with places that the model knows least
    about, so the candidates are ranked by cautious estimates, and reported with honest ones.
    """
    count = whole(count, "count", 2, 1000)
    goal, other = Measure.of(history), Measure.of(history, _other_metric(history, metric))
    names = {other.name, wildcard(other.name)}
    if less_is_better is None and names.isdisjoint(history.goals.metrics):
        raise TunerError(
            f"Neither the goal nor a guardrail says whether more {other.metric} is better. "
            "Pass less_is_better=True or False."
        )
    sign = other.sign if less_is_better is None else -1 if less_is_better else 1
    signs = np.array([1, sign * other.sign])  # from the models' values to "more is better"
    posterior = Posterior.of(history)
    held = [rail for rail in history.goals.guardrails if rail.metric not in names]

    def scored(points: Array) -> Array:
        """Rows of two cautious scores, two means, and then the point; only the feasible."""
        chances = [posterior.chance_of_holding(rail, points) for rail in held]
        chances += [posterior.success.chance(points)] if posterior.success else []
        points = points[np.nanprod([np.ones(len(points)), *chances], axis=0) >= SAFE]
        if not len(points):
            return np.empty((0, 4 + points.shape[1]))
        means, deviations = np.transpose(
            [m.response.moments(points) for m in (goal, other)], (1, 2, 0)
        )
        return np.hstack([signs * means - CAUTION * deviations, signs * means, points])

    tried = served(history) + [CONTROL] * bool(history.space.control)
    points = history.points(tried)
    pool, region, rng = scored(points), whole_region(history), np.random.default_rng(0)
    for _ in range(0 if tried_only or has_listed_arms(history) else GENERATIONS):
        pool = pool[undominated(pool[:, :2])]
        parents = pool[evenly(pool[:, :2], PARENTS), 4:] if len(pool) else points[-PARENTS:]
        children = [region.around(parent).nearby(CHILDREN, rng, STEPS) for parent in parents]
        pool = np.vstack([pool, scored(np.vstack([points[:0], *children]))])
    pool = pool[undominated(pool[:, :2])]
    pool = pool[undominated(pool[:, 2:4])]
    pool = pool[worthwhile(pool[:, 2:4], pool[:, :2])]
    chosen = pool[evenly(pool[:, 2:4], count), 4:]

    found = []
    for point, row in zip(chosen, find(chosen, points).tolist(), strict=True):
        trial = tried[row] if row >= 0 else None
        params = history.space.decode(point) if trial is None else history.params(trial)
        intervals = (Interval(*m.interval(point[None])[:, 0].tolist()) for m in (goal, other))
        found.append(TradeOff(history.space.copy(params), next(intervals), next(intervals), trial))
    return Frontier(goal.name, other.name, (goal.percent, other.percent), found)


def undominated(scores: Array) -> Indices:
    """The rows of an (n, 2) array that no other beats on both, by falling first score."""
    order = np.lexsort((-scores[:, 1], -scores[:, 0]))
    second = scores[order, 1]
    best_before = np.concatenate([[-np.inf], np.maximum.accumulate(second)])[:-1]
    return np.asarray(order[second > best_before])


def worthwhile(means: Array, cautious: Array) -> list[int]:
    """A frontier's rows, less those that would pay for a gain too doubtful or too small to matter.

    Each end stops at the first point that is within the doubt about the very best.
    """
    if not len(means):
        return []
    last = int(np.argmax(means[:, 1] >= cautious[-1, 1]))
    kept = [min(last, int(np.sum(means[:, 0] >= cautious[0, 0])) - 1)]
    for row in range(kept[0] + 1, last + 1):
        if means[row, 1] - means[kept[-1], 1] > LEAST_GAIN * (means[-1, 1] - means[0, 1]):
            kept.append(row)
    return kept


def evenly(curve: Array, count: int) -> Indices:
    """At most `count` of a curve's points, both ends among them, about equally far apart."""
    if len(curve) <= count:
        return np.arange(len(curve))
    steps = np.diff(curve, axis=0, prepend=curve[:1]) / np.ptp(curve, axis=0)
    along = np.hypot(*steps.T).cumsum()
    return np.unique(np.abs(along - np.linspace(0, along[-1], count)[:, None]).argmin(axis=1))


def _other_metric(history: History, metric: str | None) -> str:
    goals = history.goals
    if metric is None:
        known = [*(rail.metric for rail in goals.guardrails), *history.metrics]
        metric = next((name for name in known if name != goals.leading), goals.leading)
    if metric is None or metric == goals.leading:
        raise TunerError(
            f"A frontier needs a metric besides the goal ({goals}). Name one whose readings you "
            "tell along with the goal's."
        )
    return metric
