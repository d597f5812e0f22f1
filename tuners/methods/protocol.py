"""What a study needs from a search method."""

from typing import Protocol

from numpy.random import Generator

from bayesopt.arrays import Array
from tuners.core.history import History, Memo


class Method(Protocol):
    """A method may also set `repeats = True` if, like a bandit, it means to repeat points."""

    def propose(
        self, history: History, count: int, rng: Generator, memo: Memo
    ) -> tuple[Array, Memo]:
        """At least `count` points of the unit cube, and the memo for the next call.

        The memo is small JSON, empty at first and after the definition changes; build a new one
        and leave the old as it is. Points beyond `count` are handed out by later asks, until one
        needs more than are left or a round or an added result arrives. All randomness must come
        from `rng`.

        Args:
            history: The study's present state.
            count: How many points are wanted.
            rng: The source of all randomness.
            memo: What the last call returned.
        """
