"""How quickly each method of a comparison closes in."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tuners.benchmarks.comparing import Comparison, median_with_interval
from tuners.errors import unknown
from tuners.plots.axis import label, legend_below, log_scale
from tuners.plots.style import COLOURS, axes_or_new, new_grid

DASHES = ("-", "--", "-.", ":")  # so that colour is never the only cue
DEPTH = 1e-8  # of the largest regret; a logarithmic scale has no place for zero
MOST_POINTS = 500


def plot_regret(
    comparison: Comparison, problem: str | None = None, *, axes: Axes | None = None
) -> Axes:
    """Each method's median regret with its 90% band, on one problem.

    Args:
        comparison: What `compare` returned.
        problem: Its name. By default it is the first.
        axes: The axes to draw on. By default a new figure is made.
    """
    groups = comparison.groups
    problem = next(iter(groups)) if problem is None else problem
    if problem not in groups:
        raise unknown("problem", problem, groups)
    axes = axes_or_new(axes)
    regrets = np.array([[run.regret for run in runs] for runs in groups[problem].values()])
    medians, floor = np.median(regrets, axis=1), DEPTH * regrets.max()
    if medians.max() > 20 * max(medians.min(), floor):
        log_scale(axes, "y")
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
    """`plot_regret` for every problem, under one legend.

    Args:
        comparison: What `compare` returned.
    """
    figure, panels = new_grid(len(comparison.groups), 3.6, 3)
    for problem, axes in zip(comparison.groups, panels, strict=True):
        plot_regret(comparison, problem, axes=axes).legend().remove()
    return legend_below(figure)
