"""Whether the world has moved under a campaign, as when another team launches something.

A shift moves the optimum, which tilts the whole response. So readings from before it differ from
today's by a linear function of the step from the control. That makes it cheap to try every round.
"""

from dataclasses import replace

import numpy as np

from bayesopt.arrays import Array
from bayesopt.fitting import MOST_ROWS, even_sample, fit
from bayesopt.gp import GP, Data, Prior
from bayesopt.numerics import numerics
from tuners.core.history import History
from tuners.models import habits
from tuners.models.anchors import anchor_of
from tuners.models.evidence import Evidence
from tuners.models.priors import prior
from tuners.models.segments import column_of
from tuners.models.surprises import REACH, SURPRISING, loo_scores, usual_score

SUSPECT = 3.0  # the log Bayes factor, under the prior's hyperparameters, that earns a closer look
PLAIN = 6.0  # and the one that makes it a shift, once both models are fitted
FEWEST_ROUNDS = 2  # after a shift; one odd round may be an accident
MOST_TRIED = 80  # ages at which to look for one
MOST_WATCHED = 6  # metrics


def shifts(history: History) -> list[float]:
    """How many days ago each shift was, the latest first."""
    return history.cached("shifts", lambda: _shifts(history))


@numerics()
def _shifts(history: History) -> list[float]:
    if not habits.apply_to(history):
        return []
    found: set[float] = set()
    for metric in history.goals.metrics[:MOST_WATCHED]:
        sign = history.goals.direction(metric)
        if evidence := Evidence.of(history, column_of(history, metric), sign, exact=False):
            evidence = evidence.kept()
            data = evidence.pooled(
                evidence.groups(np.zeros(evidence.arms.max(initial=0) + 1, bool))
            )
            model = prior(history, evidence, {metric: sign})
            while age := _likeliest_shift(model, data, anchor_of(history)):
                found.add(age)
                data = data[data.columns["age"] < age]
    return sorted(found)


def _likeliest_shift(model: Prior, data: Data, anchor: Data) -> float | None:
    ages = np.unique(data.columns["age"])
    # The first week cannot tell a shift from a weekend.
    between = ((ages[1:] + ages[:-1]) / 2)[FEWEST_ROUNDS - 1 :]
    between = between[ages.max(initial=0) - between > habits.WEEK - 1]
    if not len(between):
        return None
    between = between[even_sample(len(between), MOST_TRIED)]
    shifted = model._replace(nuisance=model.nuisance + habits.eras(data.points.shape[1]))
    for _ in range(3):
        factors = _log_factors(GP(model, data + anchor), between)
        age = float(between[factors.argmax()])
        if factors.max() < SUSPECT:
            return None
        data = replace(data, columns={**data.columns, "era": 1.0 * (data.columns["age"] > age)})
        # What a shift does not explain either is an outlier, and is evidence of neither.
        gp = GP(shifted, data + anchor)
        scores = loo_scores(gp, len(anchor))[1]
        ordinary = scores <= max(SURPRISING * usual_score(gp, len(anchor)), 0.5 * scores.max())
        if ordinary.all():
            break
        data = data[ordinary]
    near = data[
        np.argsort(np.abs(data.columns["age"] - age), kind="stable")[: MOST_ROWS - len(anchor)]
    ]
    without, with_it = (
        fit(near + anchor, each, reach=REACH).log_posterior for each in (model, shifted)
    )
    return age if with_it - without > PLAIN else None


def _log_factors(gp: GP, ages: Array) -> Array:
    """For a shift at each age, with the overall scale of the values at its likeliest.

    With z = L^-1 r and B = L^-1 F, where F holds the older rows' tilt features, z'z falls by
    z'B (I + B'B)^-1 B'z, at the price of log det(I + B'B).
    """
    z, factors = gp.inverse_factor @ gp.residuals, []
    for age in ages:
        older = gp.data.columns["age"] > age
        b = gp.inverse_factor[:, older] @ gp.data.columns["tilt"][older] * habits.SHIFT**0.5
        inner = np.eye(b.shape[1]) + b.T @ b
        explained = z @ b @ np.linalg.solve(inner, b.T @ z) / (z @ z)
        factors.append(-(len(z) * np.log1p(-explained) + np.linalg.slogdet(inner)[1]) / 2)
    return np.asarray(np.nan_to_num(factors))
