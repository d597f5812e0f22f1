"""A round's readings in one place, whether they come from a table or from the study."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from tuners.core.history import CONTROL, NO_ROUND, History
from tuners.core.readings import Reading, Readings, Round, summarise


class Noisy(NamedTuple):
    mean: float
    error: float


@dataclass
class Period:
    label: str | None
    readings: dict[int, Readings] = field(default_factory=dict)
    users: dict[int, float] = field(default_factory=dict)
    counts: dict[tuple[int, str], float] = field(default_factory=dict)  # behind each plain mean
    through: str | None = None  # for running totals, the label of the last rows

    def __str__(self) -> str:
        name = "the unlabelled results" if self.label is None else f"round {self.label!r}"
        return name + (f" (totals up to {self.through!r})" if self.through else "")

    def to_round(self) -> Round:
        readings = {bucket or "control": row for bucket, row in self.readings.items()}
        users = {bucket or "control": count for bucket, count in self.users.items()}
        return Round(readings, self.label, users)

    def noisy(self, bucket: int, metric: str) -> Noisy | None:
        """A reading, if there is one and its error is known."""
        mean, error, _ = summarise(self.readings.get(bucket, {}).get(metric, math.nan))
        return Noisy(mean, error) if error > 0 else None

    def lift(self, bucket: int, metric: str) -> Noisy | None:
        """Percent over the round's control, with its error by the delta method."""
        arm, control = self.noisy(bucket, metric), self.noisy(CONTROL, metric)
        if not (bucket and arm and control) or abs(control.mean) <= 2 * control.error:
            return None
        error = math.hypot(arm.error, arm.mean / control.mean * control.error)
        lift = Noisy(*(100 * x / abs(control.mean) for x in (arm.mean - control.mean, error)))
        return lift if 0 < lift.error < math.inf else None

    def fingerprint(self) -> frozenset[tuple[int, str, Reading]]:
        """Equal for rounds with equal readings."""
        return frozenset((b, metric, self.readings[b][metric]) for b, metric in self.cells())

    def cells(self) -> Iterator[tuple[int, str]]:
        return ((bucket, metric) for bucket, row in self.readings.items() for metric in row)


def stored_periods(history: History) -> list[Period]:
    """The study's rounds in the order they were told, less those that were retracted."""
    periods = [Period(record.label, users=dict(record.users)) for record in history.rounds]
    for bucket, index, readings in history.observations:
        if index != NO_ROUND and readings:
            periods[index].readings[bucket] = readings
    return [period for period in periods if period.readings]


def bucket_name(bucket: int) -> str:
    return f"trial {bucket}" if bucket else "the control"
