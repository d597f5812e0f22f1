"""Information-directed sampling: serve the buckets that teach the most for the least harm.

It is a deterministic proxy of the published method; `bayesopt.acquisition.information` says how.
"""

from dataclasses import dataclass

from numpy.random import Generator

from bayesopt.acquisition.information import directed_batch
from bayesopt.acquisition.volume import Tradeoff
from bayesopt.arrays import Array
from tuners.methods.ei import EI
from tuners.methods.model_based import ModelBased, Step

CANDIDATES = 200


@dataclass(frozen=True)
class IDS(ModelBased):
    """Information-directed sampling: what best tells the plausible optima apart, at least cost.

    It is a deterministic proxy for the method of Russo and Van Roy.

    Args:
        initial: How many results to gather before the model decides.
        plain: Use the textbook method: one GP over the whole space, with no warping.
    """

    def select(self, step: Step, count: int, rng: Generator) -> Array:
        if isinstance(step.problem, Tradeoff):  # with no best point, there is no regret to weigh
            return EI().select(step, count, rng)
        candidates = step.region.candidates(max(CANDIDATES, 3 * count), rng, (0.05, 0.35))
        problem = step.problem
        return directed_batch(problem, step.region, candidates, count, step.pending, rng)
