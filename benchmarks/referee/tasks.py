"""Real tuning problems: YAHPO Gym's models of many thousand training runs. Needs onnxruntime.

The models are YAHPO Gym 1.0.2 (Pfisterer et al., AutoML 2022; Apache-2.0), fitted to LCBench
(Zimmer et al., 2021) and rbv2 (Binder et al., 2020). They are not part of this project. Set
YAHPO_DATA to the folder that holds lcbench, rbv2_rpart, rbv2_xgboost and iaml_glmnet.
"""

import json
import math
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

Params = dict[str, float | int | str]


def data() -> Path:
    if not (folder := os.environ.get("YAHPO_DATA")):
        raise SystemExit("Set YAHPO_DATA to the folder of YAHPO Gym's data; see referee/tasks.py.")
    return Path(folder)


class Param(NamedTuple):
    name: str
    low: float = 0
    high: float = 0
    whole: bool = False
    log: bool = False
    choices: tuple[str, ...] = ()
    parent: str | None = None  # it exists only while this parameter is one of `when`
    when: tuple[str, ...] = ()

    def active(self, chosen: Params) -> bool:
        return self.parent is None or chosen.get(self.parent) in self.when

    def at(self, unit: float) -> float | int | str:
        if self.choices:
            return self.choices[min(int(unit * len(self.choices)), len(self.choices) - 1)]
        low, high = self.low - 0.499 * self.whole, self.high + 0.499 * self.whole
        value = low * (high / low) ** unit if self.log else low + unit * (high - low)
        return round(value) if self.whole else value


@dataclass(frozen=True)
class Task:
    name: str
    space: tuple[Param, ...]  # parents before their children
    losses: Callable[[Params, int | None], tuple[float, ...]]  # after a step, or at the end
    trainings: int  # the budget
    steps: int | None = None  # of one training, where they can be watched
    seed: int = 0

    def at(self, unit: np.ndarray) -> Params:
        return self.active(
            {p.name: p.at(u) for p, u in zip(self.space, unit.tolist(), strict=False)}
        )

    def active(self, params: Params) -> Params:
        chosen: Params = {}
        for param in self.space:
            if param.active(chosen):
                chosen[param.name] = params[param.name]
        return chosen


class Family(NamedTuple):
    """The columns of a model, in its order. The first label names the data set."""

    folder: str
    labels: str
    numbers: str
    outputs: str


IMPUTE, RPART = "num.impute.selected.cpo", "cp maxdepth minbucket minsplit"
XGBOOST = (
    "nrounds eta gamma lambda alpha subsample max_depth min_child_weight"
    " colsample_bytree colsample_bylevel rate_drop skip_drop"
)
RBV2 = "acc bac auc brier f1 logloss timetrain timepredict memory"
IAML = "mmce f1 auc logloss ramtrain rammodel rampredict timetrain timepredict mec ias nf"
MLP = Family(
    "lcbench",
    "OpenML_task_id",
    "epoch batch_size learning_rate momentum weight_decay num_layers max_units max_dropout",
    "time val_accuracy val_cross_entropy val_balanced_accuracy test_loss test_balanced_accuracy",
)
TREE = Family("rbv2_rpart", f"task_id {IMPUTE}", f"{RPART} trainsize repl", RBV2)
BOOSTER = Family("rbv2_xgboost", f"task_id booster {IMPUTE}", f"{XGBOOST} trainsize repl", RBV2)
LINEAR = Family("iaml_glmnet", "task_id", "alpha s trainsize", IAML)
EPOCHS = 50  # the model's epochs 2 to 51; its first is the untrained network


@cache
def load(name: str) -> tuple:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 3
    folder = data() / name
    files = (json.loads((folder / f"{n}.json").read_text()) for n in ("config_space", "encoding"))
    return onnxruntime.InferenceSession(str(folder / "model.onnx"), options), *files


def data_sets(family: Family) -> list[str]:
    entries = load(family.folder)[1]["hyperparameters"]
    return next(e["choices"] for e in entries if e["name"] == family.labels.split()[0])


def task(family: Family, data_set: str, goals: str, trainings: int, **options) -> Task:
    """`goals` names the outputs to minimise; a minus sign turns one round."""
    model, spec, codes = load(family.folder)
    labels, numbers, outputs = (columns.split() for columns in family[1:])
    fixed = {labels[0]: data_set, "repl": 10, "trainsize": 1.0, "epoch": EPOCHS + 1}
    columns = [(outputs.index(g.lstrip("-")), -1 if g[0] == "-" else 1) for g in goals.split()]
    inputs = [each.name for each in model.get_inputs()]

    def losses(params: Params, step: int | None) -> tuple[float, ...]:
        values = params | fixed | ({"epoch": step + 1} if step else {})
        coded = np.array([[codes[n][values.get(n, "#na#")] for n in labels]], np.int32)
        sizes = np.array([[values.get(n, 0) for n in numbers]], np.float32)
        row = model.run(None, dict(zip(inputs, (coded, sizes), strict=False)))[0][0]
        return tuple(sign * float(row[column]) for column, sign in columns)

    space = tuple(param for param in parameters(spec) if param.name not in fixed)
    return Task(f"{family.folder}/{data_set}", space, losses, trainings, **options)


def parameters(spec: dict) -> list[Param]:
    parents = {}
    for rule in spec["conditions"]:
        if rule["type"] == "AND":  # an inner switch and the learner, which that switch implies
            rule = next(part for part in rule["conditions"] if part["parent"] != "learner")
        parents[rule["child"]] = rule["parent"], tuple(rule.get("values") or [rule["value"]])
    return [
        Param(
            entry["name"],
            entry.get("lower", math.nan),
            entry.get("upper", math.nan),
            entry["type"] == "uniform_int",
            entry.get("log", False),
            tuple(entry.get("choices", ())),
            *parents.get(entry["name"], ()),
        )
        for entry in spec["hyperparameters"]
    ]
