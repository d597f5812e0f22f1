"""A study stored by any released version opens, whole, and carries on."""

import json
import shutil
import sqlite3
from ast import literal_eval
from contextlib import closing
from pathlib import Path

import pytest
from stored.record import contents

from tuners import Float, Study, TunerError
from tuners.core.events import FORMAT, Event

HERE = Path(__file__).parent
STORED = [
    pytest.param(file.with_suffix(".db"), name, expected, id=f"{file.stem}-{name}")
    for file in sorted(HERE.glob("format-*.json"))
    for name, expected in json.loads(file.read_text()).items()
]


def assert_holds(study, expected):
    """Later formats add fields, and keep no empty place for a retracted round."""
    found, rounds = (
        contents(study),
        [literal_eval(r.replace("set()", "()")) for r in expected["rounds"]],
    )
    rows = [row[1:-1].split(", ", 2) for row in expected["readings"]]
    kept = sorted({int(index) for _, index, readings in rows if readings != "{}"} - {-1})
    place = {-1: -1} | {index: new for new, index in enumerate(kept)}
    assert found["readings"] == [
        f"({t}, {place[int(i)]}, {r})" for t, i, r in rows if int(i) in place
    ]
    for record, index in zip(study.history.rounds, kept, strict=True):
        assert all(
            (getattr(record, key) or None) == (x or None) for key, x in rounds[index].items()
        )
    for trial, was in zip(found["trials"], expected["trials"], strict=True):
        assert trial.startswith(was[:-1])
    assert json.loads(found["definition"]).items() >= json.loads(expected["definition"]).items()
    assert found["launches"] == expected.get("launches", [])


@pytest.mark.parametrize(("file", "name", "expected"), STORED)
def test_it_opens_whole_and_carries_on(file, name, expected, tmp_path):
    study = Study.open(shutil.copy(file, tmp_path), name)
    assert_holds(study, expected)
    assert_holds(Study.from_events(study.events), expected)
    trials = study.ask(2)
    assert [trial.id - len(expected["trials"]) for trial in trials] == [1, 2]
    assert not any(trial.note for trial in trials)
    assert study.history.space.allows(study.recommend().params)
    assert Study.open(tmp_path / file.name, name).trials == study.trials


def test_the_present_format_has_a_stored_example_of_every_event(tmp_path):
    file = shutil.copy(HERE / f"format-{FORMAT}.db", tmp_path)
    events = [
        event
        for name in ("auto", "search", "buckets", "steps")
        for event in Study.open(file, name).events
    ]
    assert {event["type"] for event in events} == {
        kind.__struct_config__.tag for kind in Event.__subclasses__()
    }


def test_an_older_journal_is_marked_once_before_its_first_newer_event(tmp_path):
    file = shutil.copy(HERE / "format-1.db", tmp_path)

    def stored():
        with closing(sqlite3.connect(file)) as database:
            query = "SELECT event FROM tuners_events WHERE study = 'random' ORDER BY position"
            return [json.loads(text) for (text,) in database.execute(query)]

    before, handles = stored(), [Study.open(file, "random") for _ in range(2)]
    assert stored() == before
    for study in handles:
        study.ask()
    assert stored()[: len(before)] == before
    assert [event["type"] for event in stored()[len(before) :]] == ["upgrade", "ask", "ask"]


def format_1(*events, guardrails=()):
    parameters = {name: {"type": "float", "low": 0, "high": 1} for name in "xy"}
    definition = {"parameters": parameters, "control": {"x": 0.5, "y": 0.5}, "maximize": {"g": 1}}
    definition |= {"guardrails": list(guardrails), "method": {"name": "random"}, "seed": 0}
    ask = {"type": "ask", "at": 0, "trials": [{"x": x, "y": x} for x in (0.1, 0.2, 0.3)]}
    return [{"type": "create", "format": 1, "definition": definition}, ask, *events]


def old_round(label):
    return {
        "type": "round",
        "label": label,
        "readings": {"0": {"g": 9}, "1": {"g": 8}},
        "users": {},
    }


def test_the_wording_of_an_old_failure_is_read_once():
    study = Study.from_events(
        format_1(
            old_round("a"),
            {"type": "fail", "trial": 2, "reason": "g was nan"},
            {"type": "fail", "trial": 3, "reason": "the gradient was nan"},
        )
    )
    copy = Study.from_events(study.events)
    copy.tell_round({"control": 9, 2: 8, 3: 8}, "b")
    assert [trial.state for trial in copy.trials] == ["done", "done", "failed"]
    study.retract("a")
    assert [trial.state for trial in study.trials] == ["pending", "pending", "failed"]


def test_old_labels_without_an_order_carry_on_as_told():
    study = Study.from_events(format_1(old_round("03/02/2027"), old_round("2027-01-01")))
    study.tell_round({"control": 9, 1: 7}, "01/02/2027")
    starts, _, dated = study.history.timeline()
    assert (starts.tolist(), dated) == ([0, 1, 2], False)


def test_an_old_guardrail_on_a_parameter_still_opens(tmp_path):
    Study.from_events(format_1(guardrails=["x <= 1"]), tmp_path / "old.db")
    space, control = dict.fromkeys("xy", Float(0, 1)), dict.fromkeys("xy", 0.5)
    given = {"maximize": "g", "guardrails": ["x <= 1"], "control": control, "method": "random"}
    Study(space, **given, path=tmp_path / "old.db").update(seed=1)
    with pytest.raises(TunerError, match="constraints"):
        Study(space, **given, path=tmp_path / "new.db")
