"""The default: whichever method measures best for the kind of study."""

from dataclasses import dataclass

from numpy.random import Generator

from bayesopt.arrays import Array
from tuners.history import History, Memo
from tuners.methods.ei import EI
from tuners.methods.ids import IDS


@dataclass(frozen=True)
class Auto:
    def propose(
        self, history: History, count: int, rng: Generator, memo: Memo
    ) -> tuple[Array, Memo]:
        method = IDS() if history.space.control else EI()
        return method.propose(history, count, rng, memo)
