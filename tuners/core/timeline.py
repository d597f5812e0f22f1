"""Where each round lies in time."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bayesopt.arrays import Array
from tuners.core.labels import Moment, identity, is_ambiguous, moment
from tuners.core.records import RoundRecord


class Timeline(NamedTuple):
    """By round index, in days. If `dated`, `starts % 7` is 0 on Monday at 00:00."""

    starts: Array
    lengths: Array
    dated: bool


def place(rounds: Sequence[RoundRecord], asks: Sequence[str], period: float) -> Timeline:
    """By their dates if all have one, and else one after another. `asks` are labels, in order."""
    moments = [when for record in rounds if (when := moment(record.label))]
    if moments and len(moments) == len(rounds):
        return _by_date(rounds, moments, period)
    positions = {identity(label): position for position, label in enumerate(asks)}

    def asked(label: str | int | None) -> int | None:
        return positions.get(identity(label)) if isinstance(label, str) else None

    def periods(record: RoundRecord) -> int:
        first, last = asked(record.label), asked(record.through)
        if isinstance(record.through, int):
            return record.through
        return record.periods if first is None or last is None else max(last - first + 1, 1)

    def turn(index: int) -> float:
        position = asked(rounds[index].label)
        return rounds[index].asks - 0.5 if position is None else position

    order = list(range(len(rounds)))
    if not (moments or any(is_ambiguous(record.label) for record in rounds)):
        order.sort(key=turn)
    lengths = period * np.array([periods(record) for record in rounds], dtype=float)
    starts = np.empty(len(rounds))
    starts[order] = np.cumsum(lengths[order]) - lengths[order]
    return Timeline(starts, lengths, False)


def _by_date(rounds: Sequence[RoundRecord], moments: list[Moment], period: float) -> Timeline:
    whole_days = all(when.clock.is_integer() for when in moments)
    zone = min(moments).clock - min(moments).instant

    def start(when: Moment) -> float:
        # Local midnights stay a day apart when the clocks change.
        return when.clock if whole_days else when.instant + zone

    starts = np.array([start(when) for when in moments])
    gap = np.diff(np.unique(starts)).min(initial=math.inf)
    step = period if gap > period * (1 - 1e-6) else float(gap)

    def length(record: RoundRecord, first: Moment) -> float:
        own = first.days or step
        if isinstance(record.through, int):
            return record.through * own
        if last := moment(record.through):
            return max(start(last) + (last.days or step) - start(first), own)
        return record.periods * own

    return Timeline(starts, np.array(list(map(length, rounds, moments))), True)
