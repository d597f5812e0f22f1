"""What a table's columns, metrics and buckets are called: the usual names, and the user's own."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from tuners.checking import finite
from tuners.core.history import CONTROL
from tuners.errors import TunerError, unknown
from tuners.tables import key

# Our name for each column, then the others that it goes by. The earliest in the table wins.
ROLES = {
    "round": "day date period label dt ds time_since_start",
    "trial": "trial_id bucket arm variation variant variation_id variant_id bucket_id group id",
    "metric": "metric_name metric_id",
}
FIELDS = {
    "mean": "value average avg estimate",
    "se": "standard_error std_error std_err stderr sem",
    "sd": "standard_deviation std_dev stddev stdev std",
    "variance": "var",
    "count": "n sample_size",
    "users": "user_count n_users visitors units",
    "successes": "conversions clicks",
    "trials": "impressions",
    "sum": "main_sum",
    "sum_squares": "main_sum_squares sum_of_squares sum_sq sumsq",
    "denominator_sum": "",
    "denominator_sum_squares": "",
    "main_denominator_sum_product": "",
    "covariate_sum": "",
    "covariate_sum_squares": "",
    "main_covariate_sum_product": "",
    "lift": "relative_lift uplift",
    "lift_percent": "lift_pct",
    "lift_low": "lift_lower ci_low ci_lower lower low lift_low_percent ci_low_percent",
    "lift_high": "lift_upper ci_high ci_upper upper high lift_high_percent ci_high_percent",
}
SPELLINGS = {
    spelling: name
    for name, others in (ROLES | FIELDS).items()
    for spelling in (name, *others.split())
}
SPREADS = {"se", "sd", "variance"}
CHOICES = {"cumulative": ("no", "latest", "subtract"), "lift_unit": ("percent", "fraction")}

_CONTROLS = ("control", "ctrl", "baseline")
_TRIAL = re.compile(r"(?:(?:trial|arm|bucket|variation|variant)[ _-]?)?#?(\d{1,9})(?:[.,]0+)?")
_SIDES = (("{}_c", "{}_t"), ("{}_control", "{}_treatment"), ("control_{}", "treatment_{}"))


class Slot(NamedTuple):
    """What a column holds."""

    field: str
    metric: str | None = None  # None: whichever metric the row is about
    of_control: bool = False  # the control's figure, on a treatment's row


class Names:
    """Built from the study's `columns`, which maps our names to the table's, and its metrics."""

    def __init__(self, columns: Mapping[str, Any], metrics: Iterable[str]) -> None:
        self._metrics = {key(metric): metric for metric in metrics}
        self._buckets: dict[str, int] = {}
        self._columns: dict[str, str] = {}
        given = {key(ours): theirs for ours, theirs in columns.items()}
        self.cumulative = _choice("cumulative", given.pop("cumulative", None))
        self.lift_unit = _choice("lift_unit", given.pop("lift_unit", None))
        self.confidence = _confidence(given.pop("confidence", 0.95))
        known = dict(self._metrics)
        for ours, theirs in given.items():
            if not isinstance(theirs, str | int):
                raise TunerError(f"columns[{ours!r}] must be a name in the table, not {theirs!r}.")
            if ours in known:
                self._metrics[key(theirs)] = known[ours]
            elif (bucket := _usual_bucket(ours)) is not None:
                self._buckets[key(theirs)] = bucket
            elif self._slot(_without_side(ours)):
                self._columns[key(theirs)] = ours
            else:
                names = [*ROLES, "control", *known, *CHOICES, "confidence", *FIELDS]
                raise TunerError(
                    f"columns maps our names to the table's. {unknown('name', ours, names)}"
                )

    def expected(self) -> list[str]:
        """Names that mark a row as the header."""
        return [*SPELLINGS, *self._columns, *self._metrics]

    def metric(self, text: str) -> str:
        """The study's spelling of a metric. One that it does not know keeps its first spelling."""
        return self._metrics.setdefault(key(text), text)

    def bucket(self, text: str) -> int | None:
        return self._buckets.get(key(text), _usual_bucket(text))

    def slots(self, header: list[str]) -> dict[Slot, str]:
        """The column that holds each thing."""
        titles = {self._columns.get(key(t), key(t)): t for t in sorted(header, key=self._is_mapped)}
        controls = {}
        for of_control, of_treatment in _SIDES:
            for name in list(titles):
                stem = _without_side(name)
                if name == of_control.format(stem) and of_treatment.format(stem) in titles:
                    controls[stem] = titles.pop(name)
                    titles[stem] = titles.pop(of_treatment.format(stem))
        for name in titles:  # `x_se` beside `x` or `x_mean` makes x a metric
            stem, _, last = name.rpartition("_")
            is_spread = SPELLINGS.get(last) in SPREADS
            if is_spread and stem not in SPELLINGS and {stem, f"{stem}_mean"} & titles.keys():
                self.metric(stem)
        rank = {spelling: place for place, spelling in enumerate(SPELLINGS)}
        slots: dict[Slot, str] = {}
        for name in sorted(titles, key=lambda n: (not self._is_mapped(titles[n]), rank.get(n, 0))):
            if slot := self._slot(name):
                slots.setdefault(slot, titles[name])
                if name in controls:
                    slots.setdefault(slot._replace(of_control=True), controls[name])
        return slots

    def _is_mapped(self, title: str) -> bool:
        return key(title) in self._columns

    def _slot(self, name: str) -> Slot | None:
        if name in self._metrics:
            return Slot("mean", self._metrics[name])
        if name in SPELLINGS:
            return Slot(SPELLINGS[name])
        for spelled in sorted(self._metrics, key=len, reverse=True):
            for rest in (name.removeprefix(f"{spelled}_"), name.removesuffix(f"_{spelled}")):
                if SPELLINGS.get(rest) in FIELDS:
                    return Slot(SPELLINGS[rest], self._metrics[spelled])
        return None


def _usual_bucket(text: str) -> int | None:
    if key(text) in _CONTROLS:
        return CONTROL
    match = _TRIAL.fullmatch(text.lower())
    return int(match[1]) if match else None


def _without_side(name: str) -> str:
    return re.sub(r"^(control|treatment)_|_(c|t|control|treatment)$", "", name, count=1)


def _choice(setting: str, value: object) -> str | None:
    if isinstance(value, bool) and setting == "cumulative":
        return "latest" if value else "no"
    if value is not None and key(value) not in CHOICES[setting]:
        raise unknown(f"value of {setting}", value, CHOICES[setting])
    return None if value is None else key(value)


def _confidence(value: object) -> float:
    if isinstance(value, str) and re.fullmatch(r"0?\.[0-9]+", value):  # from the command line
        value = float(value)
    return finite(value, "confidence (such as 0.95)", 0.5, 0.9999)
