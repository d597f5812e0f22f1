"""The mode of a target, and the coordinates in which the target is round there."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from bayesopt.arrays import Array
from bayesopt.samplers.target import Target

NEWTON_STEPS = 200
HALVINGS = 60
TOLERANCE = 1e-3  # on the squared step in standard deviations; that last step is still taken


@dataclass(frozen=True)
class Mode:
    """x = point + root u, where root root' is the inverse curvature: u is nearly N(0, I)."""

    point: Array
    root: Array

    def unwhiten(self, u: Array) -> Array:
        return self.point + times(self.root, u)


def find_mode(target: Target) -> Mode:
    """Newton's method, x += t H^-1 g, halving t until the density rises enough (Armijo)."""
    x = target.start
    height = target.log_density(x)
    for _ in range(NEWTON_STEPS):
        root = inverse_root(target.curvature(x))
        slope = times(root.mT, target.gradient(x))
        step, rise = times(root, slope), np.vecdot(slope, slope)
        # A rise below the density's rounding error cannot be checked, nor does it matter.
        moving = rise > TOLERANCE + 1e-14 * np.abs(height)
        if not moving.any():
            return Mode(x + step, root)
        length = np.ones_like(rise)
        for _ in range(HALVINGS):
            ahead = x + length[..., None] * step
            reached = target.log_density(ahead)
            short = moving & ~(reached >= height + 0.1 * length * rise)
            if not short.any():
                break
            length = np.where(short, length / 2, length)
        x, height = ahead, reached
    return Mode(x, root)


def inverse_root(curvature: Array) -> Array:
    """The upper triangular R with R R' = curvature^-1, for each matrix of a stack."""
    if curvature.shape[-1] == 1 and (curvature > 0).all():
        return 1 / np.sqrt(curvature)
    root = np.empty_like(curvature, dtype=float)
    for index in np.ndindex(curvature.shape[:-2]):
        factor, failed = dpotrf(curvature[index].T, lower=True)
        if failed or not np.isfinite(factor[-1, -1]):
            raise np.linalg.LinAlgError("The target's curvature must be positive definite.")
        root[index] = dtrtri(factor, lower=True, overwrite_c=True)[0].T
    return root


def times(matrix: Array, vectors: Array) -> Array:
    """matrix @ vector for each of the vectors; a stack of matrices broadcasts against them."""
    if matrix.ndim == 2:
        return vectors @ matrix.T
    if matrix.shape[-1] == 1:
        return matrix[..., 0] * vectors
    return (matrix @ vectors[..., None])[..., 0]
