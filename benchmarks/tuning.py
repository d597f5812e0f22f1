"""The search on real tuning problems: `python benchmarks/tuning.py YAHPO_DATA [SUITE...]`.

YAHPO_DATA is a copy of github.com/slds-lmu/yahpo_data, with the folders lcbench, rbv2_rpart,
rbv2_xgboost and iaml_glmnet. They hold neural models of real training runs, from YAHPO Gym 1.0.2
(Pfisterer et al., AutoML 2022; Apache-2.0), which builds on LCBench (Zimmer et al., 2021) and rbv2
(Binder et al., 2020). Reading them needs onnxruntime.

A gap is what a run still lacks of the best known result, or with two goals of the best known
volume, over what random search lacks at the full budget. So 1 is no better than chance.
"""

import argparse
import json
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime

from tuners import Choice, Float, Int, Study
from tuners.space import Space

IMPUTE = "num.impute.selected.cpo"
RBV2 = "acc bac auc brier f1 logloss timetrain timepredict memory"
COLUMNS = {  # of each model: its labels, of which the first is the data set; numbers; and outputs
    "lcbench": (
        "OpenML_task_id",
        "epoch batch_size learning_rate momentum weight_decay num_layers max_units max_dropout",
        "time val_accuracy val_loss val_balanced_accuracy test_loss test_balanced_accuracy",
    ),
    "rbv2_rpart": (f"task_id {IMPUTE}", "cp maxdepth minbucket minsplit trainsize repl", RBV2),
    "rbv2_xgboost": (
        f"task_id booster {IMPUTE}",
        "nrounds eta gamma lambda alpha subsample max_depth min_child_weight colsample_bytree "
        "colsample_bylevel rate_drop skip_drop trainsize repl",
        RBV2,
    ),
    "iaml_glmnet": ("task_id", "alpha s trainsize", "mmce f1 auc logloss"),
}
EPOCHS = 50
FIXED = {"repl": 10, "trainsize": 1.0, "epoch": EPOCHS + 1}  # epoch 1 is the untrained network
SHARES = (0.25, 0.5, 1.0)  # of the budget, at which the gap is read
ACCURACY, LOSS = {"test_balanced_accuracy": 1}, {"logloss": -1}
SUITES = {  # the family, which of its data sets, the goals, the budget in trainings, and the steps
    "networks": ("lcbench", slice(24, None), ACCURACY, 50, None),
    "trees": ("rbv2_rpart", slice(48, 68), LOSS, 50, None),
    "linear": ("iaml_glmnet", slice(None), LOSS, 30, None),
    "conditional": ("rbv2_xgboost", slice(1, 72, 3), LOSS, 60, None),
    "stopping": ("lcbench", slice(24), ACCURACY, 15, EPOCHS),
    "pareto": ("lcbench", slice(14), ACCURACY | {"time": -1}, 60, None),
}


