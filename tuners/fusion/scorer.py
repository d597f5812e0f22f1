"""A log made ready to score many sets of weights."""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesopt.arrays import Array
from tuners.advice.prediction import Interval
from tuners.core.readings import Z90
from tuners.errors import TunerError, unknown
from tuners.fusion.formulas import Formula, Weights
from tuners.fusion.log import Log
from tuners.fusion.measures import Auc, Gauc, Measure, Ndcg, Pairwise
from tuners.fusion.ranking import Order
from tuners.tables import key

_METRIC = re.compile(r"(auc|gauc|pairwise|ndcg(?:@(\d{1,9}))?) ?: ?(.+)", re.IGNORECASE)
_KINDS: dict[str, type[Auc | Gauc | Pairwise]] = {"auc": Auc, "gauc": Gauc, "pairwise": Pairwise}


@dataclass(frozen=True)
class Change:
    """A metric before and after, and its lift in percent with a 90% interval.

    Attributes:
        before: The metric under production's weights.
        after: The metric under the new ones.
        mean: The lift.
        low: The lower end of its interval.
        high: The upper end.
    """

    before: float
    after: float
    mean: float
    low: float
    high: float


class Scorer:
    """Evaluates weights on a log. Calling it with some weights gives each metric's value.

    Args:
        log: The rows to rank.
        formula: The formula that ranks them.
        metrics: Such as "gauc:like".
    """

    def __init__(self, log: Log, formula: Formula, metrics: Iterable[str]) -> None:
        names = list(dict.fromkeys(metrics))
        for column in (*formula.columns, *map(label_of, names)):
            if column not in log.columns:
                raise unknown("column of the log", column, log.columns)
        if formula.ranked and not log.group_names:
            raise TunerError("Rank fusion needs groups. Name the column of users or requests.")
        self._formula = formula
        self._inputs = formula.inputs(log.columns, log.groups)
        self._measures = {metric: _measure(metric, log) for metric in names}

    def __call__(self, params: Weights) -> dict[str, float]:
        order = self._order(params)
        return {metric: measure.value(order) for metric, measure in self._measures.items()}

    def compare(self, params: Weights) -> dict[str, Change]:
        """Each metric against production's weights, paired on the same rows.

        Args:
            params: The weights. Those not given are production's.
        """
        return {
            metric: Change(before, after, *_interval(percent_lift(metric, before, after), terms))
            for metric, before, after, terms in self._paired(params, self._measures)
        }

    def total_lift(self, params: Weights, weights: Weights) -> Interval:
        """A weighted sum of the metrics' lifts, allowing for how they move together.

        Args:
            params: The formula's weights.
            weights: Each metric's weight in the sum.
        """
        total, influence = 0.0, np.zeros(1)
        for metric, before, after, terms in self._paired(params, weights):
            total += weights[metric] * percent_lift(metric, before, after)
            influence = influence + weights[metric] * terms
        return _interval(total, influence)

    def _paired(
        self, params: Weights, metrics: Iterable[str]
    ) -> Iterator[tuple[str, float, float, Array]]:
        """Each value before and after, and each group's influence on the lift.

        For r = after / before that is (u_after - r u_before) / before, by the delta method.
        """
        order = self._order(params)
        for metric in metrics:
            measure = self._measures[metric]
            (before, old_terms), after = self._production[metric], measure.value(order)
            ratio = 1 + percent_lift(metric, before, after) / 100
            terms = (measure.influence(order) - ratio * old_terms) / before
            yield metric, before, after, 100 * terms

    @cached_property
    def _production(self) -> dict[str, tuple[float, Array]]:
        order = self._order(self._formula.control)
        return {m: (each.value(order), each.influence(order)) for m, each in self._measures.items()}

    def _order(self, params: Weights) -> Order:
        return Order(self._formula.sort_keys(self._inputs, params))


def label_of(metric: str) -> str:
    """The column that a metric such as `ndcg@10:like` is measured on."""
    return _parsed(metric)[3]


def percent_lift(metric: str, before: float, after: float) -> float:
    if before == 0:
        raise TunerError(f"{metric} is 0 for production's weights, so it has no lift. Drop it.")
    return 100 * (after / before - 1)


def _interval(lift: float, influence: Array) -> Interval:
    reach = Z90 * math.sqrt(np.square(influence).sum())
    return Interval(lift, lift - reach, lift + reach)


def _parsed(metric: str) -> re.Match[str]:
    if not (match := _METRIC.fullmatch(metric)):
        raise TunerError(
            f"Cannot read the metric {metric!r}. Write a measure and a label's column: "
            f"gauc:{key(metric)}, or likewise with auc, ndcg@10 or pairwise."
        )
    return match


def _measure(metric: str, log: Log) -> Measure:
    kind, k, label = _parsed(metric).groups()
    if kind.lower() != "auc" and not log.group_names:
        raise TunerError(f"{metric} needs groups. Name the column of users or requests.")
    try:
        if kind.lower() in _KINDS:
            return _KINDS[kind.lower()](log.columns[label], log.groups)
        return Ndcg(log.columns[label], log.groups, int(k or 10))
    except TunerError as problem:
        raise TunerError(f"{metric}: {problem}") from None
