"""A local view for noise-free search: the nearest points, in coordinates that straighten a valley.

One GP cannot describe both the whole landscape and the last digits of its best basin, and a
lengthscale per input cannot describe a valley that runs across the inputs. The box follows
TuRBO (Eriksson et al., 2019), and the turn follows active subspaces (Constantine, 2015).
"""

from typing import NamedTuple

import numpy as np

from bayesopt.arrays import Array, Indices, Mask
from bayesopt.gp import GP, Frame
from bayesopt.region import Region

STRETCH = 0.2  # an axis is stretched by its steepness to this power: 1/2 would overdo it
MEMORY = 0.7


class Neighbourhood(NamedTuple):
    rows: Indices
    frame: Frame
    region: Region


def neighbourhood(
    points: Array, region: Region, count: int, reach: float, steepness: Array | None
) -> Neighbourhood:
    """The `count` points nearest the region's centre, and a box of `reach` times their extent."""
    ordered, centre = region.ordered, region.centre
    matrix = np.eye(len(ordered))
    if steepness is not None:
        values, vectors = np.linalg.eigh(steepness)
        # Steepest first, so that each lengthscale keeps its meaning from one step to the next.
        matrix[np.ix_(ordered, ordered)] = (vectors * (np.abs(values) + 1e-3) ** STRETCH)[:, ::-1]
    stretched = (points - centre) @ matrix
    rows = np.argsort(np.vecdot(stretched, stretched), kind="stable")[:count]
    extent = max(float(np.abs(stretched[np.ix_(rows, ordered)]).max()), 1e-9)
    frame = Frame(centre, matrix / np.where(ordered, 2 * extent, 1))
    radius, tilt = reach * extent, np.linalg.inv(matrix)
    # At a bound the box stays upright, so that the search can slide along that bound.
    if steepness is None or (np.minimum(centre, 1 - centre)[ordered] < 1e-9).any():
        return Neighbourhood(rows, frame, region.around(centre, radius * np.hypot.reduce(tilt)))
    return Neighbourhood(rows, frame, region.tilted(centre, radius, tilt))


def updated_steepness(steepness: Array | None, gp: GP, ordered: Mask) -> Array | None:
    """A running mean of g g' over the gradients g of the GP's mean, with a unit mean diagonal."""
    gradients = gp.mean_with_gradient(gp.data.points)[1][:, ordered]
    outer, dims = gradients.T @ gradients, gradients.shape[1]
    if not 0 < outer.trace() < np.inf:
        return steepness
    before = np.eye(dims) if steepness is None else steepness
    return np.asarray(MEMORY * before + (1 - MEMORY) * dims * outer / outer.trace())
