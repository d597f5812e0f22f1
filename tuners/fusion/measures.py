"""How well scores rank labels. Ties count as if broken at random, exactly.

A measure does all the work that depends only on the labels when it is made, and is then
evaluated on many orders. Its *influence* is each group's first-order share of the sampling error,
from which `Scorer` makes intervals.
"""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayesopt.arrays import Array, Mask
from tuners.checking import whole
from tuners.errors import TunerError
from tuners.fusion.ranking import Groups, Order, tied_places


class Measure(ABC):
    @abstractmethod
    def value(self, order: Order) -> float:
        """The measure for rows in this order."""

    @abstractmethod
    def influence(self, order: Order) -> Array:
        """One term per group. They sum to 0, and their squares to the variance of the value."""


class Auc(Measure):
    """P(a positive row scores above a negative one), over all rows whatever their group."""

    def __init__(self, labels: Array, groups: Groups) -> None:
        self.positive = _binary(labels)
        self.groups = groups
        self.positives = int(self.positive.sum())
        self.negatives = len(labels) - self.positives
        if not self.positives or not self.negatives:
            raise TunerError("AUC needs both labels, 0 and 1. Use more rows or another label.")

    def value(self, order: Order) -> float:
        """1 - (sum of the positives' places - P (P - 1) / 2) / (P N)."""
        places = order.places[self.positive[order.rows]].sum()
        return float(1 - (places - _pairs(self.positives)) / (self.positives * self.negatives))

    def influence(self, order: Order) -> Array:
        """DeLong's components: the share of the other class that a row is in order with."""
        positive = self.positive[order.rows]
        terms = np.empty(len(positive))
        pairs = self.positives * self.negatives
        for own, sign in ((positive, -1), (~positive, 1)):
            places = order.places[own]
            others_above = places - tied_places(places)
            terms[order.rows[own]] = sign * (others_above - others_above.mean()) / pairs
        return self.groups.totals(terms)


class GroupMean(Measure):
    """A weighted mean over groups of a measure taken inside each."""

    def __init__(self, groups: Groups, weights: NDArray[Any], needs: str) -> None:
        if not weights.any():
            raise TunerError(f"No group has {needs}. Use more rows, or larger groups.")
        self.groups = groups
        self.weights: Array = weights / weights.sum()

    @abstractmethod
    def by_group(self, order: Order) -> Array:
        """The measure in each group; any finite number where its weight is 0."""

    def value(self, order: Order) -> float:
        return float((self.weights * self.by_group(order)).sum())

    def influence(self, order: Order) -> Array:
        values = self.by_group(order)
        terms: Array = self.weights * (values - (self.weights * values).sum())
        return terms


class Gauc(GroupMean):
    """AUC in each group that has both labels, weighted by its number of rows."""

    def __init__(self, labels: Array, groups: Groups) -> None:
        self.contest = _Contest(_binary(labels), groups)
        super().__init__(groups, groups.sizes * (self.contest.pairs > 0), "both labels, 0 and 1")

    def by_group(self, order: Order) -> Array:
        return 1 - self.contest.upsets(order) / np.maximum(self.contest.pairs, 1)


class Ndcg(GroupMean):
    """DCG@k = sum of label / log2(place + 2) over the top k, divided by the best possible.

    Every group with a label above 0 counts equally.
    """

    def __init__(self, labels: Array, groups: Groups, k: int = 10) -> None:
        k = whole(k, "NDCG's k", 1)
        if labels.min() < 0:
            raise TunerError(f"NDCG needs labels of 0 or more, not {labels.min():g}.")
        super().__init__(groups, groups.totals(labels) > 0, "a label above 0")
        places = np.arange(groups.sizes.max())
        self.discount_before = np.append(0, np.cumsum((places < k) / np.log2(places + 2)))
        self.labels = labels
        self.best = np.where(self.weights > 0, self._gain(Order(labels)), 1)

    def by_group(self, order: Order) -> Array:
        return self._gain(order) / self.best

    def _gain(self, order: Order) -> Array:
        ranking = order.within(self.groups)
        shared = self.discount_before[ranking.last + 1] - self.discount_before[ranking.first]
        discounts = shared / (ranking.last + 1 - ranking.first)
        return self.groups.slot_totals(self.labels[ranking.rows] * discounts)


