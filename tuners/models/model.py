"""One metric's GP: its priors, how it is fitted, and what it believes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayesopt.arrays import Array
from bayesopt.fitting import (
    MOST_ROWS,
    Fit,
    LogNormal,
    Priors,
    fit,
    guided,
    sample_rows,
    without_outliers,
)
from bayesopt.gp import GP, Data
from bayesopt.gp.trends import Trend, dome, flat, plus
from bayesopt.numerics import numerics
from bayesopt.warping import Warp
from tuners.core.history import CONTROL, History, Memo
from tuners.errors import TunerError
from tuners.models import scaling
from tuners.models.levels import Level
from tuners.models.scaling import Scaled

BENDS = (0.1, 1.0, scaling.STRAIGHT)
WARM_EVALUATIONS = 6
T90 = 1.8125  # Student's t at 10 degrees of freedom: the hyperparameters are estimates too
DOME = 3.0  # production weights were chosen with care, so distant ones are a priori worse
SEARCH = Priors(quadratic=LogNormal(1.0, 3.0))
# A week of noisy buckets says little about hyperparameters, so these priors favour smoothness.
LIFTS = Priors(
    lengthscale=LogNormal(0.7, 0.7),
    variance=LogNormal(20.0, 1.2),
    unknown_noise=LogNormal(0.1, 2.0),
    extra_noise=LogNormal(0.005, 2.0),
    level=1e4,  # as good as flat, so that the exact zero at the control says nothing else
)


@dataclass(frozen=True)
class Model:
    """One metric. For the GP more is always better; `warp` leads from the metric's own units."""

    gp: GP
    warp: Warp
    level: Level | None  # the control's, where there is one
    is_goal: bool

    @numerics()
    def belief(self, points: Array) -> tuple[Array, Array]:
        """The GP's mean and standard deviation; for a goal, over the control's own readings.

        Smoothing rounds off a peak. Where the control is already best, it would put the control
        too low, and so find a gain on every side.
        """
        data = self.gp.data
        if self.level and self.is_goal:
            pinned = data.variances == 0
            at_control = (data.points == data.points[pinned]).all(axis=1) & ~pinned
            if at_control.any():
                return self.gp.predict_over(points, at_control)
        return self.gp.predict(points)

    @numerics()
    def interval(self, points: Array) -> Array:
        """The metric's estimate and its 90% interval: rows mean, low, high."""
        mean, deviation = self.belief(points)
        ends = self.warp.backward(mean + T90 * deviation * np.array([[-1], [1]]))
        return np.vstack([self.warp.backward(mean), np.sort(ends, axis=0)])

    def lift(self, values: Array) -> Array:
        """From the metric's own units to percent over control."""
        if not (self.level and self.level.gives_percentages):
            raise TunerError("A lift needs a control whose mean is clearly away from zero.")
        return 100 * (values - self.level.mean) / abs(self.level.mean)


def fit_lifts(history: History, data: Data, weights: Mapping[str, float]) -> GP:
    """Differences from control in a sum of metrics, whose `weights` make more better."""
    control = history.points([CONTROL])[0]
    watched = weights.keys() <= set(history.goals.metrics)  # else it has no better or worse
    trend = dome(control, history.space.ordered, DOME) if watched else flat
    gp = fit(data, LIFTS._replace(trend=trend)).gp
    if guide := _offline_guide(history, weights, data.points):
        gp = fit(data, LIFTS._replace(trend=guided(gp, guide, 0.5, 0.7))).gp
    return without_outliers(gp)


class _Attempt(NamedTuple):
    score: float
    bend: float
    scaled: Scaled
    fit: Fit


def fit_warped(
    scale: Callable[[float], Scaled],
    bends: Sequence[float],
    priors: Priors,
    earlier: Memo | None,
    results: int,
) -> tuple[Scaled, GP, Memo]:
    """Under the bend that makes the readings likeliest, with the `earlier` for the next fit.

    Choosing a bend is slow, so a choice lasts until the number of `results` has grown.
    """

    def attempt(bend: float, start: Array | None) -> _Attempt:
        scaled = scale(bend)
        fitted = fit(scaled.data, priors, start, 15 if start is None else WARM_EVALUATIONS)
        seen = min(1.0, MOST_ROWS / len(scaled.data))
        return _Attempt(fitted.log_posterior + seen * scaled.log_jacobian, bend, scaled, fitted)

    if earlier and results < earlier["until"]:
        best, until = attempt(earlier["bend"], np.array(earlier["start"])), earlier["until"]
    else:
        # One fit from scratch as well, so that a poor local optimum cannot last.
        fresh = attempt(earlier["bend"] if earlier else bends[len(bends) // 2], None)
        start = np.array(earlier["start"]) if earlier else fresh.fit.start
        best = max([fresh, *(attempt(bend, start) for bend in bends)], key=lambda each: each.score)
        until = results + 5 + results // 10
    memo = {"start": best.fit.start.round(3).tolist(), "bend": best.bend, "until": until}
    return best.scaled, best.fit.gp, memo


def _offline_guide(history: History, weights: Mapping[str, float], served: Array) -> Trend | None:
    """The offline lifts, smoothed, and scaled like the online values: to unit spread."""
    known = [
        (history.space.encode(params), sum(w * lifts[metric] for metric, w in weights.items()))
        for params, lifts in history.definition.prior
        if weights.keys() <= lifts.keys()
    ]
    if not known:
        return None
    points, values = map(np.array, zip(*known, strict=True))
    data = Data.of(points, values / (np.abs(values).mean() or 1.0))
    data = data[sample_rows(data, 300)] + Data.of(history.points([CONTROL]), np.zeros(1), errors=0)
    model = fit(data, Priors(unknown_noise=LogNormal(1e-3, 3.0))).gp
    spread = float(model.mean(served).std())
    return plus(flat, 1 / spread, model.mean_with_gradient) if spread > 1e-9 else None
