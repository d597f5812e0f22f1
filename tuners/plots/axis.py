"""Labels and scales for the plots of a study."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from bayesopt.arrays import Array
from tuners.advice.wording import counted
from tuners.errors import TunerError, unknown
from tuners.models.measure import Measure
from tuners.plots.style import GREY
from tuners.space import Params, Space
from tuners.space.axes import RangeAxis

WIDE = 100  # positive values that span more than this ratio get a logarithmic scale
OUTLYING = 20  # interquartile ranges
LETTERS_PER_INCH = 12
MANY_DOTS = 3000  # beyond these, a vector picture embeds them as pixels


class _LogTicks(LogLocator):
    """Powers of ten, and finer ticks wherever fewer than three of those would show."""

    def tick_values(self, vmin: float, vmax: float) -> Any:
        low, high = sorted((vmin, vmax))
        for subs in ((1.0,), (1.0, 3.0), (1.0, 2.0, 5.0)):
            most = 7 if len(subs) == 1 else 99  # the finer ones vanish if decades are skipped
            ticks = np.asarray(LogLocator(subs=subs, numticks=most).tick_values(low, high))
            if ((low <= ticks) & (ticks <= high)).sum() >= 3:
                return ticks
        ticks = np.asarray(MaxNLocator(4, min_n_ticks=3).tick_values(low, high))
        return ticks[ticks > 0]


def log_scale(axes: Axes, sides: str) -> None:
    """Make "x", "y" or "xy" logarithmic, with ticks that can be read over any range."""
    for side in sides:
        axes.set(**{f"{side}scale": "log"})
        axis = axes.xaxis if side == "x" else axes.yaxis
        axis.set_major_locator(_LogTicks())
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axis.set_minor_locator(NullLocator())


def label(text: object, longest: int) -> str:
    """A user's name, short enough for an axis, and with nothing that would break an SVG."""
    shown = "".join(letter if letter.isprintable() else " " for letter in str(text))
    if len(shown) > longest:  # long names tend to differ at their ends
        shown = f"{shown[: longest // 2]}…{shown[1 - longest // 2 :]}"
    return shown.replace("$", r"\$")  # matplotlib would read $...$ as mathematics


def numeric(
    space: Space, names: Sequence[str] | None, count: int, among: Params | None = None
) -> Sequence[str]:
    """The parameters to draw along: `names`, or else the first `count` numbers that vary.

    With `among`, only those that are active in these parameters.
    """
    known = [key for key, axis in space.axes.items() if isinstance(axis, RangeAxis) and axis.width]
    known = [key for key in known if among is None or key in among]
    names = known[:count] if names is None else names
    if isinstance(names, str) or len(names) != count:
        raise TunerError(
            f"This picture runs along {counted(count, 'parameter')}, of type Float or Int. "
            "For the others, see the report (tuners report) or plot_effects."
        )
    for name in names:
        if name not in known:
            raise unknown("Float or Int parameter", name, known)
    return names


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
    """Where it hides no data."""
    room = 8.5 * axes.figure.figure.get_figwidth()  # in letters
    if entries := _entries([axes]):
        axes.legend(
            entries.values(),
            entries,
            ncols=len(entries) if sum(map(len, entries)) < room else 3,
            loc="lower left",
            bbox_to_anchor=(0, 1),
            borderaxespad=0.1,
            handlelength=1.2,
            handletextpad=0.4,
            columnspacing=1,
            frameon=False,
            fontsize="small",
        )
    return axes


def legend_below(figure: Figure) -> Figure:
    """One legend for all the panels, in as few rows as fit."""
    entries = _entries(figure.axes)
    letters = sum(len(name) + 8 for name in entries)  # a handle and its gaps are as wide as 8
    rows = math.ceil(letters / (LETTERS_PER_INCH * figure.get_figwidth()))
    columns = math.ceil(len(entries) / rows)
    figure.legend(
        entries.values(), entries, loc="outside lower center", ncols=columns, frameon=False
    )
    return figure


def _entries(panels: Iterable[Axes]) -> dict[str, Any]:
    """One handle for each label."""
    pairs = (zip(*axes.get_legend_handles_labels(), strict=True) for axes in panels)
    return {name: handle for each in pairs for handle, name in each}


def draw_control(axes: Axes, measure: Measure) -> None:
    """The control's level, as a line across the plot."""
    if level := measure.response.level:
        axes.axhline(0 if measure.percent else level.mean, color=GREY, linewidth=0.8, zorder=1)


def mark_foot(axes: Axes, places: list[float], marker: str, colour: str, name: str) -> None:
    """Marks along the x axis, which leave the y scale alone."""
    foot, transform = [0.025] * len(places), axes.get_xaxis_transform()
    axes.plot(places, foot, marker, color=colour, markersize=5, label=name, transform=transform)


def is_wide(measure: Measure, values: Array) -> bool:
    """Whether these want a logarithmic scale."""
    return not measure.percent and spans_decades(values)


def spans_decades(values: Array) -> bool:
    """Whether these are positive, and too far apart for an even scale."""
    return bool(values.size and 0 < WIDE * values.min() < values.max())


def without_outliers(values: Array, sign: int) -> Array:
    """The values, with the disastrous ones drawn in, lest they flatten all the others."""
    if not values.size:
        return values
    low, high = np.quantile(sign * values, [0.25, 0.75])
    ordinary = sign * values >= low - OUTLYING * (high - low or np.inf)
    worst, best = (sign * values)[ordinary].min(), (sign * values).max()
    return np.asarray(sign * np.maximum(sign * values, worst - 0.1 * (best - worst)))
