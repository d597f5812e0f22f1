"""What was left out of a table, and why, so that no row goes missing without a word."""

from collections import defaultdict
from collections.abc import Iterator

from tuners.advice.finding import Finding
from tuners.core.periods import Period

SHOWN = 5  # names for each reason


class Ledger:
    """The names of what was left out of the table called `source`, by reason."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._names: dict[str, dict[str, None]] = defaultdict(dict)
        self._cells: set[tuple[int, str, str | None]] = set()

    def leave_out(self, name: str, reason: str) -> None:
        """`reason` is one or more sentences, with the remedy if there is one."""
        self._names[reason][name] = None

    def leave_out_reading(self, period: Period, bucket: int, metric: str, reason: str) -> None:
        """The same for one bucket's reading of a metric."""
        self._cells.add((bucket, metric, period.label))
        where = "" if period.label is None else f" in {period}"
        self.leave_out(f"{metric} of {period.name(bucket)}{where}", reason)

    def has(self, period: Period, bucket: int, metric: str) -> bool:
        """Whether a reading was left out."""
        return any((bucket, metric, label) in self._cells for label in (period.label, None))

    def findings(self) -> Iterator[Finding]:
        """A warning for each reason."""
        for reason, names in self._names.items():
            more = f" and {len(names) - SHOWN:,} more" if len(names) > SHOWN else ""
            listed = ", ".join(list(names)[:SHOWN])
            yield Finding("table", "warning", f"{self._source}: left out {listed}{more}. {reason}")
