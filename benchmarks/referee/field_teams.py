"""Who plays the field campaigns: the product, and today's practice of a search and then a test."""

from datetime import date, timedelta

import numpy as np
from field import Launch, Platform
from worlds import GOAL, GUARDRAILS, METRICS

MONDAY = date(2027, 1, 4)
FLOORS = np.array(list(GUARDRAILS.values()))


class Product:
    """With `named`, the study is told of the buckets and chooses each trial's. Without, it knows
    nothing of them, and the platform leaves an arm that is asked for again where it is."""

    def __init__(self, platform: Platform, named: bool) -> None:
        from tuners import Float, Study

        world = platform.world
        self.platform, self.named, self.rounds = platform, named, []
        self.names = [f"w{i}" for i in range(world.setting.dims)]
        self.buckets = [f"b{i + 1}" for i in range(world.setting.buckets)]
        self.study = Study(
            {
                name: Float(0.0, upper)
                for name, upper in zip(self.names, world.upper.tolist(), strict=False)
            },
            maximize=GOAL,
            guardrails=[f"{metric} >= {floor}%" for metric, floor in GUARDRAILS.items()],
            control=dict(zip(self.names, world.control.tolist(), strict=False)),
            seed=world.seed,
            **({"buckets": self.buckets} if named else {}),
        )

    def play_day(self, day: int) -> Launch | None:
        label = str(MONDAY + timedelta(self.platform.first_day + day))
        trials = self.seated(self.study.ask(len(self.buckets), label=label))
        readings = self.platform.run_day(day, [self.vector(trial.params) for trial in trials])
        keys = self.buckets if self.named else [trial.id for trial in trials]
        self.rounds.append((label, ["control", *keys], *readings))
        self.tell(day, METRICS[:-1])
        if day >= self.platform.habits.lag:
            self.tell(day - self.platform.habits.lag, METRICS[-1:])
        best = self.study.recommend()
        if best.verdict != "ship":
            return None
        return Launch(self.vector(best.params), best.lifts[GOAL].low, best.lifts[GOAL].high)

    def tell(self, day: int, metrics: tuple[str, ...]) -> None:
        label, keys, means, errors = self.rounds[day]
        readings = {
            key: {m: (mean[METRICS.index(m)], error[METRICS.index(m)]) for m in metrics}
            for key, mean, error in zip(keys, means.tolist(), errors.tolist(), strict=False)
        }
        self.study.tell_round(readings, label=label)

    def seated(self, trials: list) -> list:
        if self.named:
            return sorted(trials, key=lambda trial: self.buckets.index(trial.bucket))
        waiting, seats = list(trials), []
        for arm in self.platform.serving[1:]:
            same = [t for t in waiting if np.array_equal(self.vector(t.params), arm)]
            seats.append(waiting.pop(waiting.index(same[0])) if same else None)
        return [seat or waiting.pop(0) for seat in seats]

    def vector(self, params: dict[str, float]) -> np.ndarray:
        return np.array([params[name] for name in self.names])


class Practice:
    """A week of search by a peer, and then a week's launch test of its pick on half of the buckets,
    with users dealt afresh and correct errors. It ships if the goal is up at 97.5% and no guardrail
    reads past its bound. Otherwise it tests half the step for one more week."""

    def __init__(self, platform: Platform, peer: type) -> None:
        self.platform, self.search = platform, peer(platform.world)
        self.launch: Launch | None = None

    def play_day(self, day: int) -> Launch | None:
        world = self.platform.world
        count = world.setting.buckets
        if self.launch:
            return self.launch
        if day < 7:
            arms = self.search.ask(count)
            self.search.tell(day, arms, *self.platform.run_day(day, arms))
            return None
        if day % 7 == 0:
            self.pick = self.search.recommend() if day == 7 else (self.pick + world.control) / 2
            self.platform.rehash()
            self.lifts = []
        half = count // 2
        arms = [world.control] * (count - half) + [self.pick] * half
        means = self.platform.run_day(day, arms)[0]
        self.lifts.append(100 * (means[-half:].mean(axis=0) / means[:-half].mean(axis=0) - 1))
        if day % 7 == 6:
            lift, sticky = np.mean(self.lifts, axis=0), self.platform.habits.sticky
            share = (sticky + (1 - sticky) / 7) * (1 / half + 1 / (count + 1 - half))
            error = world.errors[0] * share**0.5
            if lift[0] > 1.96 * error and (lift[1:] >= FLOORS).all():
                self.launch = Launch(self.pick, lift[0] - 1.645 * error, lift[0] + 1.645 * error)
        return self.launch
