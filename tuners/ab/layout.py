"""Which column holds what. A column takes a role only where no other has as good a claim."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from tuners.ab.names import (
    COUNTS,
    FIELDS,
    ROLES,
    SPELLINGS,
    SPREADS,
    Names,
    Standing,
    split_segment,
    without_side,
)
from tuners.core.history import History
from tuners.errors import TunerError
from tuners.tables import Table, key

_SIDES = (("{}_c", "{}_t"), ("{}_control", "{}_treatment"), ("control_{}", "treatment_{}"))
# GrowthBook puts metrics side by side as m0_main_sum, m1_main_sum, ..., named in m0_id, m1_id, ...
_FACT = re.compile(r"(m\d+)_(.+)")
_STRATUM = re.compile(r"dim_(exp_.+|unit_.+|pre_date)")


class Column(NamedTuple):
    """The column that took a role."""

    title: str
    standing: Standing
    rival: str | None = None  # another with as good a claim, and other cells


@dataclass(frozen=True)
class Block:
    """The columns that give one reading in each row, by field."""

    columns: dict[str, Column]
    metric: str | None = None  # None: `metric_column` names it, row by row
    metric_column: str | None = None
    of_control: bool = False  # the control's figures, on a treatment's row
    is_shared: bool = True  # other metrics may use the columns too, and leave some empty


@dataclass
class Layout:
    """The titles of the columns that say what a row is about, and the blocks of its figures."""

    trial: Column
    round: str | None
    segment: str | None
    strata: list[str]  # they part a bucket's users into rows that add up
    blocks: list[Block] = field(default_factory=list)

    def used(self) -> set[str | None]:
        """The titles of all the columns that are read."""
        titles = {self.trial.title, self.round, self.segment, *self.strata}
        for block in self.blocks:
            titles |= {block.metric_column, *(column.title for column in block.columns.values())}
        return titles


class _Slot(NamedTuple):
    field: str
    metric: str | None = None
    of_control: bool = False
    fact: str | None = None


def read_layout(table: Table, names: Names, history: History, metric: str | None) -> Layout:
    """The roles of a table's columns. `metric` is what columns that name no metric are about."""
    claims = _claims(table, names, history, with_metrics=True)
    if _Slot("metric") in claims:
        claims = _claims(table, names, history, with_metrics=False)
    columns = {slot: _surest(table, names, history, slot, found) for slot, found in claims.items()}
    for slot, column in columns.items():
        if column.rival and slot.field not in ("successes", "trials"):  # those may be spare
            raise rivals(table, slot.field, column, slot.metric)
    titles = {slot: column.title for slot, column in columns.items()}
    if _Slot("trial") not in columns:
        raise _no_column(table, "trial", "says which bucket a row is about")
    strata = [t for t in table.header if _STRATUM.fullmatch(key(t)) and t not in titles.values()]
    layout = Layout(
        columns[_Slot("trial")], titles.get(_Slot("round")), titles.get(_Slot("segment")), strata
    )
    layout.blocks += _blocks(table, names, history, columns, metric)
    if not layout.blocks:
        raise _no_column(table, "mean", "holds a result: mean, successes, sum or lift")
    _refuse_stand_ins(table, layout)
    return layout


def rivals(table: Table, ours: str, column: Column, metric: str | None = None) -> TunerError:
    """The error for two columns with as good a claim to one role."""
    if key(column.title) == key(column.rival):
        return TunerError(f"{table.name} has the column {column.title!r} twice. Rename one.")
    ours = f"{metric}_{ours}" if metric else ours
    return TunerError(
        f"In {table.name}, either {column.title!r} or {column.rival!r} could be {ours!r}. Say "
        f"which, once: --column {ours}=NAME (columns=)."
    )


def _claims(
    table: Table, names: Names, history: History, *, with_metrics: bool
) -> dict[_Slot, list[Column]]:
    # A column of the weights that were served holds no result, even if they are called `std`.
    served = history.space.parameters.keys() - ROLES.keys() - set(history.goals.metrics)
    titles = [title for title in table.header if title not in served or names.ours(title)]
    spelled = {title: names.ours(title) or title for title in titles}
    keys = {key(text) for text in spelled.values()}
    sides = {title: _side(text, keys) for title, text in spelled.items()}
    if with_metrics:
        _learn_metrics(names, [text for text, _ in sides.values()])
    claims: dict[_Slot, list[Column]] = defaultdict(list)
    for title, (text, of_control) in sides.items():
        found = _FACT.fullmatch(key(text))
        fact = found[1] if found and f"{found[1]}_id" in keys else None
        if found and fact:
            claim = names.claim("metric" if found[2] == "id" else found[2], with_metrics=False)
        else:
            claim = names.claim(text, with_metrics=with_metrics)
        if claim:
            slot = _Slot(claim.field, claim.metric, of_control, fact)
            standing = Standing.MAPPED if names.ours(title) else claim.standing
            if history.seats and key(title) == "bucket":
                standing = max(standing, Standing.OURS)
            claims[slot].append(Column(title, standing))
    return claims


def _side(text: str, keys: set[str]) -> tuple[str, bool]:
    """A title less its side, if the other side is there too, and whether it is the control's."""
    stem = without_side(key(text))
    for patterns in _SIDES:
        of_control, of_treatment = (pattern.format(stem) for pattern in patterns)
        if key(text) in (of_control, of_treatment) and {of_control, of_treatment} <= keys:
            return stem, key(text) == of_control
    return text, False


