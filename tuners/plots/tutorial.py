"""The regret curves, with the paper's figures marked on them."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator

from tuners.benchmarks.tutorial.experiments import CHECKPOINTS, EXPERIMENTS, Curve, Experiment
from tuners.plots import style

COLOURS = {
    "greedy": style.GREY,
    "epsilon-greedy": style.SKY,
    "exact": style.BLACK,
    "gibbs": style.PURPLE,
    "laplace": style.ORANGE,
    "langevin": style.BLUE,
    "bootstrap": style.GREEN,
}
POINTS = 30


def regret_figure(results: dict[str, dict[str, Curve]]) -> Figure:
    """A panel for each experiment and a line for each agent, a standard error wide."""
    columns = min(len(results), 3)
    rows = math.ceil(len(results) / columns)
    figure = style.new_figure(4 * columns + 1, 3.3 * rows + 0.7)
    for index, (name, curves) in enumerate(results.items(), start=1):
        _panel(figure.add_subplot(rows, columns, index), EXPERIMENTS[name], curves)

    lines = {line.get_label(): line for axes in figure.axes for line in axes.lines}
    paper = Line2D([], [], color="black", marker="o", fillstyle="none", linestyle="")
    handles, labels = [*lines.values(), paper], [*map(str, lines), "published"]
    figure.legend(handles, labels, loc="outside lower center", ncols=columns + 2, frameon=False)
    return figure


def _panel(axes: Axes, experiment: Experiment, curves: dict[str, Curve]) -> None:
    for agent, curve in curves.items():
        colour = COLOURS[agent.removesuffix("-once").removesuffix("-cooled")]
        dashes = "-" if agent in COLOURS else "--"
        periods = np.linspace(10, curve.checkpoints[-1], POINTS).astype(int)
        mean, error = np.array([curve.at(period) for period in periods]).T
        axes.plot(periods, mean, dashes, color=colour, label=agent)
        axes.fill_between(periods, mean - error, mean + error, color=colour, alpha=0.15, lw=0)
        if published := experiment.published.get(agent, ())[: len(curve.checkpoints)]:
            axes.scatter(
                CHECKPOINTS[: len(published)], published, c="none", edgecolors=colour, zorder=3
            )
    axes.set(title=experiment.title, xlabel="period", ylabel="regret per period", yscale="log")
    axes.yaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}")
    axes.minorticks_off()
    style.tidy(axes)
