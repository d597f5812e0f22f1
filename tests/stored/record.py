"""Stores a study per method, with every kind of event, and what each must hold when it is opened.

Run it once when the format changes: python tests/stored/record.py. It never rewrites a file.
"""

import json
from dataclasses import asdict
from pathlib import Path

from tuners import Choice, Float, Int, Rate, Round, Simplex, Study
from tuners.core.events import FORMAT
from tuners.methods import METHODS

SPACE = {
    "w": Float(0, 3),
    "rate": Float(1e-4, 1, log=True),
    "depth": Int(2, 12, step=2),
    "größe": Choice([None, True, 1, "1", (64, 32)]),
    "mix": Simplex(["a", "b", "c"], low={"a": 0.2}),
}
CONTROL = {"w": 1, "rate": 0.01, "depth": 4, "größe": 1, "mix": {"a": 0.5, "b": 0.25, "c": 0.25}}
ARMS = {"w": Float(0, 3, step=0.5), "größe": SPACE["größe"]}


def contents(study):
    """Everything that a user can read back, as JSON."""
    history = study.history
    return {
        "trials": [repr(asdict(trial)) for trial in study.trials],
        "readings": [repr(tuple(row)) for row in history.observations],
        "rounds": [repr(asdict(record)) for record in history.rounds],
        "definition": json.dumps(history.definition.to_json()),
        "launches": [repr(tuple(launch)) for launch in history.launches],
    }


def result(params):
    gain = 100 - (params["w"] - 2) ** 2
    return {"gain": (gain, 0.2), "clicks": Rate(round(10 * gain), 10_000), "latency": 80.0}


def campaign(path, method):
    space = ARMS if method == "bandit" else SPACE
    control = {name: CONTROL[name] for name in space}
    study = Study(
        space,
        maximize={"gain": 1, "clicks": 0.3},
        guardrails=["clicks >= -5%", "latency <= 120"],
        control=control,
        method=method,
        path=path,
        name=method,
        seed=0,
        columns={"trial": "bucket"},
        split={"control": 0.2, "bucket": 0.2},
        prior=[(control | {"w": 2}, {"gain": 1.0})],
    )
    for day in range(3):
        buckets = {"control": control} | {t.id: t.params for t in study.ask(4, label=day)}
        readings = {bucket: result(params) for bucket, params in buckets.items()}
        study.tell_rounds([Round(readings, f"day-{day}", dict.fromkeys(buckets, 10_000))])
    study.tell_round({1: {"latency": 81.0}}, "day-0", replace=True)
    study.retract("day-1")
    wider = space | {"w": Float(0, 4, step=space["w"].step), "new": Int(0, 1)}
    study.update(space=wider, previously={"new": 0})
    study.add(control | {"w": 3.5, "new": 1})
    failed, abandoned, _ = study.ask(3)
    study.fail(failed.id, "crashed")
    study.abandon(abandoned.id)
    return study


def bucketed(path):
    study = Study(
        SPACE,
        maximize="gain",
        control=CONTROL,
        method="random",
        path=path,
        name="buckets",
        seed=0,
        buckets=["b1", "b2"],
        holdback="h",
        period="12h",
        proof_days=2,
        confidence=0.9,
        safety=0.8,
    )
    quiet = dict.fromkeys(["control", "b1", "b2", "h"], result(CONTROL))
    study.tell_round(quiet, "2027-01-04")
    first, _ = study.ask(2, label="2027-01-05", split={"control": 0.4, "bucket": 0.2})
    study.add(CONTROL | {"w": 2}, bucket="b2")
    slow = result(first.params) | {"latency": float("inf")}
    study.tell_round(quiet | {"b1": slow, "b2": float("nan")}, "2027-01-05", through="2027-01-06")
    study.promote(first.params)
    study.ask(2, label="2027-01-07")
    study.tell_round(quiet, "2027-01-07")
    return study


def search(path):
    study = Study(SPACE, minimize="loss", path=path, name="search", seed=0)
    study.optimize(lambda params: (params["w"] - 2) ** 2, 26)
    study.tell(1, 0.5, replace=True)
    study.add(CONTROL | {"w": 4.0}, 0.25)
    study.tell(study.ask().id, float("nan"))
    return study


def training(path):
    study = Study(SPACE, minimize="loss", method="random", path=path, name="steps", seed=0, steps=8)

    def train(params, trial):
        trial.attrs["checkpoint"] = f"{trial.id}.pt"
        for step in range(1, 9):
            diverged = trial.id == 3 and step == 2
            if not trial.report(float("nan") if diverged else params["w"] + 1 / step, step):
                return

    study.enqueue({"w": 0.5})
    study.optimize(train, 6)
    return study


if __name__ == "__main__":
    file = Path(__file__).with_name(f"format-{FORMAT}.db")
    file.touch(exist_ok=False)
    studies = {method: campaign(file, method) for method in METHODS}
    studies |= {"search": search(file), "buckets": bucketed(file), "steps": training(file)}
    expected = {name: contents(study) for name, study in studies.items()}
    file.with_suffix(".json").write_text(json.dumps(expected, indent=1) + "\n")
