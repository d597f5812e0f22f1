import pickle
import subprocess
import sys

import numpy as np
import optuna
import pytest
from optuna.distributions import FloatDistribution
from optuna.testing import pytest_samplers as suite

from tuners import Choice, Float, Int, Study, TunerError
from tuners.integrations.optuna import Sampler, import_study

optuna.logging.set_verbosity(optuna.logging.ERROR)
SQUARE = {"x": FloatDistribution(0, 1), "y": FloatDistribution(0, 1)}


class TestOptunasOwnSuite(
    suite.BasicSamplerTestCase, suite.RelativeSamplerTestCase, suite.MultiObjectiveSamplerTestCase
):
    @pytest.fixture
    def sampler(self):
        return lambda: Sampler(seed=0)


def new_study(seed=0, **settings):
    return optuna.create_study(sampler=Sampler(seed=seed), **settings)


def bowl(trial):
    return (trial.suggest_float("x", 0, 1) - 0.2) ** 2 + (trial.suggest_float("y", 0, 1) - 0.7) ** 2


def test_it_finds_the_optimum_in_either_direction():
    down, up = new_study(), new_study(direction="maximize")
    down.optimize(bowl, 20)
    up.optimize(lambda trial: -bowl(trial), 20)
    assert down.best_value < 1e-3
    assert [t.params for t in down.trials] == [t.params for t in up.trials]


def test_it_proposes_what_a_plain_study_would():
    adapted = new_study()
    adapted.optimize(bowl, 10)
    plain = Study({"x": Float(0, 1), "y": Float(0, 1)}, minimize="value", seed=0)
    plain.optimize(lambda params: bowl(optuna.trial.FixedTrial(params)), 10)
    assert [t.params for t in adapted.trials] == [t.params for t in plain.trials]


def test_conditional_parameters_are_searched_too():
    def objective(trial):
        if trial.suggest_categorical("model", ["tree", None]) == "tree":
            return 0.3 + trial.suggest_int("depth", 1, 9) / 20
        return np.log10(trial.suggest_float("rate", 1e-5, 1, log=True) / 1e-3) ** 2

    study = new_study()
    study.optimize(objective, 30)
    assert study.best_value < 0.01


def test_constraints_hold_the_search_at_their_edge():
    def objective(trial):
        value = bowl(trial)
        trial.set_constraint("x >= 0.5", 0.5 - trial.params["x"])
        return value

    study = new_study()
    study.optimize(objective, 25)
    assert study.best_params["x"] >= 0.5
    assert study.best_value == pytest.approx(0.09, abs=0.02)


@pytest.mark.parametrize("ending", ["fails", "pruned", "pruned with a report"])
def test_the_search_leaves_a_region_where_trials_do_not_complete(ending):
    def objective(trial):
        value = bowl(trial)
        if trial.params["x"] < 0.4:
            if ending == "pruned with a report":
                trial.report(-5.0, step=0)
            raise RuntimeError if ending == "fails" else optuna.TrialPruned
        return value

    study = new_study()
    study.optimize(objective, 30, catch=RuntimeError)
    assert sum(trial.params["x"] < 0.3 for trial in study.trials[15:]) <= 5
    assert study.best_value < 0.1


def test_running_trials_get_different_points_also_from_samplers_that_share_a_seed():
    storage = optuna.storages.InMemoryStorage()
    first = new_study(storage=storage, study_name="shared")
    first.optimize(bowl, 6)
    second = optuna.load_study(study_name="shared", storage=storage, sampler=Sampler(seed=0))
    points = [list(study.ask(SQUARE).params.values()) for study in [first, second] * 3]
    gaps = [np.linalg.norm(np.subtract(a, b)) for i, a in enumerate(points) for b in points[:i]]
    assert min(gaps) > 1e-3


def test_an_enqueued_trial_is_learned_with_the_values_that_it_ran():
    study = new_study()
    study.optimize(bowl, 2)
    study.enqueue_trial({"x": 0.25})
    study.optimize(bowl, 2)
    done = [t for t in study.sampler._mirror._study.trials if t.state == "done"]
    assert [t.params for t in done] == [t.params for t in study.trials[:3]]


def test_it_works_under_a_hyperband_pruner_and_after_pickling():
    def objective(trial):
        for step in range(4):
            trial.report(bowl(trial) + 1 / (step + 1), step)
            if trial.should_prune():
                raise optuna.TrialPruned
        return bowl(trial)

    study = new_study(pruner=optuna.pruners.HyperbandPruner(1, 4), study_name="brackets")
    study.optimize(objective, 10)
    study = pickle.loads(pickle.dumps(study))
    study.optimize(objective, 15)
    assert study.best_value < 0.01


