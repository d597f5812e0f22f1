"""Tell a study a table of A/B results."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tuners.ab import totals, vetting
from tuners.ab.forms import estimates
from tuners.ab.names import Names
from tuners.ab.rows import MAX_READINGS, Buckets, gather
from tuners.advice.checks import check
from tuners.advice.finding import Finding
from tuners.checking import mapping
from tuners.core.history import NO_ROUND, History
from tuners.core.periods import Period, stored_periods
from tuners.core.readings import Rate, Reading, summarise
from tuners.errors import TunerError
from tuners.study.telling import check_label
from tuners.tables import Source, Table, read_table

if TYPE_CHECKING:
    from tuners.study import Study


@dataclass(frozen=True)
class Told:
    """`rounds` were recorded. The study already had the data of those in `known`."""

    rounds: list[Period]
    known: list[Period]
    findings: list[Finding]


def tell_table(
    study: "Study",
    source: Source,
    *,
    label: object = None,
    metric: str | None = None,
    columns: Mapping[Any, Any] | None = None,
    cumulative: str | bool | None = None,
    where: Mapping[str, Any] | None = None,
    replace: bool = False,
    force: bool = False,
) -> Told:
    """Tell every round in a file or DataFrame, or none. Telling it again changes nothing.

    `label` and `metric` stand in for columns that the table lacks. `columns` maps our names to
    the table's; it and `cumulative` are kept in the study for the next table. `where` keeps the
    rows with these values. `replace` corrects earlier readings; `force` accepts a broken round.
    """
    history = study.history
    given = {str(k): v for k, v in mapping(columns or {}, "columns", "{'trial': 'arm'}").items()}
    given |= {} if cumulative is None else {"cumulative": cumulative}
    names = Names(study.columns | given, [*history.metrics, *history.goals.metrics])
    table = read_table(source, names.expected(), max_rows=MAX_READINGS)
    where = mapping(where or {}, "where", "{'country': 'US'}")
    rounds = gather(table, names, history, label=check_label(label), metric=metric, where=where)
    read = [_period(each, metrics, names, history) for each, metrics in rounds.items()]
    read = [period for period in read if period.readings]
    vetting.require_known_metric(table, history, read)

    if _are_single_results(read[0], history):
        told = _tell_singly(study, read[0], replace)
    else:
        default_label = _default_label(source, history)
        told = _tell_rounds(study, table, names, read, default_label, replace, force)
    # A trial's name in the table, such as "B", may pass to another trial tomorrow.
    kept = study.columns | {ours: theirs for ours, theirs in given.items() if not ours.isdecimal()}
    if kept != study.columns:
        study.update(columns=kept)
    return told


def _tell_rounds(
    study: "Study",
    table: Table,
    names: Names,
    read: list[Period],
    default_label: str,
    replace: bool,
    force: bool,
) -> Told:
    history = study.history
    stored = stored_periods(history)
    earlier = {period.label: period for period in stored}
    if read[0].label is None:
        if original := next((p for p in stored if p.readings == read[0].readings), None):
            return Told([], [original], _findings(study, [original]))
        read[0].label = default_label
        if not replace and names.cumulative != "latest":
            vetting.refuse_reused_name(table, read[0], earlier.get(default_label))
    if not force:
        vetting.require_totals_declared(table, names, history, read, stored)
    periods = read
    if names.cumulative == "latest":
        periods = totals.latest(read, stored, restart=force, keep_older=replace)
    elif names.cumulative == "subtract":
        periods = totals.subtract(read, stored)

    news = [period for period in periods if _has_news(period, earlier.get(period.label))]
    if not force:
        vetting.refuse_broken(news, stored, history)
        vetting.refuse_renumbered(table, names, history, news)
    notes = [*vetting.omissions(table, names, history, news), *vetting.doubts(names, news, stored)]
    later_totals = names.cumulative == "latest" and totals.supersede(news, stored)
    study.tell_rounds([p.to_round() for p in news], replace=replace or later_totals, force=force)
    recorded = {period.label for period in news}
    known = [period for period in periods or read if period.label not in recorded]
    return Told(news, known, _findings(study, periods) + notes)


def _are_single_results(period: Period, history: History) -> bool:
    """Such as the losses of training runs, which share no day whose effect should be removed."""
    has_rates = any(isinstance(period.readings[b][metric], Rate) for b, metric in period.cells())
    return not (period.label or history.space.control or history.rounds or has_rates)


def _tell_singly(study: "Study", period: Period, replace: bool) -> Told:
    news = any(
        study.history.readings(trial, NO_ROUND).get(metric) != period.readings[trial][metric]
        for trial, metric in period.cells()
    )
    results = {trial or "control": readings for trial, readings in period.readings.items()}
    study.tell_many(results, replace=replace)
    return Told([period], [], []) if news else Told([], [period], [])


def _period(
    label: str | None, metrics: dict[str, Buckets], names: Names, history: History
) -> Period:
    period = Period(label)
    sizes: dict[int, set[float]] = {}
    for metric, buckets in metrics.items():
        for bucket, (reading, count) in estimates(metric, buckets, names, history).items():
            mean, error, trials = summarise(reading)
            if trials == 0:
                continue
            if not math.isfinite(mean + (error if isinstance(reading, tuple) else 0)):
                raise TunerError(f"{metric} in {period} is too large to work with. Rescale it.")
            period.readings.setdefault(bucket, {})[metric] = reading
            if count is not None:
                period.counts[bucket, metric] = count
        for bucket, row in buckets.items():
            if (size := row.values.get("users", row.values.get("count"))) is not None:
                sizes.setdefault(bucket, set()).add(size)
    # Counts that differ between metrics are of sessions or buyers, which the weights may move.
    if all(len(each) == 1 for each in sizes.values()):
        period.users = {bucket: size for bucket, (size,) in sizes.items() if size}
    return period


def _default_label(source: Source, history: History) -> str:
    name = Path(source).name if isinstance(source, str | os.PathLike) else ""
    return Path(name.removesuffix(".gz")).stem.strip() or f"table-{len(history.rounds) + 1}"


def _has_news(period: Period, earlier: Period | None) -> bool:
    """Also adopts the study's readings where they differ only in the last digits."""
    news = False
    for bucket, metric in period.cells():
        old = earlier.readings.get(bucket, {}).get(metric) if earlier else None
        if old is not None and _same(old, period.readings[bucket][metric]):
            period.readings[bucket][metric] = old
        else:
            news = True
    return news


def _same(old: Reading, new: Reading) -> bool:
    if isinstance(old, Rate) or type(old) is not type(new):
        return old == new
    pairs = zip(summarise(old)[:2], summarise(new)[:2], strict=True)
    return all(math.isclose(a, b, rel_tol=1e-9) or math.isnan(a) for a, b in pairs)


def _findings(study: "Study", periods: list[Period]) -> list[Finding]:
    labels = {None, *(period.label for period in periods)}
    return [finding for finding in check(study.history) if finding.round in labels]
