"""What a report costs beside Optuna's, and what a million of them cost: python reports.py"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from tuners import Float, Study

STEPS = 50
SPACE = {"x": Float(0, 1)}


def ours(path, trials):
    study = Study(SPACE, minimize="loss", method="random", steps=STEPS, path=path, seed=0)
    for _ in range(trials):
        trial = study.ask()
        for step in range(1, STEPS + 1):
            start = time.perf_counter()
            goes_on = study.report(trial.id, trial.params["x"] + 1 / step, step=step)
            yield time.perf_counter() - start
            if not goes_on:
                break


def optunas(path, trials):
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler = optuna.samplers.RandomSampler(0)
    study = optuna.create_study(storage=path and f"sqlite:///{path}", sampler=sampler)
    for _ in range(trials):
        trial = study.ask()
        x = trial.suggest_float("x", 0, 1)
        for step in range(1, STEPS + 1):
            start = time.perf_counter()
            trial.report(x + 1 / step, step)
            pruned = trial.should_prune()
            yield time.perf_counter() - start
            if pruned:
                study.tell(trial, state=optuna.trial.TrialState.PRUNED)
                break
        else:
            study.tell(trial, x + 1 / STEPS)


def store_a_million(path):
    study = Study(SPACE, minimize="loss", steps=1000, seed=0)
    events = study.events
    for trial, x in enumerate(np.random.default_rng(0).random(1000).tolist(), 1):
        events.append({"type": "add", "params": {"x": x}, "at": 0})
        curve = ({"step": step, "value": x + 1 / step} for step in range(1, 1001))
        events += ({"type": "report", "trial": trial} | point for point in curve)
        events.append({"type": "tell", "trial": trial, "readings": {"loss": x + 0.001}})
    Study.from_events(events, path)


def open_it(path):
    start = time.process_time()
    study = Study.open(path)
    seconds = time.process_time() - start
    study.ask()
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"A million reports open in {seconds:.1f} CPU-seconds, within {megabytes:.0f} MB.")


if __name__ == "__main__" and sys.argv[1:]:
    {"store": store_a_million, "open": open_it}[sys.argv[1]](sys.argv[2])
elif __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for place, trials in (("memory", 200), ("SQLite", 15)):
            for player in (ours, optunas):
                path = Path(folder, player.__name__) if place == "SQLite" else None
                mean = np.mean(list(player(path, trials)))
                print(f"{place:8}{player.__name__:9}{1000 * mean:8.3f} ms a report")
        for job in ("store", "open"):  # each in a process of its own, to count its memory alone
            subprocess.run([sys.executable, __file__, job, Path(folder, "big.db")], check=True)
