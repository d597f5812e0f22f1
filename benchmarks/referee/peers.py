"""The peers, each driven as a competent user would: lifts over the same day's control go in.

A player has `ask(count) -> arms`, `tell(day, arms, means, errors)` with the control in row 0,
and `recommend() -> weights`.
"""

import logging
import warnings

import numpy as np
from worlds import GOAL, GUARDRAILS, METRICS, World

FLOORS = np.array(list(GUARDRAILS.values()))


def relative(means: np.ndarray, errors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Percent lifts of the arms over row 0, with delta-method standard errors."""
    ratio = means[1:] / means[0]
    spread = np.hypot(errors[1:], ratio * errors[0]) / means[0]
    return 100 * (ratio - 1), 100 * spread


def weight_names(world: World) -> list[str]:
    return [f"w{i}" for i in range(world.setting.dims)]


class Ax:
    def __init__(self, world: World) -> None:
        from ax.api.client import Client
        from ax.api.configs import RangeParameterConfig

        logging.disable(logging.WARNING)
        warnings.filterwarnings("ignore")
        self.names, self.control = weight_names(world), world.control
        self.client = Client(random_seed=world.seed)
        self.client.configure_experiment(
            [
                RangeParameterConfig(name=name, parameter_type="float", bounds=(0.0, upper))
                for name, upper in zip(self.names, world.upper.tolist(), strict=False)
            ]
        )
        self.client.configure_optimization(GOAL, [f"{m} >= {v}" for m, v in GUARDRAILS.items()])
        self.client.configure_generation_strategy(
            initialization_budget=world.setting.buckets + 1, initialization_random_seed=world.seed
        )
        baseline = self.client.attach_trial(
            dict(zip(self.names, world.control.tolist(), strict=False))
        )
        self.client.complete_trial(baseline, dict.fromkeys(METRICS, (0.0, 0.0)))

    def ask(self, count: int) -> list[np.ndarray]:
        self.open = self.client.get_next_trials(count)
        return [np.array([p[n] for n in self.names]) for p in self.open.values()]

    def tell(self, day: int, arms: list, means: np.ndarray, errors: np.ndarray) -> None:
        for index, lift, spread in zip(self.open, *relative(means, errors), strict=False):
            rows = zip(lift.tolist(), spread.tolist(), strict=False)
            self.client.complete_trial(index, dict(zip(METRICS, rows, strict=False)))

    def recommend(self) -> np.ndarray:
        best = self.client.get_best_parameterization()[0]
        return np.array([best[n] for n in self.names])


class OptunaGP:
    sampler = "GPSampler"

    def __init__(self, world: World) -> None:
        import optuna

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        warnings.filterwarnings("ignore")
        self.names = weight_names(world)
        self.space = {
            name: optuna.distributions.FloatDistribution(0.0, upper)
            for name, upper in zip(self.names, world.upper.tolist(), strict=False)
        }
        sampler = getattr(optuna.samplers, self.sampler)(
            seed=world.seed, n_startup_trials=world.setting.buckets + 1
        )
        self.study = optuna.create_study(direction="maximize", sampler=sampler)
        self.study.enqueue_trial(dict(zip(self.names, world.control.tolist(), strict=False)))
        self.finish(self.study.ask(self.space), np.zeros(len(METRICS)))

    def finish(self, trial, lift: np.ndarray) -> None:
        for name, shortfall in zip(GUARDRAILS, FLOORS - lift[1:], strict=False):
            trial.set_constraint(name, float(shortfall))
        self.study.tell(trial, float(lift[0]))

    def ask(self, count: int) -> list[np.ndarray]:
        self.open = [self.study.ask(self.space) for _ in range(count)]
        return [np.array([t.params[n] for n in self.names]) for t in self.open]

    def tell(self, day: int, arms: list, means: np.ndarray, errors: np.ndarray) -> None:
        for trial, lift in zip(self.open, relative(means, errors)[0], strict=False):
            self.finish(trial, lift)

    def recommend(self) -> np.ndarray:
        return np.array([self.study.best_params[n] for n in self.names])


class OptunaTPE(OptunaGP):
    sampler = "TPESampler"


class CmaEs:
    """Started at the control with a small step, guardrails as a penalty: the in-house recipe."""

    def __init__(self, world: World) -> None:
        from cmaes import CMA

        setting = world.setting
        self.search = CMA(
            mean=world.control / world.upper,
            sigma=0.15,
            bounds=np.tile([0.0, 1.0], (setting.dims, 1)),
            population_size=setting.buckets,
            seed=world.seed,
        )
        self.upper = world.upper

    def ask(self, count: int) -> list[np.ndarray]:
        return [self.search.ask() * self.upper for _ in range(count)]

    def tell(self, day: int, arms: list, means: np.ndarray, errors: np.ndarray) -> None:
        lifts = relative(means, errors)[0]
        losses = np.maximum(0, FLOORS - lifts[:, 1:]).sum(axis=1) - lifts[:, 0]
        self.search.tell(list(zip(np.array(arms) / self.upper, losses, strict=False)))

    def recommend(self) -> np.ndarray:
        return np.clip(self.search.mean, 0, 1) * self.upper


class Expert:
    """Not a product: what a specialist might assemble from BoTorch. It starts near the control,
    takes constrained Thompson draws in a trust region, and recommends from the posterior."""

    RADIUS = 0.2

    def __init__(self, world: World) -> None:
        import torch

        warnings.filterwarnings("ignore")
        torch.manual_seed(world.seed)
        self.upper, self.rng = world.upper, np.random.default_rng(world.seed)
        self.centre, self.model = world.control / world.upper, None
        self.points, self.lifts, self.spreads = [self.centre], [np.zeros(3)], [np.full(3, 0.01)]

    def nearby(self, count: int) -> np.ndarray:
        steps = self.rng.uniform(-self.RADIUS, self.RADIUS, (count, len(self.centre)))
        return np.clip(self.centre + steps, 0, 1)

    def ask(self, count: int) -> list[np.ndarray]:
        import torch

        if self.model is None:
            return list(self.nearby(count) * self.upper)
        points, picks = self.nearby(500), []
        with torch.no_grad():
            posterior = self.model.posterior(torch.tensor(points))
            draws = posterior.rsample(torch.Size([count])).numpy()
        for draw in draws:
            shortfall = np.maximum(0, FLOORS - draw[:, 1:]).sum(axis=1)
            ranking = np.lexsort((-draw[:, 0], shortfall))
            picks.append(next(index for index in ranking if index not in picks))
        return list(points[picks] * self.upper)

    def tell(self, day: int, arms: list, means: np.ndarray, errors: np.ndarray) -> None:
        import torch
        from botorch.fit import fit_gpytorch_mll
        from botorch.models import SingleTaskGP
        from gpytorch.mlls import ExactMarginalLogLikelihood
        from scipy.special import ndtr

        lifts, spreads = relative(means, errors)
        self.points += list(np.array(arms) / self.upper)
        self.lifts += list(lifts)
        self.spreads += list(spreads)
        x, y, spread = (torch.tensor(np.array(a)) for a in (self.points, self.lifts, self.spreads))
        self.model = SingleTaskGP(x, y, spread**2)
        fit_gpytorch_mll(ExactMarginalLogLikelihood(self.model.likelihood, self.model))
        points = np.vstack([*self.points, self.nearby(2000)])
        with torch.no_grad():
            posterior = self.model.posterior(torch.tensor(points)[:, None])
        mean, deviation = posterior.mean[:, 0].numpy(), posterior.variance[:, 0].sqrt().numpy()
        feasible = ndtr((mean[:, 1:] - FLOORS) / deviation[:, 1:]).prod(axis=1)
        self.centre = points[np.argmax(mean[:, 0] * feasible)]

    def recommend(self) -> np.ndarray:
        return self.centre * self.upper


PEERS = {
    "ax": Ax,
    "optuna-gp": OptunaGP,
    "optuna-tpe": OptunaTPE,
    "cma-es": CmaEs,
    "expert": Expert,
}
