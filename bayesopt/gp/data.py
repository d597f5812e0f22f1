"""What a Gaussian process is conditioned on."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np

from bayesopt.arrays import Array, Indices, Mask


@dataclass(frozen=True)
class Inputs:
    """Points, and any further columns that say how each was read, such as in which round."""

    points: Array  # (n, d)
    columns: Mapping[str, Array]  # each (n,) or (n, k)

    def __len__(self) -> int:
        return len(self.points)


Column: TypeAlias = Callable[[Inputs], Array]


def column(name: str) -> Column:
    """Reads the column of this name."""
    return lambda inputs: inputs.columns[name]


@dataclass(frozen=True)
class Data(Inputs):
    """Inputs with the values that were read there."""

    values: Array  # (n,)

    @classmethod
    def of(
        cls, points: Array, values: Array, errors: Array | float = np.nan, **columns: Array
    ) -> Self:
        """`errors` are standard errors, one for all or one each: NaN if unknown, 0 if exact."""
        values = np.asarray(values, dtype=float)
        variances = np.full(len(values), np.square(errors), dtype=float)
        return cls(np.asarray(points, dtype=float), {"variance": variances, **columns}, values)

    @property
    def variances(self) -> Array:
        return self.columns["variance"]

    def __getitem__(self, rows: Indices | Mask | slice) -> Self:
        columns = {name: cells[rows] for name, cells in self.columns.items()}
        return type(self)(self.points[rows], columns, self.values[rows])

    def __add__(self, other: "Data") -> Self:
        """The rows of both. Where `other` lacks one of our columns it gets zeros."""
        columns = {
            name: np.concatenate(
                [cells, other.columns.get(name, np.zeros((len(other), *cells.shape[1:])))]
            )
            for name, cells in self.columns.items()
        }
        points = np.vstack([self.points, other.points])
        return type(self)(points, columns, np.concatenate([self.values, other.values]))


@dataclass(frozen=True)
class Counts:
    """What Gaussian values approximate: counts at the rate expit(centre + scale * value).

    One entry per observation; an exact value, which stands for no counts, has zeros.
    """

    successes: Array
    failures: Array
    centre: float
    scale: float
