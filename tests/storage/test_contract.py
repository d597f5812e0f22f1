"""What holds on SQLite and on PostgreSQL alike."""

import json
import pickle
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pytest
from scipy.spatial.distance import pdist
from typer.testing import CliRunner

from tuners import Choice, Float, Int, Study, TunerError
from tuners.cli import app
from tuners.storage.database import EVENTS, Database

SPACE = {"x": Float(0, 1), "y": Float(0, 1)}
DURABILITY = Path(__file__).parents[2] / "benchmarks" / "durability.py"


def new_study(place, **settings):
    return Study(SPACE, minimize="loss", **{"method": "random", "seed": 0} | settings, **place)


def bowl(params):
    return (params["x"] - 0.3) ** 2 + (params["y"] - 0.6) ** 2


def tamper(place, position, text=None):
    """Rewrite an event, or with no text delete it."""
    change = EVENTS.delete() if text is None else EVENTS.update().values(event=text)
    with Database(**place, create=False).writing() as connection:
        connection.execute(change.filter_by(study=place["name"], position=position))


def durability(*arguments):
    command = [sys.executable, DURABILITY, "--short", *arguments]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def test_kills_crowds_and_slow_asks(place, folder):
    where = ["--folder", folder] if isinstance(place["path"], Path) else ["--postgres"]
    output = durability(*where, "kills", "crowd", "slow-asks")
    assert "kills: 20 kills" in output
    assert "crowd: 8 processes, 40 results" in output
    assert "slow-asks: 8 GP asks" in output


def test_reopening_at_every_step_equals_never_stopping(place):
    unbroken = new_study({}, method="ei")
    unbroken.optimize(bowl, 9)
    for _ in range(9):
        new_study(place, method="ei").optimize(bowl, 1)
    assert [t.params for t in Study.open(**place).trials] == [t.params for t in unbroken.trials]


def test_values_and_text_survive(place):
    choices = [None, True, 1, "1", 1.0, (64, 32), "'; DROP TABLE tuners_events; -- %s 点\0"]
    space = {"c": Choice(choices), "n": Int(0, 10**18)}
    place["name"] += " o'clock; %(x)s"
    study = Study(space, minimize="loss", **place)
    for choice in choices:
        study.add({"c": choice, "n": 10**18 - 1}, 5e-324)
    trials = Study.open(**place).trials
    assert repr([t.params["c"] for t in trials]) == repr(choices)
    assert (trials[0].params["n"], trials[0].readings) == (10**18 - 1, {"loss": 5e-324})


def test_studies_share_a_database_by_name(place):
    other = place | {"name": place["name"] + "-other"}
    new_study(place).ask(3)
    assert new_study(other).ask().id == 1
    with pytest.raises(TunerError, match=other["name"]):
        Study.open(place["path"], "mistyped")


def test_several_results_are_stored_together_or_not_at_all(place):
    study = new_study(place)
    study.ask(3)
    for wrong in ({1: 0.5, 9: 0.5}, {1: 0.5, "1": 0.7}):
        with pytest.raises(TunerError):
            study.tell_many(wrong)
    study.tell_many({2: 0.5, 3: float("nan")})
    assert [trial.state for trial in Study.open(**place).trials] == ["pending", "done", "failed"]


def test_creating_never_overwrites(place):
    new_study(place).optimize(bowl, 2)
    before = Study.open(**place).events
    with pytest.raises(TunerError, match="another definition"):
        new_study(place, guardrails=["cost <= 1"])
    with pytest.raises(TunerError, match="already holds"):
        Study.from_events(before[:1], **place)
    assert new_study(place).events == before


def test_a_batch_does_not_collapse_onto_one_from_elsewhere(place):
    new_study(place, method="ei").optimize(bowl, 6)
    trials = [*Study.open(**place).ask(4), *Study.open(**place).ask(4)]
    assert pdist([list(trial.params.values()) for trial in trials]).min() > 0.01


def test_an_ask_that_is_always_outdated_ends_and_blocks_no_tell(place):
    @dataclass(frozen=True)
    class Centre:
        meanwhile: object = None

        def propose(self, history, count, rng, memo):
            if self.meanwhile:
                self.meanwhile()
            return [[0.5, 0.5]] * count, {}

    rival = new_study(place, method=Centre())
    slow = new_study(place, method=Centre(lambda: rival.tell(rival.ask().id, 1.0)))
    trial = slow.ask()
    assert trial.id == 3
    assert trial.params != rival.trials[0].params


def test_an_orphan_waits_with_its_age_until_it_is_abandoned(place, monkeypatch):
    orphan = new_study(place).ask()
    monkeypatch.setattr(time, "time", lambda: orphan.asked_at + 30 * 86400)
    new_study(place).optimize(bowl, 2)
    where = [str(place["path"]), "--name", place["name"]]
    shown = CliRunner().invoke(app, ["status", *where, "--json"], catch_exceptions=False)
    status = json.loads(shown.stdout)
    assert status["pending"] == [{"trial": 1, "label": None, "age_seconds": 30 * 86400}]
    CliRunner().invoke(app, ["abandon", *where, "1"])
    assert Study.open(**place).trials[0].state == "abandoned"


def test_threads_share_one_study(place):
    study = new_study(place)
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda _: study.optimize(bowl, 5), range(4)))
    assert [trial.state for trial in Study.open(**place).trials] == ["done"] * 20


def test_a_stored_study_is_not_pickled_with_its_password(place):
    with pytest.raises(TunerError, match=r"Study\.open"):
        pickle.dumps(new_study(place))


@pytest.mark.parametrize(
    ("position", "text", "message"),
    [
        (0, '{"type":"create","format":3}', "format 3.*Upgrade"),
        (0, "[]", "event 0"),
        (2, '{"type":"teleport"}', "event 2.*teleport.*upgrade"),
        (2, '{"type":"tell","tri', "event 2"),
        (2, None, "missing events"),
    ],
)
def test_newer_or_damaged_events_are_refused(place, position, text, message):
    new_study(place).optimize(bowl, 2)
    tamper(place, position, text)
    for reopen in (lambda: Study.open(**place), lambda: new_study(place)):
        with pytest.raises(TunerError, match=message):
            reopen()


def test_a_backup_restored_under_an_open_study_is_noticed(place):
    study = new_study(place)
    study.optimize(bowl, 1)
    tamper(place, 2)
    with pytest.raises(TunerError, match="open the study again"):
        study.ask()
    Study.open(**place).tell(1, 7.0)
    with pytest.raises(TunerError, match="replaced"):
        study.ask()
