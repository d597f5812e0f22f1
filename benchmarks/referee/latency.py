"""Seconds per ask-and-tell step, ours beside the fastest peer, in one process."""

import time
from collections.abc import Callable

import numpy as np
from ours import cube, minimiser, vector
from populations import cma_es

from tuners import Study

STEPS = 12


def bumpy(x: np.ndarray) -> float:
    bowl = (x - 0.3) ** 2 @ np.linspace(0.2, 2, len(x))
    return float(bowl + 0.3 * np.sin(7 * x[0]) * np.cos(5 * x[1]))


def history(size: int, dims: int) -> list[tuple[dict[str, float], float]]:
    rng = np.random.default_rng(size)
    points = rng.random((size, dims))
    return [
        (dict(zip(cube(dims), x.tolist(), strict=False)), bumpy(x) + 0.02 * rng.normal())
        for x in points
    ]


def our_step(size: int, dims: int) -> Callable[[], None]:
    study = Study(cube(dims), minimize="loss", seed=0)
    for params, value in history(size, dims):
        study.add(params, value)

    def step() -> None:
        trial = study.ask()
        study.tell(trial.id, bumpy(vector(trial.params)))

    return step


def optuna_step(size: int, dims: int) -> Callable[[], None]:
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    space = dict.fromkeys(cube(dims), optuna.distributions.FloatDistribution(0, 1))
    study = optuna.create_study(sampler=optuna.samplers.GPSampler(seed=0))
    for params, value in history(size, dims):
        study.add_trial(optuna.trial.create_trial(params=params, distributions=space, value=value))

    def step() -> None:
        trial = study.ask(space)
        study.tell(trial, bumpy(vector(trial.params)))

    return step


def seconds(work: Callable[[], None]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def gp_speedup(size: int, dims: int) -> float:
    """Optuna's mean step time over ours. The mean, so that an occasional refit counts."""
    steps = optuna_step(size, dims), our_step(size, dims)
    times = np.array([[seconds(step) for step in steps] for _ in range(STEPS + 1)])[1:]
    return float(times[:, 0].mean() / times[:, 1].mean())


def population_speedup(method: str) -> float:
    """Time of `cmaes` over ours for 5,000 evaluations of a free function."""

    def best_of_two(minimise: Callable) -> float:
        return min(seconds(lambda: minimise(lambda x: float(x @ x), 8, 5000, 0)) for _ in range(2))

    return best_of_two(cma_es) / best_of_two(minimiser(method))
