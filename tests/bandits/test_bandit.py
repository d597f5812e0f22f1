"""Finite bandits through a Study: who gets asked, and how the traffic is shared."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats
from scipy.special import expit, logit
from statsmodels.genmod import api as glm
from typer.testing import CliRunner

from bayesopt import bandits as arms
from bayesopt.samplers import SAMPLERS, exact
from tuners import Choice, Float, Int, Rate, Study, TunerError
from tuners.advice.allocation import best_arm, standings
from tuners.cli import app
from tuners.methods import Bandit

every_sampler = pytest.mark.parametrize("sampler", SAMPLERS)


def bandit(results=(), names="abc", **settings):
    settings = {"maximize": "y", "method": "bandit", "seed": 0} | settings
    study = Study({"arm": Choice(list(names))}, **settings)
    for name, result in zip(names, results, strict=False):
        study.add({"arm": name}, result)
    return study


def asked(study, count=1000):
    names = [trial.params["arm"] for trial in study.ask(count)]
    return [names.count(name) / count for name in "abc"]


def chances(study):
    return [arm.chance_best for arm in standings(study.history)]


def tell_day(study, results, label=None):
    buckets = {
        name if name == "control" else study.add({"arm": name}).id: result
        for name, result in results.items()
    }
    study.tell_round(buckets, label)


def chances_by_quadrature(posteriors):
    def chance(one):
        others = [other for other in posteriors if other is not one]
        grid = np.linspace(*one.ppf([1e-6, 1 - 1e-6]), 2001)
        return integrate.simpson(one.pdf(grid) * np.prod([o.cdf(grid) for o in others], 0), x=grid)

    return [chance(one) for one in posteriors]


@every_sampler
def test_asks_follow_the_chance_of_being_best(sampler):
    counts = [(30, 1000), (36, 1000), (5, 200)]
    expected = chances_by_quadrature([stats.beta(s + 1, n - s + 1) for s, n in counts])
    study = bandit([Rate(*pair) for pair in counts], method=Bandit(sampler))
    assert chances(study) == pytest.approx(expected, abs=0.015)
    assert asked(study) == pytest.approx(expected, abs=0.05)


@every_sampler
@pytest.mark.parametrize("unit", [1, 1e-12, 1e200])
def test_means_in_any_unit(sampler, unit):
    readings = [(1e6 + 1, 0.5), (1e6, 0.5), (1e6 - 9, 1)]
    expected = chances_by_quadrature([stats.norm(*reading) for reading in readings])
    study = bandit([(unit * m, unit * e) for m, e in readings], method=Bandit(sampler))
    assert asked(study) == pytest.approx(expected, abs=0.04)


@every_sampler
@pytest.mark.parametrize("first", [Rate(30, 1000), Rate(30_000, 10**6), Rate(0, 10**9)])
def test_the_cold_arm_is_explored(sampler, first):
    shares = asked(bandit([first, Rate(0, 0), Rate(5, 5)], method=Bandit(sampler)), 400)
    assert shares == pytest.approx([0, 1 / 7, 6 / 7], abs=0.08)


@pytest.mark.parametrize("reading", [lambda hit: Rate(int(hit), 1), float])
def test_it_learns_from_late_results_in_any_order(reading):
    study, rng, waiting = bandit(), np.random.default_rng(0), []
    for _ in range(40):
        waiting = list(rng.permutation(waiting + study.ask(20)))
        while len(waiting) > 60:
            trial = waiting.pop()
            rate = {"a": 0.1, "b": 0.35, "c": 0.15}[trial.params["arm"]]
            study.tell(trial.id, reading(rng.random() < rate))
    assert asked(study)[1] > 0.9


def test_a_run_of_zeros_does_not_rule_an_arm_out():
    study = bandit(names="ab")
    for index in range(100):
        study.add({"arm": "a"}, 0.0)
        study.add({"arm": "b"}, 50.0 * (index % 50 == 0))
    assert 0.02 < chances(study)[0] < 0.3


def test_minimising_mirrors_maximising():
    readings = [(1, 0.5), (2, 0.5), (1.5, 0.1)]
    low = bandit(readings, maximize=None, minimize="y")
    assert chances(low) == pytest.approx(chances(bandit([(-m, e) for m, e in readings])), abs=0.015)


def test_counts_and_means_of_one_metric_mix():
    mixed = bandit([Rate(300, 1000), (0.32, 0.0148), Rate(100, 1000)])
    counts = bandit([Rate(300, 1000), Rate(320, 1000), Rate(100, 1000)])
    assert chances(mixed) == pytest.approx(chances(counts), abs=0.02)


@pytest.mark.parametrize("in_rounds", [False, True])
@pytest.mark.parametrize(("half_life", "winner"), [(None, 0), (3, 1)])
def test_forgetting_follows_a_drift(half_life, winner, in_rounds):
    study = bandit(names="ab", method=Bandit(half_life=half_life))
    for day in range(30):
        results = {"a": Rate(150 if day < 22 else 50, 1000), "b": Rate(100, 1000)}
        if in_rounds:
            tell_day(study, results)
        else:
            for name, result in results.items():
                study.add({"arm": name}, result)
    assert chances(study)[winner] > 0.99


@pytest.mark.parametrize(
    "reading",
    [lambda rate, n: Rate(round(rate * n), n), lambda rate, n: (rate, (rate / n) ** 0.5)],
    ids=["rates", "means"],
)
def test_traffic_on_a_good_day_does_not_make_an_arm_good(reading):
    study = bandit(names="ab")
    tell_day(study, {"a": reading(0.20, 90_000), "b": reading(0.22, 10_000)})
    tell_day(study, {"a": reading(0.10, 10_000), "b": reading(0.11, 90_000)})
    assert chances(study)[1] > 0.99


def test_day_effects_are_not_taken_for_noise():
    study, rng = bandit(names="ab"), np.random.default_rng(0)
    for level in rng.normal(100, 10, 12):
        tell_day(study, {"a": level + rng.normal(0, 0.5), "b": level + 1 + rng.normal(0, 0.5)})
    assert chances(study)[1] > 0.99


def test_the_posterior_across_rounds_agrees_with_a_logistic_regression():
    rng = np.random.default_rng(0)
    trials = rng.integers(500, 5000, (4, 3))
    successes = rng.binomial(trials, expit(rng.normal(-2, 0.3, (4, 1)) + rng.normal(0, 0.1, 3)))
    design = np.hstack([np.repeat(np.eye(4), 3, axis=0), np.tile(np.eye(3)[:, 1:], (4, 1))])
    counts = np.column_stack([successes.ravel(), (trials - successes).ravel()])
    fit = glm.GLM(counts, design, family=glm.families.Binomial()).fit()
    odds = logit(arms.rates(1.0 * successes, 1.0 * trials - successes).draw(exact, 20_000, rng))
    differences = odds[:, 1:] - odds[:, :1]
    assert differences.mean(axis=0) == pytest.approx(fit.params[4:], abs=0.003)
    assert np.cov(differences.T) == pytest.approx(fit.cov_params()[4:, 4:], rel=0.06)


def test_expected_loss_and_the_floor():
    study = bandit([(1, 0.5), (0.5, 0.5), (-20, 0.1)])
    gap = stats.norm(-0.5, 0.5**0.5)
    assert standings(study.history)[0].expected_loss == pytest.approx(gap.expect(lb=0), rel=0.06)
    params, shares = zip(*study.allocate(floor=0.05), strict=True)
    assert params == ({"arm": "a"}, {"arm": "b"}, {"arm": "c"})
    assert shares == pytest.approx(0.05 + 0.85 * np.array([gap.cdf(0), gap.sf(0), 0]), abs=0.01)
    with pytest.raises(TunerError, match=r"at most 0\.3333"):
        study.allocate(floor=5)


def test_the_best_arm_is_neither_untried_nor_unsafe():
    results = [
        {"y": (0.050, 0.001), "ms": (90, 1)},
        {"y": (0.045, 0.001), "ms": (90, 1)},
        {"y": (0.090, 0.001), "ms": (101, 1)},
    ]
    assert best_arm(bandit(results, "abcd", guardrails=["ms <= 100"]).history).params["arm"] == "a"
    assert best_arm(bandit([Rate(20, 1000), Rate(30, 1000)]).history).params["arm"] == "b"
    with pytest.raises(TunerError, match="no result"):
        best_arm(bandit().history)


def test_an_arm_in_breach_gets_no_traffic():
    results = [{"y": (y, 0.1), "ms": (ms, 1)} for y, ms in [(9, 130), (5, 90), (1, 80)]]
    study = bandit(results, guardrails=["ms <= 100"])
    assert [share for _, share in study.allocate()] == pytest.approx([0, 0.99, 0.01])
    assert asked(study) == [0, 1, 0]
    study.update(guardrails=["ms <= 50"])
    assert asked(study) == [0, 0, 1]
    with pytest.raises(TunerError, match=r"No arm is safe to serve \(ms <= 50\)"):
        study.allocate()


def test_a_missing_guardrail_reading_is_no_pass():
    results = [{"y": (9, 0.1)}, {"y": (5, 0.1), "ms": (10, 0.1)}]
    first, second = standings(bandit(results, "ab", guardrails=["ms <= 100"]).history)
    assert (first.chance_safe, second.chance_safe) == pytest.approx((0.5, 1), abs=0.02)


def test_goals_and_guardrails_as_lifts_over_a_control():
    study = bandit(
        maximize={"y": 1, "z": 0.5}, guardrails=["z >= -2%"], control={"arm": "a"}, proof_days=0
    )
    for level in (1.0, 1.3):
        truth = {"control": (100, 10), "b": (120, 9), "c": (102, 10.2)}
        day = {k: {"y": (level * y, 0.1), "z": (level * z, 0.01)} for k, (y, z) in truth.items()}
        tell_day(study, day)
    control, b, c = standings(study.history)
    assert (control.share, b.share, c.share) == pytest.approx((0.01, 0, 0.99))
    assert control.is_control
    assert control.expected_loss == pytest.approx(3, abs=0.1)


def test_an_arm_that_keeps_failing_is_left():
    study = bandit([Rate(1, 100), Rate(2, 100)])
    for _ in range(8):
        study.fail(study.add({"arm": "c"}).id, "does not render")
    assert asked(study)[2] < 0.02
    assert study.allocate()[2][1] == 0


def test_corrections_and_updates_reach_the_arms():
    study = bandit([Rate(90, 100), Rate(50, 100), Rate(10, 100)])
    assert asked(study, 10) == [1, 0, 0]
    study.tell(1, Rate(9, 100), replace=True)
    assert asked(study, 10) == [0, 1, 0]
    tell_day(study, {"a": Rate(900, 1000), "b": Rate(100, 1000)}, "wrong")
    assert asked(study, 10)[1] == 0
    study.retract("wrong")
    assert asked(study, 10) == [0, 1, 0]
    study.update(space={"arm": Choice(["c", "a"])})
    assert [params["arm"] for params, _ in study.allocate()] == ["c", "a"]


def test_stepped_numbers_make_arms_and_a_continuum_does_not():
    space = {"n": Int(1, 3), "x": Float(0.1, 0.3, step=0.1), "fixed": Float(2, 2)}
    study = Study(space, maximize="y", method="bandit", seed=0)
    assert len({tuple(trial.params.values()) for trial in study.ask(200)}) == 9
    with pytest.raises(TunerError, match="is continuous"):
        Study({"x": Float(0, 1)}, maximize="y", method="bandit").ask()


def test_a_continuous_study_shares_traffic_among_the_trials_served():
    study = Study(
        {"x": Float(0, 1)}, maximize="y", guardrails=["z >= -10%"], control={"x": 0.1}, proof_days=0
    )
    day = {"control": {"y": (101, 0.05), "z": (50, 0.02)}}
    for x in (0.3, 0.5, 0.7, 0.9):
        day[study.add({"x": x}).id] = {"y": (100 + 10 * x, 0.05), "z": (51 - 10 * x, 0.02)}
    study.tell_round(day)
    study.add({"x": 0.55})
    shares = {params["x"]: share for params, share in study.allocate()}
    assert shares == pytest.approx({0.1: 0.01, 0.3: 0.01, 0.5: 0.98, 0.7: 0, 0.9: 0}, abs=0.03)
    assert standings(study.history)[0].expected_loss == pytest.approx(400 / 101, abs=0.4)


readings = st.one_of(
    st.floats(-1e6, 1e6),
    st.tuples(st.floats(-1e6, 1e6), st.floats(0, 1e3)),
    st.builds(lambda s, f: Rate(s, s + f), st.integers(0, 10**7), st.integers(0, 10**7)),
)
days = st.lists(st.dictionaries(st.sampled_from("abc"), readings, min_size=1), max_size=4)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(days, st.sampled_from([None, 1]))
def test_any_history_gives_sound_shares_and_resumes_alike(days, half_life):
    study = bandit(method=Bandit(half_life=half_life))
    for day in days:
        tell_day(study, day)
        assert study.ask().note is None
    resumed = Study.from_events(study.events)
    table = standings(study.history)
    assert sum(arm.share for arm in table) == pytest.approx(1)
    assert all(arm.share >= 0.01 and np.isfinite(arm.expected_loss) for arm in table)
    assert asked(study, 50) == asked(resumed, 50)


def test_the_command(tmp_path):
    path = str(tmp_path / "study.db")
    study = bandit([Rate(30, 1000), Rate(60, 1000)], ["=a", "[b]"], path=path, method="auto")

    def run(*options):
        return CliRunner().invoke(app, ["allocate", path, *options], catch_exceptions=False).output

    shares = [(arm["params"], arm["share"]) for arm in json.loads(run("--json", "--floor", "0.1"))]
    assert shares == study.allocate(0.1)
    assert run().splitlines()[2].split()[:2] == ["[b]", "99.0%"]
    assert run("--format", "csv").splitlines()[1].startswith("'=a,0.01")
