"""What a caller wants of a table, and how its header is told from the rows around it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from tuners.errors import TunerError
from tuners.tables.spelling import is_number, key

HEAD_ROWS = 50  # the header is looked for among these
MAX_COLUMNS = 2_000
BYTES_PER_ROW = 1_000  # times the most rows allowed: the most text that a file may unpack to

Row = Sequence[str]


@dataclass(frozen=True)
class Request:
    """The `key`s of the columns that the caller knows, and its limits."""

    expected: frozenset[str]
    max_rows: int
    only_expected: bool

    def likeness(self, row: Row) -> tuple[int, int]:
        """How much a row looks like the header: by expected names, or failing that by words."""
        known = len(self._known(row))
        return known, 0 if known else sum(name[:1].isalpha() for name in set(map(key, row)))

    def first_data(self, rows: Sequence[Row], header: Row) -> int | None:
        """Where rows that would be passed over hold data like the table's, and not just titles.

        That is figures under another header of the same kind, or a full row with no header.
        """
        ours = self._known(header)
        width = len(_filled(header))
        filled = [(place, _filled(row)) for place, row in enumerate(rows) if any(_filled(row))]
        for (place, row), (_, below) in pairwise(filled):
            names = self._known(row)
            alike = len(names & ours) > 1 or len(names) >= min(3, max(len(ours), 1))
            if alike and not _has_figures(row) and _has_figures(below):
                return place
        wide = next(((place, row) for place, row in filled if len(row) >= max(width, 3)), None)
        return wide[0] if wide and _has_figures(wide[1]) else None

    def positions(self, name: str, header: Row) -> list[int]:
        """Which of the header's columns to keep."""
        if len(header) > MAX_COLUMNS:
            raise TunerError(f"{name} has over {MAX_COLUMNS:,} columns. Export only those in use.")
        kept = [i for i, title in enumerate(header) if key(title) in self.expected]
        return kept if kept and self.only_expected else list(range(len(header)))

    def check_size(self, name: str, rows: int, size: int = 0) -> None:
        """Refuse a source of too many rows, or bytes of text."""
        if rows > self.max_rows:
            raise TunerError(f"{name} has over {self.max_rows:,} rows. Export a part of it.")
        if size > (limit := self.max_rows * BYTES_PER_ROW):
            raise TunerError(f"{name} holds over {limit // 10**6:,} MB. Export fewer columns.")

    def _known(self, row: Row) -> frozenset[str]:
        return self.expected.intersection(map(key, row))


def no_rows(name: str) -> TunerError:
    """The error for a source with nothing under its header."""
    return TunerError(f"{name} has no rows of data. Check the export that made it.")


def two_tables(name: str, unit: str, first: int, second: int) -> TunerError:
    """The error for a source of which only one part could be read."""
    return TunerError(
        f"{name} has data from {unit} {first} on, and a new header on {unit} {second}. Put all "
        "the rows under one header, or give each part a file of its own."
    )


def _filled(row: Row) -> list[str]:
    return [cell.strip() for cell in row if cell.strip()]


def _has_figures(row: Iterable[str]) -> bool:
    return any(map(is_number, row))
