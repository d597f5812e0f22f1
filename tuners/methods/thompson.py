"""GP-Thompson: draw a plausible world from the posterior, and serve its best point."""

from dataclasses import dataclass

from numpy.random import Generator

from bayesopt.acquisition.thompson import thompson_batch
from bayesopt.acquisition.volume import Tradeoff, thompson_volume_batch
from bayesopt.arrays import Array
from bayesopt.samplers import SAMPLERS
from tuners.checking import finite, only_keys
from tuners.methods.model_based import ModelBased, Step

CANDIDATES = 400


@dataclass(frozen=True)
class Thompson(ModelBased):
    """The best feasible point of one joint draw from the posterior.

    Args:
        sampler: "exact", "laplace", "gibbs", "langevin" or "bootstrap". On `Rate` counts, "exact"
            means their Gaussian approximation.
        temperature: Scales the draws' spread; 1 is the posterior itself.
        initial: How many results to gather before the model decides.
        plain: Use the textbook method: one GP over the whole space, with no warping.
    """

    sampler: str = "exact"
    temperature: float = 0.9

    def __post_init__(self) -> None:
        super().__post_init__()
        only_keys({str(self.sampler): None}, SAMPLERS, "sampler")
        finite(self.temperature, "Thompson: temperature", 0)

    def select(self, step: Step, count: int, rng: Generator) -> Array:
        batch = thompson_volume_batch if isinstance(step.problem, Tradeoff) else thompson_batch
        return batch(
            step.problem,
            step.region,
            step.region.candidates(max(CANDIDATES, 2 * count), rng),
            count,
            step.pending,
            rng,
            SAMPLERS[self.sampler],
            self.temperature,
        )
