import numpy as np
import pytest

from tuners import Choice, Float, Int, Rate, Simplex, Study, TunerError
from tuners.methods import CEM, GA, PSO
from tuners.methods.ranking import rank

CUBE = {name: Float(0, 1) for name in "abcd"}
CONTROL = dict.fromkeys(CUBE, 0.45)
each_method = pytest.mark.parametrize("method", ["cem", "ga", "pso"])


def bowl(params, centre=0.7):
    return sum((params[name] - centre) ** 2 for name in CUBE)


def points(trials):
    return np.array([[trial.params[name] for name in CUBE] for trial in trials])


def best(study):
    return study.best_trial.readings["loss"]


@pytest.fixture
def no_verdicts(monkeypatch):
    """The models behind a verdict are slow, and play no part in these searches."""
    monkeypatch.setattr("tuners.advice.proof._candidates", lambda history: [])


def campaign(method, days, level=lambda day: 1.0, error=0.0, control=CONTROL):
    study = Study(CUBE, maximize="gain", control=control, method=method, seed=1)
    rng = np.random.default_rng(0)
    for day in range(days):
        served = {"control": control} if control else {}
        served |= {trial.id: trial.params for trial in study.ask(8)}
        readings = {
            bucket: (level(day) * rng.normal(100 - 10 * bowl(params), error), level(day) * error)
            for bucket, params in served.items()
        }
        study.tell_round(readings, label=day)
    return study


@pytest.mark.parametrize(
    ("method", "gap"),
    [
        (CEM(), 1e-7),
        (CEM(covariance="diagonal"), 1e-7),
        (CEM(elite=0.25, smoothing=0.2), 1e-5),
        (GA(), 1e-6),
        (GA(encoding="binary"), 1e-3),
        (PSO(), 1e-6),
        (PSO(reseed=0), 1e-4),
    ],
)
def test_finds_the_bottom_of_a_bowl(method, gap):
    study = Study(CUBE, minimize="loss", method=method, seed=0)
    study.optimize(bowl, 800)
    assert best(study) < gap


@each_method
def test_follows_a_slanted_valley(method):
    def valley(params):
        return bowl(params) + 1e3 * (params["a"] + params["b"] - params["c"] - params["d"]) ** 2

    study = Study(CUBE, minimize="loss", method=method, seed=0)
    study.optimize(valley, 1500)
    assert best(study) < 1e-4


@each_method
@pytest.mark.parametrize("workers", [5, 40])
def test_learns_from_late_shuffled_and_failed_results(method, workers):
    study, rng = Study(CUBE, minimize="loss", method=method, seed=0), np.random.default_rng(0)
    running = study.ask(workers)
    for _ in range(1000):
        trial = running.pop(rng.integers(workers))
        study.tell(trial.id, bowl(trial.params) if rng.random() > 0.15 else float("nan"))
        running.append(study.ask())
    assert best(study) < 1e-3
    assert not any(trial.note for trial in running)


@each_method
def test_takes_every_kind_of_parameter(method):
    space = {
        "rate": Float(1e-6, 1, log=True),
        "depth": Int(1, 12),
        "kind": Choice(["p", "q", "r", None]),
        "mix": Simplex(["x", "y", "z"]),
    }

    def loss(p):
        numbers = (np.log10(p["rate"]) + 4) ** 2 + (p["depth"] - 9) ** 2 / 9
        return numbers + (p["kind"] != "r") + 9 * (p["mix"]["x"] - 0.6) ** 2

    study = Study(space, minimize="loss", method=method, seed=0)
    study.optimize(loss, 700)
    assert best(study) < 0.01


@each_method
def test_ends_on_the_edge_of_a_guardrail(method):
    study = Study(CUBE, minimize="loss", guardrails=["size <= 0.05"], method=method, seed=0)
    study.optimize(lambda params: {"loss": bowl(params), "size": params["a"]}, 1000)
    assert 0.65**2 <= best(study) < 0.65**2 + 0.01


@each_method
def test_a_campaign_starts_at_the_control_and_improves(method, no_verdicts):
    trials = campaign(method, 10, error=0.1).trials
    assert np.abs(points(trials[:8]).mean(axis=0) - 0.45).max() < 0.05
    assert np.mean([bowl(trial.params) for trial in trials[-8:]]) < bowl(CONTROL) / 3


@each_method
@pytest.mark.parametrize("control", [CONTROL, None])
def test_good_and_bad_days_change_nothing(method, control, no_verdicts):
    level = campaign(method, 5, control=control)
    swinging = campaign(method, 5, lambda day: (1, 1.08, 0.8)[day % 3], control=control)
    assert points(swinging.trials) == pytest.approx(points(level.trials))


@each_method
def test_each_round_is_learned_from_despite_failures(method, no_verdicts):
    def after(sign):
        study = campaign(method, 2)
        first, second, *others = study.ask(8)
        readings = {trial.id: 200 + sign * trial.params["a"] for trial in others}
        study.tell_round({"control": 100, first.id: np.nan, second.id: np.nan, **readings})
        return points(study.ask(64))[:, 0].mean()

    assert after(+1) > after(-1)


