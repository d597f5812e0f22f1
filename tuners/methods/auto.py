"""The default: whichever method measures best for the kind of study."""

from dataclasses import dataclass

from numpy.random import Generator

from bayesopt.arrays import Array
from tuners.core.history import History, Memo
from tuners.methods.bandit import Bandit
from tuners.methods.ei import EI
from tuners.methods.ids import IDS
from tuners.methods.protocol import Method
from tuners.models.kind import has_listed_arms


@dataclass(frozen=True)
class Auto:
    """The default: `IDS` in a noisy study with a control, and otherwise `EI`.

    A lone `Choice` with noisy readings gets a `Bandit`.
    """

    def choose(self, history: History) -> Method:
        if history.noisy and has_listed_arms(history):
            return Bandit()
        # In an A/B campaign users pay for every bucket, and only IDS counts that cost.
        return IDS() if history.space.control and history.noisy else EI()

    def propose(
        self, history: History, count: int, rng: Generator, memo: Memo
    ) -> tuple[Array, Memo]:
        return self.choose(history).propose(history, count, rng, memo)
