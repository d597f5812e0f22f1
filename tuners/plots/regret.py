"""How quickly each method of a comparison closes in."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tuners.benchmarks.comparing import Comparison, median_with_interval
from tuners.errors import unknown
from tuners.plots.axis import label
from tuners.plots.style import COLOURS, axes_or_new, new_figure

DASHES = ("-", "--", "-.", ":")  # so that colour is never the only cue
DEPTH = 1e-8  # of the largest regret; a logarithmic scale has no place for zero
MOST_POINTS = 500


def plot_regret(
    comparison: Comparison, problem: str | None = None, *, axes: Axes | None = None
) -> Axes:
    """Each method's median regret with its 90% band, on one problem: by default the first."""
    groups = comparison.groups
    problem = next(iter(groups)) if problem is None else problem
    if problem not in groups:
        raise unknown("problem", problem, groups)
    axes = axes_or_new(axes)
    regrets = np.array([[run.regret for run in runs] for runs in groups[problem].values()])
    medians, floor = np.median(regrets, axis=1), DEPTH * regrets.max()
    if medians.max() > 20 * max(medians.min(), floor):
        axes.set_yscale("log")
        regrets = np.maximum(regrets, floor)
    for index, (method, runs) in enumerate(groups[problem].items()):
        shown = np.unique(np.linspace(0, len(runs[0].trials) - 1, MOST_POINTS).astype(int))
        trials, colour = runs[0].trials[shown], COLOURS[index % len(COLOURS)]
        median, low, high = median_with_interval(regrets[index][:, shown])
        axes.fill_between(trials, low, high, color=colour, alpha=0.12, linewidth=0)
        axes.plot(
            trials,
            median,
            color=colour,
            linestyle=DASHES[(index + index // len(COLOURS)) % len(DASHES)],
            marker="o" if len(trials) < 10 else "",
            markersize=3,
            label=label(method, 36).replace("_", " "),  # a legend hides what starts with "_"
        )
    axes.set(title=label(problem, 36), xlabel="trials", ylabel="regret")
    axes.legend(frameon=False, fontsize="small")
    return axes


def plot_regrets(comparison: Comparison) -> Figure:
    """`plot_regret` for every problem, under one legend."""
    problems = list(comparison.groups)
    columns = min(3, len(problems))
    rows = math.ceil(len(problems) / columns)
    figure = new_figure(max(6, 3.6 * columns), 3 * rows + 0.4)
    for place, problem in enumerate(problems, 1):
        axes = plot_regret(comparison, problem, axes=figure.add_subplot(rows, columns, place))
        axes.legend().remove()
    handles, names = axes.get_legend_handles_labels()
    across = max(1, 38 * max(2, columns) // (6 + max(map(len, names))))
    figure.legend(handles, names, loc="outside lower center", ncols=across, frameon=False)
    return figure
