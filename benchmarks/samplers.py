"""Does GP-Thompson gain from the binomial likelihood? Conversion campaigns with each sampler.

    python benchmarks/samplers.py [--seeds 30] [--samplers exact laplace] [--settings steep]

Two weights; the conversion rate rises from a base to its best at a hidden optimum. Regret
is the rate lost, as a share of the best rate, averaged over the buckets of the later rounds.
"""

import argparse
import time

import numpy as np

from bayesopt.samplers import SAMPLERS
from tuners import Float, Rate, Study
from tuners.methods import Thompson
from tuners.progress import tracked

ROUNDS, BUCKETS = 10, 8
SETTINGS = {  # base rate, best rate, users in a bucket, whether a control runs beside them
    "sparse": (0.01, 0.04, 40, False),
    "sparse-control": (0.01, 0.04, 40, True),
    "steep": (0.001, 0.3, 40, False),
    "steep-control": (0.001, 0.3, 40, True),
    "one-user": (0.1, 0.8, 1, False),
    "plentiful": (0.01, 0.04, 4000, False),
}


def campaign(sampler, base, best, users, with_control, seed):
    rng = np.random.default_rng(seed)
    optimum = rng.uniform(0.15, 0.85, 2)
    control = {"a": 0.5, "b": 0.5} if with_control else None
    space = {"a": Float(0, 1), "b": Float(0, 1)}
    study = Study(space, maximize="y", control=control, method=Thompson(sampler), seed=seed)

    def rate(params):
        distance = np.hypot(params["a"] - optimum[0], params["b"] - optimum[1])
        return base * (best / base) ** np.exp(-((distance / 0.35) ** 2))

    def reading(params):
        return Rate(rng.binomial(users, rate(params)), users)

    regrets, started = [], time.process_time()
    for _ in range(ROUNDS):
        trials = study.ask(BUCKETS)
        if control:
            study.tell_round(
                {"control": reading(control)} | {t.id: reading(t.params) for t in trials}
            )
        else:
            for trial in trials:
                study.tell(trial.id, reading(trial.params))
        regrets.append([1 - rate(trial.params) / best for trial in trials])
    return np.mean(regrets[ROUNDS // 2 :]), (time.process_time() - started) / ROUNDS


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--samplers", nargs="+", choices=SAMPLERS, default=list(SAMPLERS))
    parser.add_argument("--settings", nargs="+", choices=SETTINGS, default=list(SETTINGS))
    arguments = parser.parse_args()

    for name in arguments.settings:
        print(name)
        setting, first = SETTINGS[name], None
        for sampler in arguments.samplers:
            seeds = tracked(range(arguments.seeds), sampler)
            regrets, seconds = np.array([campaign(sampler, *setting, seed) for seed in seeds]).T
            first = regrets if first is None else first
            gaps = regrets - first
            print(
                f"  {sampler:10} regret {regrets.mean():.3f}   less the first's {gaps.mean():+.3f} "
                f"+/- {gaps.std(ddof=1) / np.sqrt(len(gaps)):.3f}   "
                f"{1000 * seconds.mean():.0f} ms a round",
                flush=True,
            )


if __name__ == "__main__":
    main()
