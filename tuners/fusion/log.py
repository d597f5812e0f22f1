"""A scored log: for each impression the predictions, the labels, the user and the day."""

from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from bayesopt.arrays import Indices, Mask
from tuners.checking import finite
from tuners.errors import TunerError
from tuners.fusion.ranking import Groups
from tuners.tables import Source, Table, in_time_order, read_table

MAX_ROWS = 100_000_000


@dataclass(frozen=True)
class Log:
    """A scored log in memory, as `read_log` returns it.

    Attributes:
        columns: The predictions and labels, by name.
        groups: The rows' users or requests. Without a group column, each row is its own group.
        group_names: The name of each group.
        days: Each row's position in `day_names`.
        day_names: The days, from first to last.
    """

    columns: dict[str, NDArray[Any]]
    groups: Groups
    group_names: list[str]
    days: Indices | None
    day_names: list[str]

    def __len__(self) -> int:
        return len(self.groups.codes)

    def __repr__(self) -> str:
        return f"<Log of {self}>"

    def __str__(self) -> str:
        groups = f", {len(self.groups.sizes):,} groups" if self.group_names else ""
        days = " to ".join(dict.fromkeys(self.day_names[:1] + self.day_names[-1:]))
        return f"{len(self):,} rows{groups}" + (f", {days}" if days else "")

    def split(self, holdout: float = 0.3, seed: int = 0) -> tuple["Log", "Log"]:
        """The part to tune on and the part held out: the last days, or else a share of groups.

        Args:
            holdout: The share of the days, or of the groups, that is held out.
            seed: Makes the choice of groups repeatable.
        """
        if not 0 < finite(holdout, "holdout") < 1:
            raise TunerError(f"holdout is a share between 0 and 1, such as 0.3, not {holdout}.")
        if self.days is not None:
            kind, places = "day", self.days
        else:
            kind, places = "group", self._shuffled_groups(seed)[self.groups.codes]
        count = int(places.max()) + 1
        if count < 2:
            raise TunerError(f"The log has only one {kind}, so none can be held out.")
        held = places >= count - min(max(round(holdout * count), 1), count - 1)
        return self.take(~held), self.take(held)

    def take(self, rows: Mask) -> "Log":
        """The log of only these rows.

        Args:
            rows: True for each row to keep.
        """
        codes, group_names = _renumbered(self.groups.codes[rows], self.group_names)
        days = (None, []) if self.days is None else _renumbered(self.days[rows], self.day_names)
        columns = {name: column[rows] for name, column in self.columns.items()}
        return Log(columns, Groups(codes), group_names, *days)

    def _shuffled_groups(self, seed: int) -> Indices:
        """By a hash of the name, so that the split does not depend on the order of the rows."""
        if not self.group_names:
            return np.random.default_rng(seed).permutation(len(self))
        hashes = [blake2b(f"{seed} {n}".encode(), digest_size=8).digest() for n in self.group_names]
        return np.argsort(np.argsort(np.array(hashes)))


def read_log(
    source: Source, columns: Iterable[str], *, group: str | None = "user_id", day: str | None = None
) -> Log:
    """Read some numeric columns of a scored log.

    Args:
        source: A CSV, JSON lines, Parquet or xlsx file, or a DataFrame.
        columns: The predictions and labels to read.
        group: The column of users or requests, within which items are ranked.
        day: The column of dates, so that the last days can be held out. Without it, some groups
            are.
    """
    names = list(dict.fromkeys(columns))
    wanted = [*names, *filter(None, [group, day])]
    table = read_table(source, wanted, max_rows=MAX_ROWS, only_expected=True)
    codes, group_names = _codes(table, group) if group else (np.arange(len(table)), [])
    days = _days(table, day) if day else (None, [])
    numbers = {name: _numbers(table, name) for name in names}
    del table
    pa.default_memory_pool().release_unused()  # or Arrow keeps gigabytes that NumPy cannot use
    return Log(numbers, Groups(codes), group_names, *days)


def _numbers(table: Table, column: str) -> NDArray[Any]:
    """Labels of 0 and 1 are kept in a byte each."""
    values = table.numbers(column)
    _require_filled(table, column, np.isnan(values))
    return values.astype(np.uint8) if np.isin(values, (0, 1)).all() else values.copy()


def _codes(table: Table, column: str) -> tuple[Indices, list[str]]:
    codes, names = table.codes(column)
    if "" in names:
        _require_filled(table, column, codes == names.index(""))
    return codes, names


def _days(table: Table, column: str) -> tuple[Indices, list[str]]:
    codes, names = _codes(table, column)
    ordered = in_time_order(names)
    if ordered is None:
        raise table.error(0, column, "and the other days have no clear order. Write 2027-01-31.")
    places = {name: place for place, name in enumerate(ordered)}
    return np.array([places[name] for name in names], dtype=np.int32)[codes], ordered


def _require_filled(table: Table, column: str, blank: Mask) -> None:
    if blank.any():
        problem = f"has no value ({blank.sum():,} such rows). Fill them in, or remove the rows."
        raise table.error(int(np.argmax(blank)), column, problem)


def _renumbered(codes: Indices, names: list[str]) -> tuple[Indices, list[str]]:
    """The codes with their gaps closed, and the names that are left."""
    used = np.bincount(codes) > 0
    left = [name for name, is_used in zip(names, used.tolist(), strict=False) if is_used]
    return (np.cumsum(used, dtype=np.int32) - 1)[codes], left
