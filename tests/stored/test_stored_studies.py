"""A study stored by any released version opens, whole, and carries on."""

import json
import shutil
from pathlib import Path

import pytest
from stored.record import contents

from tuners import Study
from tuners.core.history import _HANDLERS
from tuners.storage.journal import FORMAT

HERE = Path(__file__).parent
STORED = [
    pytest.param(file.with_suffix(".db"), name, expected, id=f"{file.stem}-{name}")
    for file in sorted(HERE.glob("format-*.json"))
    for name, expected in json.loads(file.read_text()).items()
]


@pytest.mark.parametrize(("file", "name", "expected"), STORED)
def test_it_opens_whole_and_carries_on(file, name, expected, tmp_path):
    study = Study.open(shutil.copy(file, tmp_path), name)
    assert contents(study) == expected
    assert contents(Study.from_events(study.events)) == expected
    trials = study.ask(2)
    assert [trial.id - len(expected["trials"]) for trial in trials] == [1, 2]
    assert not any(trial.note for trial in trials)
    assert study.history.space.allows(study.recommend().params)


def test_the_present_format_has_a_stored_example_of_every_event(tmp_path):
    file = shutil.copy(HERE / f"format-{FORMAT}.db", tmp_path)
    events = [event for name in ("auto", "search") for event in Study.open(file, name).events]
    assert {event["type"] for event in events} == {"create", *_HANDLERS}
