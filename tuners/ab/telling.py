"""Tell a study a table of A/B results."""

import math
import os
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tuners.ab import numbering, vetting
from tuners.ab.credibility import keep_credible
from tuners.ab.layout import read_layout
from tuners.ab.ledger import Ledger
from tuners.ab.names import Names, is_setting, split_segment
from tuners.ab.reading import read_periods
from tuners.ab.rows import MAX_READINGS, Sheet, gather
from tuners.ab.subtracting import subtract
from tuners.ab.superseding import latest
from tuners.advice.checks import check
from tuners.advice.finding import Finding
from tuners.checking import mapping
from tuners.core.history import NO_ROUND, History
from tuners.core.labels import identity
from tuners.core.periods import Period, stored_periods
from tuners.core.readings import Rate, Reading, summarise
from tuners.errors import TunerError
from tuners.study.telling import check_label
from tuners.tables import Source, key, read_table

if TYPE_CHECKING:
    from tuners.study import Study

_RETRACTED = "It was retracted. To tell it again, pass --replace (replace=True)."


@dataclass(frozen=True)
class Told:
    """What came of telling a table.

    Attributes:
        rounds: The rounds that were recorded.
        known: The rounds that the study had already.
        findings: What was left out, and whatever else needs a look.
    """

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

    Args:
        study: The study to tell.
        source: The path of a file or of a folder of Parquet, a DataFrame, or a dict of columns.
        label: The round, for a table that holds one.
        metric: The metric, if no column names it.
        columns: Maps our names to the table's. It is kept in the study for the next table.
        cumulative: "latest" or "subtract" for running totals, or else "no". It is kept too.
        where: Read only the rows that have these values in these columns.
        replace: Correct earlier readings, or tell a retracted round again.
        force: Accept a round that the checks refuse.
    """
    history, stored = study.history, stored_periods(study.history)
    where = mapping(where or {}, "where", "{'country': 'US'}")
    given = {str(k): v for k, v in mapping(columns or {}, "columns", "{'trial': 'arm'}").items()}
    given |= {} if cumulative is None else {"cumulative": cumulative}
    names = Names(_overlaid(study.columns, given), history)
    lasting = {ours: theirs for ours, theirs in given.items() if _lasts(ours, names, where)}
    table = read_table(source, names.expected(), max_rows=MAX_READINGS)
    layout = read_layout(table, names, history, metric)
    sheet = Sheet(table, layout, names, history, Ledger(table.name))
    for title in table.unread_sheets:
        sheet.ledger.leave_out(f"the sheet {title!r}", "Its columns are not those of the table.")

    default = _default_label(source, history)
    label = check_label(label)
    rounds = gather(sheet, label=label, default_label=default, metric=metric, where=where)
    periods = [p for p in read_periods(sheet, rounds, stored, force) if p.readings]
    vetting.require_readings(sheet, periods)
    if _are_single_results(periods[0], history):
        told = _tell_singly(study, sheet, periods[0], replace)
    else:
        told = _tell_rounds(study, sheet, periods, stored, default, replace, force)

    kept = _overlaid(study.columns, lasting) | ({"ratios": names.ratios} if names.ratios else {})
    if kept != study.columns:
        study.update(columns=kept)
    return told


def _overlaid(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    """A name in the table means one thing, so a new meaning ends the old one."""
    taken = {key(theirs) for ours, theirs in new.items() if not is_setting(ours)}
    return {ours: x for ours, x in old.items() if is_setting(ours) or key(x) not in taken} | new


def _lasts(ours: str, names: Names, where: Mapping[str, Any]) -> bool:
    """Whether a mapping holds for the next table, which may be of other trials or other users."""
    if ours.isdecimal() or split_segment(ours)[1] is not None:
        return False
    claim = names.claim(ours)
    is_part = any(not key(column).startswith(("experiment", "test")) for column in where)
    return not (is_part and claim and claim.metric)


def _tell_rounds(
    study: "Study",
    sheet: Sheet,
    read: list[Period],
    stored: list[Period],
    default_label: str,
    replace: bool,
    force: bool,
) -> Told:
    earlier = {period.label: period for period in stored}
    if read[0].label is None:
        read[0].label, read[0].split = default_label, sheet.history.split_at(default_label)
        if original := _original(sheet, read[0], stored):
            return Told([], [original], _findings(study, sheet, [original]))
        if not replace and sheet.names.cumulative != "latest":
            vetting.refuse_reused_name(sheet, read[0], earlier.get(default_label))
    if not force:
        vetting.require_totals_declared(sheet, read, stored)
    periods, supersedes = _as_rounds(sheet, read, stored, replace, force)
    if not force:
        vetting.refuse_mismatch([p for p in periods if _has_new_users(p, earlier.get(p.label))])
    news, known = [], [period for period in periods if not period.readings]
    if measured := [period for period in periods if period.readings]:
        for period in measured:
            _keep_credible(sheet, period)
        vetting.require_readings(sheet, measured)
    for period in (each for each in measured if each.readings):
        if not _has_news(period, earlier.get(period.label)):
            known.append(period)
        elif not (replace or period.label in earlier) and _was_retracted(sheet, period):
            sheet.ledger.leave_out(str(period), _RETRACTED)
        else:
            news.append(period)
    notes = [*vetting.omissions(sheet, news, stored), *vetting.doubts(sheet, news, stored)]
    if doubt := numbering.renumbering(sheet, read, news):
        if not (force or numbering.holds_ids(sheet)):
            raise TunerError(f"{doubt} If they are the earlier trials, pass force=True (--force).")
        notes.append(vetting.warning(f"{doubt} Retract the round first."))
    if not force:
        vetting.refuse_stale(news, stored)
    study.tell_rounds([p.to_round() for p in news], replace=replace or supersedes, force=force)
    return Told(news, known, _findings(study, sheet, periods) + notes)


def _as_rounds(
    sheet: Sheet, read: list[Period], stored: list[Period], replace: bool, force: bool
) -> tuple[list[Period], bool]:
    """Rounds that share no data, and whether they replace earlier totals of the study's."""
    if sheet.names.cumulative == "latest":
        totals = latest(sheet, read, stored, replace=replace, force=force)
        return [each.period for each in totals], any(each.supersedes for each in totals)
    if sheet.names.cumulative == "subtract":
        texts = sheet.table.codes(sheet.layout.trial.title)[1]
        by_name = any(isinstance(sheet.names.bucket(text), str) for text in texts)
        return subtract(read, stored, by_name=by_name), False
    return read, False


