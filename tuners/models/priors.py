"""What a metric's model assumes before any reading.

Values are in units of a typical arm's effect, and more is better. A variance that has a spread is
only a median, which the readings revise.
"""

from collections.abc import Mapping

import numpy as np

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
from tuners.models.guides import guided, has_guess
from tuners.models.kind import Kind, kind

FLAT = 1e4  # a variance so large that it assumes nothing
LENGTHSCALE = 0.7  # times sqrt(d): a week of noisy buckets says little, so this favours smoothness
VARIANCE = 15.0
FALL = 5.0  # how much worse distant weights are expected to be
FALL_VARIANCE = 50.0
SPIKE = 0.2  # the variance of the control's own level
NOISE = 0.9  # the variance of the daily noise, over what the errors state


def prior(history: History, evidence: Evidence, weights: Mapping[str, float]) -> Prior:
    """`weights` say which sum of metrics the evidence is of, signed so that more is better."""
    if history.space.control:
        effect, trend = _beside_a_control(history, weights)
    else:
        effect, trend = _in_a_search(history.space.dims, len(evidence.rows)), flat
    own = Prior(effect + _of_one_arm(history), _nuisance(history, evidence), trend)
    return guided(own, history, weights, evidence.rows.points)


def _beside_a_control(history: History, weights: Mapping[str, float]) -> tuple[Term, Trend]:
    dims, control = history.space.dims, history.points([CONTROL])
    # Where there is a guess at the response, this is only what the guess gets wrong.
    variance, spread = (VARIANCE / 10, 2.0) if has_guess(history, weights) else (VARIANCE, 1.2)
    effect = Stationary(np.full(dims, LENGTHSCALE * dims**0.5), 0.7).scaled(variance, spread)
    effect += Constant().scaled(FLAT)
    if weights.keys() <= history.goals.weights.keys():
        # A smooth model rounds off a peak. Beside a control that is already best it would find a
        # gain on every side, so the control has a level of its own.
        effect += Along(spike(control)).scaled(SPIKE)
    if not weights.keys() <= set(history.goals.metrics):  # it has no better or worse
        return effect, flat
    # Production weights were chosen with care, so distant ones are expected to be worse.
    hill = falling(control[0], history.space.ordered, 1.0)
    return effect + Along(hill).scaled(FALL_VARIANCE, 1.0), plus(flat, FALL, hill)


def _in_a_search(dims: int, results: int) -> Term:
    fitted = Stationary(np.full(dims, 0.4 * dims**0.5), 0.7).scaled(2.0, 1.0)
    # A few results always fit something simple, and a search keeps to where they are good. So
    # there is a term that no fit can remove, which shrinks as the results come in.
    unseen = Stationary(np.full(dims, 0.25 * dims**0.5)).scaled(
        6 * min(1, 2 * (dims + 0.1) / results) * min(1, 30 / results) ** 2
    )
    return Framed(fitted + unseen + Constant() + Quadratic().scaled(0.3, 2.0))


def _of_one_arm(history: History) -> Term:
    """What is true of an arm and not of its neighbours."""
    if kind(history) is Kind.CAMPAIGN:  # ranking formulas are smooth, and buckets are noisy
        return Identical().scaled(0.003, 1.2)
    if history.noisy:
        return Identical().scaled(0.01, 3.0)
    # Until some parameters have been read twice, nothing tells this from the noise of a bare
    # number, and so the two get equal shares.
    noise = White(lambda inputs: inputs.columns.get("bare", np.zeros(len(inputs))))
    return (Identical() + noise).scaled(1e-5, 3.0, start=0.01)


def _nuisance(history: History, evidence: Evidence) -> Term:
    rows, others = evidence.rows, list[Term]()
    noise: Term = White(column("variance"))
    if history.space.control:
        noise += Linear(column("control noise"))
    if habits.apply_to(history):
        noise += habits.users()
        others.append(habits.time())
    if "day" in rows.columns:
        others.append(Linear(column("day")))
    if "era" in rows.columns:
        others.append(habits.eras(history.space.dims))
    if "launch" in rows.columns:  # what each earlier control lacks of the present one
        others.append(Same(column("launch")).scaled(FLAT))
    if evidence.stated:
        # Platforms understate their errors: most by a little, and a few tenfold.
        all_noise = 0.3 / float(np.median(rows.variances)) if len(rows) else 1.0
        noise *= Constant().scaled(NOISE, 0.7) + Constant().scaled(0.05, 3.0, start=all_noise)
    elif history.noisy:
        noise = noise.scaled(1.0, 2.5)
    return sum(others, noise)
