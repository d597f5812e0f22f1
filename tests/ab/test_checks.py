import subprocess
import sys

import numpy as np
import pytest
from scipy.stats import chi2

from tuners import TunerError
from tuners.ab import findings, tell_table
from tuners.advice.scatter import Scatter

SPLIT = {"control": 0.6, "bucket": 0.1}


def day(rng, label=1, users=None, lifts=0.0, error_factor=1.0):
    users = rng.multinomial(500_000, [0.6, 0.1, 0.1, 0.1, 0.1]) if users is None else users
    level = 300 * rng.uniform(0.92, 1.08)
    errors = level / np.sqrt(users)
    means = rng.normal(level * (1 + np.asarray(lifts)), errors)
    columns = {"users": users, "watch_time": means, "watch_time_se": errors * error_factor}
    return {"round": label, "trial": range(5), **columns}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("split", [SPLIT, None])
def test_sound_rounds_pass_in_silence(new_study, rng, split):
    study = new_study(split=split, guardrails=["watch_time >= -0.5%"])
    for label in range(40):
        assert tell_table(study, day(rng, label)).findings == []


def test_a_mismatch_with_the_plan_is_refused_until_forced(new_study, rng):
    study, table = new_study(split=SPLIT), day(rng, users=[300_000, 50_000, 47_000, 50_000, 50_000])
    with pytest.raises(TunerError, match=r"trial 2 has 47,000 users.*49,700.*--force"):
        tell_table(study, table)
    tell_table(study, table, force=True)
    assert [(f.kind, f.severity, f.trial) for f in findings(study)] == [("split", "broken", 2)]
    assert tell_table(study, table).known


@pytest.mark.parametrize(
    ("split", "users"),
    [(None, [9e5, 5e4, 4e4, 5e4, 5e4]), (SPLIT, [6e7, 1e7, 0.997e7, 1e7, 1e7])],
    ids=["no plan", "slight"],
)
def test_other_mismatches_only_warn(new_study, rng, split, users):
    (finding,) = tell_table(new_study(split=split), day(rng, users=users)).findings
    assert (finding.kind, finding.severity) == ("split", "warning")


def test_impressions_are_not_users(new_study):
    table = {"trial": [0, 1], "successes": [600, 90], "trials": [60_000, 7_000]}
    assert tell_table(new_study(split=SPLIT), table).findings == []


def test_a_stale_export_is_refused(study, rng):
    table = day(rng)
    tell_table(study, table)
    with pytest.raises(TunerError, match="round '2' equals that in round '1'"):
        tell_table(study, table | {"round": 2})


def test_a_forced_round_without_control_is_remembered(study):
    study.tell_round({1: (5.0, 0.1), 2: (5.2, 0.1)}, "a", force=True)
    assert [(f.kind, f.round) for f in findings(study)] == [("control", "a")]
    study.retract("a")
    assert findings(study) == []


@pytest.mark.parametrize(
    ("rail", "control", "breaking", "borderline"),
    [
        ("other >= -1%", 100, 94, 97),
        ("other >= -1%", -100, -106, -103),
        ("other <= 120", 100, 125, 122),
    ],
)
def test_only_a_clear_breach_stops_a_running_trial(new_study, rail, control, breaking, borderline):
    study = new_study(guardrails=[rail])
    values = {"control": control, 1: breaking, 2: borderline}
    study.tell_round({b: {"watch_time": 1, "other": (x, 1)} for b, x in values.items()})
    assert [(f.severity, f.trial) for f in findings(study)] == [("stop", 1)]
    del values[1]
    study.tell_round({b: {"watch_time": 2, "other": (x, 1)} for b, x in values.items()})
    assert findings(study) == []


def test_a_small_breach_adds_up_over_rounds(new_study, rng):
    study = new_study(guardrails=["watch_time >= -0.5%"])
    for label in range(10):
        tell_table(study, day(rng, label, lifts=[0, 0, 0, -0.013, 0]))
    assert [finding.trial for finding in findings(study)] == [3]


@pytest.mark.parametrize(
    ("factor", "days", "words"), [(220, 1, "too large"), (0.2, 3, "too small")]
)
def test_implausible_errors(study, rng, factor, days, words):
    for label in range(days):
        tell_table(study, day(rng, label, error_factor=factor), cumulative=False)
    (finding,) = findings(study)
    assert words in finding.message


@pytest.mark.parametrize("freedom", [1, 4, 60])
@pytest.mark.parametrize("ratio", [0.01, 0.5, 2, 9])
def test_the_chance_of_a_scatter_is_never_understated(freedom, ratio):
    exact = min(chi2.cdf(ratio * freedom, freedom), chi2.sf(ratio * freedom, freedom))
    assert exact <= Scatter(ratio * freedom, freedom).chance <= 200 * exact


def test_the_checks_do_not_load_arrow():
    code = "import sys, tuners.advice.checks; sys.exit('pyarrow' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
