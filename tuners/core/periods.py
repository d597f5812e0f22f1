"""A round's readings in one place, whether they come from a table or from the study."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from tuners.core.history import CONTROL, NO_ROUND, Cell, History
from tuners.core.readings import Readings, Round, summarise
from tuners.core.records import RoundRecord, Split


class Noisy(NamedTuple):
    """A value and its standard error."""

    mean: float
    error: float


@dataclass
class Period:
    """Readings by the id of the trial that a bucket served, and then by metric."""

    label: str | None
    readings: dict[int, Readings] = field(default_factory=dict)
    users: dict[int, float] = field(default_factory=dict)
    through: str | int | None = None  # for running totals: the last label, or how many periods
    periods: int = 1  # the least that running totals cover
    sizes: dict[tuple[int, str], float] = field(default_factory=dict)  # units behind each reading
    counts: dict[tuple[int, str], float] = field(default_factory=dict)  # only behind plain means
    buckets: dict[int, str] = field(default_factory=dict)  # the name of each that has one
    split: Split | None = None  # as planned for this round
    absent: list[str] = field(default_factory=list)  # buckets of that plan that it has no word of

    def __str__(self) -> str:
        name = "the unlabelled results" if self.label is None else f"round {self.label!r}"
        if isinstance(self.through, int):
            return f"{name} (totals of {self.through} periods)"
        return name + (f" (totals up to {self.through!r})" if self.through else "")

    @property
    def served(self) -> set[int]:
        """The buckets that have readings, or at least a count of their users."""
        return self.readings.keys() | self.users.keys()

    def name(self, bucket: int) -> str:
        """How a message speaks of a bucket."""
        return f"bucket {self.buckets[bucket]!r}" if bucket in self.buckets else bucket_name(bucket)

    def renumbered(self, ids: Mapping[int, int]) -> "Period":
        """The same round, with some of its trials under other ids."""
        return replace(
            self,
            readings={ids.get(b, b): row for b, row in self.readings.items()},
            users={ids.get(b, b): count for b, count in self.users.items()},
            sizes={(ids.get(b, b), metric): n for (b, metric), n in self.sizes.items()},
            counts={(ids.get(b, b), metric): n for (b, metric), n in self.counts.items()},
            buckets={ids.get(b, b): name for b, name in self.buckets.items()},
        )

    def to_round(self) -> Round:
        """What to tell the study."""
        readings = {bucket or "control": row for bucket, row in self.readings.items()}
        users = {bucket or "control": count for bucket, count in self.users.items()}
        return Round(readings, self.label, users, self.through)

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

    def fingerprint(self) -> frozenset[Cell]:
        """Equal for rounds with equal readings, whatever their named buckets served."""
        return frozenset((self.buckets.get(b, b), m, self.readings[b][m]) for b, m in self.cells())

    def cells(self) -> Iterator[tuple[int, str]]:
        """The bucket and metric of each reading."""
        return ((bucket, metric) for bucket, row in self.readings.items() for metric in row)


def stored_periods(history: History) -> list[Period]:
    """The study's rounds in the order they were told, less those that were retracted."""
    periods = [
        Period(record.label, {}, dict(record.users), record.through, record.periods)
        for record in history.rounds
    ]
    for bucket, index, readings in history.observations:
        if index != NO_ROUND and readings:
            periods[index].readings[bucket] = readings
    for period, record in zip(periods, history.rounds, strict=True):
        period.periods = record.through if isinstance(record.through, int) else record.periods
        period.buckets = named_buckets(history, period.served)
        period.split = record.split or history.definition.split
        if period.split and period.users:
            period.absent = _absent(history, period, record)
    return [period for period in periods if period.readings]


def named_buckets(history: History, trials: Iterable[int]) -> dict[int, str]:
    """The name of the bucket of each of these trials that has one."""
    return {each: name for each in trials if each and (name := history.trial(each).bucket)}


def bucket_name(bucket: int) -> str:
    """How a message speaks of the control, or of a trial."""
    return f"trial {bucket}" if bucket else "the control"


def _absent(history: History, period: Period, record: RoundRecord) -> list[str]:
    """A query that groups users by bucket gives no row at all for a bucket that has none."""
    if history.definition.buckets:
        return [f"bucket {n!r}" for n in record.serving if n not in period.buckets.values()]
    asked: Iterable[int] = history.ask_labels.get(history.spelling(period.label or "", "ask"), ())
    if not asked and record is history.rounds[-1]:
        # Trials that wait for a reading belong to the round if the plan only adds up with them.
        shares = (history.share(period.split, t) or 0 for t in {*period.served, *history.pending})
        asked = history.pending if math.isclose(sum(shares), 1) else ()
    unseen = (trial for trial in asked if trial not in period.served)
    return [bucket_name(t) for t in unseen if history.trial(t).state not in ("abandoned", "failed")]
