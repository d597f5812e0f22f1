"""Each group's rows in order of score: the one sort that every ranking measure shares."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayesopt.arrays import Array, Indices


class Groups:
    """Rows divided among users or requests. `codes` numbers the groups from 0, with no gaps.

    A *slot* is a place in the list of all rows sorted by group.
    """

    def __init__(self, codes: Indices) -> None:
        self.codes = codes
        self.sizes = np.bincount(codes).astype(np.int32)
        self.starts = np.cumsum(self.sizes, dtype=np.int32) - self.sizes

    @classmethod
    def of(cls, ids: NDArray[Any]) -> "Groups":
        return cls(np.unique(ids, return_inverse=True)[1].astype(np.int32))

    def divided(self, parts: Indices) -> "Groups":
        """Each group divided further. `parts` counts from 0 in every group, with no gaps."""
        counts = np.zeros(len(self.sizes), dtype=parts.dtype)
        np.maximum.at(counts, self.codes, parts + 1)
        return Groups(((np.cumsum(counts) - counts)[self.codes] + parts).astype(np.int32))

    def places(self) -> Indices:
        """For each slot, how many slots of its group come before it."""
        return np.arange(len(self.codes), dtype=np.int32) - np.repeat(self.starts, self.sizes)

    def totals(self, by_row: NDArray[Any]) -> Array:
        """Each group's sum, of values in the order of the rows."""
        return np.bincount(self.codes, by_row, len(self.sizes)).astype(float, copy=False)

    def slot_totals(self, by_slot: Array) -> Array:
        """Each group's sum, of values in the order of the slots."""
        return np.add.reduceat(by_slot, self.starts)


@dataclass(frozen=True)
class Ranking:
    """Slot i holds `rows[i]`, which shares places `first[i]` to `last[i]` with its ties.

    Place 0 is the top of the group.
    """

    rows: Indices
    first: Indices
    last: Indices

    @cached_property
    def places(self) -> Array:
        """Each slot's expected place, were ties broken at random."""
        return (self.first + self.last) / 2


class Order:
    """Rows from the highest score to the lowest, sorted once and then dealt into any groups."""

    def __init__(self, scores: Array) -> None:
        self.rows = np.argsort(scores)[::-1]
        self._scores = scores[self.rows]
        self._latest: tuple[Groups, Ranking] | None = None

    @cached_property
    def places(self) -> Array:
        """The place of each of `rows` among them all."""
        return tied_places(self._scores)

    def within(self, groups: Groups) -> Ranking:
        """The ranking inside each group. The latest is kept, as the next measure wants it too."""
        if self._latest is None or self._latest[0] is not groups:
            self._latest = groups, self._deal(groups)
        return self._latest[1]

    def _deal(self, groups: Groups) -> Ranking:
        # Sorting (group, overall place) packed in one integer is several times faster than a
        # stable argsort by group.
        packed = groups.codes[self.rows].astype(np.int64)
        packed <<= 32
        packed |= np.arange(len(packed))
        packed.sort()
        packed &= 0xFFFFFFFF
        first, last = _ties(self._scores[packed], groups.places())
        return Ranking(self.rows[packed], first, last)


def tied_places(ordered: Array) -> Array:
    """0, 1, 2, ... for sorted values, with the mean place for those that are equal."""
    first, last = _ties(ordered, np.arange(len(ordered), dtype=np.int32))
    return (first + last) / 2


def _ties(ordered: Array, places: Indices) -> tuple[Indices, Indices]:
    """The first and last place of each value's run of equals. Place 0 starts a new run."""
    opens_run = places == 0
    opens_run[1:] |= ordered[1:] != ordered[:-1]
    if opens_run.all():
        return places, places
    openings = np.flatnonzero(opens_run)
    lengths = np.diff(openings, append=len(ordered)).astype(np.int32)
    first = np.repeat(places[openings], lengths)
    return first, first + np.repeat(lengths - 1, lengths)


def ranks(scores: Array, groups: Groups) -> Array:
    """Each row's rank in its group: 1 for the highest score, and the mean rank for ties."""
    ranking = Order(scores).within(groups)
    by_row = np.empty(len(scores))
    by_row[ranking.rows] = ranking.places + 1
    return by_row
