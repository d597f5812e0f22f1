"""Whole campaigns on simulated platforms, beyond those of the referee.

    python benchmarks/campaigns.py [--runs N] [--kuairand LOG.csv.gz] PART...

The parts are habits, nothing, shifts, warm, kuairand and speed. The log is KuaiRand-Pure (Gao et
al., CIKM 2022; CC BY-SA 4.0), with the columns user_id, date, play_s and like.
"""

import argparse
import resource
import time
from dataclasses import replace

import numpy as np
from rich.progress import track

from tuners import Float, Study
from tuners.benchmarks import Habits, Platform
from tuners.benchmarks.plan import Hill, Setting
from tuners.benchmarks.platform import CALM

TOP, TOLERANCE, DAYS = 3.0, 0.5, 21
USUAL = Habits()


class World:
    """A hill with two guardrails that bind at its top, on a platform."""

    def __init__(self, seed, weights=6, buckets=8, habits=USUAL, hours=24, named=True, error=0.45):
        self.seed, self.weights, self.buckets, self.hours = seed, weights, buckets, hours
        self.named, self.hill, self.error = named, self.new_hill(seed), error
        levels = dict.fromkeys(self.hill.metrics, 100.0)
        errors = [error, 1.5 * error, 1.5 * error]
        self.platform = Platform(
            self.lifts, self.hill.control, levels, errors, TOP, habits, seed, hours
        )

    def new_hill(self, seed):
        return Hill(Setting(self.weights, 1e6, 1, 2, TOLERANCE), TOP, np.random.default_rng(seed))

    def lifts(self, params):
        return self.hill.lifts(params)

    def study(self, **options):
        options = {"control": self.hill.control, "seed": self.seed} | options
        return Study(
            dict.fromkeys(self.hill.control, Float(0, 3)),
            maximize="goal",
            guardrails=[f"{metric} >= -{TOLERANCE}%" for metric in self.hill.metrics[1:]],
            buckets=[f"b{i}" for i in range(self.buckets)] if self.named else None,
            period=f"{self.hours}h",
            **options,
        )

    def play_day(self, study):
        """The mean regret of the buckets."""
        trials = [
            t for _ in range(24 // self.hours) for t in self.platform.play(study, self.buckets)
        ]
        return np.mean([self.regret(trial.params) for trial in trials])

    def regret(self, params):
        goal, *guarded = self.lifts(params)
        breach = sum(max(0, -TOLERANCE - lift) for lift in guarded) / (1.5 * self.error)
        return max(0, 1 - goal / TOP) + breach / 4


def campaign(world, days=DAYS, **options):
    """Up to the first ship, which is then served to the end."""
    study, costs, claimed = world.study(**options), [], False
    for day in range(1, days + 1):
        costs.append(world.play_day(study))
        best = study.recommend()
        claimed |= best.verdict in ("ship", "confirm")
        if best.verdict == "ship":
            (goal, *guarded), regret = world.lifts(best.params), world.regret(best.params)
            return {
                "ships": 1,
                "confirms": 1,
                "regret": regret,
                "cost": (sum(costs) + regret * (days - day)) / days,
                "day": day,
                "past a bound": min(guarded) < -TOLERANCE,
                "breach": min(guarded) < -TOLERANCE - 0.75 * world.error,
                "covered": best.lifts["goal"].low <= goal <= best.lifts["goal"].high,
            }
    return {"ships": 0, "confirms": claimed, "regret": 1, "cost": np.mean(costs)}


def show(name, play, runs):
    rows = [play(seed) for seed in track(range(runs), name, transient=True)]
    keys = dict.fromkeys(key for row in rows for key in row)
    means = (f"{key} {np.mean([row[key] for row in rows if key in row]):.2f}" for key in keys)
    print(f"{name:32}", *means, sep="  ", flush=True)


def habits(runs):
    cases = {
        "6 weights, 8 buckets": {},
        "buckets not named": {"named": False},
        "3 weights, 2 buckets": {"weights": 3, "buckets": 2, "error": 0.25},
        "20 weights, 20 buckets": {"weights": 20, "buckets": 20},
        "rounds of 6 hours": {"hours": 6, "weights": 3, "buckets": 4},
        "heavy tails": {"habits": replace(USUAL, freedom=3)},
        "slow novelty": {"habits": replace(USUAL, novelty=0.25, half_life=4)},
        "users turn over": {"habits": replace(USUAL, sticky=0.6, turnover=0.1)},
        "a calm platform": {"habits": CALM},
    }
    for name, case in cases.items():
        show(name, lambda seed, case=case: campaign(World(seed, **case)), runs)
    late = replace(USUAL, delay=7)
    show("a week late, in 28 days", lambda seed: campaign(World(seed, habits=late), 28), runs)


def nothing(runs):
    """Worlds with nothing to gain: a plain, or a hill whose top is the control."""

    def plain(_):
        return [0.0, 0.0, 0.0]

    def top(params):
        return [-12 * np.mean([(w**0.5 - 1) ** 2 for w in params.values()]), 0.0, 0.0]

    cases = {
        "a plain": (plain, USUAL),
        "errors ten times too small": (plain, replace(USUAL, stated=0.1)),
        "heavy tails": (plain, replace(USUAL, freedom=3)),
        "slow novelty": (plain, replace(USUAL, novelty=0.25, half_life=4)),
        "a hilltop": (top, USUAL),
    }
    for name, (lifts, case) in cases.items():

        def play(seed, lifts=lifts, case=case):
            world = World(seed, habits=case)
            world.lifts = world.platform.lifts = lifts
            return {key: x for key, x in campaign(world).items() if key in ("ships", "confirms")}

        show(name, play, runs)


def shifts(runs):
    """90 days, with a new hill about monthly, promoting at each ship. The rival starts a new study
    from its control every three weeks. Regret is production's, summed over the days."""

    def play(seed, restart):
        world, total = World(seed), 0.0
        moves = np.random.default_rng(seed).integers(-5, 6, 2) + np.array([30, 60])
        study, control = world.study(), world.hill.control
        for day in range(90):
            if day in moves:
                world.hill = world.new_hill([seed, day])
            if restart and day and day % 21 == 0:
                study = world.study(control=control, seed=seed + day)
            world.play_day(study)
            if study.recommend().verdict == "ship":
                control = study.promote()
            total += max(0, 1 - world.lifts(control)[0] / TOP)
        return {"cumulative regret": total}

    show("one study", lambda seed: play(seed, False), runs)
    show("a new study every three weeks", lambda seed: play(seed, True), runs)


def warm(runs):
    def earlier(seed, flip):
        world = World(seed)
        world.platform = World(seed + 10_000).platform
        world.platform.lifts = lambda params: [flip * lift for lift in world.lifts(params)]
        study = world.study()
        for _ in range(12):
            world.play_day(study)
        return [study]

    def play(seed, flip):
        world, sources = World(seed), earlier(seed, flip) if flip else None
        study = world.study(warm_start=sources)
        cost = np.mean([world.play_day(study) for _ in range(12)])
        return {"cost of 12 days": cost, "regret then": world.regret(study.recommend().params)}

    for name, flip in (("no warm start", 0), ("a like campaign", 1), ("a reversed one", -1)):
        show(name, lambda seed, flip=flip: play(seed, flip), runs)


def kuairand(runs, path):
    """An A/A campaign on real users, hashed into fixed buckets, over the log's eight days."""
    import pandas as pd

    log = pd.read_csv(path, usecols=["user_id", "date", "play_s", "like"])
    daily = log.groupby(["date", "user_id"], as_index=False).sum()
    users, names = pd.factorize(daily["user_id"])[0], ["control", *(f"b{i}" for i in range(8))]

    def play(seed):
        space = dict.fromkeys("abcdef", Float(0, 3))
        options = {"control": dict.fromkeys(space, 1.0), "buckets": names[1:], "seed": seed}
        study = Study(space, maximize="play_s", guardrails=["like >= -20%"], **options)
        daily["bucket"] = np.random.default_rng(seed).integers(9, size=users.max() + 1)[users]
        verdicts, covered = set(), []
        for date, rows in daily.groupby("date"):
            label = str(pd.Timestamp(str(date)).date())
            study.ask(8, label=label)
            groups = rows.groupby("bucket")[["play_s", "like"]]
            means, errors = groups.mean(), groups.sem()
            readings = {
                name: {metric: (means[metric][i], errors[metric][i]) for metric in means}
                for i, name in enumerate(names)
            }
            study.tell_round(readings, label)
            verdicts.add(study.recommend().verdict)
        for trial in study.trials:
            lift = study.predict(trial.params).lifts["play_s"]
            covered.append(lift.low <= 0 <= lift.high)
        return {
            "ships": "ship" in verdicts,
            "confirms": "confirm" in verdicts,
            "covered": np.mean(covered),
        }

    show("KuaiRand A/A", play, runs)


def speed(_):
    """A day's ask and recommend, after rounds that were searched at random to save time."""
    for hours, rounds in ((24, 7), (24, 21), (24, 70), (24, 365), (1, 1000)):
        world = World(0, hours=hours)
        study, rng = world.study(), np.random.default_rng(0)
        for _ in range(rounds):
            weights = [
                dict(zip(world.hill.control, row, strict=True))
                for row in rng.lognormal(0, 0.3, (8, 6)).clip(0, 3).tolist()
            ]
            trials = [
                study.add(each, bucket=f"b{i}", label=world.platform.label)
                for i, each in enumerate(weights)
            ]
            study.tell_rounds(world.platform.serve(trials, {"control": world.hill.control}))
        start = time.process_time()
        study.recommend()
        study.ask(8, label=world.platform.label)
        seconds = time.process_time() - start
        memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(f"{rounds:5} rounds of {hours:2} h  {seconds:.2f} s  {memory:.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="+", choices=["habits", "nothing", "shifts", "warm", "kuairand", "speed"]
    )
    parser.add_argument("--runs", type=int, default=30)
    parser.add_argument("--kuairand")
    options = parser.parse_args()
    for part in options.parts:
        globals()[part](options.runs, *[options.kuairand] * (part == "kuairand"))
