"""Pictures. The functions take and return matplotlib axes, and need no display."""

from tuners.plots.campaign import plot_cost, plot_lifts, plot_progress
from tuners.plots.insight import (
    plot_effect,
    plot_effects,
    plot_frontier,
    plot_importance,
    plot_leave_one_out,
)
from tuners.plots.style import save

__all__ = [
    "plot_cost",
    "plot_effect",
    "plot_effects",
    "plot_frontier",
    "plot_importance",
    "plot_leave_one_out",
    "plot_lifts",
    "plot_progress",
    "save",
]
