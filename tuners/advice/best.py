"""The best parameters so far. They depend on the journal alone, whichever method did the search."""

from typing import NamedTuple

import numpy as np

from bayesopt.distances import find
from bayesopt.numerics import numerics
from tuners.advice.balance import balance
from tuners.core.history import History
from tuners.core.readings import summarise
from tuners.errors import TunerError
from tuners.models.kind import Kind, has_listed_arms
from tuners.models.peak import peak
from tuners.models.posterior import Posterior
from tuners.models.regression import BREACH
from tuners.models.results import each_guardrail, served
from tuners.space import Params

CLEARLY = 0.5  # new parameters must lead every served arm by this many standard deviations
HEADROOM = 0.9  # and keep this share of the risk that `safety` allows, so they are not borderline


class Pick(NamedTuple):
    params: Params
    trial: int | None  # the latest trial that served these very parameters


def best(history: History) -> Pick:
    return history.cached("best", lambda: best_within(history, history.definition.safety, CLEARLY))


@numerics()
def best_within(history: History, safety: float, lead: float) -> Pick:
    """The highest merit among the arms that hold each guardrail with the chance `safety`; and if
    none does, the one that comes nearest. An arm in breach comes last of all."""
    posterior = Posterior.of(history)
    picks = [Pick(history.params(i), i) for i in served(history)]
    if not picks:
        posterior.goal_regression  # noqa: B018  (with no result at all, it says so)
        other = ", other than the control," * bool(history.space.control)
        raise TunerError(f"No trial within the space{other} has a result yet; ask and tell some.")
    points = history.points([pick.trial for pick in picks])
    merit, several = posterior.guarded_merit(points, safety), bool(history.goals.separate)
    # Only a campaign has a next round in which to try what the model alone has found.
    if posterior.kind is Kind.CAMPAIGN and not (several or has_listed_arms(history)):
        params = history.space.decode(peak(history, 1 - HEADROOM * (1 - safety)))
        point = np.array([history.space.encode(params)])
        if find(point, history.table().points)[0] < 0:
            doubt = lead * posterior.goal.moments(point)[1]
            merit = np.append(merit, posterior.guarded_merit(point, safety) - doubt)
            picks, points = [*picks, Pick(params, None)], np.vstack([points, point])
    chances = posterior.safety(points)
    safe, last = chances >= safety, chances < BREACH
    if history.space.control:  # to be safe and worse than the control is no merit
        safe &= several | (posterior.goal.moments(points)[0] > 0)
        safe &= several or ~posterior.loses(points)
    else:  # with no proof to come, a trial's own reading must pass too
        for rail in each_guardrail(history):
            readings = (
                history.trial(pick.trial or 0).readings.get(rail.metric, np.nan) for pick in picks
            )
            safe &= [rail.allows(summarise(reading)[0]) for reading in readings]
    if several and safe.any():
        merit = balance(history, served(history), safe)
    return picks[int(np.lexsort((-merit, ~safe, last))[0])]