def _learn_metrics(names: Names, titles: list[str]) -> None:
    """`x_se` beside `x` or `x_mean` makes x a metric."""
    keys = {key(split_segment(title)[0]): None for title in titles}
    for name in keys:
        stem, _, last = name.rpartition("_")
        is_spread = last in SPELLINGS and SPELLINGS[last][0] in SPREADS
        is_new = stem not in SPELLINGS and not names.knows(stem)
        if is_spread and is_new and stem and {stem, f"{stem}_mean"} & keys.keys():
            names.metric(stem)


def _surest(
    table: Table, names: Names, history: History, slot: _Slot, found: list[Column]
) -> Column:
    """The column with the best claim to a slot, and a rival if one would give another reading."""
    standing = max(column.standing for column in found)
    titles = [column.title for column in found if column.standing == standing]
    if len(titles) == 1:
        return Column(titles[0], standing)
    rank = {spelling: place for place, spelling in enumerate(SPELLINGS)}
    titles.sort(key=lambda title: rank.get(key(title), 0))
    if slot.field == "trial":  # a variation's id may stand beside a name that we do not know
        strangers = {t: sum(names.bucket(x) is None for x in table.codes(t)[1]) for t in titles}
        titles = [title for title in titles if strangers[title] == min(strangers.values())]

    def meaning(title: str) -> object:
        if slot.field == "round":  # a date and the day's number part the rows alike
            return table.codes(title)[0].tolist()
        texts = table.texts(title)
        return [_seat(history, names.bucket(t)) for t in texts] if slot.field == "trial" else texts

    rival = next((title for title in titles[1:] if meaning(title) != meaning(titles[0])), None)
    return Column(titles[0], standing, rival)


def _seat(history: History, bucket: int | str | None) -> int | str | None:
    """A trial's bucket, so that a column of ids agrees with one of names."""
    if (
        isinstance(bucket, int)
        and bucket
        and -len(history.standing) <= bucket <= len(history.trials)
    ):
        return history.trial(bucket).bucket or bucket
    return bucket


def _blocks(
    table: Table, names: Names, history: History, columns: dict[_Slot, Column], metric: str | None
) -> Iterator[Block]:
    """For each metric that has columns of its own, and for the columns that name none."""
    groups: dict[tuple[str | None, str | None, bool], dict[str, Column]] = defaultdict(dict)
    for slot, column in columns.items():
        if slot.field in FIELDS:
            groups[slot.metric, slot.fact, slot.of_control][slot.field] = column
    results = {group: fields for group, fields in groups.items() if fields.keys() - COUNTS}
    wide = {name or fact for name, fact, _ in results} - {None}
    goals = list(dict.fromkeys(split_segment(name)[0] for name in history.goals.metrics))
    for (name, fact, of_control), fields in results.items():
        bare = groups.get((None, None, of_control), {})
        has_result = bool(bare.keys() & {"mean", "sum"})
        naming = columns.get(_Slot("metric", fact=fact))
        if name or fact:
            lent = COUNTS | SPREADS if len(wide) == 1 and not has_result else COUNTS
            if bare.keys() & lent & SPREADS:  # which may be the lift's
                lent = lent | {"lift", "lift_percent"}
            fields = {field: bare[field] for field in bare.keys() & lent} | fields
            yield Block(fields, name, naming.title if naming else None, of_control, False)
        elif naming:
            yield Block(fields, None, naming.title, of_control)
        elif not wide or (has_result and (metric or len(goals) == 1)):
            subject = names.metric(metric) if metric else _only_metric(table, goals)
            if subject not in wide:
                yield Block(fields, subject, None, of_control)


def _refuse_stand_ins(table: Table, layout: Layout) -> None:
    """`clicks` must not pass for revenue while a column `revenue_per_user` lies unread."""
    unread = [title for title in table.header if title not in layout.used()]
    for block in layout.blocks:
        results = [c for f, c in block.columns.items() if f in ("mean", "successes", "sum", "lift")]
        if block.metric and block.is_shared and results and not any(c.standing for c in results):
            for title in unread:
                if f"_{key(block.metric)}_" in f"_{key(title)}_":
                    raise TunerError(
                        f"In {table.name}, either {results[0].title!r} or {title!r} could hold "
                        f"{block.metric}. Say which, once: --column mean=NAME or --column "
                        "successes=NAME (columns=)."
                    )


def _only_metric(table: Table, goals: list[str]) -> str:
    if len(goals) > 1:
        raise TunerError(
            f"{table.name} does not say which metric it holds. Add a column 'metric' or a column "
            f"for each of {', '.join(goals)}; or pass --metric NAME (metric=); or map your names "
            f"with --column {goals[0]}=NAME (columns=). {_listing(table)}"
        )
    return goals[0]


def _no_column(table: Table, ours: str, purpose: str) -> TunerError:
    return TunerError(
        f"{table.name} has no column that {purpose}. Add {ours!r}, or say which column it is: "
        f"--column {ours}=NAME (columns=). {_listing(table)}"
    )


def _listing(table: Table) -> str:
    return f"Its columns: {', '.join(table.header[:30])}."
