"""Search inside an Optuna study that prunes, then carry its trials on in a study of our own."""

import optuna
from sklearn.datasets import load_digits
from sklearn.linear_model import SGDClassifier
from sklearn.model_selection import train_test_split

from tuners.integrations.optuna import Sampler, import_study

images, digits = load_digits(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(images / 16, digits, random_state=0)


def objective(trial):
    settings = {"alpha": trial.suggest_float("alpha", 1e-6, 1, log=True)}
    settings["penalty"] = trial.suggest_categorical("penalty", ["l2", "elasticnet"])
    if settings["penalty"] == "elasticnet":
        settings["l1_ratio"] = trial.suggest_float("l1_ratio", 0, 1)
    model = SGDClassifier(**settings, random_state=0)
    for epoch in range(4):
        accuracy = model.partial_fit(X_train, y_train, classes=range(10)).score(X_test, y_test)
        trial.report(accuracy, epoch)
        if trial.should_prune():
            raise optuna.TrialPruned
    return accuracy


optuna.logging.set_verbosity(optuna.logging.WARNING)
source = optuna.create_study(sampler=Sampler(seed=0), direction="maximize")
source.optimize(objective, n_trials=20)
print(f"best accuracy {source.best_value:.1%} at {source.best_params}")

study = import_study(source, seed=0)
print(f"imported {study}; the next to try is {study.ask().params}")
