import pickle
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import sklearn
from joblib import parallel_config
from scipy import stats
from sklearn.base import clone, is_classifier
from sklearn.datasets import make_classification, make_regression
from sklearn.decomposition import PCA
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import Lasso, Ridge, RidgeClassifier
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    cross_val_score,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from tuners import Choice, Float, Int, TunerError
from tuners.integrations.distributions import to_range
from tuners.integrations.sklearn import SearchCV

X, y = make_regression(60, 20, n_informative=4, noise=20, random_state=0)
FEATURES, CLASSES = make_classification(60, 5, random_state=0)
ALPHA = {"alpha": stats.loguniform(1e-3, 1e3)}


def search(estimator=None, space=ALPHA, **settings):
    settings = {"n_trials": 4, "cv": 2, "random_state": 0} | settings
    return SearchCV(Ridge() if estimator is None else estimator, space, **settings)


def assert_scores_as_a_grid_search(found, *data, **params):
    shared = {key: getattr(found, key) for key in ("cv", "scoring", "refit", "return_train_score")}
    grid = [{name: [x] for name, x in each.items()} for each in found.cv_results_["params"]]
    theirs = GridSearchCV(found.estimator, grid, **shared).fit(*data, **params)
    assert found.cv_results_.keys() == theirs.cv_results_.keys()
    for key, column in theirs.cv_results_.items():
        if not key.endswith("_time"):
            np.testing.assert_array_equal(found.cv_results_[key], column)
    assert (found.best_index_, found.best_score_) == (theirs.best_index_, theirs.best_score_)
    np.testing.assert_array_equal(found.predict(data[0]), theirs.predict(data[0]))
    assert found.score(*data) == theirs.score(*data)


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [
        search(Ridge(), {"alpha": Float(0.1, 1)}, n_trials=1),
        search(GaussianNB(), {"var_smoothing": Float(1e-9, 1e-8)}, n_trials=1),
    ]
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_it_matches_a_fine_grid_in_few_trials():
    found = search(Lasso(), n_trials=12).fit(X, y)
    grid = GridSearchCV(Lasso(), {"alpha": np.geomspace(0.1, 100, 30)}, cv=2).fit(X, y)
    assert found.best_score_ > grid.best_score_ - 1e-3
    assert found.study_.best_trial.params == found.best_params_


def test_several_scorers_groups_and_weights():
    scoring = {"error": "neg_mean_absolute_error", "r2": "r2"}
    found = search(scoring=scoring, refit="r2", cv=GroupKFold(3), return_train_score=True)
    params = {"groups": np.arange(60) % 6, "sample_weight": np.linspace(0.1, 2, 60)}
    assert_scores_as_a_grid_search(found.fit(X, y, **params), X, y, **params)
    assert found.study_.best_trial.readings["score"] == found.best_score_


def test_routed_metadata():
    with sklearn.config_context(enable_metadata_routing=True):
        ridge = Ridge().set_fit_request(sample_weight="w").set_score_request(sample_weight=False)
        params = {"groups": np.arange(60) % 6, "w": np.linspace(0.1, 2, 60)}
        found = search(ridge, cv=GroupKFold(2)).fit(X, y, **params)
        assert_scores_as_a_grid_search(found, X, y, **params)


def test_weights_are_routed_to_a_search_that_transforms():
    weights = np.linspace(0.1, 2, 60)
    with sklearn.config_context(enable_metadata_routing=True):
        scaler = StandardScaler().set_fit_request(sample_weight=True)
        found = SearchCV(scaler, {"with_std": [True, False]}, cv=2, scoring=lambda *_: 0.0)
        ridge = Ridge().set_fit_request(sample_weight=False)
        Pipeline([("scale", found), ("model", ridge)]).fit(X, y, sample_weight=weights)
    assert found.best_estimator_.mean_ == pytest.approx(np.average(X, axis=0, weights=weights))


def test_a_pipeline_whose_steps_are_chosen_from_several_spaces():
    pipeline = Pipeline([("scale", StandardScaler()), ("model", Ridge())])
    spaces = [
        {"scale": ["passthrough", PCA(3)], "model__alpha": [1.0]},
        {"model": [Lasso()], "model__alpha": (0.1, 10.0, "log-uniform")},
    ]
    frame = pd.DataFrame(X).add_prefix("f")
    found = search(pipeline, spaces, n_trials=6).fit(frame, y)
    assert found.cv_results_["param_model"].mask.sum() in (1, 2)  # the first space has two points
    assert list(found.feature_names_in_) == list(frame)
    assert not hasattr(spaces[1]["model"][0], "coef_")
    assert_scores_as_a_grid_search(found, frame, y)


