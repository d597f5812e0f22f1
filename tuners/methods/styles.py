"""What each model of a search without a control assumes before any result."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bayesopt.arrays import Array, Mask
from bayesopt.fitting import learned_noise, smooth
from bayesopt.gp import Additive, Constant, Data, Frame, Framed, Quadratic, Stationary, Term
from bayesopt.gp.spatial import CENTRED
from tuners.core.history import History
from tuners.space import Space
from tuners.space.parameters import Float, Parameter

STRAIGHT = 30.0  # a bend that leaves all but outliers as they are
BENDS = (0.1, 1.0, STRAIGHT)
SHARP_BENDS = (0.05, 1.0)  # for one exact goal; they would magnify noise, or one end of a front


class Style(NamedTuple):
    """How a step's models are built."""

    effect: Term
    bends: Sequence[float]  # of the warp; the likeliest is taken
    frame: Frame = CENTRED
    roughness: float = 1e-5  # the noise to expect of a bare number, as a share of the variance
    first_noise: float = 0.01
    least_gain: float = 0.0  # that is worth a trial, in standard deviations of the results

    def noise(self, data: Data) -> Term:
        return learned_noise(data, self.first_noise, self.roughness)


def textbook(space: Space) -> Style:
    """One smooth function, with no warp."""
    return Style(smooth(space.dims), [STRAIGHT])


def close_up(space: Space, frame: Frame) -> Style:
    """Near the best point, where a function is nearly a quadratic and every digit counts."""
    # Begun without noise, the fit takes roughness for detail unless the data insist.
    return Style(_bowl(space, frame), BENDS, frame, first_noise=1e-5)


def overview(history: History, points: Array) -> Style:
    """The whole space. It passes over fine detail and small gains, which `close_up` sees to.

    Most of what a parameter does, it does alone; and few choices matter, unless they have children.
    That holds for a model's settings. Plain numbers, such as weights, act together like a bowl.
    """
    space = history.space
    if not history.goals.separate and all(map(_is_plain_number, space.parameters.values())):
        return Style(_bowl(space, CENTRED), BENDS)
    minor = ~space.ordered
    for parent in space.conditions.children:
        minor[space.columns[parent]] = False
    size = max(1.0, active(space, points)[:, space.ordered].sum(axis=1).mean())
    size += sum(not space.ordered[each].all() for each in space.columns.values())
    together = Stationary(0.5 * size**0.5 * np.where(minor, 3.0, 1.0), spread=0.8)
    alone = Additive(0.8 / size * np.where(minor, 0.3, 1.0), spread=1.5)
    effect = together.scaled(0.6, spread=2.0) + alone + Constant()
    bends = BENDS if history.noisy or history.goals.separate else SHARP_BENDS
    return Style(effect, bends, roughness=0.003, least_gain=0.0 if history.noisy else 0.25)


def _bowl(space: Space, frame: Frame) -> Term:
    return Framed(smooth(space.dims) + Quadratic().scaled(1.0, 3.0), frame)


def _is_plain_number(parameter: Parameter) -> bool:
    return isinstance(parameter, Float) and not (parameter.log or parameter.step or parameter.when)


def active(space: Space, points: Array) -> Mask:
    """For each of these snapped points, the coordinates of the parameters that are active there."""
    mask = np.ones(points.shape, dtype=bool)
    for name, rows in space.conditions.masks(points, space.axes, space.columns).items():
        mask[~rows, space.columns[name]] = False
    return mask
