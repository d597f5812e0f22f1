"""The best candidate, and whether to ship it. It is the same whichever method did the search."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from bayesopt.arrays import Array
from bayesopt.numerics import numerics
from tuners.errors import TunerError
from tuners.history import History
from tuners.prediction import Prediction, predict
from tuners.space import Params
from tuners.surrogate import Surrogate, best_row, whole_region

Verdict: TypeAlias = Literal["ship", "confirm", "continue", "keep control"]


@dataclass(frozen=True)
class Recommendation(Prediction):
    verdict: Verdict
    reason: str  # one plain sentence
    trial: int | None  # the latest trial that served these very parameters


def incumbent(history: History) -> tuple[Params, int | None]:
    return history.cached("incumbent", lambda: _incumbent(history))


@numerics()
def _incumbent(history: History) -> tuple[Params, int | None]:
    problem = Surrogate.of(history).problem
    if not history.space.control:
        row = best_row(history)
        if row is None:
            raise TunerError("No result lies within the space yet; ask for a trial and tell it.")
        trial_id = history.observations[row].trial
        return history.params(trial_id), trial_id

    def worth(points: Array) -> Array:
        return problem.objective.mean(points) * np.exp(problem.log_feasibility(points))

    rng, region = np.random.default_rng(0), whole_region(history)
    ids = [trial.id for trial in history.trials if trial.state == "done"]
    points = history.points(ids)
    best = worth(points).argmax()
    near = region.around(points[best]).nearby(1000, rng)
    if worth(near).max() > 1.05 * worth(points).max():
        return history.space.decode(near[worth(near).argmax()]), None
    return history.params(ids[best]), ids[best]


def recommend(history: History) -> Recommendation:
    params, trial = incumbent(history)
    prediction = predict(history, params)
    good = (prediction.chance_better or 0) > 0.99 and all(
        (chance or 0) > 0.8 for chance in prediction.guardrails.values()
    )
    verdict: Verdict = ("ship" if trial else "confirm") if good else "continue"
    return Recommendation(**vars(prediction), verdict=verdict, reason=verdict, trial=trial)


def to_serve_again(history: History, count: int) -> list[Params]:
    """The incumbent, if the verdict waits on a reading of it that is not yet under way."""
    if not history.space.control or Surrogate.of(history).goal is None:
        return []
    best = recommend(history)
    waiting = any(trial.params == best.params for trial in history.pending.values())
    return [best.params] if best.verdict == "confirm" and not waiting else []
