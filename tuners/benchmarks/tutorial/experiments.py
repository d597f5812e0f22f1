"""Which agents meet which problems, what the paper reports for them, and the loop that plays."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.random import Generator

from bayesopt.arrays import Array
from bayesopt.numerics import numerics
from bayesopt.samplers import SAMPLERS, gibbs, langevin
from bayesopt.samplers.cooling import cooled
from tuners.benchmarks.tutorial.agents import Agent, Problem, greedy, thompson
from tuners.benchmarks.tutorial.bernoulli import Arms
from tuners.benchmarks.tutorial.binary import BinaryPaths
from tuners.benchmarks.tutorial.paths import CorrelatedPaths, IndependentPaths

CHECKPOINTS = (100, 250, 500, 1000)
WINDOW = 0.1  # the regret at t is the mean over t, give or take this share of it

AGENTS: dict[str, Agent] = {
    "greedy": greedy(),
    "epsilon-greedy": greedy(epsilon=0.05),
    **{name: thompson(sampler) for name, sampler in SAMPLERS.items()},
    # A whitened Gaussian's coordinates are independent, so further sweeps would change little.
    "gibbs-once": thompson(partial(gibbs, sweeps=1)),
    # The paper's chain on binary feedback is so short that it reaches 18% of the variance.
    "langevin-cooled": thompson(cooled(langevin, temperature=0.18**0.5)),
}


@dataclass(frozen=True)
class Experiment:
    title: str
    problem: Callable[[int, Generator], Problem]
    last_checkpoint: int
    runs: dict[str, int]  # by agent: slow agents get fewer
    published: dict[str, tuple[float, ...]]  # at the checkpoints, read by eye from the figures


_ON_RANDOM_ARMS = (0.019, 0.009, 0.005, 0.003)
_ON_CORRELATED_PATHS = (0.3, 0.13, 0.08)

EXPERIMENTS = {
    "fixed-arms": Experiment(
        "Three arms at 0.7, 0.8 and 0.9",
        Arms.fixed,
        1000,
        {"greedy": 4000, "epsilon-greedy": 4000, "exact": 4000},
        {"greedy": (0.074,) * 4, "exact": (0.028, 0.012, 0.006, 0.003)},
    ),
    "random-arms": Experiment(
        "Three arms at random rates",
        Arms.random,
        1000,
        dict.fromkeys(["greedy", "epsilon-greedy", "exact", "laplace", "bootstrap"], 2000)
        | {"gibbs": 300, "langevin": 300},
        dict.fromkeys(["exact", "bootstrap", "langevin"], _ON_RANDOM_ARMS)
        | {"laplace": (0.035, 0.019, 0.011, 0.006)},
    ),
    "independent-paths": Experiment(
        "Shortest path, independent noise",
        IndependentPaths,
        500,
        {"greedy": 1000, "epsilon-greedy": 500, "exact": 1000},
        {"greedy": (3.05, 3.0, 3.0), "exact": (0.7, 0.3, 0.15)},
    ),
    "correlated-paths": Experiment(
        "Shortest path, correlated noise",
        CorrelatedPaths,
        500,
        {"greedy": 12, "epsilon-greedy": 12, "exact": 60},
        {},
    ),
    "biased-paths": Experiment(
        "Correlated noise, the paper's update",
        partial(CorrelatedPaths, bias=-0.5),
        500,
        {"exact": 60, "bootstrap": 20, "gibbs-once": 8, "langevin": 12},
        dict.fromkeys(["exact", "gibbs-once", "langevin"], _ON_CORRELATED_PATHS)
        | {"bootstrap": (0.5, 0.2, 0.1)},
    ),
    "binary-paths": Experiment(
        "Shortest path, binary feedback",
        BinaryPaths,
        1000,
        {"greedy": 24, "epsilon-greedy": 10, "laplace": 10, "bootstrap": 10}
        | {"langevin": 10, "langevin-cooled": 10},
        {
            "greedy": (0.062, 0.057, 0.055, 0.054),
            "laplace": (0.15, 0.07, 0.033, 0.016),
            "bootstrap": (0.14, 0.075, 0.046, 0.028),
            **dict.fromkeys(["langevin", "langevin-cooled"], (0.06, 0.024, 0.014, 0.009)),
        },
    ),
}


@dataclass(frozen=True)
class Curve:
    regret: Array  # (periods, runs)
    seconds_per_period: float  # of one run, in CPU time

    @property
    def checkpoints(self) -> list[int]:
        return [period for period in CHECKPOINTS if period <= len(self.regret)]

    def at(self, period: int) -> tuple[float, float]:
        """The mean regret around a period, and its standard error over the runs."""
        reach = int(WINDOW * period)
        by_run = self.regret[period - 1 - reach : period + reach].mean(axis=0)
        return float(by_run.mean()), float(by_run.std(ddof=1) / np.sqrt(len(by_run)))


@numerics()
def simulate(
    experiment: Experiment, agent: Agent, *, runs: int, until: int, seed: int = 0
) -> Curve:
    """Play to the end of the window around period `until`. Agents with one seed share worlds."""
    rng = np.random.default_rng(seed)
    problem = experiment.problem(runs, rng)
    periods = until + int(WINDOW * until)
    started = time.process_time()
    regret = np.array([problem.play(agent(problem, rng), rng) for _ in range(periods)])
    return Curve(regret, (time.process_time() - started) / regret.size)
