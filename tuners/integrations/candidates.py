"""The bookkeeping of `SearchCV`: candidates, and their scores as `cv_results_`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.stats import rankdata

from tuners.core.history import Trial


@dataclass
class Candidate:
    """One trial's settings, and what became of them."""

    trial: int
    params: dict[str, Any]
    scores: dict[str, float] = field(default_factory=dict)  # its row of `cv_results_`
    error: Exception | str | None = None  # if every fit failed; text, if in an earlier run
    stopped: bool = False

    @classmethod
    def of(cls, trial: Trial, params: dict[str, Any]) -> "Candidate":
        """With the scores that are stored in the trial, where JSON has made NaN into None."""
        stored = trial.attrs.get("scores", {})
        scores = {key: np.nan if score is None else score for key, score in stored.items()}
        error = trial.note if trial.state == "failed" and not scores else None
        return cls(trial.id, params, scores, error, trial.state == "stopped")

    def by_fold(self, goal: str, folds: int) -> list[float]:
        """Its test scores by the scorer `goal`."""
        return [self.scores[f"split{fold}_test_{goal}"] for fold in range(folds)]


def score_row(results: Mapping[str, Any], index: int) -> dict[str, float]:
    """The scores and times of one candidate of a grid search."""
    kinds = ("mean_", "std_", "split")
    return {key: float(column[index]) for key, column in results.items() if key.startswith(kinds)}


def joined(rows: Sequence[Mapping[str, float]], folds: int) -> dict[str, float]:
    """One row from those of single folds. A score's mean is NaN unless all `folds` were run."""
    scores: dict[str, float] = {}
    for name in (key.removeprefix("mean_") for key in rows[0] if key.startswith("mean_")):
        values = [row[f"mean_{name}"] for row in rows]
        if f"split0_{name}" in rows[0]:
            values += [np.nan] * (folds - len(rows))
            scores |= {f"split{fold}_{name}": value for fold, value in enumerate(values)}
        scores |= {f"mean_{name}": float(np.mean(values)), f"std_{name}": float(np.std(values))}
    return scores


def cv_results(candidates: list[Candidate], error_score: Any) -> dict[str, Any]:
    """The columns that scikit-learn's own searches give. Failed and stopped ones rank last."""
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
