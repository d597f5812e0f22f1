"""Upper confidence bound: go where the mean plus `kappa` standard deviations is highest."""

from dataclasses import dataclass
from functools import partial

from numpy.random import Generator

from bayesopt.acquisition import upper_confidence_bound
from bayesopt.arrays import Array
from bayesopt.maximize import maximize_batch
from tuners.checking import finite
from tuners.methods.model_based import ModelBased, Step


@dataclass(frozen=True)
class UCB(ModelBased):
    kappa: float = 2.5

    def __post_init__(self) -> None:
        super().__post_init__()
        finite(self.kappa, "UCB: kappa", 0)

    def select(self, step: Step, count: int, rng: Generator) -> Array:
        acquire = partial(upper_confidence_bound, kappa=self.kappa)
        return maximize_batch(acquire, step.problem, step.region, count, step.pending, rng)
