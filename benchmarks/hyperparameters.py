"""Noisy, mixed and real problems, beside Optuna. Lower is better.

pip install -r benchmarks/requirements.txt
OMP_NUM_THREADS=1 python benchmarks/hyperparameters.py [SEEDS]
"""

import sys
import warnings

import numpy as np
import optuna
from sklearn.datasets import load_diabetes, load_digits
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import cross_val_score
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeRegressor

from tuners import Choice, Float, Int, Study
from tuners.benchmarks import function

TRIALS = 40
DIGITS = [part[:300] for part in load_digits(return_X_y=True)]
DIABETES = load_diabetes(return_X_y=True)


def model_loss(model, data):
    return lambda params: 1 - cross_val_score(model(**params), *data, cv=3).mean()


def mixed(params):
    centre, floor = {"a": (0.2, 0.3), "b": (0.7, 0.0), "c": (0.5, 0.15)}[params["kind"]]
    rate = (np.log10(params["rate"]) + 3) / 3
    depth = (params["depth"] - 9) / 8
    return floor + 4 * (params["x"] - centre) ** 2 + (rate + depth) ** 2 + depth**2


def standard(name):
    known = function(name)
    return known.space, known.regret


# name: (space, true loss, the standard deviation of noise that the tuner is not told of)
PROBLEMS = {
    "SVC on digits": (
        {
            "C": Float(1e-3, 1e3, log=True),
            "gamma": Float(1e-6, 1, log=True),
            "kernel": Choice(["rbf", "poly", "sigmoid"]),
        },
        model_loss(SVC, DIGITS),
        0,
    ),
    "tree on diabetes": (
        {
            "max_depth": Int(1, 15),
            "min_samples_leaf": Int(1, 100, log=True),
            "max_features": Float(0.1, 1),
            "splitter": Choice(["best", "random"]),
        },
        model_loss(lambda **params: DecisionTreeRegressor(random_state=0, **params), DIABETES),
        0,
    ),
    "kernel ridge on diabetes": (
        {
            "alpha": Float(1e-6, 100, log=True),
            "gamma": Float(1e-4, 100, log=True),
            "kernel": Choice(["rbf", "laplacian", "poly"]),
        },
        model_loss(KernelRidge, DIABETES),
        0,
    ),
    "mixed bowl": (
        {
            "kind": Choice(["a", "b", "c"]),
            "x": Float(0, 1),
            "rate": Float(1e-6, 1, log=True),
            "depth": Int(1, 16),
        },
        mixed,
        0,
    ),
    "Hartmann 3, noise 0.2": (*standard("hartmann3"), 0.2),
    "Branin, noise 2": (*standard("branin"), 2.0),
}


def ours(space, objective, seed):
    study = Study(space, minimize="loss", seed=seed)
    study.optimize(objective, TRIALS)
    return study.recommend().params


def optuna_with(sampler):
    def suggest(trial, name, parameter):
        if isinstance(parameter, Choice):
            return trial.suggest_categorical(name, parameter.choices)
        ask = trial.suggest_int if isinstance(parameter, Int) else trial.suggest_float
        return ask(name, parameter.low, parameter.high, log=parameter.log)

    def tune(space, objective, seed):
        study = optuna.create_study(sampler=sampler(seed=seed))
        study.optimize(lambda t: objective({n: suggest(t, n, p) for n, p in space.items()}), TRIALS)
        return study.best_params

    return tune


def final_loss(tune, space, loss, noise, seed):
    rng = np.random.default_rng(seed)
    return loss(tune(space, lambda params: float(loss(params) + noise * rng.normal()), seed))


def main(seeds=10):
    warnings.simplefilter("ignore")
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    tuners = {
        "ours": ours,
        "Optuna GP": optuna_with(optuna.samplers.GPSampler),
        "Optuna TPE": optuna_with(optuna.samplers.TPESampler),
    }
    print("| Problem |", " | ".join(tuners), "|")
    for name, problem in PROBLEMS.items():
        cells = []
        for tune in tuners.values():
            losses = [final_loss(tune, *problem, seed) for seed in range(int(seeds))]
            error = np.std(losses, ddof=1) / len(losses) ** 0.5
            cells.append(f"{np.mean(losses):.4f} ± {error:.4f}")
        print(f"| {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
