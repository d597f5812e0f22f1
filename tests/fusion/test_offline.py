import json
import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from tuners import Float, Study, TunerError
from tuners.cli import app
from tuners.fusion import Scorer, gauc, read_log, tune_offline, weighted_sum

FORMULA = weighted_sum({"p_click": 1, "p_like": 1})
COLUMNS = ["p_click", "p_like", "click", "like", "play_s"]


def simulate(users=300, seed=0):
    rng = np.random.default_rng(seed)
    rows = 10 * users
    p_click, p_like = rng.beta(2, 2, rows), rng.beta(1, 6, rows)
    return pd.DataFrame(
        {
            "user_id": rng.integers(users, size=rows),
            "date": [f"2027-01-{day:02}" for day in rng.integers(1, 11, rows)],
            "p_click": p_click.round(4),
            "p_like": p_like.round(4),
            "click": (rng.random(rows) < p_click).astype(int),
            "like": (rng.random(rows) < p_like).astype(int),
            "play_s": rng.exponential(30 * p_click).round(),
        }
    )


@pytest.fixture(scope="module")
def frame():
    return simulate()


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("log.csv", lambda frame, path: frame.to_csv(path)),
        ("log.csv.gz", lambda frame, path: frame.to_csv(path, index=False)),
        ("log.txt", lambda frame, path: frame.to_csv(path, sep=";", decimal=",")),
        ("log.parquet", lambda frame, path: frame.astype({"like": bool}).to_parquet(path)),
        ("flags.csv", lambda frame, path: frame.astype({"like": bool}).to_csv(path)),
    ],
)
def test_every_format_scores_alike(frame, tmp_path, name, save):
    save(frame, tmp_path / name)
    log = read_log(tmp_path / name, COLUMNS, day="date")
    expected = gauc(frame.like, frame.p_click + 3 * frame.p_like, frame.user_id)
    assert Scorer(log, FORMULA, ["gauc:like"])({"w_like": 3}) == {
        "gauc:like": pytest.approx(expected)
    }


def test_a_missing_prediction_is_refused_with_its_line(tmp_path):
    (tmp_path / "log.csv").write_text("user_id,p\n1,0.5\n\n2,\n")
    with pytest.raises(TunerError, match=r"line 4, column 'p': the cell has no value"):
        read_log(tmp_path / "log.csv", ["p"])


def test_the_last_days_are_held_out(frame):
    tuning, held = read_log(frame, COLUMNS, day="date").split(0.2)
    assert held.day_names == ["2027-01-09", "2027-01-10"]
    assert (len(tuning), len(held)) == tuple((frame.date > "2027-01-08").value_counts())


def test_held_out_users_are_whole_and_do_not_depend_on_row_order(frame):
    tuning, held = read_log(frame, COLUMNS).split()
    assert not set(tuning.group_names) & set(held.group_names)
    assert set(read_log(frame[::-1], COLUMNS).split()[1].group_names) == set(held.group_names)


def test_intervals_are_as_wide_as_the_scatter_between_logs():
    metrics = ["auc:like", "gauc:like", "ndcg@3:click", "pairwise:play_s"]
    lifts = []
    for seed in range(60):
        scorer = Scorer(read_log(simulate(100, seed), COLUMNS), FORMULA, metrics)
        total = scorer.total_lift({"w_like": 4}, {"auc:like": 1, "gauc:like": -0.5})
        changes = [*scorer.compare({"w_like": 4}).values(), total]
        lifts.append([(each.mean, (each.high - each.low) / 3.29) for each in changes])
    means, errors = np.transpose(lifts)
    assert errors.mean(axis=1) == pytest.approx(means.std(axis=1), rel=0.2)


