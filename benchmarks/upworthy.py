"""Clicks that `study.allocate()` gains over an even split, on real headline tests.

    python benchmarks/upworthy.py upworthy_arms.csv

The file has a row per headline, with test_id, impressions, clicks and suspect_window. Its source
is the Upworthy Research Archive (Matias et al., Scientific Data 2021; CC BY 4.0).
"""

import argparse

import numpy as np
import pandas as pd

from tuners import Choice, Rate, Study
from tuners.progress import tracked

BATCHES = 10


def clicks_won(serve, arms, traffic, rng):
    """`serve(impressions)` gives each arm's clicks. Shares change only between batches."""
    space = {"headline": Choice(list(range(arms)))}
    study = Study(space, maximize="clicks", method="bandit", seed=int(rng.integers(2**32)))
    total = 0
    for _ in range(BATCHES):
        impressions = rng.multinomial(traffic // BATCHES, [share for _, share in study.allocate()])
        clicks = serve(impressions)
        for arm in range(arms):
            study.add({"headline": arm}, Rate(clicks[arm], impressions[arm]))
        total += clicks.sum()
    return total


def replay(test, rng):
    """Deal each headline's real readers in random order, with so little traffic that they last."""
    clicks, others = (
        test.clicks.to_numpy().copy(),
        (test.impressions - test.clicks).to_numpy().copy(),
    )

    def serve(impressions):
        dealt = rng.hypergeometric(clicks, others, impressions)
        clicks[:] -= dealt
        others[:] -= impressions - dealt
        return dealt

    traffic = test.impressions.min() // BATCHES * BATCHES
    return clicks_won(serve, len(test), traffic, rng), traffic * test.rate.mean()


def simulate(test, rng):
    """All of the test's traffic, at rates from which the luck of the sample has been removed."""
    traffic = test.impressions.sum() // BATCHES * BATCHES
    rates = test.shrunk.to_numpy()
    won = clicks_won(lambda impressions: rng.binomial(impressions, rates), len(test), traffic, rng)
    return won, traffic * rates.mean()


def load(path):
    """Observed rates differ by more than true ones; `shrunk` takes the binomial variance out."""
    table = pd.read_csv(path).query("suspect_window == 0 and impressions > 0")
    table = table.assign(rate=table.clicks / table.impressions)
    tests = table.groupby("test_id").rate
    mean, size = tests.transform("mean"), tests.transform("size")
    noise = (mean * (1 - mean) / table.impressions * (1 - 1 / size)).sum()
    kept = np.sqrt(1 - noise / ((table.rate - mean) ** 2).sum())
    return table.assign(shrunk=mean + kept * (table.rate - mean))[size > 1]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("path")
    parser.add_argument("--tests", type=int, default=500, help="how many, chosen at random")
    arguments = parser.parse_args()

    rng = np.random.default_rng(0)
    shuffled = load(arguments.path).sample(frac=1, random_state=0)  # the file lists winners first
    tests = [test for _, test in shuffled.groupby("test_id")]
    tests = [tests[index] for index in rng.permutation(len(tests))[: arguments.tests]]
    for play in (replay, simulate):
        won, even = np.array([play(test, rng) for test in tracked(tests, play.__name__)]).T
        ratio = won.sum() / even.sum()
        error = (won - ratio * even).std(ddof=1) * np.sqrt(len(tests)) / even.sum()
        print(
            f"{play.__name__}: {won.sum():,.0f} clicks against {even.sum():,.0f} from an even "
            f"split in {len(tests)} tests: {ratio - 1:+.1%} +/- {error:.1%}"
        )


if __name__ == "__main__":
    main()
