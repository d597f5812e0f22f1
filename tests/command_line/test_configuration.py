"""A campaign with named buckets, as a config service sees it."""

import csv
import io
import json
from pathlib import Path

import pytest

from tuners import cli

DEFINITION = """
maximize = "g"
buckets = ["b1", "b2"]
holdback = "h"
split = { control = 0.5, bucket = 0.2, h = 0.1 }

[parameters]
w = { low = 0, high = 3, control = 1 }
net = { choices = ["small", "1"], control = "small" }
mix = { names = ["a", "b"], control = { a = 0.5, b = 0.5 } }
"""


@pytest.fixture
def tuners(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        assert cli.run(line.split()) == status
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    Path("s.toml").write_text(DEFINITION)
    run("init s.toml s.db")
    return run


def test_an_ask_lists_every_bucket_with_its_role_and_share(tuners):
    entries = json.loads(tuners("ask s.db --label 2027-01-04 --format json"))
    assert [(e["id"], e["bucket"], e["role"], e["share"]) for e in entries] == [
        ("control", "control", "control", 0.5),
        (1, "b1", "search", 0.2),
        (2, "b2", "search", 0.2),
        (None, "h", "holdback", 0.1),
    ]
    ramp = tuners("ask s.db --label 2027-01-05 --split control=0.7,bucket=0.1 --format csv")
    assert [row["share"] for row in csv.DictReader(io.StringIO(ramp))] == ["0.7", *["0.1"] * 3]
    assert json.loads(tuners("ask s.db --label 2027-01-04 --json")) == entries


def test_add_and_promote_reach_the_configuration(tuners):
    tuners("ask s.db --label one")
    tuners("add s.db w=2.5 net=1 mix.a=0.25 mix.b=0.75 --bucket b2")
    added = json.loads(tuners("ask s.db --label one --json"))[2]["params"]
    assert added == {"w": 2.5, "net": "1", "mix": {"a": 0.25, "b": 0.75}}
    assert "now w=2.0" in tuners("promote s.db w=2")
    assert "already" in tuners("promote s.db w=2")
    assert "unchanged" in tuners("init s.toml s.db")
    assert "Nothing" in tuners("update s.toml s.db")
    control, *_, holdback = json.loads(tuners("ask s.db --label two --json"))
    assert (control["params"]["w"], holdback["params"]["w"]) == (2, 1)


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("add s.db w", "NAME=VALUE"),
        ("add s.db v=1", "Unknown parameter"),
        ("add s.db w=high", "must be a number"),
        ("add s.db net=large", "Unknown choice"),
        ("ask s.db -n 3", "Ask for 2"),
        ("promote s.db", "result"),
    ],
)
def test_a_slip_is_named(tuners, line, named):
    assert named in tuners(line, status=2)


def test_update_says_what_changed_in_words(tuners):
    Path("s.toml").write_text("proof_days = 7" + DEFINITION.replace("high = 3", "high = 4"))
    assert tuners("update s.toml s.db").splitlines() == [
        "Changed proof_days from 3 to 7.",
        "Changed parameter w from (type float, low 0, high 3) to (type float, low 0, high 4).",
    ]
