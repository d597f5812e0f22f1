"""What was learned elsewhere, offline or by earlier studies, as guesses at the response.

A guess is only a shape. Each model weighs it by its own readings, so a misleading one fades.
"""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from bayesopt.arrays import Array
from bayesopt.fitting import MOST_ROWS, even_sample, fit
from bayesopt.gp import GP, Along, Data, Prior
from bayesopt.gp.trends import Trend, plus
from bayesopt.warping import LogGap
from tuners.core.definition import Definition
from tuners.core.history import CONTROL, History
from tuners.errors import TunerError
from tuners.space import Params, Space
from tuners.space.parameters import Int

TRUST = 0.5  # the expected weight of a guess that has the readings' own spread
DOUBT = 0.5  # and the variance of that weight


def guided(prior: Prior, history: History, weights: Mapping[str, float], read: Array) -> Prior:
    """`prior` with a term for each source. `weights` say which sum of metrics it is for, signed
    so that more is better, and `read` are the points of its readings."""
    guesses = [_relative(history, guess) for guess in _guesses(history, weights).values()]
    for guess in guesses if len(read) else ():
        values = guess(read)[0]
        spread = float(np.sqrt(np.mean(values**2)) if history.space.control else values.std())
        if spread > 1e-9:
            trend = plus(prior.trend, TRUST / len(guesses) / spread, guess)
            prior = Prior(
                prior.effect + Along(guess).scaled(DOUBT / spread**2), prior.nuisance, trend
            )
    return prior


def has_guess(history: History, weights: Mapping[str, float]) -> bool:
    return bool(_guesses(history, weights))


def best_guesses(history: History) -> Array:
    """For each source, the best of its points that it expects to keep the % guardrails."""
    goals, found = history.goals, []
    for source, guess in _guesses(history, goals.weights).items():
        points = history.space.snap(guess.gp.data.points)
        gains = _relative(history, guess)(points)[0]
        for rail in goals.guardrails:
            if rail.relative and (other := _guesses(history, {rail.metric: 1.0}).get(source)):
                gains[rail.slack(other.size * _relative(history, other)(points)[0]) < 0] = -np.inf
        if gains.max() > 0 or not history.space.control:
            found.append(points[gains.argmax()])
    return np.reshape(found, (len(found), history.space.dims))


class _Guess:
    """One source's values, smoothed: `size` times the GP."""

    def __init__(self, points: Array, values: Array, has_control: bool) -> None:
        self.size = float(np.abs(values).mean()) or 1.0
        values = values / self.size if has_control else LogGap.of(values, 1.0).forward(values)
        self.gp: GP = fit(Data.of(points, values)[even_sample(len(values), MOST_ROWS)]).gp


def _relative(history: History, guess: _Guess) -> Trend:
    """Less its value at our control, which need not be the source's."""
    origin = guess.gp.mean(history.points([CONTROL]))[0] if history.space.control else 0.0

    def trend(points: Array) -> tuple[Array, Array]:
        values, gradient = guess.gp.mean_with_gradient(points)
        return values - origin, gradient

    return trend


def _guesses(history: History, weights: Mapping[str, float]) -> dict[int, _Guess]:
    definition = history.definition
    if not (definition.prior or definition.warm_start):
        return {}
    return _fitted(definition, tuple(weights.items()))


@lru_cache(maxsize=64)
def _fitted(definition: Definition, weights: tuple[tuple[str, float], ...]) -> dict[int, _Guess]:
    space, found = definition.space, {}
    control = [(space.control, dict.fromkeys(dict(weights), 0.0))] if space.control else []
    offline = [*control, *definition.prior] if definition.prior else []
    for index, source in enumerate([offline, *definition.warm_start]):
        known = [
            (point, sum(weight * values[metric] for metric, weight in weights))
            for params, values in source
            if all(metric in values for metric, _ in weights) and (point := place(space, params))
        ]
        if len(known) > 1:
            points, values = map(np.array, zip(*known, strict=True))
            found[index] = _Guess(points.clip(-1, 2), values, bool(space.control))
    return found


def place(space: Space, params: Params) -> list[float] | None:
    """Where another study's parameters lie in this space, if anywhere. One that it lacked is taken
    to have had the control's value, or else the middle one."""
    filled = (space.control or space.decode([0.5] * space.dims)) | params
    for name, parameter in space.parameters.items():
        if isinstance(parameter, Int) and isinstance(filled.get(name), float):
            filled[name] = round(filled[name])
    try:
        return space.encode(space.check({n: x for n, x in filled.items() if n in space.axes}))
    except TunerError:
        return None
