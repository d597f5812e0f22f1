"""What was in force when, so that a round told late meets the settings of its own day."""

import math
from bisect import bisect_right, insort
from operator import itemgetter
from typing import Generic, TypeVar

from tuners.core.labels import identity, moment

T = TypeVar("T")


class Schedule(Generic[T]):
    """The values that one setting has had, such as the trial that a bucket serves."""

    def __init__(self, first: T) -> None:
        self.latest = first
        self._dated = [(-math.inf, first)]
        self._labelled: dict[object, T] = {}

    def set(self, value: T, label: str | None, otherwise: float) -> None:
        """In force for the round `label`, and from its date on, or else from `otherwise`."""
        self.latest = value
        when = moment(label)
        insort(self._dated, (when.instant if when else otherwise, value), key=itemgetter(0))
        if label is not None:
            self._labelled[identity(label)] = value

    def at(self, label: str | None, otherwise: T) -> T:
        """The value set under this label, or else the one in force at its date."""
        if label is not None and identity(label) in self._labelled:
            return self._labelled[identity(label)]
        if when := moment(label):
            return self._dated[bisect_right(self._dated, when.instant, key=itemgetter(0)) - 1][1]
        return otherwise
