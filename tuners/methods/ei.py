"""Expected improvement: go where the GP expects to beat the incumbent by the most."""

from dataclasses import dataclass

from numpy.random import Generator

from bayesopt.acquisition import expected_improvement
from bayesopt.acquisition.volume import Tradeoff, expected_volume
from bayesopt.arrays import Array
from bayesopt.maximize import maximize_batch
from tuners.methods.model_based import ModelBased, Step


@dataclass(frozen=True)
class EI(ModelBased):
    """Expected improvement, times the chance that the guardrails hold.

    Args:
        initial: How many results to gather before the model decides.
        plain: Use the textbook method: one GP over the whole space, with no warping.
    """

    def select(self, step: Step, count: int, rng: Generator) -> Array:
        problem = step.problem
        acquire = expected_volume if isinstance(problem, Tradeoff) else expected_improvement
        return maximize_batch(acquire, problem, step.region, count, step.pending, rng)
