"""The waits that users meet. Run it on an idle machine.

OMP_NUM_THREADS=1 python benchmarks/speed.py waits bandit report
"""

import argparse
import importlib.util
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from bayesopt.samplers import SAMPLERS
from tuners import Choice, Float, Rate, Study
from tuners.benchmarks import Feed
from tuners.methods import Bandit


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def cube(dims):
    return {f"w{index}": Float(0, 1) for index in range(dims)}


def campaign(weights, metrics, buckets, rounds, **settings):
    """A study with these rounds told."""
    rng, names = np.random.default_rng(0), [f"m{index}" for index in range(metrics)]
    peaks, control = rng.random((metrics, weights)), dict.fromkeys(cube(weights), 0.4)
    rails = [f"{name} >= -1%" for name in names[1:]]
    study = Study(cube(weights), maximize="m0", guardrails=rails, control=control, **settings)

    def read(params):
        means = 100 - 20 * np.mean((peaks - [*params.values()]) ** 2, axis=1)
        return {n: (mean + rng.normal(0, 0.2), 0.2) for n, mean in zip(names, means, strict=True)}

    for _ in range(rounds):
        study.tell_round(
            {"control": read(control)} | {t.id: read(t.params) for t in study.ask(buckets)}
        )
    return study


def search(dims, trials):
    rng, study = np.random.default_rng(0), Study(cube(dims), minimize="loss", seed=0)
    for point in rng.random((trials, dims)):
        loss = np.sum((point - 0.3) ** 2) + 0.3 * np.sin(7 * point[0])
        study.add(dict(zip(cube(dims), point, strict=True)), loss)
    return study


def cold(study):
    """The same study with nothing fitted yet, as in a new process."""
    return Study.from_events(study.events)


def in_process():
    small = campaign(6, 3, 8, 7, seed=0)
    yield "round of 8: 3 metrics, 63 readings", timed_ask(small, 8)
    yield "recommend: the same study", seconds(cold(small).recommend)
    yield "round of 8: 3 metrics, 630 readings", timed_ask(campaign(6, 3, 8, 70, seed=0), 8)
    yield "round of 64: 10 metrics, 30 weights", timed_ask(campaign(30, 10, 64, 7, seed=0), 64)
    for dims, trials in ((10, 5_000), (100, 300), (10, 50_000)):
        yield f"first ask: {dims} parameters, {trials:,} trials", seconds(search(dims, trials).ask)
        if trials == 5_000:
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
            yield "peak memory so far, in GB on Linux", peak


def timed_ask(study, count):
    fresh = cold(study)
    return seconds(lambda: fresh.ask(count))


def processes(folder):
    def run(*arguments):
        command = [sys.executable, *map(str, arguments)]
        return seconds(lambda: subprocess.run(command, check=True, capture_output=True))

    path, table, rng = folder / "feed.db", folder / "day.csv", np.random.default_rng(1)
    campaign(6, 3, 8, 6, seed=0, path=path)
    times = {"ask": [], "tell": [], "status": []}
    for day in range(5):
        times["ask"].append(run("-m", "tuners", "ask", path, "-n", 8, "--label", day))
        buckets = ["control", *Study.open(path).history.pending]
        rows = [f"{day},{b},m{m},{rng.normal(98, 0.2)},0.2" for b in buckets for m in range(3)]
        table.write_text("\n".join(["round,trial,metric,mean,se", *rows]))
        times["tell"].append(run("-m", "tuners", "tell", path, table))
        times["status"].append(run("-m", "tuners", "status", path))
    times["--help"] = [run("-m", "tuners", "--help") for _ in range(5)]
    yield from ((f"tuners {name}", np.median(taken)) for name, taken in times.items())
    for statement in ("import tuners", "from tuners import Study"):
        yield statement, np.median([run("-c", statement) for _ in range(5)])


def waits():
    """Wall-clock seconds of the usual calls and commands."""
    with tempfile.TemporaryDirectory() as scratch:
        for what, figure in (*in_process(), *processes(Path(scratch))):
            print(f"{what:45}{figure:7.3f}")


def our_bandit(arms, sampler, reading):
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


def bandit():
    """CPU microseconds for one ask and tell in memory, beside MABWiser if it is installed."""
    print(f"{'':10} {'arms':>5} {'steps':>7} {'rates':>7} {'means':>7}")
    cases = [("exact", 20, 10_000), ("exact", 20, 100_000), ("exact", 200, 10_000)]
    for sampler, arms, steps in cases + [(name, 20, 1000) for name in SAMPLERS if name != "exact"]:
        rates, means = (
            microseconds(our_bandit(arms, sampler, kind), steps) for kind in (as_rate, float)
        )
        print(f"{sampler:10} {arms:5} {steps:7} {rates:7.0f} {means:7.0f}")
    if importlib.util.find_spec("mabwiser"):
        print(f"{'MABWiser':10} {20:5} {10_000:7} {microseconds(mabwiser(20), 10_000):7.0f}")


def report():
    """`tuners report` from the command line, start-up included, on stored studies."""
    buckets, rng = 20, np.random.default_rng(0)
    print("trials  weights  CPU (s)  wall (s)  page")
    for trials, weights in ((60, 6), (500, 6), (500, 30), (5000, 6)):
        feed = Feed(0, weights)
        study = Study(**feed.definition, seed=0)
        for day in range(trials // buckets):
            factors = rng.uniform(0.4, 1.8, (buckets, weights)) * list(feed.control.values())
            served = [study.add(dict(zip(feed.control, row, strict=True))) for row in factors]
            study.tell_round(feed.run_day(day, served))
        with tempfile.TemporaryDirectory() as folder:
            stored, page = Path(folder, "feed.db"), Path(folder, "report.html")
            Study.from_events(study.events, stored)
            command = [sys.executable, "-m", "tuners", "report", stored, "-o", page]
            before = os.times()
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            user, system, wall = np.subtract(os.times(), before)[2:]
            cpu, size = user + system, page.stat().st_size / 1e6
            print(f"{trials:6}  {weights:7}  {cpu:7.1f}  {wall:8.1f}  {size:.1f} MB")


if __name__ == "__main__":
    parts = {"waits": waits, "bandit": bandit, "report": report}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="+", choices=parts)
    for part in parser.parse_args().parts:
        parts[part]()
