"""Platforms count variations from 1 in each experiment, so those need not be our trials."""

import math
from collections import defaultdict
from collections.abc import Sequence

from tuners.ab.names import SPELLINGS, Standing
from tuners.ab.rows import Sheet
from tuners.core.periods import Period
from tuners.tables import key


def holds_ids(sheet: Sheet) -> bool:
    """Whether the column of buckets says, or the user has said, that it holds trials' ids."""
    title, standing, _ = sheet.layout.trial
    is_declared = standing == Standing.MAPPED and key(title) in SPELLINGS
    return is_declared or key(title) in ("trial", "trial_id")


def renumbering(sheet: Sheet, periods: list[Period], news: list[Period]) -> str | None:
    """The doubt, if the numbers in a new round could also count the trials of a later ask."""
    history, names = sheet.history, sheet.names
    texts = sheet.table.codes(sheet.layout.trial.title)[1]
    bare = {names.bucket(text) for text in texts if names.is_bare_number(text)}
    numbers = {bucket for period in periods for bucket in period.served if bucket in bare}
    if not numbers:
        return None
    batches, spent = _batches(sheet, numbers), numbers - history.pending.keys()
    for period in news:
        trials, index = numbers & period.served, history.round_labels.get(str(period.label))
        if not trials or (index is not None and any(history.readings(t, index) for t in trials)):
            continue
        if asked := history.ask_labels.get(history.spelling(str(period.label), "ask")):
            fits = len(asked) >= max(numbers) and asked[0] > min(trials)
            later: Sequence[int] = asked if fits else ()
        else:
            first = min(trials & spent, default=math.inf)
            later = next((ids for ids in reversed(batches) if ids[0] > first), ())
        if later:
            options = " ".join(f"--column {later[n - 1]}={n}" for n in sorted(trials))
            return (
                f"{sheet.table.name} names trials {min(trials)} to {max(trials)} in {period}, "
                f"while a later ask starts at {later[0]}. If it numbers its variations afresh, "
                f"tell it with {options} (columns=)."
            )
        spent |= trials
    return None


def _batches(sheet: Sheet, numbers: set[int]) -> list[list[int]]:
    """The sets of trials that these numbers could be counting from 1."""
    waiting = sorted(sheet.history.pending)
    if len(numbers) <= max(numbers) / 2:
        return []
    if holds_ids(sheet):
        return [waiting] if len(waiting) == max(numbers) else []
    asks: dict[object, list[int]] = defaultdict(list)
    for trial in sheet.history.trials:
        if trial.state != "abandoned":
            asks[trial.label, trial.asked_at].append(trial.id)
    return [ids for ids in (waiting, *asks.values()) if len(ids) >= max(numbers)]