@cache
def load(folder):
    """The model, its parameters' descriptions, and its codes for labels."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    files = (json.loads((folder / f"{n}.json").read_text()) for n in ("config_space", "encoding"))
    return onnxruntime.InferenceSession(folder / "model.onnx", options), *files


def parameters(folder):
    """Every parameter of a family; the data set is one of them."""
    spec, found = load(folder)[1], {}
    conditions = {
        rule["child"]: {rule["parent"]: rule.get("values") or [rule["value"]]}
        for rule in spec["conditions"]
    }
    for entry in spec["hyperparameters"]:
        name, when = entry["name"], conditions.get(entry["name"])
        if "choices" in entry:
            found[name] = Choice(entry["choices"], when=when)
        elif name not in FIXED:
            kind = Int if entry["type"] == "uniform_int" else Float
            found[name] = kind(entry["lower"], entry["upper"], log=entry["log"], when=when)
    return found


@dataclass(frozen=True)
class Task:
    folder: Path
    data_set: str
    goals: dict  # the sign of each, so that more is better
    budget: int
    steps: int | None

    @property
    def space(self):
        data_set = COLUMNS[self.folder.name][0].split()[0]
        return {name: each for name, each in parameters(self.folder).items() if name != data_set}

    def results(self, trials):
        """A row for each set of parameters, which may name an epoch, and a column for each goal."""
        model, _, codes = load(self.folder)
        labels, numbers, outputs = (each.split() for each in COLUMNS[self.folder.name])
        rows = [FIXED | {labels[0]: self.data_set} | params for params in trials]
        coded = np.array([[codes[name][row[name]] for name in labels] for row in rows], np.int32)
        sizes = np.array([[row.get(name, 0) for name in numbers] for row in rows], np.float32)
        names = [each.name for each in model.get_inputs()]
        values = model.run(None, dict(zip(names, (coded, sizes), strict=True)))[0].astype(float)
        return values[:, [outputs.index(goal) for goal in self.goals]] * [*self.goals.values()]


def volume(results, corner):
    """What the results dominate above the corner: a length for one goal, and an area for two."""
    gains = np.maximum(results - corner, 0)
    if len(corner) == 1:
        return gains.max()
    first, second = gains[np.argsort(-gains[:, 0])].T
    return first @ np.diff(np.maximum.accumulate(second), prepend=0)


def survey(task):
    """A median result, the best known volume above it, and the volume that chance finds."""
    space, rng = Space(task.space), np.random.default_rng(0)
    epochs = [2, 4, 9, 21, EPOCHS + 1] if task.steps else [EPOCHS + 1]

    def results(points):
        trials = [space.decode(point) for point in points]
        return np.max([task.results([p | {"epoch": e} for p in trials]) for e in epochs], axis=0)

    points = rng.random((2000, space.dims))
    values = results(points)
    corner = np.median(values, axis=0)
    blind = np.mean([volume(rng.choice(values, task.budget), corner) for _ in range(300)])
    for reach in np.geomspace(0.5, 0.02, 12):
        merits = ((values - corner) / values.std(axis=0))[:, None] / (rng.random((12, len(corner))))
        leaders = np.argsort(-merits.min(axis=2), axis=0)[:10].ravel()
        steps = reach * rng.normal(size=(250, space.dims)) * (rng.random((250, space.dims)) < 0.5)
        more = (points[rng.choice(leaders, 250)] + steps).clip(0, 1)
        points, values = np.vstack([points, more]), np.vstack([values, results(more)])
    return corner, volume(values, corner), blind


def play(task, method, seed):
    """Every result that a study saw, in order; with steps, one for each step that it paid for."""
    goals, seen = [*task.goals], []
    study = Study(task.space, maximize=goals, steps=task.steps, method=method, seed=seed)
    while len(seen) < task.budget * (task.steps or 1):
        trial = study.ask()
        if not task.steps:
            seen.append(task.results([trial.params])[0])
            study.tell(trial.id, dict(zip(goals, seen[-1].tolist(), strict=True)))
            continue
        curve = task.results([trial.params | {"epoch": 2 + step} for step in range(task.steps)])
        for result in curve:
            seen.append(result)
            if not trial.report(float(result[0])):
                break
    return np.array(seen[: task.budget * (task.steps or 1)])


def tasks(data, suite):
    family, chosen, *rest = SUITES[suite]
    data_sets = parameters(data / family)[COLUMNS[family][0].split()[0]].choices
    return [Task(data / family, data_set, *rest) for data_set in data_sets[chosen]]


def gaps(task, scale, method, seed):
    """At each of `SHARES`. None counts for more than 3, so that one run cannot decide a mean."""
    (corner, best, blind), seen = scale, play(task, method, seed)
    found = np.array([volume(seen[: int(share * len(seen))], corner) for share in SHARES])
    return ((best - found) / (best - blind)).clip(0, 3)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("suites", nargs="*", default=list(SUITES))
    parser.add_argument("--method", default="auto")
    parser.add_argument("--seeds", type=int, default=2)
    options = parser.parse_args()
    print("suite         runs  gap at a quarter, half, end   error  CPU seconds")
    for suite in options.suites:
        start, rows = time.process_time(), []
        for number, task in enumerate(tasks(options.data, suite)):
            _, best, blind = scale = survey(task)
            if best - blind > 0.002 * best:  # else chance leaves nothing to gain
                seeds = range(100 * number, 100 * number + options.seeds)
                rows += [gaps(task, scale, options.method, seed) for seed in seeds]
        means = "".join(f"{gap:9.2f}" for gap in np.mean(rows, axis=0))
        error = np.std(rows, axis=0)[-1] / len(rows) ** 0.5
        print(f"{suite:12}{len(rows):6}{means}{error:10.2f}{time.process_time() - start:9.0f}")


if __name__ == "__main__":
    main()
