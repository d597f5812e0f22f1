"""From a table of any layout to its figures, by round, metric and bucket."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, TypeAlias

from tuners.ab.figures import Buckets, Figures
from tuners.ab.layout import Block, Layout
from tuners.ab.ledger import Ledger
from tuners.ab.names import COUNTS, QUANTILE_ENDS, SPELLINGS, Names
from tuners.core.history import CONTROL, History
from tuners.core.labels import identity, is_ambiguous, moment
from tuners.errors import TunerError
from tuners.tables import Table, as_dates, in_time_order, key, numbered_date

MAX_READINGS = 200_000
_SEVERAL_VARIATIONS = "__multiple__"  # GrowthBook's row for users who saw more than one
_SECOND_HEADER = "is part of a second header. Put all the rows under one, in the same order."
_MIDNIGHT = re.compile(r"[ T]0?0:00(:00(\.0+)?)?(Z|\+00:?00| UTC)?$")

Rounds: TypeAlias = dict[str | None, dict[str, Buckets]]  # by label, metric and bucket


@dataclass(frozen=True)
class Sheet:
    """A table, with all that is needed to read it for one study."""

    table: Table
    layout: Layout
    names: Names
    history: History
    ledger: Ledger


def gather(
    sheet: Sheet,
    *,
    label: str | None,
    default_label: str,
    metric: str | None,
    where: Mapping[str, Any],
) -> Rounds:
    """The table's figures, with its rounds from first to last. No round column gives `label`.

    If there is no label either, named buckets are taken to serve as in the round `default_label`.
    """
    table, layout = sheet.table, sheet.layout
    rows = _chosen_rows(sheet, where)
    if len(rows) * sum(not block.of_control for block in layout.blocks) > MAX_READINGS:
        raise TunerError(f"{table.name} has over {MAX_READINGS:,} readings. Export a part of it.")
    labels = _labels(sheet, rows, label)
    buckets = _buckets(sheet, {row: labels[row] or default_label for row in rows})
    segments = _segments(sheet, where)
    strata = list(zip(*map(table.texts, layout.strata), strict=True)) or [()] * len(table)
    within = cache(sheet.names.within)

    cells: dict[tuple[str | None, str, int], dict[tuple[str, ...], Figures]] = {}
    for block in layout.blocks:
        metrics = _metrics(sheet, block, rows, metric)
        for figures in _figures(table, block, rows):
            row = figures.row
            name = within(metrics[row], segments[row])
            bucket = CONTROL if block.of_control else buckets[row]
            parts = cells.setdefault((labels[row], name, bucket), {})
            if (earlier := parts.setdefault(strata[row], figures)).values != figures.values:
                raise _repeated(earlier, figures, name, layout)
    rounds: Rounds = {labels[row]: {} for row in rows}
    for (round_label, name, bucket), parts in cells.items():
        rounds[round_label].setdefault(name, {})[bucket] = _added(list(parts.values()), layout)
    order = time_order(list(map(str, rounds))) if len(rounds) > 1 else None
    return {each: rounds[each] for each in order} if order else rounds


def time_order(labels: list[str]) -> list[str] | None:
    """Distinct labels from first to last, or None if their spelling does not settle it."""
    moments = {label: when for label in labels if (when := moment(label))}
    if len(moments) < len(labels):
        return in_time_order(labels)
    return sorted(labels, key=lambda label: moments[label].instant)


def _chosen_rows(sheet: Sheet, where: Mapping[str, Any]) -> list[int]:
    table = sheet.table
    rows = list(range(len(table)))
    for column, value in where.items():
        texts, wanted = table.texts(column), str(value).casefold()
        rows = [row for row in rows if texts[row].casefold() == wanted]
        if not rows:
            raise TunerError(
                f"{table.name} has no row left where {column} is {value!r}. "
                f"It has {', '.join(list(dict.fromkeys(texts))[:10])}."
            )
    texts = table.texts(sheet.layout.trial.title)
    if any(texts[row] == _SEVERAL_VARIATIONS for row in rows):
        sheet.ledger.leave_out(_SEVERAL_VARIATIONS, "Those users saw more than one variation.")
    return [row for row in rows if texts[row] != _SEVERAL_VARIATIONS]


def _labels(sheet: Sheet, rows: list[int], label: str | None) -> Mapping[int, str | None]:
    """Each row's round, as the study spells it, or else as the table first does."""
    history = sheet.history
    if sheet.layout.round is None:
        return dict.fromkeys(rows, label and history.spelling(label))
    texts = _filled(sheet.table, sheet.layout.round, rows)
    plain = {text: _MIDNIGHT.sub("", text) for text in dict.fromkeys(texts[row] for row in rows)}
    settled = as_dates(plain.values()) if any(map(is_ambiguous, plain.values())) else {}
    first: dict[object, str] = {known.casefold(): known for known in history.round_labels}
    goes_by_dates = max(history.last_ask, history.last_round) > -math.inf
    goes_by_dates &= all(map(moment, history.round_labels))
    labels = {}
    for text, each in plain.items():
        if each not in history.round_labels and each not in history.ask_labels:
            if is_ambiguous(each):
                each = settled.get(each, each)
            elif goes_by_dates:
                each = numbered_date(each) or each
        same = identity(each) if moment(each) else each.casefold()
        labels[text] = history.spelling(first.setdefault(same, each))
    if label is None:
        return {row: labels[texts[row]] for row in rows}
    if len(set(labels.values())) > 1:
        raise TunerError(f"{sheet.table.name} names several rounds itself. Leave out the label.")
    return dict.fromkeys(rows, history.spelling(label))


