"""One method on one problem with one seed."""

import time
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from bayesopt.arrays import Array, Indices
from tuners.benchmarks.feed import Feed
from tuners.benchmarks.functions import Function
from tuners.benchmarks.rivals import Rival, RivalStudy
from tuners.methods import Method
from tuners.study import Study

FEED_BUCKETS = 8
REVIEWS = 6  # recommendations asked of a noisy run; each fits a model


@dataclass(frozen=True)
class Run:
    """One method's search of one problem.

    Attributes:
        problem: The problem's name.
        method: The method's label.
        seed: The run's seed.
        trials: How many had been run at each point of `regret`.
        regret: That of the best trial so far; under noise, of what the study would recommend.
        cumulative: The true regrets of all the trials, added up.
        seconds: The processor time in ask and tell.
        least: The smallest regret of any trial.
    """

    problem: str
    method: str
    seed: int
    trials: Indices
    regret: Array
    cumulative: float
    seconds: float
    least: float = 0.0

    def above(self, floor: float) -> "Run":
        """With every regret measured from `floor`.

        Args:
            floor: The regret that is to count as 0.
        """
        cumulative = self.cumulative - floor * int(self.trials[-1])
        regret, least = self.regret - floor, self.least - floor
        return replace(self, regret=regret, cumulative=cumulative, least=least)


@dataclass(frozen=True)
class Match:
    problem: Function | None  # None for the simulated feed
    label: str
    method: Method | Rival
    seed: int
    trials: int
    batch: int
    shift: bool

    @property
    def name(self) -> str:
        return self.problem.name if self.problem else "feed"

    def play(self) -> Run:
        """Every method meets the same instance of the problem, and the same stream of noise."""
        problem = self._instance()
        study = self._study(problem)
        rng = np.random.default_rng([self.seed, 2])
        ends = [*range(self.batch, self.trials, self.batch), self.trials]
        noisy = isinstance(problem, Feed) or problem.noise > 0
        reviews = {ends[-1 - back * len(ends) // REVIEWS] for back in range(REVIEWS)}
        served: list[float] = []
        recommended: dict[int, float] = {}
        seconds = 0.0
        for day, end in enumerate(ends, 1):
            seconds -= time.process_time()
            trials = study.ask(end - len(served))
            seconds += time.process_time()
            served += [problem.regret(trial.params) for trial in trials]
            if isinstance(problem, Feed):
                results = problem.run_day(day, trials)
            else:
                results = {trial.id: problem.measure(trial.params, rng) for trial in trials}
            seconds -= time.process_time()
            if isinstance(problem, Feed):
                study.tell_round(results, label=day)
                study.recommend()  # a campaign's ask would fit this model anyway
            else:
                for trial_id, result in results.items():
                    study.tell(trial_id, result)
            seconds += time.process_time()
            if noisy and end in reviews:
                rival = isinstance(study, RivalStudy)
                best = study.recommended() if rival else study.recommend().params
                recommended[end] = problem.regret(best)
        counts = np.array([*recommended] or ends)
        regret = np.array([*recommended.values()] or np.minimum.accumulate(served)[counts - 1])
        totals = sum(served), seconds, min(served)
        return Run(self.name, self.label, self.seed, counts, regret, *totals)

    def _study(self, problem: Function | Feed) -> Any:
        if not isinstance(self.method, Rival):
            return Study(**problem.definition, method=self.method, seed=self.seed)
        assert isinstance(problem, Function)
        return RivalStudy(self.method, problem, self.seed)

    def _instance(self) -> Function | Feed:
        if self.problem is None:
            return _feed(self.seed)
        return self.problem.shifted(self.seed) if self.shift else self.problem


@lru_cache(maxsize=2)
def _feed(seed: int) -> Feed:
    """Kept for the next method, since finding its optimum takes most of a second."""
    return Feed(seed)
