"""One point to recommend where there are several goals, and no point is best in all of them."""

import numpy as np

from bayesopt.arrays import Array, Mask
from bayesopt.fronts import undominated
from tuners.advice import wording
from tuners.core.history import CONTROL, History
from tuners.models.measure import Measure
from tuners.models.pareto import pareto_ids


def balance(history: History, trials: list[int], safe: Mask) -> Array:
    """A merit for each trial, which is highest at the balanced point of the `safe` ones' front.

    Each goal is scaled from its worst to its best value on that front, and a trial counts by the
    goal in which it does worst (Kalai and Smorodinsky, 1975). Units therefore do not matter.
    """
    points = history.points([CONTROL, *trials])
    responses = [Measure.of(history, metric).response for metric in history.goals.separate]
    merits = np.column_stack([response.merit(points) for response in responses])
    control, merits = merits[0], merits[1:]
    eligible = np.ones(len(trials), dtype=bool)
    wishes = [safe]
    if not history.noisy:  # exact readings say which trials are on the front
        wishes.append(np.isin(trials, pareto_ids(history)))
    if history.space.control:  # there is no need to give up anything if some arm gains in all
        wishes.append((merits > control).all(axis=1))
    for wish in wishes:
        if (eligible & wish).any():
            eligible &= wish
    front = merits[eligible][undominated(merits[eligible])]
    spans = np.ptp(front, axis=0)
    shares = (merits - front.min(axis=0)) / np.where(spans > 0, spans, 1)
    # The mean breaks ties, as between the two ends of a front with nothing between them.
    merit = shares.min(axis=1) + 1e-3 * shares.mean(axis=1)
    return np.asarray(np.where(eligible, merit, np.minimum(merit, merit[eligible].min()) - 1))


def explanation(history: History, trial: int | None) -> str:
    """Why these values, and what to do next."""
    goals = wording.series(list(history.goals.separate))
    then = (
        "Nothing is proved or shipped until the study is updated to a single goal."
        if history.space.control
        else "The other trade-offs are in pareto_trials."
    )
    return f"These values, from trial {trial}, are a balanced point between {goals}. {then}"
