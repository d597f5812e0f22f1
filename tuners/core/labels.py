"""What a round's label says about time."""

import re
from datetime import datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

from tuners.errors import TunerError

MONDAY = datetime(2001, 1, 1)
DAY = timedelta(days=1)
UNITS = {"m": 1 / 1440, "h": 1 / 24, "d": 1.0, "w": 7.0}  # in days

_WEEK = re.compile(r"\d{4}-?W\d\d")
_ISO = re.compile(r"\d{4}-\d\d-\d\d|\d{8}T\d|\d{4}-W\d\d-\d")
_YEAR_FIRST = re.compile(r"\d{4}([-/.])\d\d?\1\d\d?(?!\d)")
_YEAR_LAST = re.compile(r"\d\d?([-/.])\d\d?\1\d{4}\b|\d\d?([-/])\d\d?\2\d\d\b")
_MONTH_NAME = re.compile(r"jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", re.IGNORECASE)


class Moment(NamedTuple):
    """Times are in days since a Monday at 00:00."""

    instant: float  # in UTC, if the label has a zone
    clock: float  # as written
    days: float | None  # how long the label itself says that it lasts


def period_days(period: object) -> float:
    """The length of a period such as "1h" or "7d"."""
    parts = re.fullmatch(r"(\d{1,6}(?:\.\d+)?|\.\d+) ?([mhdw])", str(period).strip())
    if not parts or not float(parts[1]):
        raise TunerError(
            "period must be a number above 0 and a unit (m, h, d or w), such as '1h' or '7d', "
            f"not {period!r}."
        )
    return float(parts[1]) * UNITS[parts[2]]


def moment(label: str | None) -> Moment | None:
    """The date or time that a label stands for, if it stands for exactly one."""
    meanings = _meanings(label) if label else ()
    return meanings[0] if len(meanings) == 1 else None


def is_ambiguous(label: str | None) -> bool:
    """Whether it is a date whose day and month could be swapped."""
    return label is not None and len(_meanings(label)) > 1


def identity(label: str) -> object:
    """Equal for two spellings of one instant."""
    when = moment(label)
    return (when.instant, when.days) if when else label


@lru_cache(maxsize=100_000)
def _meanings(label: str) -> tuple[Moment, ...]:
    if _WEEK.fullmatch(label) or _ISO.match(label):
        try:
            return (
                _moment(datetime.fromisoformat(label), 7.0 if _WEEK.fullmatch(label) else None),
            )
        except ValueError:
            pass  # such as a zone given by its name, which dateutil reads
    if _YEAR_FIRST.match(label):
        orders = [False]
    elif _YEAR_LAST.search(label) or _MONTH_NAME.search(label):
        orders = [False, True]
    else:
        return ()
    return tuple({when: None for order in orders if (when := _spelt(label, order))})


def _spelt(label: str, day_first: bool) -> Moment | None:
    from dateutil.parser import parse

    try:
        # dateutil takes what is missing from the default, so two defaults expose a partial date.
        one, other = (
            parse(label, default=default, dayfirst=day_first, tzinfos=lambda _, offset: offset)
            for default in (datetime(2004, 1, 1), datetime(2008, 3, 2))
        )
        return _moment(one, None) if one == other else None
    except (ValueError, ArithmeticError):
        return None


def _moment(time: datetime, days: float | None) -> Moment:
    clock = time.replace(tzinfo=None) - MONDAY
    return Moment((clock - (time.utcoffset() or timedelta())) / DAY, clock / DAY, days)
