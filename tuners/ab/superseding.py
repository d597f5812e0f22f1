"""Running totals of users who come back. They cannot be split into days, so the last one stands."""

import math
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from tuners.ab.growth import (
    by_seat,
    growth,
    growth_of_newcomers,
    is_counted,
    reading_size,
    split_changed,
)
from tuners.ab.rows import Sheet, time_order
from tuners.core.history import CONTROL, History
from tuners.core.labels import moment
from tuners.core.periods import Period
from tuners.core.readings import Readings
from tuners.errors import TunerError

RESTART = 0.8  # totals that fall below this share of those before have begun again
SLACK = 1.25  # how much larger than expected a fresh count may be

_OLDER = (
    "The study has later or larger totals of the same buckets. To go back to these, pass "
    "--replace (replace=True); if the count was restarted, --force (force=True)."
)
_RESTART = (
    "Restart the count when the buckets or their shares change, or if the totals are of separate "
    "events, use --cumulative subtract. To use them anyway, pass force=True (--force)."
)


class Latest(NamedTuple):
    """Totals to tell, and whether they are later than the study's for the same round."""

    period: Period
    supersedes: bool = False


def latest(
    sheet: Sheet, periods: list[Period], stored: list[Period], *, replace: bool, force: bool
) -> list[Latest]:
    """One round for each set of buckets: its last totals, under its first label.

    `replace` takes totals that are older than the study's, and `force` a count that began again.
    """
    history, runs = sheet.history, [[periods[0]]]
    for period in periods[1:]:
        same = _continuing(history, runs[-1][-1], period)
        if same and not growth(runs[-1][-1], same) < RESTART:
            runs[-1].append(same)
        else:
            runs.append([period])
    told: list[Latest] = []
    for run in runs:
        kept = _kept(history, run, stored, is_first=not told, restart=force)
        before = told[-1].period if told else stored[-1] if stored else None
        if kept:
            run = [_continuing(history, kept, period) or period for period in run]
            told.append(_extended(sheet, kept, run, replace))
        else:
            told.append(Latest(_merged(_start(history, run), run)))
        if not force:
            _require_one_split(history, told[-1], [kept, *run] if kept else run)
            if before and not kept and history.round(run[0].label) is None:
                _require_fresh_count(history, before, _merged(_start(history, run), run[:1]))
    return told


def _continuing(history: History, earlier: Period, later: Period) -> Period | None:
    """The later totals under the earlier ones' ids, if every bucket serves what it did."""
    if earlier.served == later.served:
        return later

    def arms(period: Period) -> dict[object, int]:
        trials = period.served - {CONTROL}
        return {(period.buckets.get(t), history.space.key(history.params(t))): t for t in trials}

    old, new = arms(earlier), arms(later)
    renumbered = later.renumbered({new[arm]: old[arm] for arm in old.keys() & new.keys()})
    return renumbered if renumbered.served == earlier.served else None


def _kept(
    history: History, run: list[Period], stored: list[Period], *, is_first: bool, restart: bool
) -> Period | None:
    """The study's round that a run of totals belongs to."""
    same = {p.label: (p, first) for p in stored if (first := _continuing(history, p, run[0]))}
    for label in (run[0].label, _start(history, run)):
        if label in same:
            return same[label][0]
    if not (same and is_first):
        return None
    kept, first = list(same.values())[-1]
    return None if restart and growth(kept, first) < RESTART else kept


def _start(history: History, run: list[Period]) -> str | None:
    """The date of the trials' ask, if they were served from then on without a reading."""
    trials = [history.trial(bucket) for bucket in run[0].readings if bucket > 0]
    asks = {trial.label for trial in trials}
    if len(asks) == 1 and not any(trial.readings for trial in trials):
        ask = asks.pop()
        asked, first = moment(ask), moment(run[0].label)
        if asked and first and asked.instant < first.instant and not history.round(ask):
            return ask
    return run[0].label


