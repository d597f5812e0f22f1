"""From a table's figures to rounds of readings. Each figure gives one, or is left out by name."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection

from tuners.ab import estimators
from tuners.ab.credibility import FEW_USERS
from tuners.ab.figures import Buckets, Figures
from tuners.ab.forms import Form, form_of, require_means
from tuners.ab.lifts import from_lifts
from tuners.ab.names import COUNTS, split_segment
from tuners.ab.rows import Rounds, Sheet
from tuners.advice.finding import UNLIKELY
from tuners.core.history import CONTROL
from tuners.core.periods import Period, named_buckets
from tuners.core.readings import Rate, Reading
from tuners.errors import TunerError

_EMPTY = "The results are blank."
_NO_USERS = "There were no users."
_NO_DENOMINATOR = "The ratio has no denominator."
_IMBALANCE = (
    "The buckets' covariate differs by more than chance allows, so adjusting for it could invent "
    "a lift. Check its logging and the assignment, or pass force=True (--force)."
)
_ESTIMATORS: dict[Form, Callable[[Figures], Reading]] = {
    Form.RATE: estimators.rate,
    Form.RATIO: estimators.ratio,
    Form.QUANTILE: estimators.quantile,
}


def read_periods(sheet: Sheet, rounds: Rounds, stored: list[Period], force: bool) -> list[Period]:
    """A period for each round, which may have no readings. `force` accepts what is doubtful."""
    periods = {label: _period(sheet, label, rounds[label]) for label in rounds}
    filled: dict[str, dict[str | None, Buckets]] = defaultdict(dict)
    late = awaited(sheet, stored)
    for label, metrics in rounds.items():
        for metric, buckets in metrics.items():
            reasons = {bucket: _lack(row) for bucket, row in buckets.items()}
            if kept := {bucket: row for bucket, row in buckets.items() if not reasons[bucket]}:
                filled[metric][label] = kept
            if any("lift" in row or "lift_percent" in row for row in kept.values()):
                reasons[CONTROL] = None  # a table of lifts needs nothing on the control's row
            for bucket, reason in reasons.items():
                if reason and (kept or metric not in late):
                    sheet.ledger.leave_out_reading(periods[label], bucket, metric, reason)
    for metric, by_label in filled.items():
        whole = split_segment(metric)[0]
        form = form_of(list(by_label.values()), whole in sheet.names.ratios)
        for label, buckets in by_label.items():
            period = periods[label]
            if usable := _usable(sheet, period, metric, form, buckets, force):
                sizes = _traffic(sheet, period, form, rounds[label], metric)
                _record(period, metric, form, usable, _estimate(sheet, metric, form, usable, sizes))
        if form is Form.RATIO and whole not in sheet.names.ratios:
            if not force:
                _refuse_new_meaning(metric, stored, list(periods.values()))
            sheet.names.ratios.append(whole)
    return list(periods.values())


def _period(sheet: Sheet, label: str | None, metrics: dict[str, Buckets]) -> Period:
    history, trials = sheet.history, {b for buckets in metrics.values() for b in buckets}
    names, split = named_buckets(history, trials), history.split_at(label)
    return Period(label, users=_users(metrics), buckets=names, split=split)


def _refuse_new_meaning(metric: str, stored: list[Period], periods: list[Period]) -> None:
    """A ratio whose first rounds had no denominators was taken for a mean."""
    old = [seen for period in stored if (seen := period.noisy(CONTROL, metric))]
    new = [seen for period in periods if (seen := period.noisy(CONTROL, metric))]
    if old and new:
        before, now = old[-1], new[0]
        allowed = 4 * math.hypot(before.error, now.error)
        if not math.isclose(before.mean, now.mean, rel_tol=0.25, abs_tol=allowed):
            raise TunerError(
                f"{metric} is a ratio of {now.mean:.4g} here, but was {before.mean:.4g} before. If "
                "the earlier rounds lacked their denominators, retract them (tuners retract). If "
                "not, pass force=True (--force)."
            )


def awaited(sheet: Sheet, stored: list[Period]) -> set[str]:
    """Metrics that the study's last round lacks too, which are late and no news."""
    if not stored:
        return set()
    known = {*sheet.history.goals.metrics, *sheet.history.metrics}
    return known - {metric for _, metric in stored[-1].cells()}


