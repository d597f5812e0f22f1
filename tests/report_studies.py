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


def training(trials=40):
    """Conditions, curves, and trials that were stopped or diverged."""
    space = {
        "model": Choice(["net", "tree"]),
        "lr": Float(1e-4, 1, log=True, when={"model": ["net"]}),
        "width": Int(16, 90, log=True, when={"model": ["net"]}),
        "depth": Int(2, 12, when={"model": ["tree"]}),
    }

    def train(params, trial):
        if params["model"] == "net":
            floor = 0.1 * (math.log10(params["lr"]) + 2.3) ** 2 + 8 / params["width"]
        else:
            floor = 0.2 + 0.01 * (params["depth"] - 7) ** 2
        for step in range(1, 17):
            if not trial.report(math.nan if params.get("lr", 0) > 0.5 else floor + 1 / step, step):
                return

    study = Study(space, minimize="loss", steps=16, method="random", seed=1)
    study.optimize(train, trials)
    return study


def several_goals(count=3, trials=25):
    space = {"width": Int(4, 512, log=True), "bits": Choice([4, 8, 16]), "dropout": Float(0, 0.5)}
    costs = ["size", "latency", "energy"][: count - 1]
    study = Study(space, maximize="accuracy", minimize=costs, method="random", seed=0)
    for trial in study.ask(trials):
        width, bits, dropout = trial.params.values()
        accuracy = 1 - 1 / width**0.5 - 0.2 / bits - (dropout - 0.2) ** 2
        values = accuracy, width**2 * bits, width * (1 + abs(bits - 8)), bits + 9 * dropout
        study.tell(trial.id, values[:count])
    return study


def serve_day(study, day, segments=3):
    """One round of a feed in which a higher w is better, except in the last segment."""
    rng, history = np.random.default_rng(day), study.history
    label = f"2027-01-{day:02}"
    served = {t.id: t.params for t in study.ask(3, label=label)}
    served["control"] = history.space.control
    if history.definition.holdback:
        served[history.definition.holdback] = history.controls[0]
    readings = {}
    for bucket, params in served.items():
        means = {"watch": 100 + 4 * params["w"] - params["w"] ** 2}
        means |= {f"stay[s{i}]": 50 + 0.2 * params["w"] for i in range(1, segments)}
        means["stay[last]"] = 50 - 0.1 * params["w"]
        readings[bucket] = {name: (rng.normal(x, 0.05), 0.05) for name, x in means.items()}
    study.tell_round(readings, label=label)


def proving(until="confirm", segments=3, **options):
    """A campaign that has just reached a verdict, with a day of its proof behind it."""
    study = Study(
        {"w": Float(0, 3)},
        maximize="watch",
        guardrails=["stay[*] >= -2%"],
        control={"w": 0.5},
        seed=0,
        **options,
    )
    for day in range(1, 25):
        serve_day(study, day, segments)
        if day > 6 and study.recommend().verdict == until and study.history.held:
            return study
    raise AssertionError(f"no {until}")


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
