"""`SearchCV`: scikit-learn's model search, with candidates chosen by a study.

    search = SearchCV(SVC(), {"C": loguniform(1e-3, 1e3)}, n_trials=30).fit(X, y)

Each batch of candidates is scored by a `GridSearchCV` over the same folds, so scorers, sample
weights and parallelism behave as in scikit-learn while only its public interface is used.
"""

import os
import time
import warnings
from collections.abc import Callable, Mapping
from copy import deepcopy
from numbers import Integral
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from sklearn import get_config
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection import GridSearchCV, check_cv
from sklearn.utils import check_random_state, get_tags, indexable
from sklearn.utils.metadata_routing import process_routing
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from tuners.checking import whole
from tuners.errors import TunerError
from tuners.integrations.candidates import Candidate, cv_results
from tuners.integrations.families import Families, fingerprint
from tuners.integrations.following import FollowingStudy
from tuners.integrations.scoring import Scoring
from tuners.methods import describe, resolve


def _offers(method: str) -> Callable[["SearchCV"], bool]:
    def check(search: "SearchCV") -> bool:
        if not search.refit:
            raise AttributeError(f"{method} needs refit=True; or fit a model with best_params_.")
        return hasattr(getattr(search, "best_estimator_", search.estimator), method)

    return check


def _delegated(method: str) -> Any:
    def call(self: "SearchCV", X: Any) -> Any:
        check_is_fitted(self)
        return getattr(self.best_estimator_, method)(X)

    call.__name__, call.__doc__ = method, f"`{method}` of the best estimator."
    return available_if(_offers(method))(call)