def _lack(row: Figures) -> str | None:
    results = [value for field, value in row.values.items() if field not in COUNTS]
    if row.known_count == 0 or (row.values.get("trials") == 0 and not any(results)):
        return _NO_USERS
    return None if results else _EMPTY


def _usable(
    sheet: Sheet, period: Period, metric: str, form: Form, buckets: Buckets, force: bool
) -> Buckets:
    """The rows that give a reading in this form. Without the control's, none can be compared."""
    unusable: Collection[int] = ()
    if form is Form.RATIO:
        reason = _NO_DENOMINATOR
        unusable = [b for b, row in buckets.items() if not row.values.get("denominator_sum")]
    elif form is Form.QUANTILE:
        reason = _NO_USERS
        unusable = [b for b, row in buckets.items() if row["quantile_n"] == 0]
    elif form is Form.CUPED and not force and _has_covariate(buckets):
        reason = _IMBALANCE
        tested = {bucket: row for bucket, row in buckets.items() if row.count >= FEW_USERS}
        unusable = buckets if estimators.covariate_balance(tested) < UNLIKELY else ()
    unusable = buckets.keys() if CONTROL in unusable else unusable
    for bucket in unusable:
        sheet.ledger.leave_out_reading(period, bucket, metric, reason)
    return {bucket: row for bucket, row in buckets.items() if bucket not in unusable}


def _has_covariate(buckets: Buckets) -> bool:
    return any(row.values.get("covariate_sum") for row in buckets.values())


def _estimate(
    sheet: Sheet, metric: str, form: Form, buckets: Buckets, sizes: dict[int, float]
) -> dict[int, Reading]:
    if form is Form.LIFT:
        return from_lifts(metric, buckets, sizes, sheet.names, sheet.history.goals)
    if form is Form.CUPED and _has_covariate(buckets):
        return estimators.cuped(buckets)
    if form in (Form.MEAN, Form.CUPED):
        require_means(buckets, dict.fromkeys(buckets, 1.0) if metric == "users" else sizes)
        return {b: estimators.mean(row, sheet.names.confidence) for b, row in buckets.items()}
    return {bucket: _ESTIMATORS[form](row) for bucket, row in buckets.items()}


def _record(
    period: Period, metric: str, form: Form, rows: Buckets, readings: dict[int, Reading]
) -> None:
    for bucket, reading in readings.items():
        parts = reading if isinstance(reading, tuple) else (reading,)
        if not all(isinstance(part, Rate) or math.isfinite(part) for part in parts):
            raise TunerError(f"{metric} in {period} is too large to work with. Rescale it.")
        period.readings.setdefault(bucket, {})[metric] = reading
        if bucket in rows and (count := rows[bucket].known_count) is not None:
            period.sizes[bucket, metric] = min(count, rows[bucket].users or count)
            if form is Form.MEAN:
                period.counts[bucket, metric] = count


def _users(metrics: dict[str, Buckets]) -> dict[int, float]:
    """Counts that differ between metrics are of sessions or buyers, which the weights may move."""
    counts: dict[int, set[float]] = defaultdict(set)
    for metric, buckets in metrics.items():
        rows = buckets if split_segment(metric)[1] is None else {}
        if any(row.users for row in rows.values()):  # a metric that is yet to come counts nobody
            for bucket, row in rows.items():
                if row.users is not None:
                    counts[bucket].add(row.users)
    if any(len(each) > 1 for each in counts.values()):
        return {}
    return {bucket: each.pop() for bucket, each in counts.items()}


def _traffic(
    sheet: Sheet, period: Period, form: Form, metrics: dict[str, Buckets], metric: str
) -> dict[int, float]:
    """The buckets' relative sizes: as counted, or else as planned, or else equal."""
    buckets = metrics[metric]
    as_metric = metrics.get("users", {})  # as rows of a long table
    counts = {b: max(row.values.get("mean", 0), 0) for b, row in as_metric.items()}
    counts |= {b: n for b, row in buckets.items() if (n := row.users or row.values.get("trials"))}
    needed = {bucket for bucket, row in buckets.items() if not _lack(row)}
    if all(counts.get(bucket) for bucket in needed | ({CONTROL} if form is Form.LIFT else set())):
        return counts
    return {b: sheet.history.share(period.split, b) or 1.0 for b in (CONTROL, *buckets)}
