"""A simulated A/B platform, with the habits that make real ones hard to read."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import numpy as np

from bayesopt.arrays import Array
from tuners.core.history import Trial
from tuners.core.readings import Round
from tuners.space import Params
from tuners.study import Study

MONDAY = datetime(2027, 1, 4)


@dataclass(frozen=True)
class Habits:
    """How a platform misleads. The defaults are a middling one's.

    Attributes:
        sticky: The share of a bucket's error variance that stays with its users.
        turnover: The share of those users who are replaced each day.
        novelty: The goal's first-day gain from a large change, as a share of the lift available.
        half_life: The days in which that gain halves.
        weekend: How differently the weights act at weekends, likewise as a share.
        carry_over: The share of yesterday's effect that stays in a bucket.
        stated: The standard errors that are reported, over the true ones.
        delay: The days by which the last metric's readings come late.
        together: The correlation of the metrics' errors.
        freedom: The degrees of freedom of the daily noise; few make for heavy tails.
        swing: The daily swing that all buckets share, in percent.
    """

    sticky: float = 0.35
    turnover: float = 0.0
    novelty: float = 0.12
    half_life: float = 1.0
    weekend: float = 0.2
    carry_over: float = 0.1
    stated: float = 0.8
    delay: int = 1
    together: float = 0.3
    freedom: float = 1000.0
    swing: float = 2.0


CALM = Habits(0, 0, 0, 1, 0, 0, 1, 0, 0)


class Platform:
    """Fixed groups of users, who are served whatever a study asks for.

    Args:
        lifts: From parameters to each metric's true, settled lift over a whole week, in percent.
            It is an attribute, so that a simulation can move the world.
        control: The weights in production, all above 0.
        levels: Each metric's mean under them. The first is the goal.
        errors: A bucket's standard error on each metric over one day, in percent.
        available: The most that the goal can gain, which sets the size of the habits.
        habits: How the platform misleads.
        seed: Makes the noise repeatable.
        hours: The length of a round.
        control_size: The control's users, as a multiple of a bucket's.
    """

    def __init__(
        self,
        lifts: Callable[[Params], Sequence[float]],
        control: Params,
        levels: Mapping[str, float],
        errors: Sequence[float],
        available: float,
        habits: Habits | None = None,
        seed: int = 0,
        hours: int = 24,
        control_size: float = 1.0,
    ) -> None:
        self.lifts, self.first, self.levels, self.available = lifts, control, levels, available
        self.habits, self.days, self.control_size = habits or Habits(), hours / 24, control_size
        self.errors, self.rng = np.array(errors), np.random.default_rng([seed, 3])
        self.now = MONDAY + timedelta(days=int(self.rng.integers(7)))
        self._tilt = self.rng.normal(size=(len(control), len(levels)))
        self._groups: dict[Any, _Group] = {}
        self._late: list[Round] = []

    @property
    def label(self) -> str:
        """That of the next round."""
        return self.now.isoformat(timespec="minutes") if self.days < 1 else str(self.now.date())

    def play(self, study: Study, buckets: int | None = None) -> list[Trial]:
        """Ask, serve one round, and tell whatever readings have arrived.

        Args:
            study: A study with a control.
            buckets: How many trials to ask for, if the study names no buckets.
        """
        trials = study.ask(buckets or len(study.history.definition.buckets), label=self.label)
        others = {"control": study.history.space.control or {}}
        if holdback := study.history.definition.holdback:
            others[holdback] = self.first
        study.tell_rounds(self.serve(trials, others))
        return trials

    def serve(self, trials: Sequence[Trial], others: Mapping[str, Params]) -> list[Round]:
        """Serve one round, and return it with any late round that has now arrived.

        Args:
            trials: Those of an ask.
            others: The parameters of the other groups, such as "control", by name.
        """
        label, habits = self.label, self.habits
        served = {name: (name, params) for name, params in others.items()} | self._seated(trials)
        level = np.array([*self.levels.values()])
        level = level * (1 + habits.swing / 100 * self.rng.normal(size=len(level)))
        readings = {}
        for seat, (key, params) in served.items():
            size = self.errors / (self.control_size**0.5 if seat == "control" else 1.0)
            means = level * (1 + self._seen(seat, params, size) / 100)
            stated = level * size * habits.stated / 100 / self.days**0.5
            readings[key] = dict(
                zip(self.levels, zip(means.tolist(), stated.tolist(), strict=True), strict=True)
            )
        self.now += timedelta(days=self.days)
        if not habits.delay or len(level) < 2:
            return [Round(readings, label)]
        last = [*self.levels][-1]
        self._late.append(
            Round({key: {last: row.pop(last)} for key, row in readings.items()}, label)
        )
        arrived = len(self._late) > round(habits.delay / self.days)
        return [Round(readings, label), *([self._late.pop(0)] if arrived else [])]

    def _seated(self, trials: Sequence[Trial]) -> dict[Any, tuple[Any, Params]]:
        """With no buckets named, an arm that is asked for again stays where it is."""
        if trials and trials[0].bucket:
            return {trial.bucket: (trial.bucket, trial.params) for trial in trials}
        waiting, seats = list(trials), {}
        for seat in range(len(trials)):
            group = self._groups.get(seat)
            if same := next((t for t in waiting if group and t.params == group.params), None):
                seats[seat] = waiting.pop(waiting.index(same))
        seats |= zip(
            [seat for seat in range(len(trials)) if seat not in seats], waiting, strict=True
        )
        return {seat: (trial.id, trial.params) for seat, trial in seats.items()}

    def _seen(self, seat: Any, params: Params, errors: Array) -> Array:
        """One bucket's readings, in percent over the first control."""
        habits, days = self.habits, self.days
        if seat not in self._groups:
            self._groups[seat] = _Group(self.first, self._noise(), np.array(self.lifts(self.first)))
        group, step = self._groups[seat], self._step(params)
        change = np.tanh(2 * np.linalg.norm(step - self._step(group.params)))
        group.novelty = max(group.novelty * 0.5 ** (days / habits.half_life), float(change))
        season = 0.0 if days >= 7 else 1.0 if self.now.weekday() >= 5 else -0.4
        true = (
            np.array(self.lifts(params))
            + habits.weekend * self.available * season * step @ self._tilt
        )
        group.felt = true + habits.carry_over**days * (group.felt - true)
        staying = (1 - habits.turnover) ** days
        group.params, group.users = (
            params,
            staying * group.users + (1 - staying**2) ** 0.5 * self._noise(),
        )
        tails = ((habits.freedom - 2) / self.rng.chisquare(habits.freedom)) ** 0.5
        daily = ((1 - habits.sticky) / days) ** 0.5 * tails * self._noise()
        seen: Array = group.felt + errors * (habits.sticky**0.5 * group.users + daily)
        seen[0] += habits.novelty * self.available * group.novelty
        return seen

    def _noise(self) -> Array:
        shared, own = self.rng.normal(), self.rng.normal(size=len(self.levels))
        return np.asarray(
            self.habits.together**0.5 * shared + (1 - self.habits.together) ** 0.5 * own
        )

    def _step(self, params: Params) -> Array:
        """From the first control, by ratios, scaled so that its length is a root mean square."""
        ratios = np.array([params[name] / weight for name, weight in self.first.items()])
        return np.asarray(np.log((ratios + 0.25) / 1.25) / len(ratios) ** 0.5)


@dataclass
class _Group:
    params: Params
    users: Array  # how its users differ from everybody, in standard errors
    felt: Array
    novelty: float = 0.0
