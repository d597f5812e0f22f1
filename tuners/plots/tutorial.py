"""The regret curves, with the paper's figures marked on them."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from tuners.benchmarks.tutorial.experiments import CHECKPOINTS, EXPERIMENTS, Curve, Experiment
from tuners.plots import style
from tuners.plots.axis import legend_below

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
    figure, panels = style.new_grid(len(results), 4.3, 3.4)
    for axes, (name, curves) in zip(panels, results.items(), strict=True):
        _panel(axes, EXPERIMENTS[name], curves)
    panels[-1].plot([], [], "o", color=style.BLACK, fillstyle="none", label="published")
    return legend_below(figure)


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
