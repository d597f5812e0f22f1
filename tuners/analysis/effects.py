"""What each parameter does to a metric, according to the model, within the range that was tried."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bayesopt.arrays import Array, Mask
from bayesopt.numerics import numerics
from tuners.analysis.arms import BREAKS
from tuners.core.history import History
from tuners.models.measure import Measure
from tuners.models.posterior import Posterior
from tuners.models.results import served
from tuners.space import Params, flatten
from tuners.space.axes import ChoiceAxis, SimplexAxis
from tuners.study import Study

STEPS = 41
SAMPLES = 256
CLEAR = 3.0  # standard deviations; more than usual, as the two ends are picked for their gap


@dataclass(frozen=True)
class Effect:
    """What happens as one value is moved and the others are held.

    Attributes:
        parameter: The parameter that is moved.
        name: The parameter's name, or `parameter.share` in a Simplex.
        values: The values that it takes.
        interval: The rows are the mean, low and high, with a column for each value.
        breaks: Where a guardrail probably breaks.
        clear: Whether the best value is clearly better than the worst.
    """

    parameter: str
    name: str
    values: list[Any]
    interval: Array
    breaks: Mask
    clear: bool


class Importance(NamedTuple):
    """How much one parameter matters.

    Attributes:
        share: Its share of all the parameters' total effects.
        clear: Whether its best value is clearly better than its worst.
    """

    share: float
    clear: bool


@numerics()
def effects(study: Study, metric: str | None = None, *, at: Params | None = None) -> list[Effect]:
    """The effect of each parameter, with the others held.

    Args:
        study: The study.
        metric: Any metric with readings. By default it is the goal.
        at: Where the others are held. By default they are as recommended.
    """
    history = study.history
    if at is not None:
        return _effects(history, metric, history.space.check(at, "at"))
    return list(
        history.cached(
            ("effects", metric, history.asks), lambda: _effects(history, metric, recommended(study))
        )
    )


def recommended(study: Study) -> Params:
    return study.history.cached(
        ("recommended", study.history.asks), lambda: study.recommend().params
    )


def held_values(study: Study) -> Params:
    """A value for every parameter: as recommended, or else as in its best trial."""
    return study.history.space.central | _best_values(study.history) | recommended(study)


def _effects(history: History, metric: str | None, held: Params) -> list[Effect]:
    space, measure = history.space, Measure.of(history, metric)
    found, known = [], _best_values(history) | held
    for parameter in (name for name in space.axes if name in known):
        # A parameter that is inactive where the others are held is shown within its own branch.
        base = space.conditions.activating({parameter: known[parameter]}, space.central | known)
        for name, swept in sweeps(history, parameter, base[parameter]):
            lines = [space.conditions.active(base | {parameter: setting}) for setting in swept]
            lines = [each for each in lines if not (space.limits and space.limits.broken(each))]
            if not lines:
                continue
            points, settings = np.array([*map(space.encode, lines)]), [x[parameter] for x in lines]
            values = [flatten({parameter: setting})[name] for setting in settings]
            clear = _differs(*measure.regression.gp.joint(points))
            breaks = (
                Posterior.of(history).safety(points) < BREAKS - 0.1
            )  # not where it is on the very edge
            found.append(Effect(parameter, name, values, measure.interval(points), breaks, clear))
    return found


def _best_values(history: History) -> Params:
    """Each conditional parameter's value in the best trial in which it was active."""
    if not (history.space.conditions.needs and (ids := served(history))):
        return {}
    merits = Posterior.of(history).goal.moments(history.points(ids))[0]
    return {n: x for i in np.argsort(merits) for n, x in history.params(ids[i]).items()}


@numerics()
def importance(study: Study, metric: str | None = None) -> dict[str, Importance]:
    """The most important first. Jansen's total effect of parameter i, with f the model's mean,

        E[(f(x) - f(x with parameter i drawn afresh))^2] / 2,

    for x uniform in the box that was tried. It counts a parameter's interactions as well.

    Args:
        study: The study.
        metric: Any metric with readings. By default it is the goal.
    """
    history = study.history
    gp, rng = Measure.of(history, metric).regression.gp, np.random.default_rng(0)
    low, high = _tried_box(history)
    snap = history.space.snap
    first, second = (snap(rng.uniform(low, high, (SAMPLES, len(low)))) for _ in range(2))
    before, totals = gp.mean(first), {}
    for name, columns in history.space.columns.items():
        if columns.stop > columns.start:
            mixed = first.copy()
            mixed[:, columns] = second[:, columns]
            totals[name] = float(np.mean((gp.mean(snap(mixed)) - before) ** 2))
    clear = {effect.parameter for effect in effects(study, metric) if effect.clear}
    whole = sum(totals.values()) or 1.0
    ranked = sorted(totals, key=lambda name: -totals[name])
    return {name: Importance(totals[name] / whole, name in clear) for name in ranked}


def _tried_box(history: History) -> tuple[Array, Array]:
    table = history.table()
    points = np.clip(table.points[[bool(row) for row in table.readings]], 0, 1)
    return points.min(axis=0), points.max(axis=0)


def sweeps(history: History, parameter: str, held: Any) -> Iterator[tuple[str, list[Any]]]:
    """The settings of a parameter along each line worth drawing."""
    axis, columns = history.space.axes[parameter], history.space.columns[parameter]
    low, high = (edge[columns] for edge in history.cached("tried box", lambda: _tried_box(history)))
    if not (high > low).any():
        return
    if isinstance(axis, ChoiceAxis):
        yield (
            parameter,
            [choice for choice, top in zip(axis.choices, high, strict=True) if top == 1],
        )
    elif isinstance(axis, SimplexAxis):
        for index, share in enumerate(axis.names):
            yield f"{parameter}.{share}", _along_share(axis, held, index, low[index], high[index])
    else:
        own = np.clip(axis.encode(held), 0, 1)
        grid = np.linspace(np.minimum(low, own), np.maximum(high, own), STEPS).tolist()
        yield parameter, list(dict.fromkeys(axis.decode(point, 0) for point in grid))


def _along_share(axis: SimplexAxis, held: Any, index: int, low: float, high: float) -> list[Any]:
    """One share from the least to the most that was tried, with the others kept in proportion."""
    rest = np.maximum(np.array([held[name] for name in axis.names]) - axis.least, 1e-9)
    rest[index] = 0
    own = np.eye(len(rest))[index]
    least, most = -np.log1p(-np.array([low, high])) / axis.rate  # of the part above the floors
    parts = np.linspace(least, most, STEPS).clip(0, 1)[:, None]
    shares = axis.least + (1 - axis.least.sum()) * (parts * own + (1 - parts) * rest / rest.sum())
    return [dict(zip(axis.names, row, strict=True)) for row in shares.tolist()]


def _differs(mean: Array, covariance: Array) -> bool:
    best, worst = mean.argmax(), mean.argmin()
    variance = covariance[best, best] + covariance[worst, worst] - 2 * covariance[best, worst]
    return bool((mean[best] - mean[worst]) ** 2 > CLEAR**2 * max(variance, 1e-12))
