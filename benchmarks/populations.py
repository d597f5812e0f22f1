"""CEM, GA and PSO beside their peers: the gap left on BBOB, and the cost of a trial.

pip install ioh cmaes pymoo
OMP_NUM_THREADS=1 python benchmarks/populations.py [quality] [cost]
"""

import sys
import time
from functools import partial
from statistics import geometric_mean

import numpy as np

from tuners import Float, Study

DIMS, BUDGET, INSTANCES = 8, 2000, (11, 12, 13, 14, 15)
SOLVED = 1e-3  # smaller gaps count as equal, so that one easy function cannot win the mean


def ours(method, objective, budget, seed):
    space = {f"x{index}": Float(0, 1) for index in range(DIMS)}
    study = Study(space, minimize="gap", method=method, seed=seed)
    study.optimize(lambda params: objective(np.array([*params.values()])), budget)


def cma_es(objective, budget, seed):
    from cmaes import CMA

    search = CMA(np.full(DIMS, 0.5), 0.2, bounds=np.tile([0.0, 1.0], (DIMS, 1)), seed=seed)
    for _ in range(budget // search.population_size):
        points = [search.ask() for _ in range(search.population_size)]
        search.tell([(point, objective(point)) for point in points])


def pymoo(name, objective, budget, seed):
    from pymoo.algorithms.soo.nonconvex.ga import GA
    from pymoo.algorithms.soo.nonconvex.pso import PSO
    from pymoo.optimize import minimize
    from pymoo.problems.functional import FunctionalProblem

    problem = FunctionalProblem(DIMS, objective, xl=np.zeros(DIMS), xu=np.ones(DIMS))
    minimize(problem, {"ga": GA, "pso": PSO}[name](pop_size=20), ("n_eval", budget), seed=seed)


def final_gap(minimise, number, instance):
    import ioh

    problem, seen = ioh.get_problem(number, instance, DIMS), []

    def gap(unit):
        seen.append(problem(10 * unit - 5) - problem.optimum.y)
        return seen[-1]

    minimise(gap, BUDGET, 100 * number + instance)
    # Ours try the centre first, and on some functions it is very good, so the peers get it too.
    return max(SOLVED, min(*seen[:BUDGET], gap(np.full(DIMS, 0.5))))


def quality():
    peers = {"cem": cma_es, "ga": partial(pymoo, "ga"), "pso": partial(pymoo, "pso")}
    for method, peer in peers.items():
        own, other = (
            geometric_mean(final_gap(minimise, n, i) for n in range(1, 25) for i in INSTANCES)
            for minimise in (partial(ours, method), peer)
        )
        print(f"{method:4} gap {own:.3f}, its peer's {other:.3f}, ratio {own / other:.2f}")


def microseconds(minimise, trials):
    start = time.process_time()
    minimise(lambda x: float(x @ x), trials, 0)
    return 1e6 * (time.process_time() - start) / trials


def cost():
    print(f"cmaes {min(microseconds(cma_es, 5000) for _ in range(3)):.0f} us a trial")
    for method in ("cem", "ga", "pso"):
        short = min(microseconds(partial(ours, method), 5000) for _ in range(3))
        long = microseconds(partial(ours, method), 100_000)
        print(f"{method:5} {short:.0f} us a trial over 5,000, and {long:.0f} over 100,000")


if __name__ == "__main__":
    for part in sys.argv[1:] or ("quality", "cost"):
        {"quality": quality, "cost": cost}[part]()
