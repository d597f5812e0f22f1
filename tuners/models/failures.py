"""Where trials fail, as one more constraint."""

import numpy as np

from bayesopt.acquisition import Constraint
from bayesopt.arrays import Array, Mask
from bayesopt.classifying import classify
from bayesopt.fitting import even_sample
from bayesopt.gp import Constant, Frame, Framed, Stationary, Term
from bayesopt.gp.spatial import CENTRED
from tuners.core.history import History, Table

SAMPLED_ROWS, LATEST_FAILURES = 150, 50
RECENT = 10  # trials, whose failures say whether the search is too bold
CAUTION = 0.9  # standard deviations kept from an edge, for each of those that failed


def failed_rows(history: History, table: Table) -> Mask:
    """The rows of the trials that failed."""
    ids = table.trials.tolist()
    return np.array([i != 0 and history.trial(i).state == "failed" for i in ids], dtype=bool)


def success(points: Array, failed: Mask, frame: Frame = CENTRED) -> Constraint | None:
    """A classifier, which holds where trials work. None if none failed.

    It takes whichever account of the failures best predicts each trial from the others.
    """
    if not failed.any():
        return None
    rows = np.union1d(
        even_sample(len(points), SAMPLED_ROWS), np.flatnonzero(failed)[-LATEST_FAILURES:]
    )
    *by_place, by_chance = (
        classify(points[rows], ~failed[rows], Framed(effect, frame), noise)
        for effect, noise in _accounts(points.shape[1])
    )
    best = max(by_place, key=lambda each: each.score)
    if by_chance.score >= best.score:
        return Constraint(by_chance.gp, 0)
    # The goal's model knows nothing beyond an edge, and would lure the search there for ever.
    return Constraint(best.gp, 0, caution=0.3 + CAUTION * float(failed[-RECENT:].sum()))


def _accounts(dims: int) -> list[tuple[Term, float]]:
    """Why trials fail: each a covariance, and the variance of the luck on top of it."""

    def varying(lengthscale: float) -> Term:
        return Stationary(np.full(dims, lengthscale * dims**0.5))

    edge = varying(1.5).scaled(4.0) + varying(0.4).scaled(0.03), 1e-5  # as where memory runs out
    patches = varying(0.25) + Constant(), 1e-4
    chance = varying(0.5).scaled(0.5) + Constant(), 1.0  # as where machines are taken away
    return [edge, patches, chance]
