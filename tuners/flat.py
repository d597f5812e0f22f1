"""A study as one flat table."""

import math
from typing import Any

from tuners.history import CONTROL, NO_ROUND, History, Observation
from tuners.readings import summarise
from tuners.space import flatten


def records(history: History) -> tuple[list[str], list[list[Any]]]:
    """A header, and a row for each bucket in each round; a trial with no readings gets one too."""
    observed = [row for row in history.observations if row.readings]
    read = {row.trial for row in observed}
    observed += [Observation(t.id, NO_ROUND, {}) for t in history.trials if t.id not in read]
    names = list(flatten(history.space.decode([0.5] * history.space.dims)))
    parts = [(metric, part) for metric in history.metrics for part in range(3)]
    rows = []
    for trial_id, round_index, readings in sorted(observed, key=lambda row: row[:2]):
        trial = None if trial_id == CONTROL else history.trial(trial_id)
        label = (
            None
            if round_index == NO_ROUND
            else history.rounds[round_index].label or round_index + 1
        )
        params = flatten(history.params(trial_id))
        summaries = {metric: summarise(reading) for metric, reading in readings.items()}
        cells = [summaries[m][part] if m in summaries else math.nan for m, part in parts]
        about = [trial.id, trial.state, trial.note] if trial else ["control", "done", None]
        rows.append(
            [*about, label, *map(params.get, names), *(None if math.isnan(x) else x for x in cells)]
        )
    header = ["trial", "state", "note", "round", *names]
    header += [metric + ("", "_se", "_trials")[part] for metric, part in parts]
    # Errors and counts that nothing has would only be empty columns.
    fixed = len(header) - len(parts)
    kept = [i for i in range(len(header)) if i < fixed or any(row[i] is not None for row in rows)]
    return [header[i] for i in kept], [[row[i] for i in kept] for row in rows]