class SearchCV(MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """Stands in for `RandomizedSearchCV` and `BayesSearchCV`, whose arguments mean the same here.

    Args:
        estimator: The estimator or pipeline to tune.
        space: Lists, SciPy distributions, or `Float`, `Int` and `Choice`, by parameter name. In a
            list of such dicts, the search also chooses among the dicts.
        n_trials: How many candidates to score, counting those of an earlier run at `path`.
        n_iter: Another name for `n_trials`.
        method: How to search, as for `Study`.
        path: A SQLite file or a PostgreSQL URL that keeps each score. A later fit of the same
            estimator, space, data, folds and scorers carries on from there.
        stop_early: Skip the remaining folds of a candidate that is clearly behind the best.
        scoring: A scorer or several, as in scikit-learn.
        refit: Whether to fit the best candidate on all the data. With several scorers, it names
            the one that the search maximises.
        cv: The folds, as in scikit-learn. They are made once, for all candidates.
        n_jobs: How many fits run side by side.
        pre_dispatch: How many fits are queued at once.
        verbose: Print each candidate's score.
        random_state: Makes the search repeatable.
        error_score: The score of a candidate that cannot be fitted, or "raise".
        return_train_score: Also put the scores on the training folds in `cv_results_`.

    After `fit`, `study_` is the study that chose the candidates.
    """

    def __init__(
        self,
        estimator: Any,
        space: Any,
        *,
        n_trials: int = 50,
        n_iter: int | None = None,
        method: Any = "auto",
        path: str | os.PathLike[str] | None = None,
        stop_early: bool = False,
        scoring: Any = None,
        refit: Any = True,
        cv: Any = None,
        n_jobs: int | None = None,
        pre_dispatch: Any = "2*n_jobs",
        verbose: int = 0,
        random_state: Any = None,
        error_score: Any = np.nan,
        return_train_score: bool = False,
    ) -> None:
        self.estimator = estimator
        self.space = space
        self.n_trials = n_trials
        self.n_iter = n_iter
        self.method = method
        self.path = path
        self.stop_early = stop_early
        self.scoring = scoring
        self.refit = refit
        self.cv = cv
        self.n_jobs = n_jobs
        self.pre_dispatch = pre_dispatch
        self.verbose = verbose
        self.random_state = random_state
        self.error_score = error_score
        self.return_train_score = return_train_score

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Run the search.

        Args:
            X: The training data.
            y: Its targets.
            **params: `groups` and the estimator's fit parameters, or else routed metadata.
        """
        if y is None and get_tags(self).target_tags.required:
            raise TunerError("The estimator requires y to be passed, but the target y is None.")
        X, y = indexable(X, y)
        for_split, for_scoring, for_refit = self._route(params)
        splitter = check_cv(self.cv, y, classifier=is_classifier(self.estimator))
        folds = list(splitter.split(X, y, **for_split))  # once, or a shuffle would differ each time
        self.n_splits_ = len(folds)
        self._choose(self._search(X, y, folds, for_scoring))
        if self.refit:
            start = time.perf_counter()
            settings = clone(self.best_params_, safe=False)  # they may be estimators themselves
            self.best_estimator_ = clone(self.estimator).set_params(**settings)
            self.best_estimator_.fit(*([X] if y is None else [X, y]), **for_refit)
            self.refit_time_ = time.perf_counter() - start
        return self

    def score(self, X: Any, y: Any = None, **params: Any) -> Any:
        """The best estimator's score, by the scorer that the search maximised."""
        _offers("score")(self)
        check_is_fitted(self)
        routed = process_routing(self, "score", **params).scorer.score if params else {}
        scorer = self.scorer_[self._goal] if isinstance(self.scorer_, dict) else self.scorer_
        score = scorer(self.best_estimator_, X, y, **routed)
        return score[self._goal] if isinstance(score, Mapping) else score

    @available_if(_offers("transform"))  # type: ignore[untyped-decorator]
    def fit_transform(self, X: Any, y: Any = None, **params: Any) -> Any:
        return self.fit(X, y, **params).transform(X)

    predict = _delegated("predict")
    predict_proba = _delegated("predict_proba")
    predict_log_proba = _delegated("predict_log_proba")
    decision_function = _delegated("decision_function")
    score_samples = _delegated("score_samples")
    transform = _delegated("transform")
    inverse_transform = _delegated("inverse_transform")

    classes_ = property(lambda self: self.best_estimator_.classes_)
    n_features_in_ = property(lambda self: self.best_estimator_.n_features_in_)
    feature_names_in_ = property(lambda self: self.best_estimator_.feature_names_in_)

    def get_metadata_routing(self) -> Any:
        """As for `GridSearchCV`, with `fit_transform` routed as `fit` is."""
        router = self._grid({}, self.cv).get_metadata_routing()
        for _, route in router:  # older releases of scikit-learn do not infer it
            for pair in [pair for pair in route.mapping if pair.caller == "fit"]:
                route.mapping.add(caller="fit_transform", callee=pair.callee)
        return router

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "best_estimator_" if self.refit else "cv_results_")

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), deepcopy(get_tags(self.estimator))
        for kind in ("input", "target", "classifier", "regressor", "transformer"):
            setattr(tags, f"{kind}_tags", getattr(inner, f"{kind}_tags"))
        tags.estimator_type = inner.estimator_type
        return tags

    def _grid(self, grid: Any, cv: Any) -> Any:
        shared = ("scoring", "n_jobs", "pre_dispatch", "error_score", "return_train_score")
        settings = {name: getattr(self, name) for name in shared}
        return GridSearchCV(self.estimator, grid, cv=cv, refit=False, **settings)

    def _route(self, params: dict[str, Any]) -> tuple[Any, Any, Any]:
        """The parameters for the splitter, for cross-validation, and for the last fit."""
        if not get_config()["enable_metadata_routing"]:
            rest = {name: value for name, value in params.items() if name != "groups"}
            return {"groups": params.get("groups")}, rest, rest
        routed = process_routing(self, "fit", **params)
        wanted = self._grid({}, None).get_metadata_routing().consumes("fit", params)
        return routed.splitter.split, {name: params[name] for name in wanted}, routed.estimator.fit

    def _search(self, X: Any, y: Any, folds: list[Any], params: dict[str, Any]) -> list[Candidate]:
        total = whole(self.n_trials if self.n_iter is None else self.n_iter, "n_trials", 1)
        families = Families(self.space)
        families.check_names(self.estimator)
        self.study_ = self._study(families, X, y, folds, params)
        scoring = Scoring(
            self, families, folds, lambda grid, cv: self._grid(grid, cv).fit(X, y, **params)
        )
        candidates = scoring.run(total, effective_n_jobs(self.n_jobs))
        if scoring.grid is not None:
            self.scorer_, self.multimetric_ = scoring.grid.scorer_, scoring.grid.multimetric_
            self._goal = scoring.goal
        return candidates

    def _study(self, families: Families, *data: Any) -> FollowingStudy:
        """At a `path`, it is named after all that its scores depend on. So a fit to other data, as
        in nested cross-validation, never takes them for its own."""
        name, seed = None, int(check_random_state(self.random_state).randint(2**31 - 1))
        if self.path is not None:
            goal = self.refit if isinstance(self.refit, str) else None
            settings = self.scoring, goal, self.error_score, self.return_train_score
            search = describe(resolve(self.method)), self.stop_early, families.meaning
            seeding = self.random_state if isinstance(self.random_state, Integral) else None
            name = f"search-{fingerprint(clone(self.estimator), settings, search, seeding, data)}"
        return FollowingStudy(
            families.space,
            maximize="score",
            method=self.method,
            path=self.path,
            name=name,
            seed=None if name and not isinstance(self.random_state, Integral) else seed,
            steps=self.n_splits_ if self.stop_early else None,
        )

    def _choose(self, candidates: list[Candidate]) -> None:
        if errors := [candidate.error for candidate in candidates if candidate.error]:
            last = f"The last error: {errors[-1]}"
            if len(errors) == len(candidates):
                cause = errors[-1] if isinstance(errors[-1], Exception) else None
                raise TunerError(f"All {len(errors)} candidates failed. {last}") from cause
            summary = f"{len(errors)} of {len(candidates)} candidates failed. {last}"
            warnings.warn(summary, FitFailedWarning, stacklevel=3)
        self.cv_results_ = results = cv_results(candidates, self.error_score)
        best = int(results[f"rank_test_{self._goal}"].argmin())
        if callable(self.refit):
            best = self.refit(results)
            if not (isinstance(best, Integral) and 0 <= int(best) < len(candidates)):
                raise TunerError(f"refit must return a candidate's index, not {best!r}.")
        elif self.multimetric_ and not self.refit:
            return  # as in scikit-learn: with several scorers and none named, nothing is best
        else:
            self.best_score_ = results[f"mean_test_{self._goal}"][best]
        self.best_index_, self.best_params_ = best, results["params"][best]
