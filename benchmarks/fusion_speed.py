"""Time and memory of offline scoring, on one thread.

    python benchmarks/fusion_speed.py            simulated logs of 0.1, 1 and 10 million rows
    python benchmarks/fusion_speed.py LOG ...    logs with user_id, click, long_view, like and p_*

Each log is measured in a fresh process, so that the peak memory is its own.
"""

import resource
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from tuners.fusion import Scorer, read_log, tune_offline, weighted_sum

TASKS = ["click", "long_view", "like"]
METRICS = [f"gauc:{task}" for task in TASKS]
FORMULA = weighted_sum({"p_click": 1, "p_long_view": 1, "p_like": 10})


def write_log(path, rows):
    """Six rows a user, in random order, with predictions rounded as loggers round them."""
    rng = np.random.default_rng(0)
    columns = {"user_id": rng.integers(rows // 6, size=rows)}
    for task, shape in zip(TASKS, [2, 5, 60], strict=True):
        chance = rng.beta(2, shape, size=rows).round(5)
        columns |= {f"p_{task}": chance, task: (rng.random(rows) < chance).astype(np.int8)}
    pyarrow.csv.write_csv(pa.table(columns), path)


def seconds(work):
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def score_whole(path):
    reading, log = seconds(lambda: read_log(path, [*FORMULA.columns, *TASKS]))
    scorer = Scorer(log, FORMULA, METRICS)
    repeats = 3 if len(log) > 2_000_000 else 15
    scoring = statistics.median(seconds(lambda: scorer({}))[0] for _ in range(repeats))
    return f"{len(log):>12,} {reading:8.2f} s {1000 * scoring:9.1f} ms"


def tune_briefly(path):
    tune_offline(path, FORMULA, maximize=METRICS[1], report=METRICS, n_trials=3)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return f"{peak * (1 if sys.platform == 'darwin' else 1024) / 1e9:9.2f} GB"


def apart(function, *args):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def report(path):
    print(apart(score_whole, path), apart(tune_briefly, path), flush=True)


def main():
    print(f"{'rows':>12} {'reading':>10} {'three GAUCs':>12} {'tuning peak':>12}")
    for path in sys.argv[1:]:
        report(path)
    for rows in [] if sys.argv[1:] else [100_000, 1_000_000, 10_000_000]:
        with tempfile.TemporaryDirectory() as folder:
            apart(write_log, Path(folder, "log.csv"), rows)
            report(Path(folder, "log.csv"))


if __name__ == "__main__":
    main()
