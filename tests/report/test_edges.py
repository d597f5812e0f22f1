"""Studies at the edges still get a page: the parts that apply, with no warning and no NaN."""

import re

import numpy as np
import pytest

from tuners import Choice, Float, Int, Rate, Simplex, Study, report

pytestmark = pytest.mark.filterwarnings("error")

LINE = {"x": Float(0, 1)}


def told(results, space=LINE, **definition):
    study = Study(space, **definition or {"minimize": "loss"}, method="random", seed=0)
    for result in results:
        study.tell(study.ask().id, result)
    return study


def in_rounds(read, space=LINE, with_control=True, **definition):
    study, rng = Study(space, **definition, method="random", seed=0), np.random.default_rng(0)
    for day in "abc":
        buckets = {trial.id: trial.params for trial in study.ask(3)}
        buckets |= {"control": definition["control"]} if with_control else {}
        study.tell_round({b: read(params, rng) for b, params in buckets.items()}, day, force=True)
    return study


def two_metrics(params, rng):
    return {
        "a": (rng.normal(10 + params["x"], 0.1), 0.1),
        "b": rng.normal(5 - params["x"] ** 2, 0.1),
    }


def retracted():
    study = in_rounds(two_metrics, maximize="a", control={"x": 0.5})
    for day in "abc":
        study.retract(day)
    return study


def redefined():
    study = told(range(8), {"x": Float(0, 1), "gone": Int(3, 3), "c": Choice(["p", "q", "r"])})
    space = {"x": Float(0, 0.5), "new": Float(0, 1), "c": Choice(["p", "q"])}
    study.update(space=space, previously={"new": 0.5})
    return study


def all_failed():
    study = told([])
    study.fail(study.ask().id)
    return study


def only_outside():
    study = told([])
    study.add({"x": 7.0}, 1.0)
    return study


def only_control():
    study = Study(LINE, maximize="a", control={"x": 0.5})
    study.tell_round({"control": (1.0, 0.01)})
    return study


MIXED = {"x": Float(0, 1), "c": Choice([True, (1, 2), "$"]), "s": Simplex(["a", "b"])}
MIXED_CONTROL = {"x": 0.5, "c": (1, 2), "s": {"a": 1.0, "b": 0.0}}
STUDIES = {
    "no trials": lambda: told([]),
    "all failed": all_failed,
    "retracted": retracted,
    "only outside": only_outside,
    "only the control": only_control,
    "one result": lambda: told([1.0]),
    "constant": lambda: told([0.0] * 6),
    "outlier": lambda: told([-1, -2, -1.5, 1e30, -1.2, -3, -0.4]),
    "nothing to vary": lambda: told([(1, 0.1)] * 6, {"x": Float(1, 1)}),
    "redefined": redefined,
    "guardrail unread": lambda: told(range(6), minimize="loss", guardrails=["ms <= 5"]),
    "never feasible": lambda: told(
        [{"a": i, "b": 9 + i, "c": 9} for i in range(6)], maximize="a", guardrails=["b<=1", "c<=1"]
    ),
    "rounds with no control": lambda: in_rounds(
        two_metrics, with_control=False, maximize={"a": 1, "b": 2}
    ),
    "control never read": lambda: in_rounds(
        two_metrics, with_control=False, maximize="a", control={"x": 0.5}
    ),
    "weighted goal": lambda: in_rounds(
        two_metrics, MIXED, maximize={"a": 1, "b": -1}, control=MIXED_CONTROL
    ),
    "control at zero": lambda: in_rounds(
        lambda params, rng: (rng.normal(params["x"], 0.1), 0.1), minimize="a", control={"x": 0.0}
    ),
    "no successes": lambda: in_rounds(lambda *_: Rate(0, 50), maximize="a", control={"x": 0.5}),
}


@pytest.mark.parametrize("name", STUDIES)
def test_the_page_and_the_notebook_cope(name):
    study = STUDIES[name]()
    page = report.render(study)
    assert 'class="verdict' in page
    for html in (page, study._repr_html_()):
        assert not re.search(r"\b(nan|inf|None)\b", re.sub(r'src="[^"]*"', "", html))
    assert study.to_frame().columns.is_unique