def _keep_credible(sheet: Sheet, period: Period) -> None:
    # Tomorrow's totals are subtracted from the sums that the stored errors and users imply.
    subtracts = sheet.names.cumulative == "subtract"
    has_control = bool(sheet.history.space.control)
    keep_credible(period, sheet.ledger, has_control=has_control, widen=not subtracts)
    if subtracts:
        period.users = {b: n for b, n in period.users.items() if b in period.readings or not n}


def _original(sheet: Sheet, period: Period, stored: list[Period]) -> Period | None:
    """The round that a table without a label was told as before."""
    trimmed = deepcopy(period)
    _keep_credible(sheet, trimmed)
    cells = trimmed.fingerprint()
    return next((each for each in stored if each.fingerprint() == cells), None)


def _was_retracted(sheet: Sheet, period: Period) -> bool:
    retracted, cells = sheet.history.retracted, period.fingerprint()
    if sheet.names.cumulative == "latest":  # they were kept under the label of the first totals
        return any(cells <= each for each in retracted.values())
    return cells <= retracted.get(identity(str(period.label)), set())


def _are_single_results(period: Period, history: History) -> bool:
    """Such as the losses of training runs, which share no day whose effect should be removed."""
    has_rates = any(isinstance(period.readings[b][metric], Rate) for b, metric in period.cells())
    return not (period.label or history.space.control or history.rounds or has_rates)


def _tell_singly(study: "Study", sheet: Sheet, period: Period, replace: bool) -> Told:
    news = any(
        study.history.readings(trial, NO_ROUND).get(metric) != period.readings[trial][metric]
        for trial, metric in period.cells()
    )
    results = {trial or "control": readings for trial, readings in period.readings.items()}
    study.tell_many(results, replace=replace)
    left_out = list(sheet.ledger.findings())
    return Told([period], [], left_out) if news else Told([], [period], left_out)


def _default_label(source: Source, history: History) -> str:
    name = Path(source).name if isinstance(source, str | os.PathLike) else ""
    if stem := Path(name.removesuffix(".gz")).stem.strip():
        return history.spelling(stem)
    unused = (f"table-{number}" for number in count(len(history.rounds) + 1))
    return next(label for label in unused if label not in history.round_labels)


def _has_new_users(period: Period, earlier: Period | None) -> bool:
    """A mismatch that was once accepted is not refused again."""
    return earlier is None or not period.users.items() <= earlier.users.items()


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


def _findings(study: "Study", sheet: Sheet, periods: list[Period]) -> list[Finding]:
    labels = {None, *(period.label for period in periods)}
    checks = [finding for finding in check(study.history) if finding.round in labels]
    return [*checks, *sheet.ledger.findings()]
