"""Search, then prove: a good candidate is frozen and held until its own readings decide.

The best of many noisy buckets always looks good, and anything new is liked for a few days. Only
readings taken after the choice, of parameters that no longer change, are free of both.
"""

import numpy as np

from bayesopt.arrays import Array, Mask
from bayesopt.numerics import numerics
from tuners.advice.best import best, best_within
from tuners.advice.exposure import TICK, is_read, is_ripe, own_days, study_days
from tuners.core.events import Held
from tuners.core.history import History
from tuners.models.kind import Kind, kind
from tuners.models.posterior import Posterior
from tuners.models.regression import margin_for
from tuners.models.results import has_failed, rounds_in_order, served
from tuners.space import Params

SEARCH_DAYS = 8.0  # before the first candidate is frozen
# The shares of the risk that `safety` allows, with which a bold and a careful candidate are frozen.
# The careful one is ready if the bold one stalls at a guardrail.
RISKS = (0.65, 0.25)
ROOM_FOR_TWO = 6  # buckets
LEAD = 0.25  # standard deviations by which new parameters must lead a served arm, to be frozen
HOPEFUL = 0.7  # the chance of beating the control that keeps a candidate, or a ship standing
ALLOWANCE = 0.9  # standard deviations by which a new candidate may fall short on a guardrail
PATIENCE = 2.0  # times `proof_days`, over which that allowance runs out
OUTCLASSED = 2.0  # standard deviations by which a proved arm must lead to displace a ship
LOOK_BACK = 6  # rounds


def candidates(history: History) -> list[Held]:
    """What the next ask holds: a ship; or the candidates still hopeful, and perhaps new ones."""
    return history.cached(("candidates", history.asks), lambda: _candidates(history))


@numerics()
def _candidates(history: History) -> list[Held]:
    if history.goals.separate:  # with no one goal, there is nothing to prove
        return []
    if not (history.space.control and served(history) and Posterior.of(history).has_goal):
        return []
    posterior, definition, rounds = Posterior.of(history), history.definition, len(history.rounds)
    if (
        not definition.proof_days
    ):  # the best is taken on the model's word, once it has been served at all
        params, trial = best(history)
        passes = _passes(posterior, _points(history, params))[0]
        return [Held(params, rounds, bool(trial))] if passes and not unread(history, params) else []
    if (winner := _winner(history)) is not None:
        since = next((held.since for held in history.held if held.params == winner), rounds)
        return [Held(winner, since, True)]
    # A shift starts the search anew, and voids the candidates that were frozen before it.
    if kind(history) is not Kind.CAMPAIGN or days_searched(history) < SEARCH_DAYS - TICK:
        return []
    kept = [Held(h.params, h.since, False) for h in history.held if _is_hopeful(history, h.params)]
    buckets = len(rounds_in_order(history)[-1][1]) - 1
    for risk in RISKS[: max(0, 1 + (buckets >= ROOM_FOR_TWO) - len(kept))]:
        params = best_within(history, 1 - risk * (1 - definition.safety), LEAD).params
        promising = posterior.chance_better(_points(history, params)) >= definition.confidence
        if promising and _is_hopeful(history, params) and all(h.params != params for h in kept):
            kept.append(Held(params, rounds, False))
    return kept


def _winner(history: History) -> Params | None:
    """The parameters that are proved, or were until now and have not been overturned."""
    posterior, ids = Posterior.of(history), np.array(served(history))
    ids = ids[is_ripe(history, history.points(ids))]
    if not len(ids) or not len(ids := ids[_stands(posterior, history.points(ids))]):
        return None
    points = history.points(ids)
    passing, (mean, deviation) = _passes(posterior, points), posterior.goal.moments(points)
    floor = (mean - OUTCLASSED * deviation)[passing].max(initial=-np.inf)
    rivals = [history.params(i) for i in ids.tolist()]
    close = mean + OUTCLASSED * deviation >= floor
    for held in history.held:
        if held.proved and any(rivals[row] == held.params for row in np.flatnonzero(close)):
            return held.params
    # No ask has recorded the ship of an arm held by hand, so earlier rounds are judged anew.
    by_hand = not history.held and not (len(ids) == passing.sum() == 1)
    for back in range(LOOK_BACK if by_hand else 0, -1, -1):
        if (ripe := close & is_ripe(history, points, back)).any():
            then = Posterior(history, back) if back else posterior
            if (proved := ripe & _passes(then, points)).any():
                return rivals[int(np.where(proved, then.goal.merit(points), -np.inf).argmax())]
    return None


def _passes(posterior: Posterior, points: Array) -> Mask:
    definition = posterior.history.definition
    safe = posterior.safety(points) >= definition.safety
    return safe & (posterior.chance_better(points) >= definition.confidence) if safe.any() else safe


def _stands(posterior: Posterior, points: Array) -> Mask:
    definition = posterior.history.definition
    safe = posterior.safety(points) >= min(0.5, definition.safety)
    return safe & (posterior.chance_better(points) >= min(HOPEFUL, definition.confidence))


def _is_hopeful(history: History, params: Params) -> bool:
    """Whether more readings may yet prove it. The more it has had, the less they can change."""
    posterior, definition = Posterior.of(history), history.definition
    if not history.space.allows(params) or has_failed(history, params):
        return False
    point = _points(history, params)

    def youth(metric: str) -> float:
        age = float(own_days(history, point, metric)[0])
        return max(0.0, 1 - age / (PATIENCE * max(definition.proof_days, definition.period_days)))

    for rail in history.goals.guardrails:
        least = margin_for(definition.safety) - ALLOWANCE * youth(rail.metric)
        if not posterior.margin(rail, point)[0] >= least:  # NaN, for no readings, fails too
            return False
    young = any(youth(metric) for metric in history.goals.weights)
    chance = min(HOPEFUL, definition.confidence) if young else definition.confidence
    return bool(posterior.chance_better(point)[0] >= chance)


def unread(history: History, params: Params) -> list[str]:
    """The metrics of the goal and the guardrails that a served arm has no reading of."""
    point = _points(history, params)
    missing = [metric for metric in history.goals.metrics if not is_read(history, point, metric)[0]]
    return missing if params in map(history.params, served(history)) else []


def days_searched(history: History) -> float:
    return min(study_days(history, metric) for metric in history.goals.weights)


def _points(history: History, params: Params) -> Array:
    return np.array([history.space.encode(params)])
