"""What one row gives for one bucket and metric."""

from dataclasses import dataclass
from typing import TypeAlias

from tuners.ab.layout import Block
from tuners.ab.names import COUNTS, SPREADS, Standing
from tuners.errors import TunerError
from tuners.tables import Table

_NEVER_NEGATIVE = {"successes", "sum_squares", "quantile_n", "quantile_nstar", *SPREADS, *COUNTS}


@dataclass(frozen=True, slots=True)
class Figures:
    """Numbers by field, which know their place in the table. A blank cell is absent."""

    values: dict[str, float]
    percents: frozenset[str]  # the fields written with a percent sign
    table: Table
    row: int
    block: Block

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

    @property
    def users(self) -> float | None:
        """The units that were randomised, if the row counts them."""
        return self.values.get("users", self.values.get("count"))

    @property
    def known_count(self) -> float | None:
        """How many observations the row's sums or mean are of, if it says."""
        return self.values.get("count", self.values.get("users"))

    @property
    def count(self) -> float:
        """The same, where the reading cannot do without it."""
        field = "users" if "users" in self and "count" not in self else "count"
        if self[field] < 1:
            raise self.error(field, "is not a count of users. Give the number, not a share.")
        return self[field]

    def title(self, field: str) -> str:
        """The table's name for a field."""
        return self.block.columns[field].title

    def standing(self, field: str) -> Standing:
        """How surely a field's column holds that field."""
        column = self.block.columns.get(field)
        return column.standing if column else Standing.VAGUE

    def ours(self, field: str) -> str:
        """The name to map a column to, for it to be this field of this metric."""
        block = self.block
        return f"{block.metric}_{field}" if block.metric and not block.is_shared else field

    def error(self, field: str, problem: str) -> TunerError:
        """The error for a field's cell, or for the lack of its column."""
        if field in self.block.columns:
            return self.table.error(self.row, self.title(field), problem)
        return TunerError(
            f"{self.table.place(self.row)} has {', '.join(self.values)}, which also need a column "
            f"{field!r}. Add it, or say which column it is: --column {field}=NAME (columns=)."
        )


Buckets: TypeAlias = dict[int, Figures]
