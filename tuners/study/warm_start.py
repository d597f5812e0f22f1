"""What a new study keeps of earlier ones: their estimates at the parameters that they tried."""

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, TypeAlias

from bayesopt.fitting import even_sample
from tuners.core.goals import Goals
from tuners.core.history import CONTROL, History
from tuners.errors import TunerError
from tuners.models.guides import place
from tuners.models.measure import Measure
from tuners.models.results import served
from tuners.space import Params, Space
from tuners.storage.journal import StoredJournal

MOST_STUDIES = 20
MOST_ARMS = 150  # of each


Summary: TypeAlias = list[tuple[Params, dict[str, float]]]


def warm_starts(
    studies: object, space: Space, goals: Goals, path: Any = None, name: str | None = None
) -> list[Summary]:
    """For each study or path, its arms with their lifts, or without a control their values.

    A study that resumes at `path` keeps what it stored, whatever has become of its sources.
    """
    if not isinstance(studies, Sequence) or isinstance(studies, str):
        studies = [studies]
    if len(studies) > MOST_STUDIES:
        raise TunerError(f"warm_start takes at most {MOST_STUDIES} studies; keep the most alike.")
    if path is not None:
        with suppress(TunerError):  # there is no study there yet
            stored = _history(path, name).definition.warm_start
            if len(stored) == len(studies):
                return stored
    return [
        _summary(_history(each), space, goals, f"warm_start[{i}]") for i, each in enumerate(studies)
    ]


def _history(study: object, name: str | None = None) -> History:
    if isinstance(study, str | os.PathLike):
        from tuners.storage.database import Database  # SQLAlchemy takes long to import

        return StoredJournal(Database(study, name, create=False)).history
    if not isinstance(history := getattr(study, "history", None), History):
        raise TunerError(f"warm_start takes studies or their paths, not {study!r}.")
    return history


def _summary(history: History, space: Space, goals: Goals, what: str) -> Summary:
    if missing := [metric for metric in goals.weights if metric not in history.metrics]:
        raise TunerError(f"{what} has no readings of {missing[0]}, which is this study's goal.")
    ids = [CONTROL] * bool(history.space.control) + served(history)
    shared = space.axes.keys() & history.space.axes.keys()
    ids = [i for i in ids if shared and place(space, history.params(i))]
    if len(ids) < 2:
        raise TunerError(f"{what} has fewer than two results at parameters that this study has.")
    ids = [ids[row] for row in even_sample(len(ids), MOST_ARMS)]
    metrics = [metric for metric in goals.metrics if metric in history.metrics]
    means = {m: Measure.of(history, m).interval(history.points(ids))[0].tolist() for m in metrics}
    return [
        (history.space.copy(history.params(i)), {metric: means[metric][row] for metric in metrics})
        for row, i in enumerate(ids)
    ]
