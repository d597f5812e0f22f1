"""Stands in for your ranker's scored log in docs/fusion.md: python pretend_log.py > log.csv"""

import sys

import numpy as np
import pandas as pd

BASE_LOGITS = {"click": -0.5, "long_view": -1.2, "like": -3.0}
USERS, IMPRESSIONS = 3000, 20

rng = np.random.default_rng(0)
log = pd.DataFrame({"user_id": np.repeat(range(USERS), IMPRESSIONS)})
log["date"] = rng.choice([f"2027-01-0{day}" for day in range(1, 5)], len(log))
appeal = rng.normal(0, 0.5, len(log))
for task, base in BASE_LOGITS.items():
    rate = 1 / (1 + np.exp(-base - appeal - rng.normal(0, 0.7, len(log))))
    log[f"p_{task}"], log[task] = rate, rng.binomial(1, rate)
log.to_csv(sys.stdout, index=False, float_format="%.6g")
