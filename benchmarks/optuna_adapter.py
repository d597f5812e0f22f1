"""The Optuna adapter: its speed beside GPSampler, and its results beside a plain Study's.

OMP_NUM_THREADS=1 python benchmarks/optuna_adapter.py speed quality     # speed needs torch
"""

import argparse
import time

import numpy as np
import optuna

from tuners import Float, Study
from tuners.integrations.optuna import Sampler

STEPS, SEEDS, TRIALS, DIMS = 12, 10, 60, 5

# Each takes the offset from its optimum, where it is zero.
FUNCTIONS = {
    "ellipsoid": lambda z: z**2 @ np.geomspace(1, 1000, len(z)),
    "rosenbrock": lambda z: np.sum(
        100 * (np.diff(4 * z) - 4 * z[:-1] * (1 + 4 * z[:-1])) ** 2 + 16 * z[:-1] ** 2
    ),
    "ridge": lambda z: z[0] ** 2 + np.linalg.norm(z[1:]),
    "ripples": lambda z: np.sum(z**2 + 0.03 * (1 - np.cos(20 * z))),
}


def cube(dims):
    return {f"x{i}": optuna.distributions.FloatDistribution(0, 1) for i in range(dims)}


def objective(function, optimum):
    return lambda params: float(function(np.array(list(params.values())) - optimum))


def step(study, space, loss):
    start = time.process_time()
    trial = study.ask(space)
    study.tell(trial, loss(trial.params))
    return time.process_time() - start


def speed(dims=8):
    """Mean CPU time of an ask and a tell, after one step that is not counted."""
    space, loss = cube(dims), objective(FUNCTIONS["ripples"], 0.3)
    for size in (50, 200, 500):
        means = []
        for sampler in (optuna.samplers.GPSampler(seed=0), Sampler(seed=0)):
            study = optuna.create_study(sampler=sampler)
            for point in np.random.default_rng(size).random((size, dims)).tolist():
                params = dict(zip(space, point, strict=True))
                trial = optuna.create_trial(params=params, distributions=space, value=loss(params))
                study.add_trial(trial)
            means.append(1000 * np.mean([step(study, space, loss) for _ in range(STEPS + 1)][1:]))
        theirs, ours = means
        print(f"{size} trials: GPSampler {theirs:.0f} ms, ours {ours:.1f} ms, {theirs / ours:.1f}x")


def quality():
    """The final gap to the optimum, through the adapter over without it."""
    logs = []
    for name, function in FUNCTIONS.items():
        for seed in range(SEEDS):
            loss = objective(function, np.random.default_rng(seed).uniform(0.1, 0.9, DIMS))
            adapted = optuna.create_study(sampler=Sampler(seed=seed))
            for _ in range(TRIALS):
                step(adapted, cube(DIMS), loss)
            plain = Study(dict.fromkeys(cube(DIMS), Float(0, 1)), minimize="loss", seed=seed)
            plain.optimize(loss, TRIALS)
            logs.append(np.log(adapted.best_value / plain.best_trial.readings["loss"]))
        print(f"{name}: {np.exp(np.mean(logs[-SEEDS:])):.2f}")
    margin = 1.645 * np.std(logs, ddof=1) / np.sqrt(len(logs))
    mean, low, high = np.exp(np.mean(logs) + np.array([0, -margin, margin]))
    print(f"geometric mean {mean:.2f}, 90% interval {low:.2f} to {high:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="+", choices=["speed", "quality"])
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    for part in parser.parse_args().parts:
        {"speed": speed, "quality": quality}[part]()
