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
from bayesopt.gp import GP, Cells, Constant, Data, Prior, White, column
from bayesopt.gp.nuisance import has_error
from tuners.models.evidence import WILD, Evidence

SURPRISING = 4.0  # standard deviations of a leave-one-out error
MISFIT = 1.3  # the usual size of those errors, beyond which the stated ones are in doubt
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
    # Wild values are marked outright, since many of them would hide each other.
    wild, values = np.zeros(evidence.arms.max(initial=0) + 1), evidence.rows.values
    rows = np.abs(values) > WILD * evidence.warp.edge
    np.maximum.at(wild, evidence.arms[rows], evidence.tails.forward(values[rows]) ** 2)
    repeats = len(values) > len(np.unique(evidence.arms))

    def pursued(gp: GP, prior: Prior) -> tuple[GP, Array]:
        # With each arm as one row, an arm whose readings agree but lie far off stands out too.
        surprises = wild
        for by_arm in (False, True)[: 1 + repeats]:
            judge = _conditioned(prior, evidence, surprises, anchor, True) if by_arm else gp
            for _ in range(PASSES):
                if not (more := _new_surprises(judge, len(anchor), len(wild))).any():
                    break
                surprises = surprises + more
                judge = _conditioned(prior, evidence, surprises, anchor, by_arm)
        return gp if surprises is wild else _conditioned(
            prior, evidence, surprises, anchor
        ), surprises

    gp, suspected = pursued(_conditioned(prior, evidence, wild, anchor), prior)
    fitted = _best_fit(gp, anchor, evidence)
    # What surprised the prior may not surprise the fit, which knows the size of the noise.
    learned = (each.value for each in fitted.gp.prior.effect.hyperparameters())
    informed = fitted.gp.prior._replace(effect=prior.effect.with_values(learned))
    gp = fitted.gp if suspected is wild else _conditioned(informed, evidence, wild, anchor)
    surprises = pursued(gp, informed)[1]
    if surprises is not suspected:
        fitted = _fit_rows(_conditioned(prior, evidence, surprises, anchor), anchor, fitted.start)
    return RobustFit(fitted.gp, fitted.log_posterior, surprises)


def without_effect(fitted: RobustFit, evidence: Evidence, prior: Prior, anchor: Data) -> Fit:
    """The same readings, put down to nuisance alone. So is a surprise that was read only once."""
    data, nuisance = fitted.gp.data, prior.nuisance
    once = np.bincount(evidence.arms, minlength=len(fitted.surprises))[: len(fitted.surprises)] == 1
    outlying = (fitted.surprises * once)[_arms(data)] * has_error(data)
    data = replace(data, columns={**data.columns, "outlying": outlying + data.columns["scatter"]})
    if not nuisance.hyperparameters():  # with no sign of noise, it was left to the effect
        nuisance += White(has_error).scaled(1e-5, 3.0, start=0.01)
    nothing = Prior(Constant().scaled(1e4), nuisance + White(column("outlying")))
    return _best_fit(GP(nothing, data), anchor, evidence)


def _best_fit(gp: GP, anchor: Data, evidence: Evidence) -> Fit:
    """Stated errors are believed first. Where they seem far too small, that explanation has an
    optimum of its own, to which the prior's starting values lead."""
    believed = np.zeros(len(gp.prior.covariance.hyperparameters()))
    starts: list[Array | None] = [believed] if evidence.stated else []
    if not starts or usual_score(gp, len(anchor)) > MISFIT:
        starts.append(None)
    return max((_fit_rows(gp, anchor, each) for each in starts), key=lambda f: f.log_posterior)


def _fit_rows(gp: GP, anchor: Data, start: Array | None = None) -> Fit:
    """On an even sample of the readings, and always the anchor, which comes last."""
    size = len(gp.data) - len(anchor)
    rows = np.append(even_sample(size, MOST_ROWS), np.arange(size, len(gp.data)))
    return fit(gp.data, gp.prior, start, EVALUATIONS, REACH, rows)


def _conditioned(
    prior: Prior, evidence: Evidence, surprises: Array, anchor: Data, by_arm: bool = False
) -> GP:
    """With each surprising arm given its level, and pooled into one row; `by_arm`, every arm is."""
    data = evidence.pooled(evidence.groups((surprises > 0) | by_arm))
    if surprises.any():
        # A surprise at the control's own parameters, or from before a shift, is only noise.
        own, past = surprises[_arms(data)], data.columns.get("era", np.zeros(len(data))) > 0
        is_noise = past | (find(data.points, anchor.points[-1:]) >= 0)
        data = replace(data, columns={**data.columns, "variance": data.variances + is_noise * own})
        first = np.flatnonzero(~is_noise)
        first = first[np.unique(_arms(data)[first], return_index=True)[1]]
        centres = np.vstack([data.points[first], anchor.points[-1:]])
        cells = Cells(centres, np.append(own[first], np.zeros(len(centres) - len(first))))
        prior = prior._replace(effect=prior.effect + cells)
    return GP(prior, data + anchor)


def _new_surprises(gp: GP, anchors: int, size: int) -> Array:
    """By arm, the square of its leave-one-out error where that is too large, and else 0."""
    (errors, scores), arms = loo_scores(gp, anchors), _arms(gp.data)[: len(gp.data) - anchors]
    # Where most readings surprise, it is the errors that are wrong. One surprise also raises its
    # neighbours' scores, so each pass takes only the largest.
    found = np.zeros(size, dtype=bool)
    if (worst := scores.max(initial=0)) > SURPRISING:
        found[arms[scores > max(SURPRISING * usual_score(gp, anchors), 0.7 * worst)]] = True
    mean_errors = np.bincount(arms, errors, size) / np.maximum(np.bincount(arms, None, size), 1)
    return np.asarray(found * (mean_errors**2 + 1e-12))


def loo_scores(gp: GP, anchors: int) -> tuple[Array, Array]:
    """Each reading's leave-one-out error, and its size in standard deviations."""
    (mean, deviation), rows = gp.leave_one_out(), slice(0, len(gp.data) - anchors)
    errors = (gp.data.values - mean)[rows]
    return errors, np.abs(errors) / deviation[rows]


def usual_score(gp: GP, anchors: int) -> float:
    """The standard deviation of those scores, from their median, and at least 1. The worst few
    readings are left out first, since each raises the scores of all that it is tied to."""
    size = len(gp.data) - anchors
    precision, weights = gp.inverse_factor.T @ gp.inverse_factor, gp.weights
    rows = np.arange(size)
    for left in range(min(size // 4, 3), -1, -1):
        scores = np.abs(weights[rows]) / np.sqrt(np.abs(precision.diagonal()[rows]))
        if left:
            worst, rows = rows[scores.argmax()], np.delete(rows, scores.argmax())
            pull = precision[worst] / precision[worst, worst]
            weights, precision = (
                weights - pull * weights[worst],
                precision - np.outer(pull, precision[worst]),
            )
    return max(1.0, float(np.quantile(scores, 0.5, method="lower")) / 0.675) if size else 1.0


def _arms(data: Data) -> Indices:
    return data.columns["arm"].astype(int)
