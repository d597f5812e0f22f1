"""Microseconds for one ask and tell of a bandit in memory, beside MABWiser if it is installed.

python benchmarks/bandit_speed.py
"""

import importlib.util
import time

import numpy as np

from bayesopt.samplers import SAMPLERS
from tuners import Choice, Rate, Study
from tuners.methods import Bandit


def ours(arms, sampler, reading):
    study = Study({"arm": Choice(list(range(arms)))}, maximize="y", method=Bandit(sampler), seed=0)
    return lambda click: study.tell(study.ask().id, reading(click))


def mabwiser(arms):
    from mabwiser.mab import MAB, LearningPolicy

    bandit = MAB(list(range(arms)), LearningPolicy.ThompsonSampling(), seed=0)
    bandit.fit([0], [0])
    return lambda click: bandit.partial_fit([bandit.predict()], [click])


def microseconds(step, steps):
    clicks = np.random.default_rng(0).binomial(1, 0.1, steps).tolist()
    started = time.process_time()
    for click in clicks:
        step(click)
    return 1e6 * (time.process_time() - started) / steps


def as_rate(click):
    return Rate(click, 1)


def main():
    print(f"{'':10} {'arms':>5} {'steps':>7} {'rates':>7} {'means':>7}")
    cases = [("exact", 20, 10_000), ("exact", 20, 100_000), ("exact", 200, 10_000)]
    for sampler, arms, steps in cases + [(name, 20, 1000) for name in SAMPLERS if name != "exact"]:
        rates, means = (microseconds(ours(arms, sampler, kind), steps) for kind in (as_rate, float))
        print(f"{sampler:10} {arms:5} {steps:7} {rates:7.0f} {means:7.0f}")
    if importlib.util.find_spec("mabwiser"):
        print(f"{'MABWiser':10} {20:5} {10_000:7} {microseconds(mabwiser(20), 10_000):7.0f}")


if __name__ == "__main__":
    main()
