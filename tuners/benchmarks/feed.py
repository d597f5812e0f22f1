"""A simulated short-video feed, whose true A/B metrics are known for any fusion weights."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from scipy.optimize import differential_evolution
from scipy.special import expit

from bayesopt.arrays import Array
from tuners.benchmarks.platform import Habits, Platform
from tuners.checking import finite, whole
from tuners.core.history import Trial
from tuners.space import Params
from tuners.space.parameters import Float

TASKS = ("watch", "like", "share", "comment", "follow", "finish")
METRICS = {"watch_time": 1300.0, "likes": 4.2, "shares": 0.6}  # per user and day, under control
REQUESTS, CANDIDATES, SHOWN = 600, 40, 5
RANKER_SHARE = 0.15  # the rest of each metric comes from surfaces that this ranker does not fill
FLOOR = -0.5  # the least lift of likes and of shares, in percent


class Feed:
    """A simulated ranker, whose true metrics are known for any weights.

    Each request's candidates are ranked by `p_click * prod(p_task ^ weight)`, and the top few are
    shown. The predictions are imperfect, and what users then do follows the true rates. The feed's
    `space`, `control`, `goal` and `guardrails` define a study of it.

    Args:
        seed: Decides the feed and its noise.
        weights: How many weights there are, from 3 to 100.
        noise: A bucket's standard error on watch time, in percent.
        drift: The daily swing that all buckets share, in percent.
    """

    goal = "watch_time"
    guardrails = (f"likes >= {FLOOR}%", f"shares >= {FLOOR}%")

    def __init__(
        self, seed: int = 0, weights: int = 6, noise: float = 0.4, drift: float = 2.0
    ) -> None:
        self.seed, self.drift = whole(seed, "seed", 0), finite(drift, "drift", 0, 20)
        self.errors = finite(noise, "noise", 0) * np.array([1.0, 1.4, 1.6])
        weights = whole(weights, "weights", 3, 100)
        rng, tasks = np.random.default_rng([seed, weights]), weights + 1
        tastes = rng.normal(size=(REQUESTS, CANDIDATES, 4)) @ rng.normal(0, 0.3, (4, tasks))
        logits = rng.uniform(-4, -1, tasks) + tastes + rng.normal(0, 0.45, tastes.shape)
        mistakes = rng.uniform(0.3, 0.7, tasks) * rng.normal(size=logits.shape)
        self._log_predictions = np.log(expit(logits + mistakes)).astype(np.float32)
        self._payoffs = (expit(logits[..., :1]) * expit(logits[..., 1:4])).reshape(-1, 3)
        names = [*TASKS, *(f"task{i}" for i in range(len(TASKS), weights))][:weights]
        production = np.r_[
            rng.uniform(0.4, 1.3, 3), rng.uniform(0.3, 1.3, weights - 3) / weights * 2
        ]
        self.control = {
            f"w_{n}": round(float(w), 3) for n, w in zip(names, production, strict=True)
        }
        self.space = {name: Float(0, round(3 * w, 3)) for name, w in self.control.items()}
        self._base = self._totals(self.control.values())

    @property
    def definition(self) -> dict[str, Any]:
        """For `Study(**feed.definition)`."""
        goals = {"maximize": self.goal, "guardrails": self.guardrails}
        return {"space": self.space, "control": self.control, **goals}

    def lifts(self, params: Params) -> dict[str, float]:
        """The true lift of each metric over control, in percent.

        Args:
            params: The weights.
        """
        lifts = self._lifts(params[name] for name in self.space)
        return dict(zip(METRICS, lifts.tolist(), strict=True))

    def platform(self, habits: Habits | None = None, hours: int = 24) -> Platform:
        """An A/B platform over this feed, with fixed buckets and by default a real one's habits.

        Args:
            habits: How the platform misleads.
            hours: The length of a round.
        """

        def lifts(params: Params) -> list[float]:
            return [*self.lifts(params).values()]

        habits, errors = habits or Habits(swing=self.drift), self.errors.tolist()
        return Platform(
            lifts, self.control, METRICS, errors, self.optimum, habits, self.seed, hours
        )

    def run_day(self, day: int, trials: Iterable[Trial]) -> dict[Any, dict[str, Any]]:
        """Means and standard errors for `Study.tell_round`, with users dealt afresh every day.

        Args:
            day: Its number, which decides the noise.
            trials: Those to serve beside the control.
        """
        rng = np.random.default_rng([self.seed, day, 1])
        level = np.array([*METRICS.values()]) * (1 + self.drift / 100 * rng.normal(size=3))
        buckets: Mapping[Any, Params] = {"control": self.control} | {t.id: t.params for t in trials}
        readings, errors = {}, (level * self.errors / 100).tolist()
        for bucket, params in buckets.items():
            seen = [*self.lifts(params).values()] + self.errors * rng.normal(size=3)
            means = (level * (1 + seen / 100)).tolist()
            readings[bucket] = dict(zip(METRICS, zip(means, errors, strict=True), strict=True))
        return readings

    @cached_property
    def optimum(self) -> float:
        """The best lift in watch time that keeps the guardrails, by a long noise-free search."""

        def loss(weights: Array) -> float:
            goal, *guarded = self._lifts(weights)
            return float(-goal + 10 * sum(max(0, FLOOR - lift) for lift in guarded))

        bounds = [(0, parameter.high) for parameter in self.space.values()]
        start = [*self.control.values()]
        search = {"popsize": 6, "maxiter": 70, "tol": 0, "polish": False, "recombination": 0.9}
        return float(-differential_evolution(loss, bounds, x0=start, rng=0, **search).fun)

    def regret(self, params: Params) -> float:
        """The share of the best lift that is missed, plus a quarter for each standard error by
        which a guardrail is broken. Staying on control scores 1.

        Args:
            params: The weights.
        """
        goal, *guarded = self.lifts(params).values()
        breach = np.maximum(0, FLOOR - np.array(guarded)) / np.maximum(self.errors[1:], 0.1)
        return float(max(0, 1 - goal / self.optimum) + breach.sum() / 4)

    def _lifts(self, weights: Iterable[float]) -> Array:
        return 100 * RANKER_SHARE * (self._totals(weights) / self._base - 1)

    def _totals(self, weights: Iterable[float]) -> Array:
        scores = self._log_predictions @ np.array([1.0, *weights], dtype=np.float32)
        shown = np.argsort(-scores, axis=1)[:, :SHOWN] + CANDIDATES * np.arange(REQUESTS)[:, None]
        attention = 1 / np.log2(np.arange(SHOWN) + 2)
        return np.asarray(attention @ self._payoffs[shown].mean(axis=0))
