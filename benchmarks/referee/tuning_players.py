"""The product and its peers on a tuning `Run`, each with its default settings."""

import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from tuning import Run


def product(run: Run, flat: bool = False) -> None:
    """With `flat`, the study is not told of conditions or steps."""
    from tuners import Choice, Float, Int, Study

    task, space = run.task, {}
    for p in task.space:
        when = {"when": {p.parent: list(p.when)}} if p.parent and not flat else {}
        number = partial(Int if p.whole else Float, p.low, p.high, log=p.log)
        space[p.name] = (partial(Choice, list(p.choices)) if p.choices else number)(**when)
    goals = ["loss", "cost"][: run.goals]
    steps = {"steps": task.steps} if task.steps and not flat else {}
    study = Study(space, minimize=goals if run.goals > 1 else "loss", seed=run.seed, **steps)
    while not run.over:
        trial = study.ask()
        if not steps:
            study.tell(trial.id, dict(zip(goals, run.train(trial.params), strict=False)))
            continue
        for step, loss in run.watch(trial.params):
            if not study.report(trial.id, loss, step=step):
                break


def optuna_with(sampler: str, pruner: str, run: Run) -> None:
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.filterwarnings("ignore")
    task = run.task
    study = optuna.create_study(
        study_name=task.name,  # Hyperband hashes it
        directions=["minimize"] * run.goals,
        sampler=getattr(optuna.samplers, sampler)(seed=run.seed),
        pruner=getattr(optuna.pruners, pruner)(),
    )

    def objective(trial):
        params = {}
        for p in task.space:
            if p.active(params) and p.choices:
                params[p.name] = trial.suggest_categorical(p.name, p.choices)
            elif p.active(params):
                suggest = trial.suggest_int if p.whole else trial.suggest_float
                params[p.name] = suggest(p.name, p.low, p.high, log=p.log)
        if not task.steps:
            return run.train(params)
        best = np.inf
        for step, loss in run.watch(params):
            best = min(best, loss)
            trial.report(loss, step)
            if trial.should_prune():
                raise optuna.TrialPruned
        return best

    while not run.over:
        study.optimize(objective, n_trials=1)


def smac(run: Run) -> None:
    """Its forest; ParEGO for two goals; Hyperband with steps, where promotions resume for free."""
    import ConfigSpace as cs
    from smac import HyperparameterOptimizationFacade, MultiFidelityFacade, Scenario
    from smac.multi_objective.parego import ParEGO
    from smac.runhistory import TrialValue

    warnings.filterwarnings("ignore")
    task, space, curves = run.task, cs.ConfigurationSpace(seed=run.seed), {}
    for p in task.space:
        number = partial(cs.Integer if p.whole else cs.Float, p.name, (p.low, p.high), log=p.log)
        space.add(cs.Categorical(p.name, list(p.choices)) if p.choices else number())
        if p.parent:
            space.add(cs.InCondition(space[p.name], space[p.parent], list(p.when)))
    with tempfile.TemporaryDirectory() as folder:
        scenario = Scenario(
            space,
            deterministic=True,
            n_trials=task.trainings * (6 if task.steps else 1),
            objectives=["loss", "cost"] if run.goals > 1 else "loss",
            seed=run.seed,
            output_directory=Path(folder),
            **({"min_budget": 1, "max_budget": task.steps} if task.steps else {}),
        )
        facade = MultiFidelityFacade if task.steps else HyperparameterOptimizationFacade
        extra = {"multi_objective_algorithm": ParEGO(scenario)} if run.goals > 1 else {}
        search = facade(scenario, lambda config, seed, budget=None: 0, logging_level=40, **extra)
        while not run.over:
            asked = search.ask()
            if task.steps:
                curve = curves.setdefault(asked.config, [])
                steps = run.watch(dict(asked.config), len(curve) + 1)
                curve += [next(steps)[1] for _ in range(round(asked.budget) - len(curve))]
            losses = [min(curve)] if task.steps else list(run.train(dict(asked.config)))
            search.tell(asked, TrialValue(losses if run.goals > 1 else losses[0]), save=False)


def hebo(run: Run) -> None:
    import torch
    from hebo.design_space.design_space import DesignSpace
    from hebo.optimizers.hebo import HEBO

    warnings.filterwarnings("ignore")
    seed = run.seed
    np.random.seed(seed)
    torch.manual_seed(seed)
    kinds = [["num", "pow"], ["int", "pow_int"]]
    space = [
        {"name": p.name, "type": "cat", "categories": list(p.choices)}
        if p.choices
        else {"name": p.name, "type": kinds[p.whole][p.log], "lb": p.low, "ub": p.high}
        for p in run.task.space
    ]
    search = HEBO(DesignSpace().parse(space), scramble_seed=seed)
    while not run.over:
        point = search.suggest(1)
        search.observe(point, np.array([run.train(point.to_dict("records")[0])]))


WHOLE = ("plain", "conditional", "pareto")
PEERS = {
    "optuna-tpe": (partial(optuna_with, "TPESampler", "MedianPruner"), (*WHOLE, "stopping")),
    "optuna-gp": (partial(optuna_with, "GPSampler", "MedianPruner"), (*WHOLE, "stopping")),
    "optuna-tpe-hyperband": (partial(optuna_with, "TPESampler", "HyperbandPruner"), ("stopping",)),
    "smac": (smac, (*WHOLE, "stopping")),
    "hebo": (hebo, ("plain",)),
}