def test_families_are_conditions_of_one_study_and_share_equal_ranges():
    pipeline = Pipeline([("pca", PCA()), ("model", Ridge())])
    shared = {"pca__n_components": [5, 10, 20]}
    spaces = [
        {"model": [Ridge()], "model__alpha": Float(1e5, 1e6)} | shared,
        {"model": [Lasso()], "model__alpha": Float(0.1, 10)} | shared,
    ]
    found = search(pipeline, spaces, n_trials=24).fit(X, y)
    parameters = found.study_.history.space.parameters
    assert parameters["pca__n_components"].when is None
    assert parameters["model__alpha (family 1)"].when == {"(family)": (1,)}
    assert sum(isinstance(each["model"], Lasso) for each in found.cv_results_["params"]) > 14


def test_a_range_may_depend_on_the_values_of_a_list():
    space = {"degree": [2, 3, 4], "coef0": Float(0, 1, when={"degree": [2]})}
    found = search(SVC(kernel="poly"), space, n_trials=8).fit(FEATURES, CLASSES)
    pairs = {(each["degree"], "coef0" in each) for each in found.cv_results_["params"]}
    assert (2, True) in pairs
    assert pairs <= {(2, True), (3, False), (4, False)}


class Counted(Ridge):
    fits, breaks_at = 0, None

    def fit(self, X, y):
        Counted.fits += 1
        if Counted.fits == Counted.breaks_at:
            raise KeyboardInterrupt
        return super().fit(X, y)


@pytest.fixture
def counted():
    Counted.fits, Counted.breaks_at = 0, None
    return Counted()


def test_an_interrupted_search_resumes_as_if_it_had_never_stopped(counted, tmp_path):
    Counted.breaks_at = 8
    stored = search(counted, n_trials=6, path=tmp_path / "search.db", refit=False)
    with pytest.raises(KeyboardInterrupt):
        stored.fit(X, y)
    resumed = clone(stored).fit(X, y)
    assert Counted.fits == 8 + 1 + 3 * 2
    for found in (resumed, clone(stored).fit(X, y)):
        whole = search(n_trials=6).fit(X, y)
        assert found.cv_results_.keys() == whole.cv_results_.keys()
        for key in ("params", "mean_test_score", "split1_test_score", "rank_test_score"):
            np.testing.assert_array_equal(found.cv_results_[key], whole.cv_results_[key])


def test_a_path_never_lends_scores_to_other_data_or_other_values(tmp_path):
    path = tmp_path / "search.db"
    for values, rows in [([1.0, 2.0, 3.0], 60), ([1.0, 2.0, 3.0], 40), ([1.0, 2.0, 99.0], 40)]:
        found = search(space={"alpha": values}, path=path).fit(X[:rows], y[:rows])
        assert_scores_as_a_grid_search(found, X[:rows], y[:rows])
    with pytest.raises(TunerError, match="picklable"):
        search(path=path, scoring=lambda *_: 0.0).fit(X, y)


def test_stopping_saves_fits_and_keeps_the_winner(counted, tmp_path):
    settings = {"space": {"alpha": Float(1e-2, 1e4, log=True)}, "method": "random", "cv": 5}
    whole = search(n_trials=20, **settings).fit(X, y)
    found = search(counted, n_trials=20, stop_early=True, path=tmp_path / "s.db", **settings)
    results = found.fit(X, y).cv_results_
    assert Counted.fits < 85
    assert (found.best_params_, found.best_score_) == (whole.best_params_, whole.best_score_)
    stopped = np.array([trial.state == "stopped" for trial in found.study_.trials])
    assert np.array_equal(np.isnan(results["mean_test_score"]), stopped)
    assert results.keys() == whole.cv_results_.keys()
    assert np.array_equal(results["split0_test_score"], whole.cv_results_["split0_test_score"])
    again = clone(found).fit(X, y).cv_results_
    np.testing.assert_array_equal(again["mean_test_score"], results["mean_test_score"])


