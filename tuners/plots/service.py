"""A campaign as buckets by days."""

import math

from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection
from matplotlib.patches import Rectangle

from tuners import analysis
from tuners.models.measure import Measure
from tuners.plots.axis import label, legend_above, name_ticks
from tuners.plots.style import BLACK, axes_or_new
from tuners.study import Study

MOST_ROUNDS, MOST_BUCKETS = 60, 40
MOST_WRITTEN = 24  # rounds, beyond which a cell has no room for its lift
PARTS = {  # the proof is also outlined, so that colour is not its only cue
    "search": ("search", "#cfe6f5", "none"),
    "proof": ("held for a proof", "#f6cf7a", BLACK),
    "proved": ("held, and the winner", "#7fd3b8", BLACK),
    "control": ("control's parameters", "#e4e6e9", "none"),
    "holdback": ("holdback", "#b9bec6", "none"),
}


def plot_buckets(study: Study, *, axes: Axes | None = None) -> Axes:
    """What each bucket served in the latest 60 rounds, with the goal's measured lift.

    Args:
        study: The study.
        axes: The axes to draw on. By default a new figure is made.
    """
    found, percent = analysis.service(study), Measure.of(study.history).percent
    first, last = max(0, len(found.rounds) - MOST_ROUNDS), len(found.rounds)
    rows = min(len(found.buckets), MOST_BUCKETS)
    cells = {(r, c): cell for (r, c), cell in found.cells.items() if r < rows and c >= first}
    axes = axes_or_new(axes, 9.4, 1.3 + 0.27 * rows)
    for part, (name, face, edge) in PARTS.items():
        places = [place for place, cell in cells.items() if cell.part == part]
        if places:
            boxes = [Rectangle((c - 0.46, r - 0.42), 0.92, 0.84) for r, c in places]
            axes.add_collection(PatchCollection(boxes, facecolor=face, edgecolor=edge, lw=0.7))
            axes.fill([], [], facecolor=face, edgecolor=edge, linewidth=0.7, label=name)
    for (row, column), cell in cells.items():
        if percent and last <= MOST_WRITTEN and math.isfinite(cell.lift):
            written = f"{cell.lift:+z.{1 if abs(cell.lift) < 10 else 0}f}"
            axes.text(column, row, written, ha="center", va="center", size=8, in_layout=False)
    for launch in found.launches:
        axes.axvline(launch - 0.5, color=BLACK, linestyle="--", linewidth=1.2, label="launch")
    ticks = range(last - 1, first - 1, -math.ceil((last - first) / 12))
    name_ticks(axes, {tick: found.rounds[tick] for tick in ticks}, room=100)
    axes.set_yticks(range(rows), [label(name, 16) for name in found.buckets[:rows]])
    axes.set(xlim=(first - 0.5, last - 0.5), ylim=(max(rows, 1) - 0.5, -0.5), ylabel="bucket")
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    return legend_above(axes)
