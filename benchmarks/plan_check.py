"""Does `tuners plan` foretell campaigns on the simulated feed, whose shape it knows nothing of?"""

import numpy as np

from tuners import Study
from tuners.benchmarks.feed import FLOOR, Feed
from tuners.benchmarks.plan import Setting, plan

RUNS, WEIGHTS, BUCKETS, DAYS = 20, 6, 8, 7


def on_the_feed(seed: int, error: float) -> tuple[float, float, bool, bool]:
    feed = Feed(seed, WEIGHTS, error)
    study = Study(**feed.definition, seed=seed)
    for day in range(DAYS):
        study.tell_round(feed.run_day(day, study.ask(BUCKETS)))
    best = study.recommend()
    goal, *guarded = feed.lifts(best.params).values()
    return feed.optimum, goal / feed.optimum, best.verdict == "ship", min(guarded) < FLOOR


print("bucket's error  source  share of the lift found  ships  breaches")
for error in (0.4, 1.5):
    optima, shares, ships, breaches = np.array([on_the_feed(100 + i, error) for i in range(RUNS)]).T
    setting = Setting(WEIGHTS, (BUCKETS + 1) * (100 / error) ** 2, noise=1, guardrails=2)
    (said,) = plan(setting, buckets=[BUCKETS], days=[DAYS], lifts=[np.median(optima)], runs=RUNS)
    rows = {
        "plan": (said.found / said.available, said.shipped, said.breached),
        "feed": (np.median(shares), ships.mean(), breaches.mean()),
    }
    for source, (share, shipped, breached) in rows.items():
        print(f"{error:13}%  {source:6}  {share:23.0%}  {shipped:5.0%}  {breached:8.0%}")