class Pairwise(GroupMean):
    """The share of a group's pairs with unequal labels that the scores put in order (XAUC).

    Groups are weighted by their rows, so for binary labels this is GAUC. Number a group's
    distinct labels from 0: two of them first differ at exactly one bit. So the pairs are those
    of one binary contest per bit, among the rows that agree on all higher bits.
    """

    def __init__(self, labels: Array, groups: Groups) -> None:
        ranking = Order(-labels.astype(float)).within(groups)
        distinct_so_far = np.cumsum(ranking.first == groups.places())
        levels = np.empty(len(labels), dtype=np.int64)
        levels[ranking.rows] = distinct_so_far - distinct_so_far[groups.starts].repeat(groups.sizes)
        self.contests = []
        self.pairs = np.zeros(len(groups.sizes))
        for bit in range(int(levels.max()).bit_length()):
            contest = _Contest(levels >> bit & 1 == 1, groups.divided(levels >> bit + 1))
            owners = np.empty(len(contest.positives), dtype=np.int32)
            owners[contest.groups.codes] = groups.codes
            self.contests.append((contest, owners))
            self.pairs += np.bincount(owners, contest.pairs)
        super().__init__(groups, groups.sizes * (self.pairs > 0), "two different labels")

    def by_group(self, order: Order) -> Array:
        upsets = sum(np.bincount(owners, each.upsets(order)) for each, owners in self.contests)
        return 1 - upsets / np.maximum(self.pairs, 1)


class _Contest:
    """Positive against negative rows in each group, counted by the Mann-Whitney statistic."""

    def __init__(self, positive: Mask, groups: Groups) -> None:
        self.positive, self.groups = positive, groups
        self.positives = groups.totals(positive).astype(np.int32)

    @property
    def pairs(self) -> Array:
        pairs: Array = self.positives.astype(float) * (self.groups.sizes - self.positives)
        return pairs

    def upsets(self, order: Order) -> Array:
        """Pairs with the negative row on top; a tie is half of one."""
        ranking = order.within(self.groups)
        places = self.groups.slot_totals(ranking.places * self.positive[ranking.rows])
        upsets: Array = places - _pairs(self.positives)
        return upsets


def auc(labels: ArrayLike, scores: ArrayLike) -> float:
    """The area under the ROC curve, for labels of 0 and 1.

    Args:
        labels: 0 or 1 for each row.
        scores: The score of each row.
    """
    return _evaluate(Auc, labels, scores, None)


def gauc(labels: ArrayLike, scores: ArrayLike, groups: ArrayLike) -> float:
    """The mean of each group's AUC, weighted by rows, over the groups that have both labels.

    Args:
        labels: 0 or 1 for each row.
        scores: The score of each row.
        groups: The user or request of each row.
    """
    return _evaluate(Gauc, labels, scores, groups)


def ndcg(labels: ArrayLike, scores: ArrayLike, groups: ArrayLike, k: int = 10) -> float:
    """The mean NDCG@k over the groups that have a label above 0. The label is the gain.

    Args:
        labels: 0 or more for each row.
        scores: The score of each row.
        groups: The user or request of each row.
        k: How many of a group's top rows count.
    """
    return _evaluate(Ndcg, labels, scores, groups, k=k)


def pairwise(labels: ArrayLike, scores: ArrayLike, groups: ArrayLike | None = None) -> float:
    """GAUC for a graded label such as watch time: the share of a group's pairs in order.

    Args:
        labels: Any number for each row.
        scores: The score of each row.
        groups: The user or request of each row.
    """
    return _evaluate(Pairwise, labels, scores, groups)


def _evaluate(
    kind: type[Auc | Gauc | Ndcg | Pairwise],
    labels: ArrayLike,
    scores: ArrayLike,
    groups: ArrayLike | None,
    **settings: int,
) -> float:
    try:
        labels, scores = np.asarray(labels, dtype=float), np.asarray(scores, dtype=float)
        ids = np.zeros(labels.shape, dtype=np.int8) if groups is None else np.asarray(groups)
        if not (labels.ndim == 1 and labels.size and labels.shape == scores.shape == ids.shape):
            raise ValueError(f"the shapes are {labels.shape}, {scores.shape} and {ids.shape}")
        if not np.isfinite(labels).all() or np.isnan(scores).any() or (ids != ids).any():
            raise ValueError("some are missing or NaN")
        grouped = Groups.of(ids)
    except (TypeError, ValueError) as problem:
        raise TunerError(
            f"Give one label and score (numbers) and one group for each row: {problem}."
        ) from None
    return kind(labels, grouped, **settings).value(Order(scores))


def _binary(labels: Array) -> Mask:
    positive: Mask = labels == 1
    if (others := labels[~positive & (labels != 0)]).size:
        raise TunerError(
            f"AUC needs labels of 0 and 1, not {others[0]:g}. "
            "For a graded label such as watch time, use pairwise or ndcg."
        )
    return positive


def _pairs(count: Any) -> Any:
    return count * (count - 1.0) / 2
