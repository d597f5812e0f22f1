"""What a table's columns, metrics and buckets are called: the usual names, and the user's own."""

import re
from collections.abc import Mapping
from enum import IntEnum
from typing import Any, NamedTuple

from tuners.checking import finite
from tuners.core.history import CONTROL, History
from tuners.errors import TunerError, unknown
from tuners.tables import key

# GrowthBook gives a quantile's 95% interval as it would be at each of these sample sizes.
QUANTILE_SIZES = [100 * 2**power for power in range(20)]
QUANTILE_ENDS = [f"quantile_{end}_{size}" for size in QUANTILE_SIZES for end in ("lower", "upper")]

# Our name for each column, then the usual others, and after the bar those that may mean anything.
ROLES = {
    "round": "date day dt ds time_since_start | period label",
    "trial": "trial_id bucket bucket_id bucket_name arm variation variant variation_id variant_id"
    " | group id",
    "metric": "metric_name | metric_id",
    "segment": "segment_name",
}
FIELDS = {
    "mean": "average avg | value estimate",
    "se": "standard_error std_error std_err stderr sem",
    "sd": "standard_deviation std_dev stddev stdev std",
    "variance": "var",
    "count": "n sample_size",
    "users": "user_count n_users visitors | units",
    "successes": "| conversions clicks",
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
    "lift_low": "lift_lower lift_low_percent | ci_low ci_lower ci_low_percent lower low",
    "lift_high": "lift_upper lift_high_percent | ci_high ci_upper ci_high_percent upper high",
    "quantile": "",
    "quantile_n": "",
    "quantile_nstar": "",
    "quantile_lower": "",
    "quantile_upper": "",
    "quantile_grid": "",  # the ends below, as one array
    **dict.fromkeys(QUANTILE_ENDS, ""),
}
COUNTS = {"users", "count", "trials"}
SPREADS = {"se", "sd", "variance"}
CHOICES = {"cumulative": ("no", "latest", "subtract"), "lift_unit": ("percent", "fraction")}
SETTINGS = (*CHOICES, "confidence", "ratios")

_CONTROLS = ("control", "ctrl", "baseline")
_OVERALL = {"", "*", "all", "all_users", "overall", "total", "null", "nan"}
_TRIAL = re.compile(
    r"(?:(?:trial|arm|bucket|variation|variant)[ _-]?)?#?((?:^-)?\d{1,9})(?:[.,]0+)?"
)
_SEGMENT = re.compile(r"(?<=\S)\[(.+)\]")


class Standing(IntEnum):
    """How surely a title says what its column holds. Of several, the surest takes the role."""

    VAGUE = 0
    USUAL = 1
    OURS = 2
    MAPPED = 3


SPELLINGS = {
    spelling: (name, standing)
    for name, others in (ROLES | FIELDS).items()
    for usual, _, vague in [others.partition("|")]
    for words, standing in ((name, Standing.OURS), (usual, Standing.USUAL), (vague, Standing.VAGUE))
    for spelling in words.split()
}


class Claim(NamedTuple):
    """What a title says that its column holds."""

    field: str
    standing: Standing
    metric: str | None = None  # None: whichever metric the row is about


