"""What all our pictures share: colours, a figure that needs no display, and saving."""

import math
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure

from tuners.errors import TunerError
from tuners.files import replacing

# Okabe and Ito's palette, which colour-blind readers can tell apart, less its pale yellow.
BLUE = "#0072B2"
ORANGE = "#E69F00"
GREEN = "#009E73"
VERMILION = "#D55E00"
SKY = "#56B4E9"
PURPLE = "#CC79A7"
BLACK = "#000000"
GREY = "#7F7F7F"
STAR: dict[str, Any] = {  # the recommended point
    "marker": "*",
    "linestyle": "",
    "markersize": 13,
    "color": ORANGE,
    "markeredgecolor": BLACK,
    "markeredgewidth": 0.5,
}
COLOURS = (BLUE, ORANGE, GREEN, VERMILION, SKY, PURPLE, BLACK, GREY)


def new_figure(width: float = 6.4, height: float = 4.0) -> Figure:
    """Make a figure, sized in inches, without pyplot: no display and no global state."""
    return Figure(figsize=(width, height), layout="constrained")


def new_grid(count: int, width: float, height: float) -> tuple[Figure, list[Axes]]:
    """Make a figure with `count` panels of this size, three to a row, and room for a legend."""
    columns = min(3, count)
    rows = math.ceil(count / columns)
    figure = new_figure(max(6, width * columns), height * rows + 0.4)
    return figure, [tidy(figure.add_subplot(rows, columns, i + 1)) for i in range(count)]


def axes_or_new(axes: Axes | None, width: float = 6.4, height: float = 4.0) -> Axes:
    """Return the caller's axes, or those of a new figure, in our style."""
    return tidy(new_figure(width, height).add_subplot() if axes is None else axes)


def tidy(axes: Axes) -> Axes:
    """Drop the two spines that carry no scale."""
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def check_suffix(path: str | PathLike[str], known: Iterable[str] | None = None) -> None:
    """Refuse a file name whose ending is not one of the `known` formats."""
    formats = FigureCanvasBase.get_supported_filetypes() if known is None else known
    if Path(path).suffix.lower().removeprefix(".") not in formats:
        endings = ", ".join(f".{ending}" for ending in known or ("png", "svg", "pdf"))
        raise TunerError(f"Cannot tell the format of {str(path)!r}; end the name in {endings}.")


def save(picture: Figure | Axes, path: str | PathLike[str], *, dpi: float = 110) -> None:
    """Write a picture to a file.

    Args:
        picture: A figure, or any of its axes.
        path: The file, whose ending gives the format, such as .png, .svg or .pdf.
        dpi: Pixels per inch.
    """
    check_suffix(path)
    figure = picture if isinstance(picture, Figure) else picture.figure.figure
    with replacing(path) as draft:
        figure.savefig(draft, dpi=dpi)
