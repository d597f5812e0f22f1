"""Campaigns unlike the referee's: other sizes, bad error bars, and a control that is already best.

python benchmarks/robustness.py [FEEDS]
"""

import sys
from dataclasses import dataclass
from functools import cache

import numpy as np

from tuners import Float, Study
from tuners.benchmarks import Feed

DAYS = 7
feed_of = cache(Feed)  # finding a feed's optimum takes longer than tuning it


@dataclass
class Case:
    weights: int = 6
    buckets: int = 8
    glitches: float = 0.0  # the share of readings that are off by some six standard errors
    stated: float | None = 1.0  # the stated error over the true one; None gives bare numbers


CASES = {
    "6 weights, 8 buckets": Case(),
    "3 weights, 4 buckets": Case(3, 4),
    "20 weights, 20 buckets": Case(20, 20),
    "heavy tails": Case(glitches=0.05),
    "errors understated by half": Case(stated=0.5),
    "no errors given": Case(stated=None),
}


def reported(case, mean, error, rng):
    mean += 6 * error * rng.normal() * (rng.random() < case.glitches)
    return mean if case.stated is None else (mean, case.stated * error)


def tell(study, case, readings, rng):
    study.tell_round(
        {
            bucket: {metric: reported(case, *reading, rng) for metric, reading in row.items()}
            for bucket, row in readings.items()
        }
    )


def on_a_feed(case, seed):
    """Regret, traffic cost, any breach, one by half an error, and the interval's coverage."""
    feed, rng, served = feed_of(seed, case.weights), np.random.default_rng(seed), []
    study = Study(**feed.definition, seed=seed)
    for day in range(DAYS):
        trials = study.ask(case.buckets)
        served += [feed.regret(trial.params) for trial in trials]
        tell(study, case, feed.run_day(day, trials), rng)
    best = study.recommend()
    goal, *guarded = feed.lifts(best.params).values()
    breaches = [any(np.array(guarded) < -0.5 - share * feed.errors[1:]) for share in (0, 0.5)]
    _, low, high = best.lifts[feed.goal]
    return feed.regret(best.params), np.mean(served), *breaches, low <= goal <= high


def false_win(case, seed, steepness):
    """Whether any day claims a win where the control is best: on a hilltop, or on a plain."""
    rng, control = np.random.default_rng(seed), {f"w{i}": 1.0 for i in range(case.weights)}
    study = Study(dict.fromkeys(control, Float(0, 3)), maximize="y", control=control, seed=seed)

    def read(params):
        drop = steepness * np.mean((np.array([*params.values()]) - 1) ** 2)
        return {"y": (100 - drop + rng.normal(0, 0.3), 0.3)}

    for _ in range(DAYS):
        buckets = {"control": control} | {t.id: t.params for t in study.ask(case.buckets)}
        tell(study, case, {bucket: read(params) for bucket, params in buckets.items()}, rng)
        if study.recommend().verdict in ("ship", "confirm"):
            return True
    return False


def main(feeds=40):
    seeds = range(100, 100 + int(feeds))
    print("| Case | Regret | Traffic | Past bound | Breach | Coverage | A/A wins | Hilltop wins |")
    for name, case in CASES.items():
        regret, traffic, *rates = np.mean([on_a_feed(case, seed) for seed in seeds], axis=0)
        rates += [np.mean([false_win(case, seed, slope) for seed in seeds]) for slope in (0, 3)]
        cells = [name, f"{regret:.2f}", f"{traffic:.2f}", *(f"{rate:.0%}" for rate in rates)]
        print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
