"""What the training loop costs: how busy it keeps its workers, and the price of a report.

python benchmarks/workers.py busy [--dask] [--path study.db] [--workers 32] [--trials 640]
python benchmarks/workers.py reports      # beside Optuna's, and a million of them
"""

import argparse
import math
import random
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from tuners import Float, Study

SPACE = {f"x{i}": Float(0, 1) for i in range(6)}
LINE, STEPS = {"x": Float(0, 1)}, 50


def sleeper(params):
    """Between 1.5 and 2.5 seconds, unrelated to the parameters."""
    start = time.time()
    time.sleep(random.Random(repr(params)).uniform(1.5, 2.5))
    loss = sum((x - 0.3) ** 2 + 0.05 * math.sin(9 * x) for x in params.values())
    return {"loss": loss, "seconds": time.time() - start}


def utilisation(options):
    """Time inside the objective, over workers times the whole call, starting and stopping too."""
    study = Study(SPACE, minimize="loss", seed=0, path=options.path)
    with ExitStack() as stack:
        executor = None
        if options.dask:
            from distributed import Client, LocalCluster

            threads = -(-options.workers // 2)
            cluster = LocalCluster(
                n_workers=2, threads_per_worker=threads, dashboard_address="127.0.0.1:0"
            )
            executor = stack.enter_context(Client(stack.enter_context(cluster)))
        start, cpu = time.perf_counter(), time.process_time()
        study.optimize(sleeper, options.trials, workers=options.workers, executor=executor)
        wall, cpu = time.perf_counter() - start, time.process_time() - cpu
    busy = sum(trial.readings["seconds"] for trial in study.trials[-options.trials :])
    share = busy / (options.workers * wall)
    print(
        f"{options.workers} workers were busy {share:.1%} of {wall:.1f} s; the search used", end=" "
    )
    print(f"{cpu:.1f} CPU-seconds and reached {study.best_trial.readings['loss']:.5f}")


def loop_cost(trials=200_000):
    """The loop alone, around an ask and a tell that do nothing."""
    study = Study(SPACE, minimize="loss", method="random")
    trial = study.add(dict.fromkeys(SPACE, 0.5), 1.0)
    study.ask, study.tell = lambda: trial, lambda trial_id, result: None
    start = time.process_time()
    study.optimize(lambda params: 1.0, trials)
    print(
        f"the sequential loop costs {(time.process_time() - start) / trials * 1e6:.2f} µs a trial"
    )


def our_reports(path, trials):
    study = Study(LINE, minimize="loss", method="random", steps=STEPS, path=path, seed=0)
    for _ in range(trials):
        trial = study.ask()
        for step in range(1, STEPS + 1):
            start = time.perf_counter()
            goes_on = study.report(trial.id, trial.params["x"] + 1 / step, step=step)
            yield time.perf_counter() - start
            if not goes_on:
                break


def optuna_reports(path, trials):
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
    study = Study(LINE, minimize="loss", steps=1000, seed=0)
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


def reports():
    with tempfile.TemporaryDirectory() as folder:
        for place, trials in (("memory", 200), ("SQLite", 15)):
            for player in (our_reports, optuna_reports):
                path = Path(folder, player.__name__) if place == "SQLite" else None
                mean = np.mean(list(player(path, trials)))
                print(f"{place:8}{player.__name__:16}{1000 * mean:8.3f} ms a report", flush=True)
        for job in (store_a_million, open_it):  # each in a process of its own, to count its memory
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                pool.submit(job, Path(folder, "big.db")).result()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=["busy", "reports"])
    parser.add_argument("--workers", type=int, default=32)
    parser.add_argument("--trials", type=int, default=640)
    parser.add_argument("--dask", action="store_true", help="two processes, with threads")
    parser.add_argument("--path", help="store the study there")
    options = parser.parse_args()
    if options.part == "reports":
        reports()
    else:
        loop_cost()
        utilisation(options)
