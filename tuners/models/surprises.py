"""Fitting a model that no cliff, outlier or erratic arm can mislead.

An arm whose readings the others contradict is *surprising*. It gets a level of its own, so that
its readings count in full for itself, and no longer bend the model elsewhere. Such arms are found
greedily by their leave-one-out errors, as in relevance pursuit (Ament et al., 2024).
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayesopt.arrays import Array, Indices, Mask
from bayesopt.distances import find
from bayesopt.fitting import MOST_ROWS, Fit, even_sample, fit
from bayesopt.gp import GP, Cells, Data, Prior
from tuners.models.evidence import WILD, Evidence

SURPRISING = 4.0  # standard deviations of a leave-one-out error
PASSES = 4  # in search of surprising arms, before the fit and again after it
EVALUATIONS = 20
REACH = 8.0  # prior standard deviations, within which a hyperparameter is sought


class RobustFit(NamedTuple):
    gp: GP
    log_posterior: float
    surprises: Array  # by arm, the variance of its own level; 0 for most

    def is_surprising(self, arms: Data) -> Mask:
        return np.isin(_arms(arms), np.flatnonzero(self.surprises))


def robust_fit(evidence: Evidence, prior: Prior, anchor: Data) -> RobustFit:
    surprises, rows = np.zeros(evidence.arms.max(initial=0) + 1), evidence.rows
    # Wild values are marked outright, since many of them would hide each other.
    wild = np.abs(rows.values) > WILD * evidence.warp.edge
    np.maximum.at(surprises, evidence.arms[wild], evidence.tails.forward(rows.values[wild]) ** 2)

    def pursued(gp: GP, prior: Prior) -> GP:
        for _ in range(PASSES):
            if not (more := _new_surprises(gp, len(anchor), len(surprises))).any():
                break
            surprises[:] += more
            gp = _conditioned(prior, evidence, surprises, anchor)
        return gp

    fitted = fit_rows(pursued(_conditioned(prior, evidence, surprises, anchor), prior), anchor)
    values = (each.value for each in fitted.gp.prior.effect.hyperparameters())
    learned = fitted.gp.prior._replace(effect=prior.effect.with_values(values))
    if pursued(fitted.gp, learned) is not fitted.gp:
        fitted = fit_rows(_conditioned(prior, evidence, surprises, anchor), anchor, fitted.start)
    return RobustFit(fitted.gp, fitted.log_posterior, surprises)


def fit_rows(gp: GP, anchor: Data, start: Array | None = None) -> Fit:
    """On an even sample of the readings, and always the anchor, which comes last."""
    size = len(gp.data) - len(anchor)
    rows = np.append(even_sample(size, MOST_ROWS), np.arange(size, len(gp.data)))
    return fit(gp.data, gp.prior, start, EVALUATIONS, REACH, rows)


def _conditioned(prior: Prior, evidence: Evidence, surprises: Array, anchor: Data) -> GP:
    """With each surprising arm pooled into one row, and given its level."""
    data = evidence.pooled(evidence.groups(surprises > 0))
    if surprises.any():
        # A bucket that served the control's own parameters can only have been noisy.
        is_control, own = find(data.points, anchor.points[-1:]) >= 0, surprises[_arms(data)]
        data = replace(
            data, columns={**data.columns, "variance": data.variances + is_control * own}
        )
        first = np.unique(_arms(data), return_index=True)[1]
        first = first[~is_control[first]]
        centres = np.vstack([data.points[first], anchor.points[-1:]])
        cells = Cells(centres, np.append(own[first], np.zeros(len(centres) - len(first))))
        prior = prior._replace(effect=prior.effect + cells)
    return GP(prior, data + anchor)


def _new_surprises(gp: GP, anchors: int, size: int) -> Array:
    """By arm, the square of its leave-one-out error where that is too large, and else 0."""
    rows = slice(0, len(gp.data) - anchors)
    mean, deviation = gp.leave_one_out()
    errors, arms = (gp.data.values - mean)[rows], _arms(gp.data[rows])
    scores, found = np.abs(errors) / deviation[rows], np.zeros(size, dtype=bool)
    if len(scores):
        # Where most readings surprise, it is the errors that are wrong. One surprise also raises
        # its neighbours' scores, so each pass takes only the largest.
        usual = max(1.0, float(np.quantile(scores, 0.5, method="lower")) / 0.675)
        found[arms[scores > max(SURPRISING * usual, 0.7 * scores.max())]] = True
    mean_errors = np.bincount(arms, errors, size) / np.maximum(np.bincount(arms, None, size), 1)
    return np.asarray(found * (mean_errors**2 + 1e-12))


def _arms(data: Data) -> Indices:
    return data.columns["arm"].astype(int)
