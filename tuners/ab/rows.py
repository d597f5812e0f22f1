"""From a table of any layout to its figures, by round, metric and bucket."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from tuners.ab.names import FIELDS, SPREADS, Names, Slot
from tuners.core.history import CONTROL, History
from tuners.errors import TunerError
from tuners.tables import Table, in_time_order

MAX_READINGS = 200_000
COUNTS = {"users", "count", "trials"}
_NEVER_NEGATIVE = {"successes", "sum_squares", *SPREADS, *COUNTS}
_MIDNIGHT = re.compile(r"[ T]00:00(:00(\.0+)?)?(Z|\+00:?00)?$")


@dataclass(frozen=True)
class Figures:
    """What one row gives for one bucket and metric. A blank cell is absent from `values`."""

    values: dict[str, float]
    table: Table
    row: int
    titles: dict[str, str]  # the column that each field comes from

    def __post_init__(self) -> None:
        for field, value in self.values.items():
            if value < 0 and field in _NEVER_NEGATIVE:
                raise self.error(field, "cannot be negative. Correct it.")
            if abs(value) > 1e100:
                raise self.error(field, "is too large to work with. Use a larger unit.")

    def __contains__(self, field: str) -> bool:
        return field in self.values

    def __getitem__(self, field: str) -> float:
        if field not in self.values:
            raise self.error(field, "has no value, which the row's other figures need. Fill it in.")
        return self.values[field]

    def error(self, field: str, problem: str) -> TunerError:
        if field in self.titles:
            return self.table.error(self.row, self.titles[field], problem)
        return TunerError(
            f"{self.table.place(self.row)} has {', '.join(self.values)}, which also need a column "
            f"{field!r}. Add it, or say which column it is: --column {field}=NAME (columns=)."
        )


Buckets: TypeAlias = dict[int, Figures]
Rounds: TypeAlias = dict[str | None, dict[str, Buckets]]  # by label, metric and bucket


def gather(
    table: Table,
    names: Names,
    history: History,
    *,
    label: str | None,
    metric: str | None,
    where: Mapping[str, Any],
) -> Rounds:
    """The table's figures, with its rounds from first to last. No round column gives `label`."""
    slots = names.slots(table.header)
    rows = _chosen_rows(table, where)
    if Slot("trial") not in slots:
        raise _no_column(table, "trial", "says which bucket a row is about")
    labels: list[Any] = [label] * len(table)
    if Slot("round") in slots:
        texts = _filled(table, slots[Slot("round")], rows)
        spelled = {known.casefold(): known for known in history.round_labels}
        plain = (_MIDNIGHT.sub("", text) for text in texts)
        labels = [spelled.setdefault(text.casefold(), text) for text in plain]
        if label is not None and len({labels[row] for row in rows}) > 1:
            raise TunerError(f"{table.name} names several rounds itself. Leave out the label.")
        labels = labels if label is None else [label] * len(table)
    buckets = _buckets(table, slots[Slot("trial")], rows, names, history)

    rounds: Rounds = {}
    for name, of_control, figures in _figures(table, slots, rows, names, history, metric):
        bucket = CONTROL if of_control else buckets[figures.row]
        by_bucket = rounds.setdefault(labels[figures.row], {}).setdefault(name, {})
        earlier = by_bucket.setdefault(bucket, figures)
        if earlier.values != figures.values:
            raise _repeated(earlier, figures, name, slots)
    order = None if Slot("round") not in slots else in_time_order(map(str, rounds))
    return {each: rounds[each] for each in order} if order else rounds


