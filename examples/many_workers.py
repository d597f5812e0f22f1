"""Four processes at once, of which some crash and some hang."""

import os
import time
from collections import Counter

from tuners import Float, Study


def train(params):
    if params["dropout"] > 0.85:
        os._exit(1)
    time.sleep(60 if params["rate"] < 1e-4 else 0.1)
    return (params["dropout"] - 0.3) ** 2 + abs(params["rate"] - 0.01)


if __name__ == "__main__":
    space = {"rate": Float(1e-5, 1, log=True), "dropout": Float(0, 1)}
    study = Study(space, minimize="loss", seed=0)
    study.optimize(train, n_trials=30, workers=4, timeout=1)
    print(dict(Counter(trial.state for trial in study.trials)))
    print("best:", study.best_trial.params)
