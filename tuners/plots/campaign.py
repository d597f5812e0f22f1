"""How a study has gone: its lifts, its progress and its cost."""

from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from tuners import analysis
from tuners.advice.wording import overall_metrics, segments
from tuners.core.goals import wildcard
from tuners.errors import TunerError
from tuners.models.measure import Measure
from tuners.plots.axis import (
    MANY_DOTS,
    draw_control,
    is_wide,
    label,
    legend_above,
    log_scale,
    mark_foot,
    name_ticks,
    percent_ticks,
    title_axis,
    without_outliers,
)
from tuners.plots.style import BLUE, GREEN, GREY, ORANGE, VERMILION, axes_or_new
from tuners.study import Study

MOST_LIFTS = 20
MOST_TICKS = 7


def plot_lifts(study: Study, *, by_segment: bool = False, axes: Axes | None = None) -> Axes:
    """The recommendation's lifts with their 90% intervals, against the guardrails.

    Args:
        study: The study.
        by_segment: Draw the lifts of the 20 worst segments, in place of the overall ones.
        axes: The axes to draw on. By default a new figure is made.
    """
    goals, best = study.history.goals, study.recommend()
    if not best.lifts:
        raise TunerError("There are no lifts to plot without a control; use plot_progress.")
    names = segments(best, goals) if by_segment else overall_metrics(best, goals)
    lifts = {name: best.lifts[name] for name in names[:MOST_LIFTS] if name in best.lifts}
    if not lifts:
        raise TunerError("No segment has a lift. Tell metrics such as 'retention[new]'.")
    axes = axes_or_new(axes, 4.6, 0.9 + min(0.4 * len(lifts), 1.2 + 0.18 * len(lifts)))
    axes.axvline(0, color=GREY, linewidth=0.8)
    for row, (metric, (mean, low, high)) in enumerate(lifts.items()):
        colour = BLUE if metric in goals.weights else GREY
        axes.plot(
            [low, high], [row, row], color=colour, linewidth=7, alpha=0.35, solid_capstyle="butt"
        )
        axes.plot(mean, row, "o", color=colour)
    for row, metric in enumerate(lifts):
        for rail in (r for r in goals.guardrails if r.metric in (metric, wildcard(metric))):
            bound = Measure.of(study.history, metric).bound(rail)
            axes.vlines(bound, row - 0.35, row + 0.35, color=VERMILION, label="guardrail")
    axes.set_yticks(range(len(lifts)), [label(metric, 20) for metric in lifts])
    axes.set_ylim(len(lifts) - 0.5, -0.5)
    axes.set_xlabel("lift over control")
    percent_ticks(axes.xaxis)
    return legend_above(axes)


def plot_progress(study: Study, metric: str | None = None, *, axes: Axes | None = None) -> Axes:
    """Each reading of the goal or a metric, by round or by trial, and the best so far.

    Args:
        study: The study.
        metric: Any metric with readings. By default it is the goal.
        axes: The axes to draw on. By default a new figure is made.
    """
    found, axes = analysis.progress(study, metric), axes_or_new(axes)
    goal, drawn = found.goal, found.readings
    if is_wide(goal, drawn):
        log_scale(axes, "y")
    else:
        drawn = without_outliers(drawn, goal.sign)
    spread = 0.18 * np.sin(2.4 * np.arange(len(drawn))) if found.rounds else 0  # so none hides
    steps, off_scale = found.steps + spread, drawn != found.readings
    kinds = [
        (found.holds & ~off_scale, "o", GREY, "reading"),
        (~found.holds & ~off_scale, "x", ORANGE, "breaks a guardrail"),
        (off_scale, "v" if goal.sign > 0 else "^", GREY, "off the scale"),
    ]
    for rows, marker, colour, name in kinds:
        if rows.any():
            many = len(drawn) > MANY_DOTS
            axes.plot(
                steps[rows],
                drawn[rows],
                marker,
                color=colour,
                markersize=3.5,
                alpha=0.7,
                label=name,
                rasterized=many,
            )
    if len(found.best_steps):
        mean, low, high = found.best
        style = {"marker": "o", "markersize": 3} if found.rounds else {"drawstyle": "steps-post"}
        axes.plot(found.best_steps, mean, color=BLUE, label="best so far", **style)
        step: Literal["post"] | None = None if found.rounds else "post"
        axes.fill_between(
            found.best_steps, low, high, step=step, color=BLUE, alpha=0.15, linewidth=0
        )
    if len(found.failures):
        mark_foot(axes, found.failures.tolist(), "|", VERMILION, "failed")
    if len(found.stops):
        mark_foot(axes, found.stops.tolist(), "|", GREY, "stopped")
    draw_control(axes, goal)
    title_axis(axes.yaxis, goal)
    if found.rounds:
        _name_rounds(axes, found.rounds)
    else:
        axes.set_xlabel("trial")
        axes.xaxis.set_major_locator(MaxNLocator(MOST_TICKS, integer=True, min_n_ticks=1))
    return legend_above(axes)


def plot_cost(study: Study, metric: str | None = None, *, axes: Axes | None = None) -> Axes:
    """What the average bucket gained or lost against the control, in each round.

    Args:
        study: The study.
        metric: Any metric with readings. By default it is the goal.
        axes: The axes to draw on. By default a new figure is made.
    """
    cost, axes = analysis.traffic_cost(study, metric), axes_or_new(axes)
    names, intervals = zip(*cost.rounds, strict=True)
    mean, low, high = np.array(intervals).T
    colours = [GREEN if cost.measure.sign * each >= 0 else VERMILION for each in mean]
    axes.vlines(
        range(len(mean)), 0, mean, colors=colours, linewidth=min(24, 170 / len(mean)), alpha=0.6
    )
    axes.vlines(range(len(mean)), low, high, color="black", linewidth=1)
    axes.axhline(0, color=GREY, linewidth=0.8)
    title_axis(axes.yaxis, cost.measure, "" if cost.measure.percent else "change in ")
    _name_rounds(axes, list(names))
    return axes


def _name_rounds(axes: Axes, names: list[str]) -> None:
    ticks = range(0, len(names), -(-len(names) // MOST_TICKS))
    name_ticks(axes, {tick: names[tick] for tick in ticks}, room=44)
    axes.set_xlim(-0.6, len(names) - 0.4)
    axes.set_xlabel("round")
