"""Pictures. The functions take and return matplotlib axes, and need no display."""

from tuners.plots.acquisition import plot_acquisition
from tuners.plots.campaign import plot_cost, plot_lifts, plot_progress
from tuners.plots.generations import plot_population, plot_populations
from tuners.plots.insight import (
    plot_effect,
    plot_effects,
    plot_frontier,
    plot_importance,
    plot_leave_one_out,
)
from tuners.plots.regret import plot_regret, plot_regrets
from tuners.plots.service import plot_buckets
from tuners.plots.steps import animate_steps, plot_acquisitions, plot_steps
from tuners.plots.style import save
from tuners.plots.together import plot_contour, plot_parallel
from tuners.plots.training import plot_curves, plot_pareto, plot_pareto_pairs

__all__ = [
    "animate_steps",
    "plot_acquisition",
    "plot_acquisitions",
    "plot_buckets",
    "plot_contour",
    "plot_cost",
    "plot_curves",
    "plot_effect",
    "plot_effects",
    "plot_frontier",
    "plot_importance",
    "plot_leave_one_out",
    "plot_lifts",
    "plot_parallel",
    "plot_pareto",
    "plot_pareto_pairs",
    "plot_population",
    "plot_populations",
    "plot_progress",
    "plot_regret",
    "plot_regrets",
    "plot_steps",
    "save",
]
