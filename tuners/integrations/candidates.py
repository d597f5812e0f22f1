"""The bookkeeping of `SearchCV`: trials as an estimator's settings, and scores as `cv_results_`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.stats import rankdata
from sklearn.base import clone

from tuners.checking import mapping
from tuners.errors import TunerError
from tuners.integrations.distributions import to_range
from tuners.space.parameters import Choice
from tuners.study import Study, asking


@dataclass
class Candidate:
    study: Study
    trial: int
    params: dict[str, Any]
    scores: dict[str, float] = field(default_factory=dict)  # its row of `cv_results_`
    error: Exception | None = None  # if every fit failed


class Subspace:
    """One dict of ranges, and the study that searches it."""

    def __init__(self, given: object, method: Any, seed: int) -> None:
        ranges = mapping(given, "space", "{'C': loguniform(1e-3, 1e3)}")
        self.ranges = {name: to_range(name, each) for name, each in ranges.items()}
        space = {name: each.parameter for name, each in self.ranges.items()}
        space = space or {"defaults": Choice([True])}  # an empty dict is the estimator as it is
        self.study = Study(space, maximize="score", method=method, seed=seed)

    @property
    def untried(self) -> float:
        return max(0, asking.untried(self.study.history, self.study.method))

    def check_names(self, estimator: Any) -> None:
        """A misspelt name is refused at once, and not counted as a failure of every candidate."""
        space = self.study.history.space
        clone(estimator).set_params(
            **clone(self._settings(space.decode([0.5] * space.dims)), safe=False)
        )

    def ask(self, count: int) -> list[Candidate]:
        trials = self.study.ask(int(min(count, self.untried)))
        return [Candidate(self.study, trial.id, self._settings(trial.params)) for trial in trials]

    def tell(self, candidate: Candidate, row: Mapping[str, Any], goal: str) -> None:
        kinds = ("mean_", "std_", "split")
        candidate.scores = {key: value for key, value in row.items() if key.startswith(kinds)}
        # The folds never change, so their spread is no noise between candidates.
        self.study.tell(candidate.trial, row[f"mean_test_{goal}"])

    def fail(self, candidate: Candidate, error: Exception) -> None:
        candidate.error = error
        self.study.fail(candidate.trial, str(error).strip().rpartition("\n")[2])

    def _settings(self, params: Mapping[str, Any]) -> dict[str, Any]:
        return {name: each.value(params[name]) for name, each in self.ranges.items()}


def subspaces(space: object, method: Any, seed: int) -> list[Subspace]:
    given = space if isinstance(space, list | tuple) else [space]
    if not given:
        raise TunerError("space is empty; give a dict of ranges by parameter name.")
    return [Subspace(each, method, seed + index) for index, each in enumerate(given)]


def cv_results(candidates: list[Candidate], error_score: Any) -> dict[str, Any]:
    """The columns that scikit-learn's own searches give. Failed candidates rank last."""
    results: dict[str, Any] = {"params": [candidate.params for candidate in candidates]}
    for name in dict.fromkeys(name for params in results["params"] for name in params):
        results[f"param_{name}"] = _parameter_column(name, results["params"])
    failed = np.array([candidate.error is not None for candidate in candidates])
    for key in candidates[failed.argmin()].scores:
        if key.endswith(("_fit_time", "_score_time")) and key.count("_") == 2:
            missing = 0.0
        else:
            missing = 0 * error_score if key.startswith("std_") and failed.any() else error_score
        results[key] = np.array([candidate.scores.get(key, missing) for candidate in candidates])
        if key.startswith("mean_test_"):
            losses = np.where(failed | np.isnan(results[key]), np.inf, -results[key])
            results[key.replace("mean", "rank", 1)] = rankdata(losses, "min").astype(np.int32)
    return results


def _parameter_column(name: str, settings: list[dict[str, Any]]) -> Any:
    values = {row: params[name] for row, params in enumerate(settings) if name in params}
    numeric = all(isinstance(value, int | float | np.number) for value in values.values())
    dtype = np.array(list(values.values())).dtype if numeric else np.dtype(object)
    column = np.ma.MaskedArray(np.empty(len(settings), dtype), mask=True)
    for row, value in values.items():
        column[row] = value
    return column
