"""Share a week's traffic among four headlines, with a guardrail against clickbait."""

import numpy as np

from tuners import Choice, Rate, Study
from tuners.advice.allocation import standings

# The truth, which the study never sees: the chance of a click, and of a complaint.
HEADLINES = {
    "plain": (0.020, 0.0010),
    "question": (0.023, 0.0011),
    "numbers": (0.025, 0.0010),
    "clickbait": (0.034, 0.0060),
}
READERS_A_DAY = 20_000

rng = np.random.default_rng(0)
study = Study(
    {"headline": Choice(list(HEADLINES))},
    maximize="clicks",
    guardrails=["complaints <= 0.002"],
    method="bandit",
    seed=0,
)

for day in range(1, 8):
    interest = rng.uniform(0.7, 1.3)  # a day's news moves every headline alike
    allocation = study.allocate(floor=0.02)
    results = {}
    for params, share in allocation:
        if readers := round(share * READERS_A_DAY):
            click, complaint = HEADLINES[params["headline"]]
            results[study.add(params).id] = {
                "clicks": Rate(rng.binomial(readers, interest * click), readers),
                "complaints": Rate(rng.binomial(readers, complaint), readers),
            }
    study.tell_round(results, label=f"day {day}")
    print(f"day {day}:", "  ".join(f"{p['headline']} {share:4.0%}" for p, share in allocation))

for arm in standings(study.history):
    print(
        f"{arm.params['headline']:10} best with chance {arm.chance_best:4.0%}, "
        f"safe with chance {arm.chance_safe:4.0%}"
    )