@pytest.mark.parametrize("rail", ["gauc:click >= -8%", "gauc:click >= 0.68"])
def test_tuning_gains_within_the_guardrail_and_seeds_an_online_study(frame, rail):
    result = tune_offline(
        frame, FORMULA, maximize="gauc:like", guardrails=[rail], method="random", n_trials=30
    )
    assert result.params["w_like"] > 1.5
    assert result.held_out["gauc:like"].low == result.gain.low > 0
    click = result.tuning["gauc:click"]
    assert click.mean >= -8 if "%" in rail else click.after >= 0.68

    prior = result.prior({"gauc:like": "like_rate"})
    assert (result.params, {"like_rate": pytest.approx(result.tuning["gauc:like"].mean)}) in prior
    online = Study(FORMULA.space(), maximize="like_rate", control=FORMULA.control, prior=prior)
    assert len(online.history.definition.prior) == 31


def test_a_guardrail_is_held_by_its_whole_interval(frame):
    rails = ["gauc:click >= -5%"]
    result = tune_offline(frame, FORMULA, maximize="gauc:like", guardrails=rails, n_trials=15)
    assert result.tuning["gauc:click"].low == pytest.approx(-5, abs=1)
    assert result.tuning["gauc:click"].low >= -5


def test_an_impossible_guardrail_is_reported(frame):
    result = tune_offline(
        frame, FORMULA, maximize="gauc:like", guardrails=["auc:click >= 0.99"], n_trials=2
    )
    assert result.guardrails == {"auc:click >= 0.99": "broken"}
    assert "Do not use them" in result.conclusion


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"maximize": "like"}, "gauc:like"),
        ({"maximize": "gauc:likes"}, "Did you mean 'like'"),
        ({"maximize": "gauc:play_s"}, "use pairwise"),
        ({"group": None}, "needs groups"),
        ({"holdout": 30}, "between 0 and 1"),
        ({"space": {"w_lik": Float(0, 1)}}, "Did you mean 'w_like'"),
        ({"space": {"w_like": (0, 1)}}, "use Float"),
        ({"space": {"w_like": Float(1, 1)}}, "nothing to tune"),
    ],
)
def test_refusals(frame, settings, message):
    with pytest.raises(TunerError, match=message):
        tune_offline(frame, FORMULA, **{"maximize": "gauc:like"} | settings)


def test_the_command(frame, tmp_path):
    frame.to_csv(tmp_path / "log.csv")
    command = [
        *("offline", str(tmp_path / "log.csv"), "--formula", "p_click * (1 + w * p_like)"),
        *("-w", "w=1", "--range", "w=0:500", "--maximize", "gauc:like", "--day", "date"),
        *("--method", "random", "-n", "5", "--prior", str(tmp_path / "prior.json")),
        *("--online", "gauc:like=like_rate"),
    ]
    assert "beat production's on the held-out rows" in CliRunner().invoke(app, command).stdout
    assert json.loads(CliRunner().invoke(app, [*command, "--json"]).stdout)["gain"]["low"] > 0
    first = json.loads((tmp_path / "prior.json").read_text())[0]
    assert first == {"params": {"w": 1}, "lifts": {"like_rate": 0}}

    toml, prior, path = (str(tmp_path / name) for name in ("study.toml", "prior.json", "feed.db"))
    CliRunner().invoke(app, [*command, "--toml", toml])
    CliRunner().invoke(app, ["init", toml, path, "--prior", prior])
    online = Study.open(path).history
    assert (online.space.parameters, online.space.control) == ({"w": Float(0, 500)}, {"w": 1})
    assert (online.goals.metrics, len(online.definition.prior)) == (["like_rate"], 6)
    assert "already there" in str(CliRunner().invoke(app, [*command, "--toml", toml]).exception)


def test_the_example_lifts_the_rare_tasks(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["fusion_offline.py"])
    runpy.run_path(str(Path(__file__).parents[2] / "examples/fusion_offline.py"), None, "__main__")
    rows = [line.split() for line in capsys.readouterr().out.splitlines() if line[:4] == "auc:"]
    assert len(rows) == 4
    assert sum(float(after) - float(before) for _, before, after, *_ in rows) > 0.02
