"""How busy `optimize` keeps its workers, and what its own loop costs.

python benchmarks/workers.py [--dask] [--path study.db] [--workers 32] [--trials 640]
"""

import argparse
import math
import random
import time
from contextlib import ExitStack

from tuners import Float, Study

SPACE = {f"x{i}": Float(0, 1) for i in range(6)}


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


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--workers", type=int, default=32)
    parser.add_argument("--trials", type=int, default=640)
    parser.add_argument("--dask", action="store_true", help="two processes, with threads")
    parser.add_argument("--path", help="store the study there")
    loop_cost()
    utilisation(parser.parse_args())
