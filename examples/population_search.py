"""Fit a damped wave with each population method, and stop as soon as it has converged."""

import numpy as np

from tuners import Choice, Float, Study

TIMES = np.linspace(0, 4, 200)


def wave(shape, height, decay, frequency):
    return (
        height * np.exp(-decay * TIMES) * {"sin": np.sin, "cos": np.cos}[shape](frequency * TIMES)
    )


signal = wave("cos", 2.0, 0.5, 7.0)
space = {
    "shape": Choice(["sin", "cos"]),
    "height": Float(0.1, 10, log=True),
    "decay": Float(0, 2),
    "frequency": Float(1, 12),
}

for method in ("cem", "ga", "pso"):
    study = Study(space, minimize="error", method=method, seed=0)
    stop = study.optimize(lambda p: np.mean((wave(**p) - signal) ** 2), 5000, until_converged=True)
    print(f"{method}: {stop} after {len(study.trials)} trials at {study.best_trial.params}")
