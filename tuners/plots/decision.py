"""How a GP method chooses its next trial, seen along one parameter. Nothing here draws."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesopt.acquisition import Problem, expected_improvement, upper_confidence_bound
from bayesopt.acquisition.thompson import draw, draw_worlds, winners
from bayesopt.arrays import Array, Mask
from bayesopt.numerics import numerics
from bayesopt.region import Region
from bayesopt.samplers import SAMPLERS
from tuners.core.history import History
from tuners.core.readings import Z90
from tuners.errors import TunerError
from tuners.methods import EI, UCB, Auto, Thompson, resolve
from tuners.methods.model_based import ModelBased, Step
from tuners.models.measure import Measure
from tuners.plots.axis import numeric
from tuners.space import Params
from tuners.study import Study
from tuners.study.asking import Proposal

POINTS = 241
SHOWN_DRAWS = 3
COUNTED_DRAWS = 1000


@dataclass(frozen=True)
class Decision:
    """The line runs through `next`, with the other parameters held at their values there."""

    method: ModelBased
    measure: Measure
    name: str
    next: Params
    by_acquisition: bool  # and not a repeat that a verdict needs, or a point of the first design
    x: Array
    interval: Array  # rows mean, low, high
    draws: Array
    score: Array  # EI or UCB, and for the others the chance of being best; higher is better
    allowed: Mask  # inside the region that the method searched
    observed: Array  # rows x, y, and the distance from the line in the unit cube


@numerics()
def decision(study: Study, name: str | None = None, method: Any = None) -> Decision:
    """What `study.ask()` would do now, or what another `method` would. Nothing is recorded."""
    history, space = study.history, study.history.space
    names = None if name is None else [name]
    numeric(space, names, 1)  # refuses before a model is fitted
    chooser = _model_based(study.method if method is None else resolve(method), history)
    if history.goals.separate:
        raise TunerError("This picture explains one goal's next point, and the study has several.")
    memo = history.memo if method is None else {}
    step = chooser.plan(history, memo)
    if step is None:
        raise TunerError(
            "The study is still on its first points, which no model chooses. Tell more results, "
            "or pass a method that needs fewer, such as EI(initial=1) (-m 'ei initial=1')."
        )
    rng = np.random.default_rng(0)
    if method is None:
        event = Proposal(history, study.method, len(history.definition.buckets) or 1, None).seated()
        seat = event.roles.index("search") if "search" in event.roles else 0
        chosen, by_acquisition = space.copy(event.trials[seat]), event.memo is not None
    else:
        chosen, by_acquisition = space.decode(chooser.select(step, 1, rng)[0]), True

    name = numeric(space, names, 1, among=chosen)[0]
    axis, column, through = space.axes[name], space.columns[name].start, space.encode(chosen)
    grid = {axis.decode([place], 0) for place in np.linspace(0, 1, POINTS).tolist()}
    x = sorted({*grid, chosen[name]})
    points = np.tile(through, (len(x), 1))
    points[:, column] = [axis.encode(value)[0] for value in x]
    allowed = _inside(step.region, points)
    allowed[x.index(chosen[name])] = True

    problem, measure = step.problem, Measure.of(history)
    if isinstance(chooser, EI | UCB):
        draws = draw(problem.objective, points, SHOWN_DRAWS, rng)
        score = _score(chooser, problem.with_pending(step.pending), points)
    else:
        draws, score = _chance_of_best(chooser, problem, points, allowed, rng)

    table = history.table()
    readings = measure.readings(table).means
    seen = table.points[np.isfinite(readings)]
    observed = [
        _values(history, name, seen[:, column]),
        readings[np.isfinite(readings)],
        np.linalg.norm(np.delete(seen - through, column, axis=1), axis=1),
    ]
    return Decision(
        method=chooser,
        measure=measure,
        name=name,
        next=chosen,
        by_acquisition=by_acquisition,
        x=np.array(x, dtype=float),
        interval=measure.shown(_band(step, points)),
        draws=measure.shown(step.warp.backward(draws[:SHOWN_DRAWS])),
        score=score,
        allowed=allowed,
        observed=np.array(observed),
    )


def _band(step: Step, points: Array) -> Array:
    """The search's own model, since that is what the picture explains: rows mean, low, high."""
    mean, deviation = step.problem.objective.predict(points)
    ends = step.warp.backward(mean + Z90 * deviation * np.array([[-1], [1]]))
    return np.vstack([step.warp.backward(mean), np.sort(ends, axis=0)])


def _score(method: ModelBased, problem: Problem, points: Array) -> Array:
    if isinstance(method, UCB):
        return upper_confidence_bound(problem, method.kappa)(points)
    logs = expected_improvement(problem)(points)
    return np.asarray(np.exp(logs - logs.max()))


def _chance_of_best(
    method: ModelBased, problem: Problem, points: Array, allowed: Mask, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Draws of the goal, and the share of them in which each point is the best feasible one."""
    thompson = method if isinstance(method, Thompson) else Thompson(temperature=1)
    sampling = SAMPLERS[thompson.sampler], thompson.temperature
    draws, shortfall = draw_worlds(problem, points, COUNTED_DRAWS, rng, *sampling)
    wins = np.bincount(winners(draws, ~allowed, shortfall), minlength=len(points))
    return draws, wins / COUNTED_DRAWS


def _inside(region: Region, points: Array) -> Mask:
    points = region.upright(points)
    within = (region.low - 1e-9 <= points) & (points <= region.high + 1e-9)
    return np.asarray(within[:, region.ordered].all(axis=1))


def _values(history: History, name: str, coordinates: Array) -> Array:
    """The parameter's values; NaN for those outside the bounds, which have no place on the line."""
    decode = history.space.axes[name].decode
    return np.array([decode([c], 0) if -1e-9 <= c <= 1 + 1e-9 else np.nan for c in coordinates])


def _model_based(method: Any, history: History) -> ModelBased:
    if isinstance(method, Auto):
        method = method.choose(history)
    if not isinstance(method, ModelBased):
        raise TunerError(
            f"{type(method).__name__} has no acquisition to draw. To see what one would choose, "
            "pass method='ei', 'ucb' or 'thompson' (--method)."
        )
    return method
