"""Our search in an Optuna study, and an Optuna study as a warm start."""

import secrets
import threading
from typing import Any

import numpy as np

from tuners import methods
from tuners.checking import whole
from tuners.errors import TunerError, missing_extra
from tuners.space import Space
from tuners.study.study import Location, Study

try:
    import optuna
except ImportError:
    raise missing_extra("tuners.integrations.optuna", "optuna") from None

from optuna.distributions import BaseDistribution
from optuna.trial import FrozenTrial

from tuners.integrations.dimensions import Dimension, Ranges
from tuners.integrations.mirror import Mirror, goals_of


class Sampler(optuna.samplers.BaseSampler):
    """An Optuna sampler for studies of one to four objectives.

    Args:
        seed: Makes the search repeatable.
        method: How to search, as for `Study`.
    """

    def __init__(self, seed: int | None = None, *, method: Any = "auto") -> None:
        self._seed = secrets.randbits(32) if seed is None else whole(seed, "seed", 0)
        self._method = methods.resolve(method)
        self._lock = threading.Lock()
        self._mirror: Mirror | None = None

    def infer_relative_search_space(self, study: optuna.Study, trial: FrozenTrial) -> Ranges:
        with self._lock:
            ranges = self._caught_up(study, trial).ranges
            return {name: each for name, each in ranges.items() if not each.single()}

    def sample_relative(
        self, study: optuna.Study, trial: FrozenTrial, search_space: Ranges
    ) -> dict[str, Any]:
        with self._lock:
            mirror = self._caught_up(study, trial)
            return mirror.propose(trial.number, search_space) if search_space else {}

    def sample_independent(
        self,
        study: optuna.Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        """For a parameter seen for the first time, or one whose range has just changed."""
        goals_of(study)  # too many are refused at the first trial
        dimension = Dimension(param_distribution)
        space = Space({"only": dimension.parameter})
        rng = np.random.default_rng([self._seed, trial.number, *param_name.encode()])
        # A study of our own starts at the centre too.
        point = rng.random(space.dims) if trial.number else np.full(space.dims, 0.5)
        return dimension.theirs(space.decode(point)["only"])

    def __getstate__(self) -> dict[str, Any]:
        return {"seed": self._seed, "method": self._method}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Sampler.__init__(self, **state)

    def _caught_up(self, study: optuna.Study, trial: FrozenTrial) -> Mirror:
        if self._mirror is None or not self._mirror.follows(study, trial):
            # With the trial's number, so that processes that share a seed do not move in step.
            self._mirror = Mirror(study, self._method, self._seed + (trial.number << 32))
        self._mirror.catch_up(study)
        return self._mirror


def import_study(
    source: optuna.Study,
    path: Location | None = None,
    name: str | None = None,
    *,
    method: Any = "auto",
    seed: int | None = None,
) -> Study:
    """A study that has the finished trials of an Optuna study.

    Args:
        source: The Optuna study.
        path: A SQLite file or a PostgreSQL URL to store it at. Without it, it lives in memory.
        name: Its name there, which no other study may have.
        method: How to search, as for `Study`.
        seed: Makes the search repeatable.
    """
    mirror = Mirror(source, method, secrets.randbits(32) if seed is None else seed)
    mirror.catch_up(source, finished_only=True)
    if not mirror.ranges:
        raise TunerError(f"The Optuna study {source.study_name!r} has no finished trial yet.")
    study = mirror.study_over(mirror.ranges)
    if path is None:
        return study
    Study.from_events(study.events, path, name)
    return Study.open(path, name, method=study.method)
