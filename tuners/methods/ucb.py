"""Upper confidence bound: go where the mean plus `kappa` standard deviations is highest."""

from dataclasses import dataclass
from functools import partial

from numpy.random import Generator

from bayesopt.acquisition import upper_confidence_bound
from bayesopt.acquisition.volume import Tradeoff, expected_volume
from bayesopt.arrays import Array
from bayesopt.maximize import maximize_batch
from tuners.checking import finite
from tuners.methods.model_based import ModelBased, Step


@dataclass(frozen=True)
class UCB(ModelBased):
    """The upper confidence bound, held back where a guardrail is in doubt.

    Args:
        kappa: How many standard deviations are added to the mean.
        initial: How many results to gather before the model decides.
        plain: Use the textbook method: one GP over the whole space, with no warping.
    """

    kappa: float = 2.5

    def __post_init__(self) -> None:
        super().__post_init__()
        finite(self.kappa, "UCB: kappa", 0)

    def select(self, step: Step, count: int, rng: Generator) -> Array:
        bound = expected_volume if isinstance(step.problem, Tradeoff) else upper_confidence_bound
        acquire = partial(bound, kappa=self.kappa)
        return maximize_batch(acquire, step.problem, step.region, count, step.pending, rng)