def _figures(
    table: Table,
    slots: dict[Slot, str],
    rows: list[int],
    names: Names,
    history: History,
    metric: str | None,
) -> Iterator[tuple[str, bool, Figures]]:
    """For each row, each metric that it is about, and each side if the control is beside it."""
    fields = {slot: title for slot, title in slots.items() if slot.field in FIELDS}
    is_long = Slot("metric") in slots
    wide = [] if is_long else list(dict.fromkeys(slot.metric for slot in fields if slot.metric))
    if is_long:
        row_metrics = _filled(table, slots[Slot("metric")], rows)
    elif not wide:
        row_metrics = [metric or _only_metric(table, history)] * len(table)
    if len(rows) * len(wide) > MAX_READINGS:
        raise TunerError(f"{table.name} has over {MAX_READINGS:,} readings. Export a part of it.")
    shared = COUNTS | SPREADS if len(wide) == 1 else COUNTS  # need no metric in their names
    sides = sorted({slot.of_control for slot in fields})
    subjects: list[str | None] = [*wide] or [None]
    for name in subjects:
        for of_control in sides or [False]:
            titles = {
                slot.field: title
                for slot, title in sorted(fields.items(), key=lambda pair: bool(pair[0].metric))
                if slot.of_control == of_control
                and (slot.metric == name or (not slot.metric and slot.field in shared))
            }
            if not titles.keys() - COUNTS:
                if of_control or wide:
                    continue
                raise _no_column(table, "mean", "holds a result: mean, successes, sum or lift")
            columns = {field: table.numbers(title).tolist() for field, title in titles.items()}
            for row in rows:
                values = {f: x[row] for f, x in columns.items() if not math.isnan(x[row])}
                figures = Figures(values, table, row, titles)
                yield name or names.metric(row_metrics[row]), of_control, figures


def _chosen_rows(table: Table, where: Mapping[str, Any]) -> list[int]:
    rows = list(range(len(table)))
    for column, value in where.items():
        texts, wanted = table.texts(column), str(value).casefold()
        rows = [row for row in rows if texts[row].casefold() == wanted]
        if not rows:
            raise TunerError(
                f"{table.name} has no row left where {column} is {value!r}. "
                f"It has {', '.join(list(dict.fromkeys(texts))[:10])}."
            )
    return rows


def _filled(table: Table, column: str, rows: list[int]) -> list[str]:
    texts = table.texts(column)
    for row in rows:
        if not texts[row]:
            raise table.error(row, column, "is empty. Fill it in, or remove the row.")
    return texts


def _buckets(
    table: Table, column: str, rows: list[int], names: Names, history: History
) -> dict[int, int]:
    texts, trials = _filled(table, column, rows), len(history.trials)
    ids = {text: names.bucket(text) for text in set(texts)}
    buckets = {}
    for row in rows:
        bucket = ids[texts[row]]
        if bucket is None or bucket > trials:
            known = f"a trial from 1 to {trials}" if trials else "a trial (ask for some first)"
            raise table.error(
                row,
                column,
                f"is neither 'control' nor {known}. Correct or remove the row, or say which "
                "bucket it is: --column control=NAME or --column 3=NAME (columns=).",
            )
        buckets[row] = bucket
    return buckets


def _only_metric(table: Table, history: History) -> str:
    if len(history.goals.metrics) > 1:
        raise TunerError(
            f"{table.name} does not say which metric it holds. Add a column 'metric' or a column "
            f"for each of {', '.join(history.goals.metrics)}; or pass --metric NAME (metric=); or "
            f"map your names with --column {history.goals.metrics[0]}=NAME (columns=). "
            f"Its columns: {', '.join(table.header[:30])}."
        )
    return history.goals.metrics[0]


def _no_column(table: Table, ours: str, purpose: str) -> TunerError:
    return TunerError(
        f"{table.name} has no column that {purpose}. Add {ours!r}, or say which column it is: "
        f"--column {ours}=NAME (columns=). Its columns: {', '.join(table.header[:30])}."
    )


def _repeated(first: Figures, second: Figures, metric: str, slots: dict[Slot, str]) -> TunerError:
    table, remedy = first.table, "Keep one of them."
    for title in table.header:
        if not title or title in slots.values():
            continue
        if (text := table.text(first.row, title)) != table.text(second.row, title):
            remedy = f"They differ in {title!r}: choose with --where {title}={text} (where=)."
            if Slot("round") not in slots:
                remedy += f" If that is the period, pass --column round={title} (columns=)."
            break
    return TunerError(
        f"{table.place(second.row)} gives other figures for {metric} than {table.unit} "
        f"{table.lines[first.row]}, for the same bucket and round. {remedy}"
    )
