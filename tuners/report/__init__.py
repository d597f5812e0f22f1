"""One self-contained HTML page about a study, fit to send to a launch review."""

from tuners.report.page import render, write

__all__ = ["render", "write"]
