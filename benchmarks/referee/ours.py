"""The product, driven through its documented API."""

from collections.abc import Callable

import numpy as np
from functions import Objective
from worlds import GOAL, GUARDRAILS, METRICS, World

from tuners import Float, Study

# The peers in `campaigns` prove nothing, so neither do we.
SEARCH_ONLY = {"proof_days": 0, "safety": 0.8}


def vector(params: dict[str, float]) -> np.ndarray:
    return np.array([params[f"w{i}"] for i in range(len(params))])


def cube(dims: int) -> dict[str, Float]:
    return {f"w{i}": Float(0.0, 1.0) for i in range(dims)}


class Ours:
    def __init__(self, world: World, method: str = "auto") -> None:
        self.study = Study(
            {f"w{i}": Float(0.0, upper) for i, upper in enumerate(world.upper.tolist())},
            maximize=GOAL,
            guardrails=[f"{metric} >= {floor}%" for metric, floor in GUARDRAILS.items()],
            control={f"w{i}": weight for i, weight in enumerate(world.control.tolist())},
            method=method,
            seed=world.seed,
            **SEARCH_ONLY,
        )

    def ask(self, count: int) -> list[np.ndarray]:
        self.open = self.study.ask(count)
        return [vector(trial.params) for trial in self.open]

    def tell(self, day: int, arms: list, means: np.ndarray, errors: np.ndarray) -> None:
        buckets = ["control", *(trial.id for trial in self.open)]
        readings = {
            bucket: dict(zip(METRICS, zip(mean, error, strict=False), strict=False))
            for bucket, mean, error in zip(buckets, means.tolist(), errors.tolist(), strict=False)
        }
        self.study.tell_round(readings, label=f"day-{day}")

    def recommend(self) -> np.ndarray:
        return vector(self.study.recommend().params)


def minimiser(method: str = "auto") -> Callable:
    def minimise(objective: Objective, dims: int, budget: int, seed: int) -> None:
        study = Study(cube(dims), minimize="loss", method=method, seed=seed)
        study.optimize(lambda params: objective(vector(params)), n_trials=budget)

    return minimise
