"""Whether to ship the best candidate. docs/verdicts.md gives the rules and how well they hold."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from bayesopt.acquisition import Constraint
from bayesopt.numerics import numerics
from tuners.advice.incumbent import (
    SAFE,
    SURE,
    Incumbent,
    has_candidates,
    incumbent,
    may_be_unserved,
)
from tuners.advice.prediction import Prediction, predict
from tuners.core.history import History
from tuners.core.readings import Rate
from tuners.models.regions import whole_region
from tuners.models.surrogate import Surrogate
from tuners.space import Params

Verdict: TypeAlias = Literal["ship", "confirm", "continue", "keep control"]

HOPELESS = 0.05
FEWEST_ROUNDS = 4


@dataclass(frozen=True, repr=False)
class Recommendation(Prediction):
    verdict: Verdict
    reason: str  # one plain sentence
    trial: int | None  # the latest trial that served these very parameters


def recommend(history: History) -> Recommendation:
    params, trial = incumbent(history)
    prediction = predict(history, params)
    verdict, reason = _judge(history, prediction, trial)
    if verdict == "keep control":
        prediction, trial = predict(history, history.space.control or {}), None
    return Recommendation(**vars(prediction), verdict=verdict, reason=reason, trial=trial)


def winner(history: History) -> Incumbent | None:
    """In a campaign, the incumbent if its verdict is ship or confirm."""
    if not may_be_unserved(history) or not has_candidates(history):
        return None
    best = incumbent(history)
    verdict, _ = _judge(history, predict(history, best.params), best.trial)
    return best if verdict in ("ship", "confirm") else None


def _judge(history: History, best: Prediction, trial: int | None) -> tuple[Verdict, str]:
    doubt = _guardrail_doubt(best)
    if best.chance_better is None:
        plain = f"These are the best values so far, from trial {trial}."
        return "continue", doubt or plain
    if unread := _unread(history, history.space.control or {}):
        return "continue", doubt or f"The control has no reading of {unread} to compare with."
    if best.chance_better >= SURE and not doubt:
        if trial and (unread := _unread(history, best.params)):
            return "continue", f"Trial {trial} looks best, but has no reading of {unread}."
        holding = " and probably hold the guardrails" if best.guardrails else ""
        if trial:
            return "ship", f"These values, served as trial {trial}, beat the control{holding}."
        claim = f"These values should beat the control{holding}"
        return "confirm", f"{claim}, but have not been served; the next ask includes them."
    if _is_hopeless(history):
        return "keep control", "Nothing tried or nearby is likely to beat the control safely."
    if Surrogate.of(history).chance_of_any_effect < SURE:
        return "continue", doubt or "The differences in the goal so far could still be noise."
    return "continue", doubt or "The best candidate is not yet clearly better than the control."


def _unread(history: History, params: Params) -> str:
    """The metrics of the goal and the guardrails that were never read at these parameters."""
    table, read = history.table(), set()
    for trial_id, readings in zip(table.trials.tolist(), table.readings, strict=True):
        if history.params(trial_id) == params:
            read |= {metric for metric, each in readings.items() if each != Rate(0, 0)}
    return ", ".join(metric for metric in history.goals.metrics if metric not in read)


def _guardrail_doubt(best: Prediction) -> str | None:
    for rail, chance in best.guardrails.items():
        if chance is None:
            return f"The guardrail {rail} has no readings, so it cannot be said to hold."
        if chance < 1 - SAFE:
            return f"Nothing feasible has been found: the best candidate breaks {rail}."
        if chance < SAFE:
            return f"The guardrail {rail} is only {chance:.0%} likely to hold."
    return None


@numerics()
def _is_hopeless(history: History) -> bool:
    """Whether a fair search has left no point likely to gain even one bucket's standard error."""
    surrogate, space = Surrogate.of(history), history.space
    problem = surrogate.problem
    gp = problem.objective
    rounds, arms = len(np.unique(gp.data.rounds)) - 1, len(np.unique(gp.data.points, axis=0))
    if rounds < FEWEST_ROUNDS or arms < min(space.size, 5 * len(space.axes) + 5):
        return False
    region = whole_region(history).around(np.array(space.encode(incumbent(history).params)), 0.2)
    points = np.vstack([gp.data.points, region.candidates(300, np.random.default_rng(0))])
    gains = Constraint(gp, gp.typical_noise**0.5).chance(points)
    chances = gains * np.exp(problem.log_feasibility(points))
    return bool(surrogate.chance_of_any_effect * chances.max() < HOPELESS)
