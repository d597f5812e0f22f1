"""Studies of many shapes, for the tests of the report and the plots."""

import math

import numpy as np

from tuners import Choice, Float, Int, Rate, Round, Simplex, Study
from tuners.benchmarks.feed import Feed

HOSTILE = "<script>document.title='hacked'</script>$\\frac{$ {{7*7}} \x07"


def campaign(days=4, buckets=6, weights=3, seed=11, **options):
    feed = Feed(seed, weights)
    study = Study(**feed.definition, seed=seed, **options)
    for day in range(1, days + 1):
        study.tell_round(feed.run_day(day, study.ask(buckets)), label=f"2027-01-{day:02}")
    return study


def hyperparameters(trials=30, method="random"):
    """No control, every kind of parameter, failures, and trials still pending."""
    space = {
        "lr": Float(1e-5, 1, log=True),
        "depth": Int(2, 12),
        "optimiser": Choice(["adam", "sgd", None]),
        "mix": Simplex(["web", "code", "books"], low={"web": 0.1}),
        "fixed": Float(1, 1),
    }
    study = Study(space, minimize="loss", guardrails=["latency_ms <= 80"], method=method, seed=0)
    for _ in range(trials):
        trial = study.ask()
        lr, depth, optimiser, mix, _ = trial.params.values()
        loss = 0.1 * (math.log10(lr) + 3) ** 2 + 2 / depth + 0.3 * (optimiser != "adam")
        if lr > 0.2:
            study.fail(trial.id, "diverged")
        else:
            study.tell(
                trial.id, {"loss": loss + (mix["code"] - 0.4) ** 2, "latency_ms": 10 * depth}
            )
    study.abandon(study.ask(2)[0].id)
    return study


def odd_names():
    """Rate readings, a sample-ratio mismatch, and names in other scripts or meant to do harm."""
    names = ["点赞权重", HOSTILE, "وزن المشاركة"]
    study = Study(
        {name: Float(0, 2) for name in names},
        maximize="点击率",
        guardrails=["$жалобы$ & <= 2%"],
        control=dict.fromkeys(names, 1.0),
        method="random",
        seed=0,
    )
    rng = np.random.default_rng(0)
    for day in range(3):
        buckets = {"control": study.history.space.control} | {t.id: t.params for t in study.ask(5)}
        readings = {}
        for bucket, params in buckets.items():
            like, other, _ = params.values()
            rates = {
                "点击率": (0.1 + 0.01 * day) * (1 + 0.1 * like),
                "$жалобы$ &": 0.02 + other / 200,
            }
            readings[bucket] = {m: Rate(rng.binomial(10**5, p), 10**5) for m, p in rates.items()}
        users = dict.fromkeys(buckets, 10**5) | {
            max(buckets.keys() - {"control"}): 10**5 - 4000 * (day == 1)
        }
        study.tell_rounds([Round(readings, f"第{day}天 <b>$", users)])
    study.fail(study.ask().id, HOSTILE)
    return study


def untold():
    study = Study(**Feed(0, 3).definition, seed=0)
    study.ask(3)
    return study