def _buckets(sheet: Sheet, labels: dict[int, str]) -> dict[int, int]:
    """For each row, the trial that its bucket served in its round."""
    table, column, history = sheet.table, sheet.layout.trial.title, sheet.history
    texts, trials = _filled(table, column, list(labels)), len(history.trials)
    found: dict[tuple[str, str], int] = {}
    for row, label in labels.items():
        if (texts[row], label) in found:
            continue
        bucket = sheet.names.bucket(texts[row])
        if isinstance(bucket, str):
            bucket = history.bucket_trial(bucket, label)
        if bucket is None or not -len(history.standing) <= bucket <= trials:
            is_title = key(texts[row]) in (*SPELLINGS, *map(key, table.header))
            raise table.error(row, column, _SECOND_HEADER if is_title else _no_bucket(history))
        found[texts[row], label] = bucket
    return {row: found[texts[row], label] for row, label in labels.items()}


def _no_bucket(history: History) -> str:
    if history.seats:
        names = ", ".join(["control", *history.seats][:30])
        return (
            f"is none of the study's buckets: {names}. Correct it, or say which bucket it is: "
            f"--column {next(iter(history.seats))}=NAME (columns=)."
        )
    trials = len(history.trials)
    known = f"a trial from 1 to {trials}" if trials else "a trial (ask for some first)"
    return (
        f"is neither 'control' nor {known}. Correct or remove the row, or say which "
        "bucket it is: --column control=NAME or --column 3=NAME (columns=)."
    )


def _segments(sheet: Sheet, where: Mapping[str, Any]) -> list[str]:
    """Each row's segment. To a study without segments, one that was chosen is all there is."""
    column = sheet.layout.segment
    if column is None or (key(column) in map(key, where) and not sheet.names.has_segments):
        return [""] * len(sheet.table)
    return sheet.table.texts(column)


def _metrics(sheet: Sheet, block: Block, rows: list[int], given: str | None) -> dict[int, str]:
    """The metric that a block is about in each row."""
    if block.metric_column is None:
        return dict.fromkeys(rows, str(block.metric))
    names, goals = sheet.names, sheet.history.goals.metrics
    texts = _filled(sheet.table, block.metric_column, rows)
    distinct = list(dict.fromkeys(texts[row] for row in rows))
    if len(sheet.layout.blocks) == len(distinct) == 1 and distinct[0].startswith("fact_"):
        # An id that GrowthBook made up says no more than a table that names no metric.
        sole = goals[0] if len(goals) == 1 and not names.is_mapped(goals[0]) else None
        if (meant := given or sole) and not names.knows(distinct[0]):
            return dict.fromkeys(rows, names.metric(meant))
    metrics = {text: names.metric(text) for text in distinct}
    return {row: metrics[texts[row]] for row in rows}


def _figures(table: Table, block: Block, rows: list[int]) -> Iterator[Figures]:
    titles = {field: column.title for field, column in block.columns.items()}
    grid = titles.pop("quantile_grid", None)
    numbers = {field: table.numbers(title).tolist() for field, title in titles.items()}
    if grid:
        ends = zip(*map(_grid_ends, table.texts(grid)), strict=True)
        numbers |= zip(QUANTILE_ENDS, ends, strict=True)
    signs = {field: table.percents(title) for field, title in titles.items()}
    signs = {field: written for field, written in signs.items() if written.any()}
    for row in rows:
        values = {field: x[row] for field, x in numbers.items() if not math.isnan(x[row])}
        yield Figures(values, frozenset(f for f in signs if signs[f][row]), table, row, block)


def _grid_ends(text: str) -> list[float]:
    """The numbers of an array, however it is bracketed; NaN unless they are all there."""
    found = re.findall(r"-?\d+\.?\d*(?:[eE][+-]?\d+)?", text)
    size = len(QUANTILE_ENDS)
    return list(map(float, found)) if len(found) == size else [math.nan] * size


def _added(strata: list[Figures], layout: Layout) -> Figures:
    """The figures of a whole bucket."""
    if len(strata) == 1:
        return strata[0]
    totals: dict[str, float] = defaultdict(float)
    for part in strata:
        for field, value in part.values.items():
            if field not in COUNTS and field != "successes" and "sum" not in field and value:
                raise part.error(
                    field,
                    f"cannot be added up over {', '.join(layout.strata)}. Export sums, or the "
                    "whole of each bucket in one row.",
                )
            totals[field] += value
    for part in strata:
        for field, total in totals.items():
            if total and field not in part and part.known_count != 0:
                raise part.error(field, "has no value, unlike the other strata. Fill it in.")
    return replace(strata[0], values=dict(totals))


def _filled(table: Table, column: str, rows: list[int]) -> list[str]:
    texts = table.texts(column)
    for row in rows:
        if not texts[row]:
            raise table.error(row, column, "is empty. Fill it in, or remove the row.")
    return texts


def _repeated(first: Figures, second: Figures, metric: str, layout: Layout) -> TunerError:
    table, remedy = first.table, "Keep one of them."
    for title in table.header:
        if not title or title in layout.used():
            continue
        if (text := table.text(first.row, title)) != table.text(second.row, title):
            remedy = f"They differ in {title!r}: choose with --where {title}={text} (where=)."
            for role, column in (("round", layout.round), ("segment", layout.segment)):
                if column is None:
                    remedy += f" If that is the {role}, pass --column {role}={title} (columns=)."
            break
    return TunerError(
        f"{table.place(second.row)} gives other figures for {metric} than {table.unit} "
        f"{table.lines[first.row]}, for the same bucket and round. {remedy}"
    )
