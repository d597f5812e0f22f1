"""Problems whose best answer is known, and a fair race between methods on them."""

from tuners.benchmarks.comparing import Comparison, Run, Summary, compare
from tuners.benchmarks.feed import Feed
from tuners.benchmarks.functions import FUNCTIONS, Function, function

__all__ = ["FUNCTIONS", "Comparison", "Feed", "Function", "Run", "Summary", "compare", "function"]
