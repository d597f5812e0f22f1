"""What a metric's model assumes before any reading. Values are of unit size, and more is better."""

from collections.abc import Mapping

import numpy as np

from bayesopt.fitting import smooth
from bayesopt.gp import (
    Along,
    Constant,
    Framed,
    Identical,
    Linear,
    Prior,
    Quadratic,
    Same,
    Stationary,
    Term,
    White,
    column,
)
from bayesopt.gp.trends import Trend, falling, flat, plus, spike
from tuners.core.history import CONTROL, History
from tuners.models import habits
from tuners.models.evidence import Evidence
from tuners.models.guides import guided
from tuners.models.kind import Kind, kind

LENGTHSCALE = 0.7  # times sqrt(d)
VARIANCE = 15.0
FALL = 5.0
SPIKE = 0.3
FALL_VARIANCE = 50.0
OWN = 0.003
OWN_SPREAD = 1.2
NOISE = 0.9  # over what the errors state


def prior(history: History, evidence: Evidence, weights: Mapping[str, float]) -> Prior:
    """`weights` say which sum of metrics the evidence is of, signed so that more is better."""
    dims = history.space.dims
    trend: Trend = flat
    if history.space.control:
        # A week of noisy buckets says little about lengthscales, so these favour smoothness.
        effect = Stationary(np.full(dims, LENGTHSCALE * dims**0.5), 0.7).scaled(VARIANCE, 1.2)
        effect += Constant().scaled(1e4)  # as good as flat, so the control's zero says no more
        if weights.keys() <= set(history.goals.metrics):  # else it has no better or worse
            # Production weights were chosen with care, so distant ones are expected to be worse.
            # By how much is learned: a control that is already best sits on a sharp peak.
            hill = falling(history.points([CONTROL])[0], history.space.ordered, 1.0)
            effect, trend = effect + Along(hill).scaled(FALL_VARIANCE, 1.0), plus(flat, FALL, hill)
        if weights.keys() <= history.goals.weights.keys():
            # A smooth model rounds off a peak. Beside a control that is already best it would
            # find a gain on every side, so the control has a level of its own.
            effect += Along(spike(history.points([CONTROL]))).scaled(SPIKE)
    else:
        effect = Framed(smooth(dims) + Quadratic().scaled(0.3, 2.0))
    own = Prior(effect + _own(history), _nuisance(history, evidence), trend)
    return guided(own, history, weights, evidence.rows.points)


def _own(history: History) -> Term:
    """What is true of an arm and not of its neighbours."""
    if kind(history) is Kind.CAMPAIGN:  # ranking formulas are smooth, and buckets are noisy
        return Identical().scaled(OWN, OWN_SPREAD)
    if history.noisy:
        return Identical().scaled(0.01, 3.0)
    # Until some parameters have been read twice, nothing tells this from the noise of a bare
    # number, and so the two get equal shares.
    noise = White(lambda inputs: inputs.columns.get("bare", np.zeros(len(inputs))))
    return (Identical() + noise).scaled(1e-5, 3.0, start=0.01)


def _nuisance(history: History, evidence: Evidence) -> Term:
    noise: Term = White(column("variance"))
    others: list[Term] = [Linear(column("day"))] if "day" in evidence.rows.columns else []
    if "era" in evidence.rows.columns:
        others.append(habits.eras())
    if history.promotions:  # what each earlier control lacks of the present one
        others.append(Same(column("launch")).scaled(1e4))
    if history.space.control:
        noise += Linear(column("control noise"))
    if habits.apply_to(history):
        noise, apart = habits.covariance(noise)
        others.append(apart)
    if evidence.stated:
        # Platforms understate their errors: most by a little, and a few tenfold.
        all_noise = 0.3 / float(np.median(evidence.rows.variances)) if len(evidence.rows) else 1.0
        noise *= Constant().scaled(NOISE, 0.7) + Constant().scaled(0.05, 3.0, start=all_noise)
    elif history.noisy:
        noise = noise.scaled(1.0, 2.5)
    return sum(others, noise)
