"""Problems whose best answer is known, and a fair race between methods on them."""

from tuners.benchmarks import plan
from tuners.benchmarks.comparing import Comparison, Summary, compare
from tuners.benchmarks.feed import Feed
from tuners.benchmarks.functions import FUNCTIONS, Function, function
from tuners.benchmarks.platform import Habits, Platform
from tuners.benchmarks.playing import Run

__all__ = [
    "FUNCTIONS",
    "Comparison",
    "Feed",
    "Function",
    "Habits",
    "Platform",
    "Run",
    "Summary",
    "compare",
    "function",
    "plan",
]
