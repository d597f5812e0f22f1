"""Stands in for your A/B platform in docs/campaign.md.

    python pretend_platform.py 2027-01-11

writes results-2027-01-11.csv, the table that is ready on that morning. It has yesterday's readings,
and the retention of two days before that. Each day's buckets serve what its config-DATE.json says,
or production's weights if there is no such file.
"""

import json
import sys
from datetime import date, datetime, timedelta
from pathlib import Path

import pandas as pd

from tuners.benchmarks import Habits, Platform

FIRST_DAY, OTHER_LAUNCH = date(2027, 1, 4), date(2027, 1, 27)
PRODUCTION = {"w_like": 1.0, "w_comment": 0.5}
SHARES = {"control": 0.9, "b1": 0.02, "b2": 0.02, "b3": 0.02, "b4": 0.02, "h1": 0.02}
LEVELS = {"watch_time": 1300.0, "likes[new]": 2.9, "likes[returning]": 4.6, "retention": 0.41}
ERRORS = [0.2, 0.5, 0.3, 0.1]  # of a bucket on one day, in percent
USERS = 5_000_000


def lifts(params, day):
    """The truth, in percent. Another team's launch moves the best weights."""
    best = (1.9, 1.3) if day < OTHER_LAUNCH else (2.2, 0.3)

    def height(like, comment):
        return -1.5 * ((like - best[0]) ** 2 + (comment - best[1]) ** 2)

    like, comment = params["w_like"] - 1.0, params["w_comment"] - 0.5
    watch_time = height(params["w_like"], params["w_comment"]) - height(*PRODUCTION.values())
    return [watch_time, like - 2 * comment, like - 0.5 * comment, 0.05 * watch_time]


def configuration(day):
    file = Path(f"config-{day}.json")
    if file.exists():
        return json.loads(file.read_text())
    return [{"bucket": name, "params": PRODUCTION, "share": x} for name, x in SHARES.items()]


def results(today):
    """The platform is replayed from its first day, since its users remember what they saw."""
    platform = Platform(None, PRODUCTION, LEVELS, ERRORS, available=2.0, habits=Habits(delay=2))
    platform.now, users = datetime.fromisoformat(str(FIRST_DAY)), {}
    for day in (FIRST_DAY + timedelta(n) for n in range((today - FIRST_DAY).days)):
        entries = configuration(day)
        users[str(day)] = {entry["bucket"]: round(USERS * entry["share"]) for entry in entries}
        platform.lifts = lambda params, day=day: lifts(params, day)
        rounds = platform.serve([], {entry["bucket"]: entry["params"] for entry in entries})
    rows = [
        (each.label, bucket, users[each.label][bucket], metric, segment.rstrip("]"), *reading)
        for each in rounds
        for bucket, readings in each.readings.items()
        for name, reading in readings.items()
        for metric, _, segment in [name.partition("[")]
    ]
    return pd.DataFrame(
        rows, columns=["date", "bucket", "users", "metric", "segment", "mean", "se"]
    )


if __name__ == "__main__":
    day = date.fromisoformat(sys.argv[1])
    results(day).to_csv(f"results-{day}.csv", index=False, float_format="%.6g")
