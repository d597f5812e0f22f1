"""Time `tuners report` from the command line, start-up included, on stored studies."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from tuners import Study
from tuners.benchmarks.feed import Feed

BUCKETS = 20
rng = np.random.default_rng(0)

print("trials  weights  CPU (s)  wall (s)  page")
for trials, weights in ((60, 6), (500, 6), (500, 30), (5000, 6)):
    feed = Feed(0, weights)
    study = Study(**feed.definition, seed=0)
    for day in range(trials // BUCKETS):
        factors = rng.uniform(0.4, 1.8, (BUCKETS, weights)) * list(feed.control.values())
        served = [study.add(dict(zip(feed.control, row, strict=True))) for row in factors]
        study.tell_round(feed.run_day(day, served))
    with tempfile.TemporaryDirectory() as folder:
        stored, page = Path(folder, "feed.db"), Path(folder, "report.html")
        Study.from_events(study.events, stored)
        command = [sys.executable, "-m", "tuners", "report", stored, "-o", page]
        before = os.times()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        user, system, wall = np.subtract(os.times(), before)[2:]
        cpu, size = user + system, page.stat().st_size / 1e6
        print(f"{trials:6}  {weights:7}  {cpu:7.1f}  {wall:8.1f}  {size:.1f} MB")
