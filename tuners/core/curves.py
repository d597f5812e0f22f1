"""A trial's progress over the steps of its training."""

import math
from array import array
from bisect import bisect_left


class Curve:
    """The best value so far at each reported step, signed so that more is better.

    A trial's result is the best of its curve, so noise and overfitting never pull this down.
    """

    __slots__ = ("bests", "diverged", "steps")

    def __init__(self) -> None:
        self.steps, self.bests = array("q"), array("d")
        self.diverged = False  # the latest report was not a finite number

    def add(self, step: int, value: float) -> None:
        """Take the next report."""
        self.diverged = not math.isfinite(value)
        if not self.diverged:
            self.bests.append(max(value, self.bests[-1]) if self.bests else value)
            self.steps.append(step)

    def at(self, step: float) -> float:
        """Straight between reports and level after the last; NaN before the first."""
        steps, bests = self.steps, self.bests
        after = bisect_left(steps, step)
        if not steps or step < steps[0]:
            return math.nan
        if after == len(steps) or steps[after] == step:
            return bests[min(after, len(steps) - 1)]
        share = (step - steps[after - 1]) / (steps[after] - steps[after - 1])
        return (1 - share) * bests[after - 1] + share * bests[after]
