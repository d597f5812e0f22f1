"""The trials of a training study: their learning curves, and the front of several goals."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bayesopt.arrays import Array
from tuners import analysis
from tuners.analysis.effects import recommended
from tuners.core.history import Trial
from tuners.errors import TunerError, unknown
from tuners.models.measure import Measure
from tuners.models.pareto import pareto_ids
from tuners.plots.axis import (
    MANY_DOTS,
    label,
    legend_above,
    legend_below,
    log_scale,
    spans_decades,
    title_axis,
    without_outliers,
)
from tuners.plots.style import BLUE, GREEN, GREY, ORANGE, STAR, VERMILION, axes_or_new, new_grid
from tuners.study import Study

MOST_CURVES = 300
MOST_POINTS = 150  # of one curve
CURVES = {"stopped": GREY, "failed": VERMILION, "pending": GREEN, "done": BLUE}


def plot_curves(study: Study, *, axes: Axes | None = None) -> Axes:
    """The learning curves of the latest 300 trials, and the best. A dot marks an early end.

    Args:
        study: The study.
        axes: The axes to draw on. By default a new figure is made.
    """
    history, best = study.history, study.best_trial
    metric = history.goals.metrics[0]
    trials = [t for t in history.trials if t.state in CURVES and t.curve][-MOST_CURVES:]
    curves = [(t.state, points) for t in trials if len(points := _points(t))]
    if not curves:
        raise TunerError("No trial has reported a curve. Give the study steps=, and call report.")
    axes = axes_or_new(axes)
    for state, colour in CURVES.items():
        if lines := [points for each, points in curves if each == state]:
            axes.add_collection(LineCollection(lines, colors=colour, linewidths=0.8, alpha=0.5))
            axes.plot([], [], color=colour, label="running" if state == "pending" else state)
            ends = [line[-1] for line in lines if state != "done" or len(line) == 1]
            axes.plot(*np.reshape(ends, (-1, 2)).T, "o", color=colour, markersize=2.5)
    if best and len(points := _points(best)):
        axes.plot(*points.T, color=ORANGE, linewidth=2, label=f"best: trial {best.id}")
    values = np.concatenate([points[:, 1] for _, points in curves])
    kept = without_outliers(values, history.goals.direction(metric))
    if spans_decades(kept):
        log_scale(axes, "y")
    axes.autoscale_view()
    if (kept != values).any():  # a diverging run leaves the picture
        scale = axes.yaxis.get_transform()
        low, high = scale.transform(np.array([kept.min(), kept.max()]))
        room = 0.04 * (high - low)
        axes.set_ylim(*scale.inverted().transform(np.array([low - room, high + room])))
    axes.xaxis.set_major_locator(MaxNLocator(7, integer=True, min_n_ticks=1))
    axes.set(xlabel="step", ylabel=label(metric, 24))
    return legend_above(axes)


def _points(trial: Trial) -> Array:
    points = np.array(list(trial.curve.items()), dtype=float).reshape(-1, 2)
    points = points[np.isfinite(points[:, 1])]
    kept = np.linspace(0, len(points) - 1, min(len(points), MOST_POINTS)).round().astype(int)
    return np.asarray(points[kept])


def plot_pareto(
    study: Study, goals: Sequence[str] | None = None, *, axes: Axes | None = None
) -> Axes:
    """Every finished trial by two goals, with the front marked.

    Args:
        study: The study.
        goals: Their names, by default the first two.
        axes: The axes to draw on. By default a new figure is made.
    """
    return legend_above(_draw_front(study, goals, axes))


def plot_pareto_pairs(study: Study) -> Figure:
    """`plot_pareto` for each pair of the study's two to four goals.

    Args:
        study: The study.
    """
    pairs = list(combinations(_goals(study), 2))
    figure, panels = new_grid(len(pairs), 3.4, 3)
    for pair, axes in zip(pairs, panels, strict=True):
        _draw_front(study, pair, axes)
    return legend_below(figure)


def _goals(study: Study) -> list[str]:
    if not study.history.goals.separate:
        raise TunerError(
            "A Pareto front needs several goals. For a goal against a guardrail, use plot_frontier."
        )
    return list(study.history.goals.separate)


def _draw_front(study: Study, pair: Sequence[str] | None, axes: Axes | None) -> Axes:
    history, goals = study.history, _goals(study)
    pair = goals[:2] if pair is None else pair
    if isinstance(pair, str) or len(pair) != 2:
        raise TunerError(f"Name two goals, such as {goals[:2]}, not {pair!r}.")
    for name in pair:
        if name not in goals:
            raise unknown("goal", name, goals)
    across, up = (analysis.measured(study, name) for name in pair)
    points = np.array([[each.value for each in side] for side in (across, up)]).T
    on_front = np.isin([each.trial.id for each in across], pareto_ids(history))
    front = points[on_front][np.argsort(points[on_front, 0])]
    axes, many = axes_or_new(axes), len(points) > MANY_DOTS
    others = points[~on_front].T
    axes.plot(*others, "o", color=GREY, ms=3, alpha=0.5, label="other trials", rasterized=many)
    axes.plot(*front.T, "o", color=BLUE, markersize=4.5, label="front")
    if len(goals) == 2:  # the edge of what the front beats; with more goals, it is no line
        steps = "steps-pre" if history.goals.direction(pair[0]) > 0 else "steps-post"
        axes.plot(*front.T, color=BLUE, linewidth=1, alpha=0.5, drawstyle=steps)
    best = recommended(study)
    if (chosen := points[[each.trial.params == best for each in across]]).size:
        axes.plot(*chosen[-1], label="recommended", **STAR)
    for side, axis, name, values in zip(
        "xy", (axes.xaxis, axes.yaxis), pair, points.T, strict=True
    ):
        measure = Measure.of(history, name)
        if not measure.percent and spans_decades(values[np.isfinite(values)]):
            log_scale(axes, side)
        title_axis(axis, measure, longest=16)
        better = "higher" if measure.sign > 0 else "lower"
        axis.set_label_text(f"{axis.get_label_text()} ({better} is better)")
    return axes
