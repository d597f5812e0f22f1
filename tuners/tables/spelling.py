"""The ways that people and spreadsheets spell names, numbers and days."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import date, datetime, timedelta
from functools import partial
from typing import Any

BLANKS = frozenset({"", "-", "na", "n/a", "#n/a", "nan", "null", "none", "<na>", "\\n"})

_NUMBER = r"([+-]?(?:\d+|[1-9]\d{{0,2}}(?:[{0}' ]\d{{3}})+|(?=[{1}]\d))(?:[{1}]\d*)?)"
_SUFFIX = r"(?:[eE]([+-]?\d{1,3}))? ?(%?)"
_NUMBERS = {
    ".": re.compile(_NUMBER.format(",", ".") + _SUFFIX),
    ",": re.compile(_NUMBER.format(".", ",") + _SUFFIX),
}
_MINUS = re.compile(r"(?<=[^\W_])-(?![^\W_])|(?<![^\W_])-(?=\d|\))|^-(?=\w)")  # no hyphen
_DIGITS = re.compile(r"\d{1,18}")
_DATES = [
    mark.join(order)
    for mark in "/.-"
    for order in (("%d", "%m", "%Y"), ("%m", "%d", "%Y"), ("%d", "%m", "%y"), ("%m", "%d", "%y"))
] + ["%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"]


def tidy(text: str) -> str:
    """Text without outer spaces, and with one form for each accent and character width."""
    return unicodedata.normalize("NFKC", text).strip()


def key(name: object) -> str:
    """What a name is matched by: `Watch time` is `watch_time`, `Lift (%)` is `lift_percent`.

    Signs and symbols are words, so that `votes+` is neither `votes-` nor `votes`.
    """
    text = _MINUS.sub("\N{MINUS SIGN}", tidy(str(name)).casefold()).replace("%", " percent ")
    return "_".join("".join(map(_as_word, text)).split()) or text


def _as_word(character: str) -> str:
    category = unicodedata.category(character)
    if category[0] in "LMN":
        return character
    return f" {character} " if category in ("Sm", "So") and character not in "|~" else " "


def is_number(text: str) -> bool:
    """Whether a tidy text is a finite number, with either decimal mark."""
    return any(number(text, mark) is not None for mark in _NUMBERS)


def number(text: str, mark: str) -> float | None:
    """The finite number in a tidy text with this decimal mark, or None. `4%` is 0.04."""
    match = _NUMBERS[mark].fullmatch(text.replace("\N{MINUS SIGN}", "-"))
    if not match:
        return None
    digits, exponent, percent = match.groups()
    plain = re.sub(rf"[^-\d{mark}]", "", digits).replace(mark, ".")
    # Moving the exponent keeps 4.21% and 0.0421 the same float; dividing by 100 does not.
    value = float(f"{plain}e{int(exponent or 0) - 2 * bool(percent)}")
    return value if math.isfinite(value) else None


def decimal_mark(texts: Iterable[str]) -> str | None:
    """The mark that most of the telling texts use. `0,5` and `1,234.5` tell; `1,234` does not."""
    votes: Counter[str] = Counter()
    for text in texts:
        marks = [mark for mark in _NUMBERS if number(text, mark) is not None]
        if len(marks) == 1:
            votes.update(marks)
    return votes.most_common(1)[0][0] if votes else None


def in_time_order(labels: Iterable[str]) -> list[str] | None:
    """The distinct labels from first to last, or None if their spelling does not settle it.

    Numbers, dates and names such as `day-9` have an order. `01/02/2027` has one only if every
    reading that fits all the labels agrees on it.
    """
    distinct = list(dict.fromkeys(labels))
    readings: list[Callable[[str], Any]] = [float, datetime.fromisoformat]
    readings += [partial(_date, spelling=spelling) for spelling in _DATES]
    orders = []
    for reading in readings:
        try:
            orders.append(sorted(distinct, key=reading))
        except (ValueError, TypeError):
            continue
    if orders:
        return orders[0] if all(order == orders[0] for order in orders) else None
    if len({_DIGITS.sub("0", label) for label in distinct}) > 1:
        return None
    numbers = {label: list(map(int, _DIGITS.findall(label))) for label in distinct}
    varying = sum(len(set(place)) > 1 for place in zip(*numbers.values(), strict=True))
    year_first = all(each and each[0] > 1900 for each in numbers.values())
    return sorted(distinct, key=numbers.__getitem__) if varying < 2 or year_first else None


def as_dates(labels: Iterable[str]) -> dict[str, str]:
    """Dates such as `01/02/2027` as year-month-day, if only one reading fits all the labels."""
    distinct, readings = set(labels), []
    for spelling in _DATES:
        with suppress(ValueError):
            readings.append({x: _date(x, spelling).date().isoformat() for x in distinct})
    return readings[0] if readings and all(each == readings[0] for each in readings) else {}


def numbered_date(text: str) -> str | None:
    """The time in a number such as 20270104, a spreadsheet's 46391, or Unix time in s or ms."""
    with suppress(ValueError):
        if re.fullmatch(r"20\d{6}", text):
            return _date(text, "%Y%m%d").date().isoformat()
    if re.fullmatch(r"[45]\d{4}(\.0+)?", text):
        return (date(1899, 12, 30) + timedelta(days=float(text))).isoformat()
    if re.fullmatch(r"[12]\d{9}(\d{3})?", text):
        time = datetime(1970, 1, 1) + timedelta(seconds=int(text[:10]))
        return time.isoformat(" ").removesuffix(" 00:00:00")
    return None


def _date(text: str, spelling: str) -> datetime:
    return datetime.strptime(text, spelling)
