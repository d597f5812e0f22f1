"""What a study's model has learned, and how far it can be trusted."""

import math
from collections.abc import Callable
from itertools import compress
from typing import Any, TypeAlias

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from bayesopt.arrays import Array
from tuners import analysis
from tuners.advice.frontier import Frontier
from tuners.analysis.effects import Effect, recommended
from tuners.analysis.trials import Measured
from tuners.core.goals import wildcard
from tuners.errors import TunerError, unknown
from tuners.models.measure import Measure
from tuners.plots.axis import (
    MANY_DOTS,
    draw_control,
    is_wide,
    label,
    legend_above,
    legend_below,
    log_scale,
    mark_foot,
    name_ticks,
    title_axis,
)
from tuners.plots.style import BLACK, BLUE, GREY, ORANGE, VERMILION, axes_or_new, new_grid
from tuners.space import flatten
from tuners.space.parameters import Choice, Int, Parameter
from tuners.study import Study

Place: TypeAlias = Callable[[Any], float]  # from a parameter's value to its x

MOST_PARAMETERS = 20
MOST_EFFECTS = 12
MOST_CHOICES = 12


def plot_importance(study: Study, metric: str | None = None, *, axes: Axes | None = None) -> Axes:
    """Each parameter's share of the variation; grey where noise could explain its effect.

    Args:
        study: The study.
        metric: Any metric with readings. By default it is the goal.
        axes: The axes to draw on. By default a new figure is made.
    """
    ranked = dict(list(analysis.importance(study, metric).items())[:MOST_PARAMETERS])
    axes = axes_or_new(axes, 4.6, 0.9 + 0.27 * len(ranked))
    shares = [each.share for each in ranked.values()]
    colours = [BLUE if each.clear else "0.75" for each in ranked.values()]
    bars = axes.barh(range(len(ranked)), shares, 0.65, color=colours)
    axes.bar_label(bars, [f"{share:.0%}" for share in shares], padding=3)
    axes.set_yticks(range(len(ranked)), [label(name, 20) for name in ranked])
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.set_xlabel(f"importance for {label(Measure.of(study.history, metric).name, 24)}")
    axes.margins(x=0.12)
    axes.invert_yaxis()
    return axes


def plot_effects(study: Study, metric: str | None = None) -> Figure:
    """A grid of the effects of the most important parameters, on one scale.

    Args:
        study: The study.
        metric: Any metric with readings. By default it is the goal.
    """
    shown = leading_effects(study, metric)
    if not shown:
        raise TunerError("No parameter has been varied yet; tell more results first.")
    figure, panels = new_grid(len(shown), 3.2, 2.4)
    for effect, axes in zip(shown, panels, strict=True):
        draw_effect(study, metric, effect, shown, axes)
    return legend_below(figure)


def plot_effect(
    study: Study, name: str, metric: str | None = None, *, axes: Axes | None = None
) -> Axes:
    """The goal or a metric as one parameter moves, with the others as recommended.

    Args:
        study: The study.
        name: The parameter that moves.
        metric: Any metric with readings. By default it is the goal.
        axes: The axes to draw on. By default a new figure is made.
    """
    found = {effect.name: effect for effect in analysis.effects(study, metric)}
    if name not in found:
        raise unknown("varied parameter", name, found)
    return legend_above(draw_effect(study, metric, found[name], [found[name]], axes))


def leading_effects(study: Study, metric: str | None = None) -> list[Effect]:
    places = {name: place for place, name in enumerate(analysis.importance(study, metric))}
    ranked = sorted(analysis.effects(study, metric), key=lambda effect: places[effect.parameter])
    return ranked[:MOST_EFFECTS]