class Names:
    """Built from `columns`, which maps our names to the table's, and the study's own names."""

    def __init__(self, columns: Mapping[str, Any], history: History) -> None:
        self._metrics: dict[str, dict[str, None]] = {}  # by key; several may share one
        self._segments: dict[str, str] = {}
        self._aliases: dict[str, str] = {}
        self._seats = set(history.seats)
        self._buckets: dict[str, int | str] = {key(name): name for name in history.seats}
        if history.definition.holdback:
            self._buckets.setdefault("holdback", history.definition.holdback)
        self._columns: dict[str, str] = {}
        for metric in (*history.metrics, *history.goals.metrics):
            whole, segment = split_segment(metric)
            self._metrics.setdefault(key(whole), {})[whole] = None
            if segment is not None:
                self._segments.setdefault(key(segment), segment)
        self.has_segments = bool(self._segments)
        settings = {key(ours): theirs for ours, theirs in columns.items() if is_setting(ours)}
        self.cumulative = _choice("cumulative", settings.get("cumulative"))
        self.lift_unit = _choice("lift_unit", settings.get("lift_unit"))
        self.confidence = _confidence(settings.get("confidence", 0.95))
        ratios = settings.get("ratios", [])
        self.ratios = list(map(str, ratios if isinstance(ratios, list) else [ratios]))
        for ours, theirs in columns.items():
            if not is_setting(ours):
                self._map(ours, theirs)

    def _map(self, ours: str, theirs: object) -> None:
        if not isinstance(theirs, str | int):
            raise TunerError(f"columns[{ours!r}] must be a name in the table, not {theirs!r}.")
        if self.is_metric(ours):
            self._aliases[key(theirs)] = self._own_metric(ours)
        elif (bucket := ours if ours in self._seats else usual_bucket(ours)) is not None:
            self._buckets[key(theirs)] = bucket
        elif self.claim(ours) or self.claim(without_side(key(ours))):
            self._columns[key(theirs)] = ours
        else:
            metrics = [metric for alike in self._metrics.values() for metric in alike]
            names = [*ROLES, "control", *metrics, *self._seats, *SETTINGS, *FIELDS]
            raise TunerError(
                f"columns maps our names to the table's. {unknown('name', ours, names)}"
            )

    def expected(self) -> list[str]:
        """Names that mark a row as the header."""
        return [*SPELLINGS, *self._columns, *self._metrics, *self._aliases]

    def ours(self, title: str) -> str | None:
        """The name that the user has mapped to a column, if any."""
        return self._columns.get(key(title))

    def is_metric(self, ours: str) -> bool:
        """Whether one of our names is a metric of the study, in any segment."""
        return key(split_segment(ours)[0]) in self._metrics

    def knows(self, metric: str) -> bool:
        """Whether a table's name for a metric is one of the study's, or is mapped to one."""
        return key(metric) in self._metrics or key(metric) in self._aliases

    def is_mapped(self, metric: str) -> bool:
        """Whether the user has said what tables call one of the study's metrics."""
        return metric in self._aliases.values()

    def metric(self, text: str) -> str:
        """The study's spelling of a metric. One that it does not know keeps its first spelling."""
        whole, segment = split_segment(text)
        if key(text) in self._aliases:
            return self._aliases[key(text)]
        return self.within(self._aliases.get(key(whole)) or self._own_metric(whole), segment or "")

    def within(self, metric: str, segment: str) -> str:
        """`retention[new]` for the segment `new`, and the plain metric for all users."""
        name = key(segment)
        if name in _OVERALL or segment in ("\\N", "<NA>"):
            return metric
        whole, own = split_segment(metric)
        if own is not None and key(own) != name:
            raise TunerError(
                f"The table's segment {segment!r} would be filed under {metric}. Map the metric "
                f"itself, as in --column {whole}=NAME (columns=)."
            )
        return f"{whole}[{self._segments.setdefault(name, segment)}]"

    def bucket(self, text: str) -> int | str | None:
        """The bucket's name or the trial's id that a text stands for."""
        return text if text in self._seats else self._buckets.get(key(text), usual_bucket(text))

    def is_bare_number(self, text: str) -> bool:
        """Whether only its number says which trial a text names."""
        return key(text) not in self._buckets and (usual_bucket(text) or 0) > 0

    def claim(self, title: str, *, with_metrics: bool = True) -> Claim | None:
        """What a column of this title holds: `se`, `watch_time`, `watch_time_se` and so on."""
        whole, segment = split_segment(title)
        for text, part in [(title, "")] if segment is None else [(whole, segment), (title, "")]:
            words = key(text).split("_")
            if with_metrics and self.knows(text):
                return Claim("mean", Standing.VAGUE, self.within(self.metric(text), part))
            if key(text) in SPELLINGS and not part:
                return Claim(*SPELLINGS[key(text)])
            for size in range(len(words) - 1, 0, -1) if with_metrics else ():
                for stem, rest in ((words[:size], words[size:]), (words[-size:], words[:-size])):
                    field, standing = SPELLINGS.get("_".join(rest), ("", Standing.VAGUE))
                    if field in FIELDS and self.knows(name := "_".join(stem)):
                        metric = self._aliases.get(name) or self._spelled(name, text)
                        return Claim(field, standing, self.within(metric, part))
        return None

    def _own_metric(self, text: str) -> str:
        whole, segment = split_segment(text)
        self._metrics.setdefault(key(whole), {whole: None})
        return self.within(self._spelled(key(whole), whole), segment or "")

    def _spelled(self, name: str, text: str) -> str:
        """Of the metrics that differ only in case or punctuation, the one that `text` spells."""
        alike = list(self._metrics[name])
        if spelled := [metric for metric in alike if len(alike) == 1 or metric in text]:
            return max(spelled, key=len)
        raise TunerError(f"{text!r} could be {' or '.join(alike)}. Spell it as the study does.")


def is_setting(ours: str) -> bool:
    """Whether an entry of `columns` is a setting, and not a name in the table."""
    return key(ours) in SETTINGS


def split_segment(name: str) -> tuple[str, str | None]:
    """`retention[new]` as `retention` and `new`."""
    found = _SEGMENT.search(name)
    return (name[: found.start()] + name[found.end() :], found[1]) if found else (name, None)


def usual_bucket(text: str) -> int | None:
    """The id in a text such as `3`, `Trial 3` or `control`."""
    if key(text) in _CONTROLS:
        return CONTROL
    match = _TRIAL.fullmatch(text.lower())
    return int(match[1]) if match else None


def without_side(name: str) -> str:
    """`mean` from the keys `mean_c` and `treatment_mean`."""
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