@each_method
def test_a_retracted_round_is_unlearned(method, no_verdicts):
    def after(wrong):
        study = campaign(method, 2)
        study.tell_round({"control": 100} | {t.id: wrong * t.id for t in study.ask(8)}, "bad")
        state = study.ask(8) and study.history.memo["state"]
        study.retract("bad")
        study.ask(8)
        return state, study.history.memo["state"]

    (misled, mended), (misled_otherwise, mended_too) = after(50), after(-50)
    assert misled != misled_otherwise
    assert mended == mended_too


@pytest.mark.parametrize("method", [GA(), PSO()])
@pytest.mark.parametrize(("reading", "trials"), [(lambda y: (y, 0.01), 200), (float, 700)])
def test_a_lucky_reading_is_forgotten(method, reading, trials):
    study = Study(CUBE, minimize="loss", method=method, seed=0)
    study.add(dict.fromkeys(CUBE, 0.1), reading(-5.0))
    study.optimize(lambda params: reading(bowl(params)), 30)
    assert study.history.memo["state"]["rows"][0] == 0
    study.optimize(lambda params: reading(bowl(params)), trials)
    assert 0 not in study.history.memo["state"]["rows"]
    assert np.median([bowl(trial.params) for trial in study.trials[-20:]]) < 0.05


@pytest.mark.parametrize("method", [CEM(size=4), GA(size=4), PSO(size=4, inertia=2)])
def test_a_flat_function_causes_no_collapse(method):
    study = Study(CUBE, minimize="loss", method=method, seed=0)
    assert study.optimize(lambda _: 0.1, 2000, until_converged=True) == "n_trials"
    assert points(study.trials[-40:]).std(axis=0).min() > 0.1


@each_method
def test_stops_on_convergence_or_else_starts_again(method):
    study = Study(CUBE, minimize="loss", method=method, seed=0)
    assert study.optimize(bowl, 3000, until_converged=True) == "converged"
    assert best(study) < 1e-6
    stopped = len(study.trials)
    study.optimize(bowl, 1500)
    assert np.median(np.sort([bowl(t.params) for t in study.trials[stopped:]])[-10:]) > 0.3


def test_the_spread_has_a_floor():
    study = Study(CUBE, minimize="loss", method=CEM(min_spread=0.05), seed=0)
    study.optimize(bowl, 600)
    assert 0.04 < points(study.trials[-200:]).std(axis=0).min() < 0.1


def test_no_particle_outruns_the_cap():
    study = Study(CUBE, minimize="loss", method=PSO(size=10, max_speed=0.02, reseed=0), seed=0)
    study.optimize(bowl, 100)
    moves = np.abs(points(study.trials[10:]) - points(study.trials[:-10])).max(axis=1)
    assert np.mean(moves < 0.0201) > 0.9  # one that rests on the best point is seeded again


@each_method
def test_a_corner_is_reached_but_not_served_twice_in_a_batch(method):
    study = Study({"x": Float(0, 1)}, maximize="y", method=method, seed=0)
    for _ in range(8):
        trials = study.ask(12)
        assert sum(trial.params["x"] == 1 for trial in trials) <= 1
        for trial in trials:
            study.tell(trial.id, trial.params["x"])
    assert study.best_trial.params == {"x": 1}


@each_method
def test_starts_from_results_added_from_elsewhere(method):
    study = Study(CUBE, minimize="loss", method=method, seed=0)
    study.add(dict.fromkeys(CUBE, 40.0), -1.0)
    for point in np.random.default_rng(0).random((600, 4)):
        params = dict(zip(CUBE, point.tolist(), strict=True))
        study.add(params, bowl(params))
    assert points(study.ask(50)).mean() > 0.6


def test_ranks_by_guardrail_then_goal_and_distrusts_vague_readings():
    study = Study(CUBE, maximize="rate", guardrails=["delay <= 100"], method="random", seed=0)
    results = [
        {"rate": 9.0, "delay": 130},
        {"rate": 5.0, "delay": 120},
        {"rate": 99.0},
        np.nan,
        {"rate": (0.056, 0.020), "delay": 90},
        {"rate": Rate(5000, 100_000), "delay": 90},
    ]
    for trial, result in zip(study.ask(6), results, strict=True):
        study.tell(trial.id, result)
    assert rank(study.history, range(6)).trials == [6, 5, 2, 3, 1]


@pytest.mark.parametrize(
    "settings",
    [
        {"name": "cem", "elite": 0},
        {"name": "cem", "elite": None},
        {"name": "cem", "covariance": "band"},
        {"name": "ga", "size": 2.5},
        {"name": "ga", "encoding": "gray"},
        {"name": "pso", "inertia": "high"},
    ],
)
def test_a_bad_setting_is_refused_by_name(settings):
    with pytest.raises(TunerError, match=list(settings)[1]):
        Study(CUBE, minimize="loss", method=settings)