def draw_effect(
    study: Study, metric: str | None, effect: Effect, beside: list[Effect], axes: Axes | None
) -> Axes:
    """On a scale that also fits the effects `beside` it."""
    axes, space = axes_or_new(axes, 3.2, 2.4), study.history.space
    measure, parameter = Measure.of(study.history, metric), space.parameters[effect.parameter]
    colour = BLUE if effect.clear else GREY
    if isinstance(parameter, Choice):
        place = _draw_choices(axes, effect, measure.sign, colour)
    else:
        place = _draw_curve(axes, effect, parameter, colour)
    lines = [
        ("recommended", recommended(study), BLUE, "--"),
        ("control", space.control, BLACK, ":"),
    ]
    for name, params, shade, dashes in lines:
        if params and effect.parameter in params:
            x = place(flatten(params)[effect.name])
            axes.axvline(x, color=shade, linestyle=dashes, linewidth=1, label=name)
    if any(each.breaks.any() for each in beside):
        unsafe = [place(value) for value in compress(effect.values, effect.breaks)]
        mark_foot(axes, unsafe, "s", ORANGE, "breach")
    draw_control(axes, measure)
    results = analysis.measured(study, metric)
    _fit_effects(axes, measure, beside, np.array([each.value for each in results]))
    _draw_trials(axes, effect, results, place)
    title_axis(axes.yaxis, measure, longest=18)
    axes.set_xlabel(label(effect.name, 28), fontweight="bold")
    return axes


def _draw_curve(axes: Axes, effect: Effect, parameter: Parameter, colour: str) -> Place:
    mean, low, high = effect.interval
    axes.fill_between(effect.values, low, high, color=colour, alpha=0.18, linewidth=0)
    axes.plot(effect.values, mean, color=colour)
    if getattr(parameter, "log", False) and max(effect.values) > 10 * min(effect.values):
        log_scale(axes, "x")
    else:
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=isinstance(parameter, Int)))
    return float


def _draw_choices(axes: Axes, effect: Effect, sign: int, colour: str) -> Place:
    kept = np.sort(np.argsort(-sign * effect.interval[0])[:MOST_CHOICES])
    mean, low, high = effect.interval[:, kept]
    axes.vlines(range(len(kept)), low, high, color=colour, linewidth=7, alpha=0.3)
    axes.plot(mean, "o", color=colour)
    name_ticks(axes, {place: effect.values[index] for place, index in enumerate(kept)}, room=26)
    axes.set_xlim(-0.5, len(kept) - 0.5)
    places = {repr(effect.values[index]): place for place, index in enumerate(kept)}
    return lambda value: places.get(repr(value), math.nan)


def _draw_trials(axes: Axes, effect: Effect, results: list[Measured], place: Place) -> None:
    """Those in which the parameter was active. One beyond the scale is drawn at its edge."""
    active = [each for each in results if effect.parameter in each.trial.params]
    x = np.array([place(flatten(each.trial.params)[effect.name]) for each in active])
    y, (low, high) = np.array([each.value for each in active]), axes.get_ylim()
    style: dict[str, Any] = {"color": BLACK, "alpha": 0.4, "markeredgewidth": 0, "clip_on": False}
    style |= {"rasterized": len(x) > MANY_DOTS / MOST_EFFECTS, "in_layout": False}
    inside = (low <= y) & (y <= high)
    axes.plot(x[inside], y[inside], "o", markersize=3, label="trial", **style)
    for rows, edge, marker in ((y < low, low, "v"), (y > high, high, "^")):
        axes.plot(x[rows], np.full(rows.sum(), edge), marker, markersize=4, **style)
    for state, colour in (("stopped", GREY), ("failed", VERMILION)):
        if (ended := np.array([each.trial.state == state for each in active], dtype=bool)).any():
            mark_foot(axes, x[ended].tolist(), "|", colour, state)


