"""A study moves whole, or not at all."""

import json
import re
from contextlib import suppress
from functools import cache, reduce
from operator import getitem

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from tuners import Choice, Float, Int, Rate, Round, Simplex, Study, TunerError
from tuners.cli import app
from tuners.core.fold import HANDLERS

SPACE = {"w": Float(0, 3), "net": Choice([(64, 32), None]), "mix": Simplex(["a", "b"])}
CONTROL = {"w": 1.0, "net": None, "mix": {"a": 0.5, "b": 0.5}}


@cache
def export():
    """The text of a study with every kind of event."""
    study = Study(SPACE, maximize="time", control=CONTROL, method="random", seed=0)
    study.ask(5, label="day 1")
    readings = {"control": {"time": (300, 1), "ctr": Rate(3, 90)}, 1: (302.5, 1), 2: 299}
    study.tell_rounds([Round(readings, "day 1", {"control": 90, 1: 40})])
    study.tell_round({"control": (310, 1), 3: (305, 1)}, "day 2")
    study.retract("day 2")
    study.fail(4, "crashed")
    study.abandon(5)
    study.update(space=SPACE | {"depth": Int(1, 5)}, previously={"depth": 2})
    study.tell("control", 300.0)
    study.add(CONTROL | {"w": 9.0, "depth": 3}, 301.0)
    study.tell(6, 303.0, replace=True)
    study.promote(CONTROL | {"w": 2.0, "depth": 3})
    study.enqueue({"depth": 1})
    study.annotate(1, {"file": "1.pt"})
    curve = [{"type": "report", "trial": 3, "step": 1, "value": 290.0}]
    return json.dumps([*study.events, *curve, {"type": "stop", "trial": 3, "reason": "behind"}])


def paths(value, path=()):
    keys = value if isinstance(value, dict) else range(len(value)) if type(value) is list else ()
    return [path] * bool(path) + [p for key in keys for p in paths(value[key], (*path, key))]


def test_every_kind_of_event_is_checked_and_in_the_sample():
    kinds = {event["type"] for event in json.loads(export())} - {"create"}
    assert kinds == {kind.__struct_config__.tag for kind in HANDLERS}


def test_a_study_moves_there_and_back_whole(place, folder):
    def tuners(*arguments):
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == 0

    there = [place["path"], "--name", place["name"]]
    (folder / "out.json").write_text(export())
    tuners("import", folder / "out.json", *there)
    tuners("export", *there, "-o", folder / "back.json")
    tuners("import", folder / "back.json", folder / "back.db")
    original, back = Study.from_events(json.loads(export())), Study.open(folder / "back.db")
    assert back.events == json.loads(export())
    assert back.trials == original.trials
    assert back.ask().params == original.ask().params


def test_an_export_that_a_json_tool_has_rewritten_is_the_same_study():
    rewritten = json.loads(re.sub(r"\.0\b", "", export()))
    assert repr(Study.from_events(rewritten).trials) == repr(
        Study.from_events(json.loads(export())).trials
    )


@pytest.mark.parametrize("events", [None, {}, [], "text", [1], [{"type": "ask"}], [[]], {1j}])
def test_what_is_no_export_is_refused(events, folder):
    with pytest.raises(TunerError, match="export"):
        Study.from_events(events, folder / "new.db")
    assert not list(folder.iterdir())


@pytest.mark.parametrize(
    "event",
    [
        {"type": "tell", "trial": -1, "readings": {"time": 1.0}},
        {"type": "tell", "trial": 1, "readings": {"time": "12"}},
        {"type": "tell", "trial": 1, "readings": {"time": [1.0, -1.0]}},
        {"type": "abandon", "trial": 0},
        {"type": "add", "params": {"w": 1.0}, "at": 0},
        {"type": "create"},
    ],
)
def test_a_bad_event_is_refused_by_position(event):
    events = json.loads(export())
    with pytest.raises(TunerError, match=f"event {len(events)}"):
        Study.from_events([*events, event])


@settings(max_examples=400, derandomize=True, deadline=None)
@given(st.data(), st.sampled_from([..., None, True, -1, 0, 99, 10**400, 0.5, "", "x", [], [0], {}]))
def test_any_damage_is_refused_or_leaves_a_study_that_can_be_read(data, junk):
    events = json.loads(export())
    *route, key = data.draw(st.sampled_from(paths(events)))
    holder = reduce(getitem, route, events)
    if junk is ...:
        del holder[key]
    else:
        holder[key] = junk
    with suppress(TunerError):
        study = Study.from_events(events)
        table = study.history.table()
        assert len(table.column("time").means) == len(table.points)
        assert Study.from_events(study.events).trials == study.trials
        assert repr(study)
