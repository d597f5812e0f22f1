"""Tune fusion weights on a scored log by ask and tell, and test them on later days.

    python examples/fusion_offline.py [LOG] [--trials 80]

LOG needs the columns user_id and date, and for each task below a label and its prediction `p_*`.
Without one, a small log is simulated. `tuners offline` does all this in one command.
"""

import argparse

import numpy as np

from tuners import Study
from tuners.fusion import Scorer, read_log, weighted_sum

TASKS = ["click", "long_view", "like", "profile"]
PRODUCTION = {f"p_{task}": 1.0 for task in TASKS}


def simulated_log(rows=20_000):
    """Rarer actions have smaller predictions, so equal weights all but ignore them."""
    rng = np.random.default_rng(0)
    log = {"user_id": rng.integers(2_000, size=rows), "date": rng.integers(1, 9, size=rows)}
    appeal = rng.normal(size=rows)
    for task, base in zip(TASKS, [-0.3, -1.0, -3.5, -4.0], strict=True):
        chance = 1 / (1 + np.exp(-base - 0.6 * appeal - 0.8 * rng.normal(size=rows)))
        log[f"p_{task}"], log[task] = chance, rng.random(rows) < chance
    return log


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("log", nargs="?", help="CSV, gzipped CSV or Parquet")
    parser.add_argument("--trials", type=int, help="80 for a log, 20 for the simulated one")
    args = parser.parse_args()

    formula = weighted_sum(PRODUCTION)
    log = read_log(args.log or simulated_log(), [*formula.columns, *TASKS], day="date")
    earlier, later = log.split(holdout=0.3)
    metrics = [f"auc:{task}" for task in TASKS]
    score = Scorer(earlier, formula, metrics)

    # The sum of the AUCs, giving up at most 0.015 of the AUC for clicks.
    floor = score(formula.control)["auc:click"] - 0.015
    study = Study(
        formula.space(span=100),
        maximize=dict.fromkeys(metrics, 1),
        guardrails=[f"auc:click >= {floor}"],
        seed=0,
    )
    study.add(formula.control, score(formula.control))
    for _ in range(args.trials or (80 if args.log else 20)):
        trial = study.ask()
        study.tell(trial.id, score(trial.params))
    best = study.best_trial.params

    print(f"Tuned on {earlier}\nTested on {later}\n\nscore = {formula.text}")
    print(", ".join(f"{name} = {value:.3g}" for name, value in best.items()))
    print(f"\n{'':14} before   after    lift (90% interval)")
    for metric, change in Scorer(later, formula, metrics).compare(best).items():
        print(
            f"{metric:14} {change.before:.4f}  {change.after:.4f}  "
            f"{change.mean:+.2f}% ({change.low:+.2f}% to {change.high:+.2f}%)"
        )


if __name__ == "__main__":
    main()
