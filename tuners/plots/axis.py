"""Labels and scales for the plots of a study."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, MaxNLocator

from bayesopt.arrays import Array
from tuners.models.measure import Measure
from tuners.plots.style import GREY, literal

WIDE = 100  # positive values that span more than this ratio get a logarithmic scale
OUTLYING = 20  # interquartile ranges


def label(text: object, longest: int) -> str:
    """A user's name, short enough for an axis, and with nothing that would break an SVG."""
    shown = "".join(letter if letter.isprintable() else " " for letter in str(text))
    if len(shown) > longest:  # long names tend to differ at their ends
        shown = f"{shown[: longest // 2]}…{shown[1 - longest // 2 :]}"
    return literal(shown)


def title_axis(axis: Axis, measure: Measure, prefix: str = "", longest: int = 24) -> None:
    axis.set_label_text(prefix + label(measure.name, longest) + " lift" * measure.percent)
    if measure.percent:
        percent_ticks(axis)


def percent_ticks(axis: Axis) -> None:
    axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(FuncFormatter(lambda y, _: f"{y:+g}%" if abs(y) > 1e-12 else "0"))


def name_ticks(axes: Axes, names: dict[int, Any], room: int) -> None:
    """Along x, slanted if they need more `room`, in letters, than there is."""
    labels = [label(name, 14) for name in names.values()]
    crowded = max(map(len, labels)) * len(labels) > room
    axes.set_xticks(list(names), labels, rotation=30 * crowded, ha="right" if crowded else "center")


def legend_above(axes: Axes) -> Axes:
    """One entry for each label, where it hides no data."""
    entries = {name: handle for handle, name in zip(*axes.get_legend_handles_labels(), strict=True)}
    if entries:
        place: dict[str, Any] = {
            "loc": "lower left",
            "bbox_to_anchor": (0, 1),
            "borderaxespad": 0.1,
        }
        spacing: dict[str, Any] = {"handlelength": 1.2, "handletextpad": 0.4, "columnspacing": 1}
        columns = len(entries) if sum(map(len, entries)) < 40 else 3
        axes.legend(
            entries.values(),
            entries,
            ncols=columns,
            frameon=False,
            fontsize="small",
            **place,
            **spacing,
        )
    return axes


def draw_control(axes: Axes, measure: Measure) -> None:
    """The control's level, as a line across the plot."""
    if level := measure.model.level:
        axes.axhline(0 if measure.percent else level.mean, color=GREY, linewidth=0.8, zorder=1)


def mark_foot(axes: Axes, places: list[float], marker: str, colour: str, name: str) -> None:
    """Marks along the x axis, which leave the y scale alone."""
    foot, transform = [0.025] * len(places), axes.get_xaxis_transform()
    axes.plot(places, foot, marker, color=colour, markersize=5, label=name, transform=transform)


def is_wide(measure: Measure, values: Array) -> bool:
    """Whether these want a logarithmic scale."""
    return bool(not measure.percent and values.size and 0 < WIDE * values.min() < values.max())


def without_outliers(values: Array, sign: int) -> Array:
    """The values, with the disastrous ones drawn in, lest they flatten all the others."""
    if not values.size:
        return values
    low, high = np.quantile(sign * values, [0.25, 0.75])
    ordinary = sign * values >= low - OUTLYING * (high - low or np.inf)
    worst, best = (sign * values)[ordinary].min(), (sign * values).max()
    return np.asarray(sign * np.maximum(sign * values, worst - 0.1 * (best - worst)))
