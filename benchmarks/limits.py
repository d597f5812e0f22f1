"""Time and memory as a study grows, and refusals past its limits, each in a capped process.

python benchmarks/limits.py
"""

import multiprocessing
import resource
import time

import numpy as np

from tuners import Choice, Float, Int, Simplex, Study, TunerError
from tuners.core.study_file import parse_study_file

MOST_BYTES, MOST_SECONDS = 3 * 2**30, 120


def cube(dims):
    return {f"w{i}": Float(0, 1) for i in range(dims)}


def filled(dims=8, results=50, metrics=1, method="auto"):
    rails = [f"m{i} >= -100" for i in range(1, metrics)]
    study = Study(cube(dims), maximize="m0", guardrails=rails, method=method, seed=0)
    for point in np.random.default_rng(0).random((results, dims)):
        readings = {f"m{i}": -np.mean((point - 0.3) ** 2) - i * point[0] for i in range(metrics)}
        study.add(dict(zip(cube(dims), point, strict=True)), readings)
    return study


def campaign(rounds):
    control, rng = dict.fromkeys(cube(8), 0.5), np.random.default_rng(0)
    study = Study(cube(8), maximize="m", control=control, seed=0)
    for _ in range(rounds):
        arms = [study.add(dict(zip(control, row, strict=True))) for row in rng.random((8, 8))]
        readings = {arm.id: (rng.normal(100 + arm.params["w0"]), 1) for arm in arms}
        study.tell_round(readings | {"control": (rng.normal(100.5), 1)})
    return study


def step(study, batch=1):
    study.ask(batch)
    study.recommend()


def nested(depth):
    value = 0
    for _ in range(depth):
        value = (value,)
    return value


GROWTH = {
    "results": ((500, 5000, 50_000), lambda n: step(filled(results=n))),
    "parameters": ((20, 200, 2000), lambda n: step(filled(dims=n))),
    "metrics": ((2, 20, 200), lambda n: step(filled(metrics=n))),
    "rounds": ((10, 100, 1000), lambda n: step(campaign(n), 8)),
    "batch": ((10, 100, 1000), lambda n: step(filled(), n)),
    "batch with a control": ((10, 100, 1000), lambda n: step(campaign(5), n)),
    "trials of cem": (
        (1000, 10_000, 100_000),
        lambda n: filled(results=0, method="cem").optimize(lambda p: p["w0"], n),
    ),
}
REFUSALS = {
    "parameters": lambda: Study(cube(100_000), maximize="m"),
    "choices": lambda: Study({"c": Choice(range(10**9))}, maximize="m"),
    "shares": lambda: Study({"s": Simplex([f"s{i}" for i in range(10**6)])}, maximize="m"),
    "nested choice": lambda: Choice([nested(100_000)]),
    "batch": lambda: filled().ask(10**9),
    "guardrails": lambda: filled(metrics=100_000),
    "metrics": lambda: filled().add(dict.fromkeys(cube(8), 0), cube(100_000)),
    "arms": lambda: Study({"n": Int(0, 10**12)}, maximize="m", method="bandit").ask(),
    "nested study file": lambda: parse_study_file("a = " + "[" * 100_000),
}


def measure(name, work, *arguments):
    resource.setrlimit(resource.RLIMIT_AS, (MOST_BYTES, MOST_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (MOST_SECONDS, MOST_SECONDS))
    outcome = ""
    try:
        work(*arguments)
    except TunerError as error:
        outcome = f"refused: {str(error)[:70]}"
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{name:32} {time.process_time():7.2f} s {megabytes:5.0f} MB  {outcome}", flush=True)


if __name__ == "__main__":
    cases = list(REFUSALS.items())
    cases += [(f"{n:,} {name}", work, n) for name, (sizes, work) in GROWTH.items() for n in sizes]
    for case in cases:
        process = multiprocessing.get_context("fork").Process(target=measure, args=case)
        process.start()
        process.join()
        if process.exitcode:
            print(f"{case[0]:32} passed the cap", flush=True)