def test_every_candidate_sees_the_same_folds():
    shuffled = KFold(2, shuffle=True, random_state=np.random.RandomState(0))
    found = search(space={"random_state": Int(0, 99)}, cv=shuffled).fit(X, y)
    assert len(set(found.cv_results_["split0_test_score"])) == 1


@pytest.mark.parametrize("error_score", [np.nan, 5.0])
def test_a_failing_candidate_does_not_end_the_search(error_score):
    with pytest.warns(FitFailedWarning, match="1 of 3 candidates"):
        found = search(space={"alpha": [-1.0, 1.0, 2.0]}, error_score=error_score).fit(X, y)
    failed = list(found.cv_results_["param_alpha"]).index(-1)
    np.testing.assert_equal(found.cv_results_["mean_test_score"][failed], error_score)
    assert found.cv_results_["rank_test_score"][failed] == 3
    assert found.best_params_["alpha"] > 0


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"space": {"alpha": [-1.0, -2.0]}}, "(?s)All 2 candidates failed.*'alpha' parameter"),
        ({"space": {"alpha": [-1.0]}, "error_score": "raise"}, "^The 'alpha' parameter"),
        ({"space": {"alhpa": [1.0]}}, "^Invalid parameter 'alhpa'"),
        ({"space": {"alpha": 1.0}}, "'alpha': cannot search"),
        ({"space": {"alpha": []}}, "'alpha'.*at least one"),
        ({"space": {"alpha": stats.loguniform}}, "its arguments"),
        ({"scoring": ["r2", "explained_variance"]}, "refit"),
        ({"scoring": "r3"}, "scoring"),
        ({"refit": lambda results: 99}, "index"),
    ],
)
def test_mistakes_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        search(**settings).fit(X, y)


def test_refit_may_be_off_or_a_function():
    off = search(refit=False).fit(X, y)
    assert "alpha" in off.best_params_
    assert not hasattr(off, "predict")
    chosen = search(refit=lambda results: results["param_alpha"].argmax()).fit(X, y)
    assert chosen.best_estimator_.alpha == chosen.cv_results_["param_alpha"].max()


def test_nested_cross_validation_with_a_precomputed_kernel():
    inner = search(SVC(kernel="precomputed"), {"C": Float(0.1, 10, log=True)}, n_trials=2)
    assert is_classifier(inner)
    assert cross_val_score(inner, FEATURES @ FEATURES.T, CLASSES, cv=2).mean() > 0.7


def test_a_seed_repeats_and_a_fitted_search_pickles():
    first = search(RidgeClassifier(), n_iter=5).fit(FEATURES, CLASSES)
    second = pickle.loads(pickle.dumps(clone(first).fit(FEATURES, CLASSES)))
    assert first.cv_results_["params"] == second.cv_results_["params"]
    assert len(second.study_.trials) == 5


def test_spare_jobs_take_more_candidates_at_once():
    with parallel_config(backend="threading"):
        found = search(n_jobs=4, n_trials=5).fit(X, y)
    assert [len(e["trials"]) for e in found.study_.events if e["type"] == "ask"] == [2, 2, 1]


@pytest.mark.parametrize(
    ("given", "parameter"),
    [
        (stats.uniform(2, 3), Float(2, 5)),
        (stats.loguniform(1e-9, 1e-3), Float(1e-9, 1e-3, log=True)),
        (stats.randint(2, 10), Int(2, 9)),
        (range(10, 0, -3), Int(1, 10, step=3)),
        ((1, 8), Int(1, 8)),
        ([1, 8], Choice([1, 8])),
        ((True, False), Choice([True, False])),
        ([0.5, 1.0, 1], Choice([0.5, 1.0, 1])),
        (SimpleNamespace(low=1, high=9, prior="log-uniform"), Float(1, 9, log=True)),
        (SimpleNamespace(categories=("a", "b"), prior=None), Choice(["a", "b"])),
    ],
)
def test_ranges(given, parameter):
    assert to_range("x", given).parameter == parameter


def test_other_distributions_go_by_quantile_and_numbers_by_rank():
    assert to_range("x", stats.expon(scale=2)).value(0.5) == pytest.approx(2 * np.log(2))
    assert type(to_range("x", stats.poisson(4)).value(0.5)) is int
    assert to_range("x", np.array([10.0, 0.1, 1.0])).value(2) == 10
    with pytest.raises(TunerError, match="'x'"):
        to_range("x", "linear")
