"""Several parameters in one picture: a contour of two, and parallel coordinates of many."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator
from scipy.stats import rankdata

from bayesopt.arrays import Array
from tuners import analysis
from tuners.analysis.effects import recommended
from tuners.errors import TunerError, unknown
from tuners.models.measure import Measure
from tuners.plots.axis import label, legend_above, log_scale, spans_decades
from tuners.plots.style import BLACK, GREY, ORANGE, STAR, VERMILION, axes_or_new
from tuners.space import flatten
from tuners.space.parameters import Choice, Int
from tuners.study import Study

BANDS = 10
MOST_AXES = 8
MOST_LINES = 400
MOST_MARKS = 200  # of each kind, on a contour that must stay visible
MOST_NAMED = 8  # choices on one axis
INACTIVE = -0.14  # where a line passes an axis whose parameter it lacks
MARKS: dict[str, dict[str, Any]] = {
    "done": {"marker": "o", "color": "white", "markeredgecolor": BLACK, "markeredgewidth": 0.6},
    "stopped": {"marker": "+", "color": BLACK, "markeredgewidth": 0.7},
    "failed": {"marker": "x", "color": VERMILION},
}


def plot_contour(
    study: Study,
    names: Sequence[str] | None = None,
    metric: str | None = None,
    *,
    axes: Axes | None = None,
) -> Axes:
    """The model over two parameters. Darker is better.

    The trials in which both were active are drawn on top: the latest 200 in each state.

    Args:
        study: The study.
        names: By default, the most important two numbers.
        metric: Any metric with readings. By default it is the goal.
        axes: The axes to draw on. By default a new figure is made.
    """
    found, measure = analysis.surface(study, names, metric), Measure.of(study.history, metric)
    means = found.means[np.isfinite(found.means)]
    if not means.size or not np.ptp(means) > 1e-9 * np.abs(means).max():
        raise TunerError(f"The model shows no effect of {' and '.join(found.names)} so far.")
    axes = axes_or_new(axes, 5.4, 4)
    # Bands of equal area, or a few poor corners would take all the colours.
    levels = np.unique(np.quantile(means, np.linspace(0, 1, BANDS + 1)))
    colours = colormaps["Blues"](np.linspace(0.08, 0.85, len(levels) - 1))[:: measure.sign]
    bands = axes.contourf(found.x, found.y, found.means, levels, colors=colours)
    digits = max(3, 2 + int(np.log10(np.abs(means).max() / np.ptp(means))) + 1)
    bar = axes.figure.colorbar(bands, ax=axes, format=f"%.{digits}g" + "%%" * measure.percent)
    bar.set_label(label(measure.name, 24) + " lift" * measure.percent)
    for state, style in MARKS.items():
        tried = [t.params for t in study.history.trials if t.state == state]
        points = [[p[n] for n in found.names] for p in tried if p.keys() >= {*found.names}]
        if points := points[-MOST_MARKS:]:
            axes.plot(*np.transpose(points), ls="", ms=3.5, label=state, **style)
    if (best := recommended(study)).keys() >= {*found.names}:
        axes.plot(*(best[name] for name in found.names), label="recommended", **STAR)
    for side, axis, name in zip("xy", (axes.xaxis, axes.yaxis), found.names, strict=True):
        parameter = study.history.space.parameters[name]
        if getattr(parameter, "log", False):
            log_scale(axes, side)
        else:
            axis.set_major_locator(MaxNLocator(5, integer=isinstance(parameter, Int)))
        axis.set_label_text(label(name, 28))
    axes.use_sticky_edges = False
    axes.margins(0.03)
    return legend_above(axes)


class _Scale(NamedTuple):
    name: str
    heights: Array  # of each trial, from 0 to 1; NaN where it has no value
    marks: dict[float, str]


def plot_parallel(
    study: Study,
    names: Sequence[str] | None = None,
    metric: str | None = None,
    *,
    axes: Axes | None = None,
) -> Axes:
    """A line for each of the latest 400 trials, through its parameters to its goals.

    Args:
        study: The study.
        names: The parameters, by default the 8 most important.
        metric: Darker lines are better in this metric. By default it is the goal.
        axes: The axes to draw on. By default a new figure is made.
    """
    history, best = study.history, recommended(study)
    goals: list[str | None] = [*history.goals.separate]
    goals = goals if goals and not metric else [metric]
    results = analysis.measured(study, goals[0])
    rows = [
        row
        for row, each in enumerate(results)
        if row >= len(results) - MOST_LINES or each.trial.params == best
    ]
    trials = [results[row].trial for row in rows]
    params = [flatten(trial.params) for trial in trials]
    scales = [_parameter_scale(study, name, params) for name in _names(study, names, metric)]
    heights = [np.nan_to_num(scale.heights, nan=INACTIVE) for scale in scales]
    for goal in goals:
        measure = Measure.of(history, goal)
        values = np.array([each.value for each in analysis.measured(study, goal)])[rows]
        wide = not measure.percent and spans_decades(values[np.isfinite(values)])
        scales.append(_number_scale(measure.name, values, wide, "%" * measure.percent))
        heights.append(scales[-1].heights)
    places = np.arange(len(scales), dtype=float)
    lines = np.stack(np.broadcast_arrays(places, np.column_stack(heights)), axis=-1)

    axes = axes_or_new(axes, 9.4, 3.6)
    for state, colour in (("stopped", GREY), ("failed", VERMILION)):
        if ended := [line for line, t in zip(lines, trials, strict=True) if t.state == state]:
            axes.add_collection(LineCollection(ended, colors=colour, lw=0.6, ls=":", alpha=0.6))
            axes.plot([], [], color=colour, linestyle=":", label=state)
    merits = Measure.of(history, goals[0]).sign * heights[-len(goals)]
    order = np.argsort(merits)[: np.isfinite(merits).sum()]
    colours = colormaps["Blues"](0.25 + 0.75 * (rankdata(merits[order]) / len(order)) ** 2)
    axes.add_collection(LineCollection(list(lines[order]), colors=colours, lw=0.9, alpha=0.8))
    leading = label(scales[-len(goals)].name, 20)
    axes.plot([], [], color=colormaps["Blues"](0.8), label=f"done (darker: better {leading})")
    for line in [line for line, t in zip(lines, trials, strict=True) if t.params == best][-1:]:
        axes.plot(*line.T, color=ORANGE, linewidth=2.2, label="recommended")
    _draw_scales(axes, scales, bool((lines[..., 1] == INACTIVE).any()))
    return legend_above(axes)


def _names(study: Study, names: Sequence[str] | None, metric: str | None) -> Sequence[str]:
    known = study.history.space.flat_names
    if names is None:
        places = {name: place for place, name in enumerate(analysis.importance(study, metric))}
        ranked = sorted(analysis.effects(study, metric), key=lambda each: places[each.parameter])
        leading = {effect.name for effect in ranked[:MOST_AXES]}
        names = [name for name in known if name in leading]
    if isinstance(names, str) or not names:
        raise TunerError("Parallel coordinates need a list of parameters that have been varied.")
    for name in names:
        if name not in known:
            raise unknown("parameter", name, known)
    return names


def _parameter_scale(study: Study, name: str, params: list[dict[str, Any]]) -> _Scale:
    parameter = study.history.space.parameters.get(name)
    if not isinstance(parameter, Choice):
        values = np.array([each.get(name, np.nan) for each in params], dtype=float)
        return _number_scale(name, values, getattr(parameter, "log", False))
    levels = np.linspace(0, 1, len(parameter.choices)).tolist()
    by_choice = dict(zip(map(repr, parameter.choices), levels, strict=True))
    heights = [by_choice.get(repr(each.get(name, ...)), np.nan) for each in params]
    named = list(zip(levels, parameter.choices, strict=True))[:: -(-len(levels) // MOST_NAMED)]
    return _Scale(name, np.array(heights), {level: label(choice, 14) for level, choice in named})


def _number_scale(name: str, values: Array, log: bool, unit: str = "") -> _Scale:
    known = values[np.isfinite(values)]
    if not known.size or known.min() == known.max():
        return _Scale(name, 0 * values + 0.5, {0.5: f"{known[0]:.3g}{unit}"} if known.size else {})
    bend = np.log if log and known.min() > 0 else np.asarray
    low, high = bend(known.min()), bend(known.max())
    heights = (bend(values) - low) / (high - low)
    middle = int(np.nanargmin(np.abs(heights - 0.5)))
    marks = {0.0: known.min(), 1.0: known.max()}
    marks |= {float(heights[middle]): values[middle]} if 0.2 < heights[middle] < 0.8 else {}
    digits = 3 + max(0, int(np.log10(np.abs(known).max() / np.ptp(known))))
    written = {level: f"{float(f'{x:.{digits}g}'):.{digits + 3}g}" for level, x in marks.items()}
    return _Scale(name, heights, {level: text + unit for level, text in written.items()})


def _draw_scales(axes: Axes, scales: list[_Scale], any_inactive: bool) -> None:
    backing = {"facecolor": "white", "edgecolor": "none", "alpha": 0.85, "pad": 1}
    for place, scale in enumerate(scales):
        axes.vlines(place, 0, 1, color=BLACK, linewidth=0.8)
        for level, text in scale.marks.items():
            where: dict[str, Any] = {"textcoords": "offset points", "va": "center"}
            axes.annotate(text, (place, level), (4, 0), size=8, bbox=backing, **where)
    name_room = 110 // len(scales)
    axes.set_xticks(range(len(scales)), [label(scale.name, name_room) for scale in scales])
    axes.set_yticks([INACTIVE] * any_inactive, ["inactive"] * any_inactive)
    axes.set(xlim=(-0.1, len(scales) - 0.6), ylim=(INACTIVE * any_inactive - 0.05, 1.05))
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
