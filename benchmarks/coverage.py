"""How often the 90% intervals of `predict` hold the truth across the space, in a search.

python benchmarks/coverage.py [SEEDS]
"""

import sys

import numpy as np
from rich.progress import track

from tuners import Study
from tuners.benchmarks import function

NAMES = (
    "branin",
    "hartmann3",
    "hartmann6",
    "rosenbrock-4",
    "ackley-3",
    "levy-5",
    "forrester",
    "rastrigin-2",
)
STAGES, QUERIES = (15, 80), 60
NOISES = {"no noise": None, "noise, with errors": True, "noise, bare numbers": False}


def coverages(name, seed, stated):
    """At each stage. The noise is a tenth of the function's spread over the space."""
    problem, rng = function(name).shifted(seed), np.random.default_rng(seed)
    study = Study(**problem.definition, seed=seed)
    space = study.history.space
    queries = [space.decode(point) for point in rng.random((QUERIES, space.dims))]
    truth = np.array([problem.measure(params, rng)["value"] for params in queries])
    error, shares = 0.1 * truth.std(), []

    def objective(params):
        loss = problem.measure(params, rng)["value"]
        if stated is not None:
            loss = rng.normal(loss, error)
        return (loss, error) if stated else loss

    for stage in STAGES:
        study.optimize(objective, stage - len(study.trials))
        _, low, high = np.array([study.predict(params).estimates["value"] for params in queries]).T
        shares.append(np.mean((low <= truth) & (truth <= high)))
    return shares


def main(seeds=3):
    print(f"{'':22}", *(f"{stage} trials" for stage in STAGES), "the worst function", sep="  ")
    for title, stated in NOISES.items():
        names = track(NAMES, title, transient=True)
        table = np.array(
            [np.mean([coverages(n, s, stated) for s in range(int(seeds))], axis=0) for n in names]
        )
        worst = NAMES[table.min(axis=1).argmin()]
        print(
            f"{title:22}",
            *(f"{x:9.0%}" for x in table.mean(axis=0)),
            f"{table.min():.0%}, {worst}",
            sep="  ",
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
