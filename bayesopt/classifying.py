"""A GP for labels of yes and no, by expectation propagation (Rasmussen and Williams, section 3.6).

    label_i = sign(f(x_i) + e_i),      e_i ~ N(0, noise)

Each label is stood in for by one normal reading of f, so the result is an ordinary `GP`.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotri, dpotrs
from scipy.special import log_ndtr

from bayesopt.acquisition.scores import mills_ratio
from bayesopt.arrays import Array, Mask
from bayesopt.gp import GP, Data, Prior, Term, cholesky

SWEEPS = 10
DAMPING = 0.6  # all the stand-ins move at once, and whole steps would overshoot
VAGUEST = 1e-6  # the precision of a stand-in for a label that the others already imply


class Classifier(NamedTuple):
    """The posterior of f, and the summed log chance of each label given all the others."""

    gp: GP
    score: float


def classify(points: Array, labels: Mask, effect: Term, noise: float) -> Classifier:
    """`effect` is the covariance of f, which is above 0 where `labels` tend to be true."""
    prior, signs = Prior(effect), np.where(labels, 1.0, -1.0)
    kernel = prior.kernel(points, points)
    precisions, values = np.full(len(points), 0.5), signs
    for _ in range(SWEEPS):
        factor = cholesky(kernel + np.diag(1 / precisions))
        weights = dpotrs(factor, values, lower=True)[0]
        left_out = 1 / dpotri(factor, lower=True)[0].diagonal()
        mean, variance = values - weights * left_out, (left_out - 1 / precisions).clip(1e-12)
        spread = np.sqrt(variance + noise)
        z = signs * mean / spread
        hazard = 1 / mills_ratio(z)
        matched = (1 / (spread**2 / (hazard * (z + hazard)) - variance)).clip(VAGUEST, 1 / noise)
        kept, moved = (1 - DAMPING) * precisions, DAMPING * matched
        precisions = kept + moved
        values = (kept * values + moved * (mean + signs * spread / (z + hazard))) / precisions
    return Classifier(
        GP(prior, Data.of(points, values, precisions**-0.5)), float(log_ndtr(z).sum())
    )
