"""Pictures. The functions take and return matplotlib axes, and need no display."""

from tuners.plots.style import save

__all__ = [
    "save",
]
