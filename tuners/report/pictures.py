"""Plots as images that live inside the page."""

import base64
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import matplotlib.style
from matplotlib.axes import Axes

from tuners.plots.style import axes_or_new

INK = "#39414d"
STYLE = {
    "svg.fonttype": "none",  # text stays text, so the reader's browser finds fonts for any script
    "svg.hashsalt": "tuners",  # the same study gives the same picture
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "font.size": 9.5,
    "axes.edgecolor": "#aab1bb",
    **dict.fromkeys(["text.color", "axes.labelcolor", "xtick.color", "ytick.color"], INK),
}


class Picture(NamedTuple):
    source: str
    description: str


@contextmanager
def page_style() -> Iterator[None]:
    """Our style, whatever the caller's is."""
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def panel(height: float = 3.1) -> Axes:
    """Two fit side by side on the page, and one stays legible on a phone."""
    return axes_or_new(None, 4.7, height)


def picture(axes: Axes, description: str) -> Picture:
    """An SVG in an <img> can neither run a script nor restyle the page."""
    content = io.BytesIO()
    unsigned = dict.fromkeys(["Creator", "Date", "Format", "Type"])
    axes.figure.figure.savefig(content, format="svg", dpi=200, metadata=unsigned)
    encoded = base64.b64encode(content.getvalue()).decode()
    return Picture(f"data:image/svg+xml;base64,{encoded}", description)
