"""What an offline prior saves, and what a misleading one costs, on simulated feeds.

python benchmarks/offline_prior.py [FEEDS]
"""

import sys

import numpy as np
from rich.progress import track

from tuners import Study
from tuners.benchmarks import Feed

DAYS, BUCKETS, OFFLINE_TRIALS = 7, 8, 80


def offline_lifts(feed, source, sign, rng):
    """Lifts of `source`, at a third of their size and with errors, at the weights of `feed`."""
    control = np.array([*feed.control.values()])
    for ratios in np.minimum(3, rng.lognormal(0, 1, (OFFLINE_TRIALS, len(control)))):
        there = dict(zip(feed.space, ratios * [*source.control.values()], strict=True))
        lifts = {m: sign * lift / 3 + rng.normal(0, 0.1) for m, lift in source.lifts(there).items()}
        yield dict(zip(feed.space, np.clip(ratios * control, 0, None), strict=True)), lifts


def play(feed, prior):
    """The regret of each day's recommendation, then the mean regret of the traffic."""
    study, regrets, served = Study(**feed.definition, prior=prior, seed=feed.seed), [], []
    for day in range(DAYS):
        trials = study.ask(BUCKETS)
        study.tell_round(feed.run_day(day, trials))
        served += [feed.regret(trial.params) for trial in trials]
        regrets.append(feed.regret(study.recommend().params))
    return [*regrets, np.mean(served)]


def main(feeds=40):
    results = {}
    for seed in track(range(int(feeds)), "feeds", transient=True):
        feed, rng = Feed(seed), np.random.default_rng(seed)
        priors = {
            "none": None,
            "good": [*offline_lifts(feed, feed, 1, rng)],
            "another feed's": [*offline_lifts(feed, Feed(seed + 1000), 1, rng)],
            "reversed": [*offline_lifts(feed, feed, -1, rng)],
        }
        for name, prior in priors.items():
            results.setdefault(name, []).append(play(feed, prior))
    print(f"{'prior':16}", *(f"day {day + 1}" for day in range(DAYS)), "traffic", sep="  ")
    for name, rows in results.items():
        print(f"{name:16}", *(f"{x:5.2f}" for x in np.mean(rows, axis=0)), sep="  ")


if __name__ == "__main__":
    main(*sys.argv[1:])