def test_one_sampler_does_not_mix_up_two_studies_of_one_name():
    sampler, studies = Sampler(seed=0), []
    for _ in range(2):
        studies.append(optuna.create_study(sampler=sampler, study_name="same"))
        studies[-1].optimize(bowl, 7)
    assert [t.params for t in studies[0].trials] == [t.params for t in studies[1].trials]


def test_a_finished_study_is_imported_as_a_warm_start(tmp_path):
    def objective(trial):
        rate = trial.suggest_float("rate", 1e-4, 1, log=True)
        trial.suggest_int("width", 16, 64, step=16)
        trial.suggest_categorical("norm", [None, "batch"])
        trial.set_constraint("memory", -1.0)
        return float("nan") if trial.number == 2 else -(np.log10(rate / 0.01) ** 2)

    source = optuna.create_study(sampler=optuna.samplers.RandomSampler(0), direction="maximize")
    source.optimize(objective, 12)
    source.ask({"unfinished": FloatDistribution(0, 1)})
    import_study(source, tmp_path / "warm.db", seed=0)

    study = Study.open(tmp_path / "warm.db")
    assert study.history.space.parameters == {
        "rate": Float(1e-4, 1, log=True),
        "width": Int(16, 64, step=16),
        "norm": Choice([None, "batch"]),
    }
    assert [t.params for t in study.trials] == [t.params for t in source.trials[:12]]
    assert [t.id for t in study.trials if t.state == "failed"] == [3]
    assert study.best_trial.readings == {"value": source.best_value, "constraint memory": -1.0}
    assert 1e-3 < study.ask().params["rate"] < 0.1


def network(trial):
    loss = trial.suggest_float("rate", 0, 1)
    if trial.suggest_categorical("model", ["net", "tree", "line"]) == "net":
        for layer in range(trial.suggest_int("layers", 1, 3)):
            loss += trial.suggest_float(f"width{layer}", 0, 1)
    elif trial.params["model"] == "tree":
        loss += trial.suggest_int("depth", 1, 100)
    return loss


def test_nested_conditions_are_found_in_the_trials():
    source = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    source.optimize(network, 60)
    study = import_study(source)
    assert {name: each.when for name, each in study.history.space.parameters.items()} == {
        **dict.fromkeys(["rate", "model"]),
        **{name: {"model": ("net",)} for name in ("layers", "width0")},
        "width1": {"layers": (2, 3)},
        "width2": {"layers": (3,)},
        "depth": {"model": ("tree",)},
    }
    assert [t.params for t in study.trials] == [t.params for t in source.trials]


@pytest.mark.parametrize("seed", range(3))
def test_the_mirror_holds_every_value_that_ran_whatever_switches_it_on(seed):
    def objective(trial):
        loss = network(trial)
        return loss + (trial.suggest_float("extra", 0, 1) if trial.params["rate"] > 0.4 else 0)

    study = optuna.create_study(sampler=Sampler(seed, method="random"))
    study.optimize(objective, 41)
    done = [t for t in study.sampler._mirror._study.trials if t.state == "done"]
    assert len(done) == 40
    for ours, theirs in zip(done, study.trials, strict=False):
        assert theirs.params.items() <= ours.params.items()
        assert ours.readings == {"value": theirs.value}


def test_several_objectives_keep_their_directions():
    def objective(trial):
        x, y = trial.suggest_float("x", 0, 1), trial.suggest_float("y", 0, 1)
        return x + y, x - y, (x - 0.5) ** 2

    source = new_study(directions=["minimize", "maximize", "minimize"])
    source.optimize(objective, 14)
    front = import_study(source).pareto_trials
    assert sorted(t.id - 1 for t in front) == [t.number for t in source.best_trials]


@pytest.mark.parametrize(("offset", "state"), [(0, "stopped"), (100, "failed")])
def test_a_pruned_trial_keeps_its_curve_if_reports_are_of_the_goal(offset, state):
    def objective(trial):
        for step in range(3):
            trial.report(bowl(trial) + 0.1 * (2 - step) + offset, step)
            if trial.should_prune():
                raise optuna.TrialPruned
        return bowl(trial)

    source = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    source.optimize(objective, 20)
    pairs = zip(import_study(source).trials, source.trials, strict=True)
    pruned = [pair for pair in pairs if pair[1].state == optuna.trial.TrialState.PRUNED]
    assert pruned
    for ours, theirs in pruned:
        assert (ours.state, ours.readings) == (state, {})
        assert offset or list(ours.curve.values()) == list(theirs.intermediate_values.values())


def test_what_cannot_be_imported_is_refused():
    with pytest.raises(TunerError, match="no finished trial"):
        import_study(optuna.create_study())
    with pytest.raises(TunerError, match="5 objectives"):
        import_study(optuna.create_study(directions=["minimize"] * 5))


def test_without_optuna_the_import_says_how_to_install_it():
    code = "import sys; sys.modules['optuna'] = None; import tuners.integrations.optuna"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert 'pip install ".[optuna]"' in run.stderr