def _fit_effects(axes: Axes, measure: Measure, effects: list[Effect], readings: Array) -> None:
    """The means and the better three quarters of the readings set the scale, with room for a
    typical interval. The widest interval and the worst reading may be vast."""
    mean, low, high = np.hstack([effect.interval for effect in effects])
    merits = np.sort(measure.sign * readings[np.isfinite(readings)])
    shown = np.append(mean, measure.sign * merits[len(merits) // 4 :])
    if is_wide(measure, shown):
        log_scale(axes, "y")
        axes.set_ylim(shown.min() / 2, shown.max() * 2)
    elif room := float(np.median(high - low) * 0.5 + np.ptp(shown) * 0.07):
        axes.set_ylim(shown.min() - room, shown.max() + room)


def plot_frontier(
    study: Study, metric: str | Frontier | None = None, *, axes: Axes | None = None
) -> Axes:
    """The goal against another metric, along their frontier.

    Args:
        study: The study.
        metric: By default the first guardrail's. It may also be a frontier of your own.
        axes: The axes to draw on. By default a new figure is made.
    """
    frontier = metric if isinstance(metric, Frontier) else study.frontier(metric)
    if not frontier:
        raise TunerError(
            f"No parameters are known to hold the guardrails besides {frontier.metric}'s."
        )
    axes, history, best = axes_or_new(axes), study.history, recommended(study)
    goal, other = Measure.of(history), Measure.of(history, frontier.metric)
    x, y = np.array([(point.metric, point.goal) for point in frontier]).transpose(1, 2, 0)
    axes.hlines(y[0], x[1], x[2], color=BLUE, alpha=0.3, linewidth=1)
    axes.vlines(x[0], y[1], y[2], color=BLUE, alpha=0.3, linewidth=1)
    axes.plot(x[0], y[0], "o-", color=BLUE, markersize=4, label="frontier")
    for number, place in enumerate(zip(x[0], y[0], strict=True), 1):
        axes.annotate(str(number), place, (4, 4), textcoords="offset points", color=BLUE, size=8)
    marks = [
        ("recommended", best, "*", ORANGE, 12),
        ("control", history.space.control, "s", BLACK, 5),
    ]
    for name, params, marker, colour, size in marks:
        if params:
            point = np.array([history.space.encode(params)])
            where = other.interval(point)[0], goal.interval(point)[0]
            axes.plot(*where, marker, color=colour, markersize=size, label=name)
    for rail in history.goals.guardrails:
        if rail.metric in (frontier.metric, wildcard(frontier.metric)):
            bound = other.bound(rail) if history.space.control else rail.bound
            axes.axvline(bound, color=VERMILION, linewidth=1, label="guardrail")
    title_axis(axes.xaxis, other)
    title_axis(axes.yaxis, goal)
    return legend_above(axes)


def plot_leave_one_out(
    study: Study, metric: str | None = None, *, axes: Axes | None = None
) -> Axes:
    """Each reading against its prediction from the others. A good model keeps to the diagonal.

    Args:
        study: The study.
        metric: Any metric with readings. By default it is the goal.
        axes: The axes to draw on. By default a new figure is made.
    """
    check, axes = analysis.leave_one_out(study, metric), axes_or_new(axes)
    mean, low, high = check.predicted
    both = np.concatenate([check.observed, mean])
    wide = is_wide(check.measure, check.observed)
    if wide:
        log_scale(axes, "xy")
        both = both[both > 0]
    for rows, colour, name in (
        (check.inside, BLUE, "inside"),
        (~check.inside, VERMILION, "outside"),
    ):
        axes.plot(
            check.observed[rows],
            mean[rows],
            "o",
            color=colour,
            markersize=3,
            label=f"{name} its interval",
        )
    ends = [both.min(), both.max()]
    axes.plot(ends, ends, color=GREY, linewidth=0.8, zorder=1)
    axes.set_ylim(axes.get_ylim())  # an interval may be vast, and must not set the scale
    colours = np.where(check.inside, BLUE, VERMILION).tolist()
    axes.vlines(check.observed, low, high, colors=colours, alpha=0.25, linewidth=1)
    title_axis(axes.xaxis, check.measure, "measured ")
    title_axis(axes.yaxis, check.measure, "predicted ")
    return legend_above(axes)
