import json

import numpy as np
import pytest
from scipy.optimize import minimize
from statsmodels.stats.power import NormalIndPower
from typer.testing import CliRunner

from tuners import TunerError
from tuners.benchmarks.plan import Hill, Setting, plan
from tuners.cli import app


@pytest.mark.parametrize(
    ("weights", "guardrails", "top"), [(1, 1, 2), (4, 0, 3), (6, 2, 0.4), (3, 3, 8)]
)
def test_the_lift_available_is_the_constrained_optimum(weights, guardrails, top):
    hill = Hill(Setting(weights, 1e6, 1, guardrails), top, np.random.default_rng(weights))

    def lifts(values):
        return np.array(hill.lifts(dict(zip(hill.control, values, strict=True))))

    rails = [{"type": "ineq", "fun": lambda w: lifts(w)[1:] + 0.5}] if guardrails else []
    found = minimize(
        lambda w: -lifts(w)[0], np.ones(weights), bounds=[(0, 3)] * weights, constraints=rails
    )
    assert -found.fun == pytest.approx(top, rel=1e-3)
    assert hill.lifts(hill.best) == pytest.approx([top, *[-0.5] * guardrails])
    assert hill.lifts(hill.control) == pytest.approx([0] * (1 + guardrails))


def test_errors_follow_from_the_traffic():
    assert Setting(2, 90_000, 2).errors(8) == pytest.approx((2, 2))
    assert Setting(2, 80_000, 2, control_share=0.5).errors(4) == pytest.approx((1, 2))
    least = Setting(2, 10_000, 2).detectable(days=4)
    assert NormalIndPower().power(least / 100 / 2, 20_000, 0.05) == pytest.approx(0.8, abs=1e-3)


def test_more_traffic_finds_more():
    little, much = (
        plan(Setting(3, users, 1.5, guardrails=0), buckets=[5], days=[1, 4], lifts=[1], runs=4)
        for users in (1e4, 1e8)
    )
    assert [outlook.days for outlook in much] == [1, 4]
    assert little[1].found < much[1].found <= 1
    assert much[1].found > 0.8
    assert little[1].shipped == 0


def test_the_command_states_its_assumptions_and_repeats():
    arguments = "plan --weights 2 --users 1e6 --noise 1.5 --days 2 --buckets 3 --runs 1"
    text, data = (CliRunner().invoke(app, arguments + more).output for more in ("", " --json"))
    outlooks = json.loads(data)["outlooks"]
    assert [outlook["available"] for outlook in outlooks] == [0.4, 1, 4]
    assert all(f"{outlook['found']:+z.2f}%" in text for outlook in outlooks)
    assert "standard error of 0.3% a day" in text
    assert "stay in their buckets" in text


@pytest.mark.parametrize(
    ("setting", "options", "cause"),
    [
        ((0, 1e6, 1), {}, "weights"),
        ((3, 1e6, 150), {}, "not a percentage"),
        ((3, 1e6, 1, 1, 0.5, 20), {}, "fraction"),
        ((3, 1e6, 1), {"days": [0]}, "days"),
        ((3, 1e6, 1), {"days": [900]}, "limits"),
        ((3, 1e6, 1), {"lifts": [float("nan")]}, "lift"),
    ],
)
def test_bad_plans_are_refused(setting, options, cause):
    with pytest.raises(TunerError, match=cause):
        plan(Setting(*setting), **options)
