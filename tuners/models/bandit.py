"""A finite space seen as a bandit's arms: what each has shown, and plausible worlds given that."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.random import Generator

from bayesopt import bandits
from bayesopt.acquisition.thompson import winners
from bayesopt.arrays import Array, Indices
from bayesopt.distances import find
from bayesopt.fronts import random_tradeoff
from bayesopt.samplers import Sampler, exact
from tuners.core.history import NO_ROUND, History
from tuners.core.readings import Rate, Reading
from tuners.errors import TunerError
from tuners.models.response import Response
from tuners.space import Params, Space

MOST_ARMS = 2000
SUMS = len(bandits.Sums._fields)


class Worlds(NamedTuple):
    """Joint draws from the posterior. Both arrays are (draws, arms)."""

    goal: Array  # signed so that more is better
    shortfall: Array | None  # above 0 where a guardrail breaks; None if nothing can

    def winners(self) -> Indices:
        """In each world, the best of the arms that come nearest to holding every guardrail."""
        return winners(self.goal) if self.shortfall is None else winners(self.goal, self.shortfall)


@dataclass
class Tally:
    """One metric's readings as `Sums`, so that a step costs the same however many came before.

    Means are kept as (reading - origin) / unit, by the first reading: squares of raw values could
    overflow, or cancel.
    """

    alone: Array  # (SUMS, 1, arms), of the results told outside rounds
    in_rounds: list[tuple[float, ...]] = field(default_factory=list)  # round, arm, sums
    origin: float = 0.0
    unit: float = 0.0  # stays 0 while there are only Rates
    has_rates: bool = False

    def add(self, reading: Reading, arm: int, round_index: int) -> None:
        first, terms = self._terms(reading)
        if round_index == NO_ROUND:
            for row, term in enumerate(terms, first):
                self.alone[row, 0, arm] += term
        else:
            self.in_rounds.append((round_index, arm, *((0,) * first + terms + (0,) * SUMS)[:SUMS]))

    def sums(self, round_weights: Array, merge_lone: bool) -> Array:
        """(SUMS, rounds, arms), with the results told alone as one more round."""
        if not self.in_rounds:
            return self.alone
        table = np.array(self.in_rounds)
        rounds, arm = table[:, :2].astype(int).T
        terms = table[:, 2:] * round_weights[rounds, None]
        if merge_lone:  # a round of one arm has no comparison to offer, so take it at face value
            rounds = np.where(np.bincount(rounds)[rounds] > 1, rounds, NO_ROUND)
        _, group = np.unique(np.append(rounds, NO_ROUND), return_inverse=True)
        sums = np.zeros((SUMS, group.max() + 1, self.alone.shape[-1]))
        np.add.at(sums.transpose(1, 2, 0), (group[:-1], arm), terms)
        sums[:, :1] += self.alone
        return sums if group.max() == 0 or sums[:, 0].any() else sums[:, 1:]

    def posterior(self, sums: Array) -> bandits.Posterior:
        if self.has_rates and not self.unit:
            return bandits.rates(sums[0], sums[1])
        named, origin, unit = bandits.Sums(*sums), self.origin, self.unit or 1.0
        if self.has_rates:  # told in both forms: the counts join the means
            trials = named.successes + named.failures
            rate = (named.successes + 0.5) / (trials + 1)
            precision = trials * unit**2 / (rate * (1 - rate))
            weighted = named.weighted + precision * (rate - origin) / unit
            named = named._replace(precision=named.precision + precision, weighted=weighted)
        target, link = bandits.means(named)
        return bandits.Posterior(target, lambda x: origin + unit * link(x))

    def _terms(self, reading: Reading) -> tuple[int, tuple[float, ...]]:
        """What the reading adds to the sums, from which of them on."""
        if isinstance(reading, Rate):
            self.has_rates = True
            return 0, (reading.successes, reading.trials - reading.successes)
        mean, error = reading if isinstance(reading, tuple) else (reading, None)
        if not self.unit:
            self.origin, self.unit = mean, abs(mean) or error or 1.0
        value = min(max((mean - self.origin) / self.unit, -1e100), 1e100)
        if error is None:
            return 4, (1, value, value * value)
        precision = min(max(error / self.unit, 1e-15), 1e100) ** -2
        return 2, (precision, precision * value)


class ArmResponse(Response):
    """The goal of a bandit with no control, by draws from the closed form of its arms."""

    def __init__(self, history: History) -> None:
        self._arms = arms = Arms.of(history, history.definition.method.get("half_life"))
        rng = np.random.default_rng(history.definition.seed)  # so asking twice gives one answer
        self._sign = history.goals.direction(history.goals.sole) if history.goals.sole else 1
        self._draws = arms.worlds(exact, draws_for(len(arms.params)), rng).goal

    def moments(self, points: Array) -> tuple[Array, Array]:
        draws = self._draws / (np.abs(self._draws).max() or 1.0)  # so that no square overflows
        scale, draws = draws.mean(axis=0).std() or 1.0, draws[:, self._columns(points)]
        return draws.mean(axis=0) / scale, draws.std(axis=0) / scale

    def interval(self, points: Array) -> Array:
        draws = self._sign * self._draws[:, self._columns(points)]
        return np.vstack(
            [(draws / len(draws)).sum(axis=0), np.quantile(draws, [0.05, 0.95], axis=0)]
        )

    def draws(self, points: Array, count: int, rng: Generator) -> Array:
        rows = np.arange(count) % len(self._draws)
        return np.asarray(self._sign * self._draws[np.ix_(rows, self._columns(points))])

    def _columns(self, points: Array) -> Indices:
        columns = find(points, self._arms.points)
        if (columns < 0).any():
            raise TunerError("A bandit knows only of its arms; give parameters from its space.")
        return columns


def draws_for(arms: int) -> int:
    """As many draws as there is room for."""
    return min(20_000, 4_000_000 // arms)


class Arms:
    """One history's arms. A result's weight halves every `half_life` rounds or lone results."""

    def __init__(self, history: History, half_life: float | None) -> None:
        space = history.space
        self.definition, self.corrections = history.definition, history.corrections
        self.half_life, self.decay = half_life, 0.5 ** (1 / half_life) if half_life else 1.0
        self.params = every_point(space)
        self.index = {space.key(params): arm for arm, params in enumerate(self.params)}
        self.control = self.index[space.key(space.control)] if space.control else None
        self.points = np.array([space.encode(params) for params in self.params])
        self.tallies = {
            m: Tally(np.zeros((SUMS, 1, len(self.params)))) for m in history.goals.metrics
        }
        self.failures: dict[int, int] = {}  # by arm, since it last gave a result
        self.rows = self.clock = 0
        self.round_times: dict[int, int] = {}
        self._posteriors: dict[str, tuple[bandits.Posterior, Array]] = {}

    @classmethod
    def of(cls, history: History, half_life: float | None = None) -> "Arms":
        """Up to date with the history. Only what is new since the last call is read."""
        kept = _KEPT.get(history)
        if (
            kept is None
            or kept.definition is not history.definition
            or (kept.corrections, kept.half_life) != (history.corrections, half_life)
        ):
            kept = cls(history, half_life)
        if kept.rows < len(history.observations):
            _KEPT.pop(history, None)  # so that an interrupt cannot leave a row half counted
            kept._read(history)
        _KEPT[history] = kept
        return kept

    def worlds(self, sampler: Sampler, count: int, rng: Generator) -> Worlds:
        goals = self.definition.goals
        draws = {
            metric: self._posterior(metric)[0].draw(sampler, count, rng) for metric in goals.metrics
        }
        if goals.sole:
            goal = goals.direction(goals.sole) * draws[goals.sole]
        elif goals.separate:
            goal = random_tradeoff(np.array([s * draws[m] for m, s in goals.separate.items()]), rng)
        else:
            goal = np.sum([w * self.lifts(draws[m]) for m, w in goals.weights.items()], axis=0)
        gaps = []
        for rail in goals.guardrails:
            values = self.lifts(draws[rail.metric]) if rail.relative else draws[rail.metric]
            gap = -rail.slack(values)
            gap /= np.abs(gap).mean() or 1.0
            # No reading is no pass: until there is one, the guardrail holds in half the worlds.
            unread = np.count_nonzero(self._posterior(rail.metric)[1], axis=(0, 1)) == 0
            if rail.relative and self.control is not None:
                unread[self.control] = False
            gap[:, unread] = rng.standard_normal((count, unread.sum()))
            gaps.append(np.maximum(gap, 0))
        if self.failures:
            gaps.append(1e6 * (rng.random(goal.shape) > self.chance_of_working()))
        return Worlds(goal, np.sum(gaps, axis=0) if gaps else None)

    def chance_of_working(self) -> Array:
        """Each failure in a row halves the chance that an arm works at all."""
        return np.array([0.5 ** self.failures.get(arm, 0) for arm in range(len(self.params))])

    def lifts(self, draws: Array) -> Array:
        """Percent over the control in each world; with no control, the draws as they are."""
        if self.control is None:
            return draws
        control = draws[:, [self.control]]
        return 100 * (draws - control) / float(abs(control.mean()))

    def _posterior(self, metric: str) -> tuple[bandits.Posterior, Array]:
        if metric not in self._posteriors:
            tally, weights = self.tallies[metric], _NO_ROUNDS
            if self.round_times:
                weights = np.zeros(max(self.round_times) + 1)
                ages = self.clock - np.array(list(self.round_times.values()))
                weights[list(self.round_times)] = self.decay**ages
            sums = tally.sums(weights, merge_lone=self.control is None)
            self._posteriors[metric] = tally.posterior(sums), sums
        return self._posteriors[metric]

    def _read(self, history: History) -> None:
        for trial_id, round_index, readings in history.observations[self.rows :]:
            arm = self.index.get(history.space.key(history.params(trial_id)))
            if arm is None:  # no longer in the space, or never was
                continue
            if trial_id and history.trial(trial_id).state == "failed":
                self.failures[arm] = self.failures.get(arm, 0) + (round_index == NO_ROUND)
            elif readings:
                self.failures.pop(arm, None)
                self._tick(round_index)
                for metric, tally in self.tallies.items():
                    if metric in readings:
                        tally.add(readings[metric], arm, round_index)
        self.rows = len(history.observations)
        self._posteriors.clear()

    def _tick(self, round_index: int) -> None:
        if round_index in self.round_times:  # a late reading is as old as its round
            return
        self.clock += 1
        if round_index != NO_ROUND:
            self.round_times[round_index] = self.clock
        if self.half_life:
            for tally in self.tallies.values():
                tally.alone *= self.decay


_KEPT: WeakKeyDictionary[History, Arms] = WeakKeyDictionary()
_NO_ROUNDS = np.zeros(0)


def every_point(space: Space) -> list[Params]:
    """In the order of the definition, and then the control if it lies between two steps."""
    if space.size > MOST_ARMS:
        size = "is continuous" if space.size == math.inf else f"has {space.size:,} points"
        raise TunerError(
            f"A bandit takes at most {MOST_ARMS:,} arms, and this space {size}. List the arms "
            "in a Choice, give each Float a step, or use method='thompson'."
        )
    points = list(space.every())
    if space.control and not space.allows(space.control):
        points.append(space.control)
    return points
