"""The regret curves, with the paper's figures marked on them."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from tuners.benchmarks.tutorial.experiments import CHECKPOINTS, EXPERIMENTS, Curve, Experiment

COLOURS = {
    "greedy": "#999999",
    "epsilon-greedy": "#56B4E9",
    "exact": "#000000",
    "gibbs": "#CC79A7",
    "laplace": "#E69F00",
    "langevin": "#0072B2",
    "bootstrap": "#009E73",
}
POINTS = 30


def regret_figure(results: dict[str, dict[str, Curve]]) -> Figure:
    """A panel for each experiment and a line for each agent, a standard error wide."""
    columns = min(len(results) + 1, 3)
    rows = -(-(len(results) + 1) // columns)
    figure = Figure(figsize=(4.2 * columns, 3.4 * rows), layout="constrained")
    for index, (name, curves) in enumerate(results.items(), start=1):
        _panel(figure.add_subplot(rows, columns, index), EXPERIMENTS[name], curves)

    lines = {line.get_label(): line for axes in figure.axes for line in axes.lines}
    paper = Line2D([], [], color="black", marker="o", fillstyle="none", linestyle="")
    key = figure.add_subplot(rows, columns, len(results) + 1)
    key.legend(
        [*lines.values(), paper], [*map(str, lines), "published"], loc="center", frameon=False
    )
    key.set_axis_off()
    return figure


def _panel(axes: Axes, experiment: Experiment, curves: dict[str, Curve]) -> None:
    for agent, curve in curves.items():
        family = agent.removesuffix("-once").removesuffix("-cooled")
        colour, style = COLOURS[family], "--" if agent.endswith("-cooled") else "-"
        periods = np.linspace(10, curve.checkpoints[-1], POINTS).astype(int)
        mean, error = np.array([curve.at(period) for period in periods]).T
        axes.plot(periods, mean, style, color=colour, label=agent)
        axes.fill_between(periods, mean - error, mean + error, color=colour, alpha=0.15, lw=0)
        if published := experiment.published.get(agent, ())[: len(curve.checkpoints)]:
            axes.scatter(
                CHECKPOINTS[: len(published)], published, c="none", edgecolors=colour, zorder=3
            )
    axes.set(title=experiment.title, xlabel="period", ylabel="regret per period", yscale="log")
    axes.spines[["top", "right"]].set_visible(False)