def _merged(label: str | None, run: list[Period], kept: Period | None = None) -> Period:
    """The last totals of each metric, as the round `label`."""
    readings: dict[int, Readings] = {}
    sizes: dict[tuple[int, str], float] = {}
    for period in run:
        sizes |= period.sizes
        for bucket, row in period.readings.items():
            readings[bucket] = readings.get(bucket, {}) | row
    last, periods = run[-1].label, len(run)
    if kept and run[0].label != label:
        periods = max(periods, kept.periods + (last != kept.through))
    # The study counts one more period for each new label, unless the labels are dates.
    is_next = periods <= (kept.periods if kept else 1) + 1
    is_label = moment(last) or (is_next and not (kept and isinstance(kept.through, int)))
    through = None if last == label else last if is_label else periods
    return replace(
        run[-1], label=label, readings=readings, sizes=sizes, through=through, periods=periods
    )


def _extended(sheet: Sheet, kept: Period, run: list[Period], replacing: bool) -> Latest:
    """Labels say which totals are the later ones. Where they don't, the larger ones are."""
    new = _merged(kept.label, run, kept)
    is_later, grown = _is_later(kept, run), growth(kept, new)
    changed = [
        (b, m)
        for b, m in new.cells()
        if kept.readings.get(b, {}).get(m) not in (None, new.readings[b][m])
    ]
    if replacing or not changed:
        return Latest(new if replacing or is_later else replace(new, through=None, users={}))
    # With no `through` on record, a later label may still be an old file.
    trusted = is_later and (kept.through is not None or not is_counted(kept, new))
    if is_later is not False and not grown < (RESTART if trusted else 1):
        return Latest(new, bool(is_later) or grown != 1)
    # A late metric's table is behind the goal's, and may yet be ahead of its own last one.
    is_late = not sheet.history.goals.weights.keys() & {metric for _, metric in new.cells()}
    ahead: dict[int, Readings] = {}
    for bucket, metric in new.cells():
        reading, old = new.readings[bucket][metric], kept.readings.get(bucket, {}).get(metric)
        if old is None or (is_late and reading_size(reading) > reading_size(old)):
            ahead.setdefault(bucket, {})[metric] = reading
    if any(metric not in ahead.get(bucket, {}) for bucket, metric in changed):
        sheet.ledger.leave_out(f"the totals of {run[-1]}", _OLDER)
    return Latest(replace(kept, readings=ahead, users={}, sizes=new.sizes), True)


def _is_later(kept: Period, run: list[Period]) -> bool | None:
    """Whether a run reaches past the study's totals or stops short; None if neither is known."""
    if isinstance(kept.through, int):
        is_whole = run[0].label == kept.label
        return len(run) > kept.periods if is_whole and len(run) != kept.periods else None
    end, last = str(kept.through or kept.label), str(run[-1].label)
    order = time_order([end, last]) if end != last else None
    return order[-1] == last if order else None


def _require_one_split(history: History, told: Latest, run: list[Period]) -> None:
    """A bucket that got more of the good days would win by that alone: Simpson's paradox."""
    period = told.period
    plans = [history.split_at(label) for label in (period.label, run[-1].label)]
    shares = [[history.share(plan, bucket) or 1.0 for bucket in period.served] for plan in plans]
    scales = [after / before for before, after in zip(*shares, strict=True)]
    is_replanned = all(plans) and not math.isclose(min(scales, default=1), max(scales, default=1))
    steps = [pair for pair in pairwise(run) if not growth(*pair) < 1]
    changed = next((later for earlier, later in steps if split_changed(earlier, later)), None)
    if changed or is_replanned:
        raise TunerError(
            f"The split of users changed by {changed or run[-1]}, so the buckets' running totals "
            f"weigh the days differently and cannot be compared. {_RESTART}"
        )


def _require_fresh_count(history: History, earlier: Period, later: Period) -> None:
    """Totals that run on past a change of buckets hold the earlier round's users again."""
    grown = growth(*by_seat([earlier, later]))
    newcomers = growth_of_newcomers(*by_seat([earlier, later]))
    expected = newcomers or _span(history, later) / _span(history, earlier)
    if grown > SLACK * expected and (newcomers or grown >= 1):
        raise TunerError(
            f"The totals in {later} run on from {earlier}, although the trials changed, so they "
            f"cover different days or count the same users again. {_RESTART} If a trial was only "
            "dropped, retract the earlier round."
        )


def _span(history: History, period: Period) -> float:
    """How many periods some totals cover."""
    first, last = moment(period.label), moment(str(period.through))
    if first and last:
        return 1 + (last.instant - first.instant) / history.definition.period_days
    return period.periods
