"""A study as one flat table."""

import math
from typing import TYPE_CHECKING, Any

from tuners.core.history import CONTROL, NO_ROUND, History, Observation
from tuners.core.readings import summarise
from tuners.space import flatten

if TYPE_CHECKING:
    import pandas as pd

SUFFIXES = ("", "_se", "_trials")  # for the three parts of `summarise`


def records(history: History) -> tuple[list[str], list[list[Any]]]:
    """A header, and a row for each bucket in each round; a trial with no readings gets one too."""
    observed = [row for row in history.observations if row.readings]
    read = {row.trial for row in observed}
    observed += [Observation(t.id, NO_ROUND, {}) for t in history.trials if t.id not in read]
    observed.sort(key=lambda row: (max(row.trial, 0), -row.trial, row.round))
    trials = [history.trial(row.trial) if row.trial != CONTROL else None for row in observed]
    params = [flatten(history.served(row)[0]) for row in observed]

    columns: list[tuple[str, list[Any]]] = [
        (
            "trial",
            [
                (trial.id if trial.id > 0 else trial.bucket) if trial else "control"
                for trial in trials
            ],
        ),
        ("state", [trial.state if trial else "done" for trial in trials]),
        ("note", [trial.note if trial else None for trial in trials]),
        ("round", [round_name(history, row.round) for row in observed]),
    ]
    if history.seats:
        columns.append(("bucket", [trial.bucket if trial else "control" for trial in trials]))
        columns.append(("role", [trial.role if trial else "control" for trial in trials]))
    for name in history.space.flat_names:
        columns.append((name, [each.get(name) for each in params]))
    for metric in history.metrics:
        summaries = [summarise(row.readings.get(metric, math.nan)) for row in observed]
        for part, suffix in enumerate(SUFFIXES):
            cells = [None if math.isnan(each[part]) else each[part] for each in summaries]
            if any(cell is not None for cell in cells):
                columns.append((metric + suffix, cells))
    names, cells_by_column = zip(*columns, strict=True)
    return _distinct(names), [list(row) for row in zip(*cells_by_column, strict=True)]


def to_frame(history: History) -> "pd.DataFrame":
    import pandas as pd

    header, rows = records(history)
    return pd.DataFrame(rows, columns=header)


def round_name(history: History, index: int) -> str | int | None:
    """Its label, or else its number."""
    return None if index == NO_ROUND else history.rounds[index].label or index + 1


def _distinct(names: tuple[str, ...]) -> list[str]:
    """A parameter may be called "round", or share a metric's name: the later one gains a `_`."""
    taken: dict[str, None] = {}
    for name in names:
        while name in taken:
            name += "_"
        taken[name] = None
    return list(taken)
