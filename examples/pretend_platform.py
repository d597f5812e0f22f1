"""Stands in for your ranker's log and your A/B platform, in docs/walkthrough.md.

python examples/pretend_platform.py log > log.csv
python examples/pretend_platform.py serve day-1 < buckets.csv > day-1.csv
"""

import sys
import zlib

import numpy as np
import pandas as pd

BASE_LOGITS = {"click": -0.5, "long_view": -1.2, "like": -3.0}
PRODUCTION = {"w_click": 1.0, "w_long_view": 1.0, "w_like": 10.0}
METRICS = {"watch_time": ("long_view", 1300.0), "likes": ("like", 4.2)}  # its task and its level
REQUESTS, CANDIDATES, SHOWN = 3000, 20, 5
USERS, NOISE = 200_000, 1.5  # in a bucket; a user's standard deviation over the mean
RANKER_SHARE = 0.25  # of each metric, since other surfaces make up the rest


def candidates():
    """Each task's predictions, which are also its true rates, by request and candidate."""
    rng = np.random.default_rng(0)
    appeal = rng.normal(0, 0.5, (REQUESTS, CANDIDATES))
    return {
        task: 1 / (1 + np.exp(-base - appeal - rng.normal(0, 0.7, appeal.shape)))
        for task, base in BASE_LOGITS.items()
    }


def scored_log(rates):
    rng = np.random.default_rng(1)
    log = pd.DataFrame({"user_id": np.repeat(range(REQUESTS), CANDIDATES)})
    for task, rate in rates.items():
        log[f"p_{task}"], log[task] = rate.ravel(), rng.binomial(1, rate.ravel())
    return log


def shown_rate(rates, weights, task):
    scores = sum(weights[f"w_{name}"] * rate for name, rate in rates.items())
    return np.take_along_axis(rates[task], np.argsort(-scores)[:, :SHOWN], axis=1).mean()


def serve(rates, day, buckets):
    rng = np.random.default_rng(zlib.crc32(day.encode()))
    swing = rng.normal(1, 0.02)  # which all of the day's buckets share
    rows = []
    for trial, weights in {"control": PRODUCTION, **buckets}.items():
        for metric, (task, level) in METRICS.items():
            lift = shown_rate(rates, weights, task) / shown_rate(rates, PRODUCTION, task) - 1
            mean = level * swing * (1 + RANKER_SHARE * lift)
            sd = NOISE * mean
            rows.append([day, trial, metric, USERS, rng.normal(mean, sd / USERS**0.5), sd])
    return pd.DataFrame(rows, columns=["round", "trial", "metric", "users", "mean", "sd"])


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["log"]:
            table = scored_log(candidates())
        case ["serve", day]:
            buckets = pd.read_csv(sys.stdin, index_col="trial").to_dict("index")
            table = serve(candidates(), day, buckets)
        case _:
            sys.exit(__doc__)
    table.to_csv(sys.stdout, index=False, float_format="%.6g")
