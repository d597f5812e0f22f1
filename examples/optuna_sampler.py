"""Search inside an Optuna study, then carry its trials on in a study of our own."""

import math

import optuna

from tuners.integrations.optuna import Sampler, import_study


def objective(trial):
    rate = trial.suggest_float("rate", 1e-5, 1, log=True)
    width = trial.suggest_int("width", 16, 512, step=16)
    loss = math.log10(rate / 3e-3) ** 2 + 50 / width
    if trial.suggest_categorical("optimizer", ["adam", "sgd"]) == "sgd":
        loss += 0.1 + (trial.suggest_float("momentum", 0, 1) - 0.9) ** 2
    trial.set_constraint("latency", 0.4 * width - 100)  # feasible at or below zero
    return loss


optuna.logging.set_verbosity(optuna.logging.WARNING)
source = optuna.create_study(sampler=Sampler(seed=0))
source.optimize(objective, n_trials=40)
print(f"best loss {source.best_value:.3f} at {source.best_params}")

study = import_study(source, seed=0)
print(f"imported {len(study.trials)} trials; the next to try is {study.ask().params}")
