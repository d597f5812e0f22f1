"""Thompson sampling over a finite set of arms, each learned on its own.

study = Study({"headline": Choice(["a", "b", "c"])}, maximize="clicks", method="bandit")
for impression in traffic:
    trial = study.ask()
    study.tell(trial.id, Rate(serve(trial.params["headline"]), 1))
"""

from dataclasses import dataclass
from typing import ClassVar

from numpy.random import Generator

from bayesopt.arrays import Array
from bayesopt.samplers import SAMPLERS
from tuners.checking import finite, only_keys
from tuners.core.history import History, Memo
from tuners.models.bandit import Arms


@dataclass(frozen=True)
class Bandit:
    """Thompson sampling over a finite set of arms, each learned on its own.

    Args:
        sampler: "exact", "laplace", "gibbs", "langevin" or "bootstrap".
        half_life: The rounds, or results told outside rounds, after which a result counts half.
    """

    sampler: str = "exact"
    half_life: float | None = None

    repeats: ClassVar[bool] = True

    def __post_init__(self) -> None:
        only_keys({str(self.sampler): None}, SAMPLERS, "sampler")
        if self.half_life is not None:
            object.__setattr__(self, "half_life", finite(self.half_life, "Bandit: half_life", 1))

    def propose(
        self, history: History, count: int, rng: Generator, memo: Memo
    ) -> tuple[Array, Memo]:
        """A draw per trial: that alone spreads a batch, or the asks made while results are late."""
        arms = Arms.of(history, self.half_life)
        return arms.points[arms.worlds(SAMPLERS[self.sampler], count, rng).winners()], memo
