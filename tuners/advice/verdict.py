"""Whether to ship. docs/verdicts.md gives the rules, and docs/benchmarks.md how well they hold."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from bayesopt.acquisition import Constraint
from bayesopt.numerics import numerics
from tuners.advice import balance, proof, wording
from tuners.advice.best import best
from tuners.advice.checks import check
from tuners.advice.exposure import TICK
from tuners.advice.finding import Finding
from tuners.advice.prediction import Prediction, predict
from tuners.advice.progress import Proof, measured, progress
from tuners.core.history import History
from tuners.models.habits import WEEK
from tuners.models.kind import Kind, kind
from tuners.models.posterior import Posterior
from tuners.models.regions import whole_region
from tuners.models.regression import BREACH
from tuners.models.results import best_row, served
from tuners.space import Params

Verdict: TypeAlias = Literal["ship", "confirm", "continue", "keep control"]

HOPELESS = 0.15  # the chance of a worthwhile gain below which a search is not worth going on with
FEWEST_ROUNDS = 4


@dataclass(frozen=True, repr=False)
class Recommendation(Prediction):
    """A `Prediction` for the best parameters, and what to do with them.

    Attributes:
        verdict: "ship", "confirm", "continue" or "keep control". Without a control it is always
            "continue".
        reason: Why, in plain words.
        trial: The latest trial that served these very parameters, if any has.
        measured: By metric, the plain mean of their own readings, with no model: a lift in percent
            where there is one, and else in the metric's own units.
        findings: What the checks found, the most urgent first.
        proof: How far the candidate has come, while it is being proved and once it is.
    """

    verdict: Verdict
    reason: str
    trial: int | None
    measured: dict[str, float]
    findings: list[Finding]
    proof: Proof | None


class _Ruling(NamedTuple):
    params: Params
    verdict: Verdict
    reason: str
    proof: Proof | None = None


@numerics()
def recommend(history: History) -> Recommendation:
    findings = check(history)
    if history.goals.separate:
        ruling = _between_goals(history)
    elif history.space.control:
        ruling = _beside_control(history, findings)
    else:
        ruling = _in_a_search(history)
    key, alike = (
        history.space.key,
        (i for i in served(history) if history.params(i) == ruling.params),
    )
    trial = next((i for i in alike if key(history.params(i)) == key(ruling.params)), None)
    prediction = predict(history, ruling.params)
    return Recommendation(
        **vars(prediction),
        verdict=ruling.verdict,
        reason=ruling.reason,
        trial=trial,
        measured=measured(history, ruling.params),
        findings=findings,
        proof=ruling.proof,
    )


def _between_goals(history: History) -> _Ruling:
    params, trial = best(history)
    reason = _guardrail_doubt(history, params) or balance.explanation(history, trial)
    return _Ruling(_or_the_control(history, params), "continue", reason)


def _or_the_control(history: History, params: Params) -> Params:
    """These parameters; or the control, if there is one and they surely lose or are in breach."""
    posterior, point = Posterior.of(history), np.array([history.space.encode(params)])
    if not history.space.control:
        return params
    loses = not history.goals.separate and posterior.loses(point)[0]
    return history.space.control if loses or posterior.safety(point)[0] < BREACH else params


def _in_a_search(history: History) -> _Ruling:
    params, trial = best(history)
    reason = f"These are the best values so far, from trial {trial}."
    if (row := best_row(history)) is not None:
        luckiest = history.observations[row].trial
        if history.params(luckiest) != params:
            safe = (
                Posterior.of(history).safety(history.points([luckiest]))
                >= history.definition.safety
            )
            why = "the other results put that down to luck" if safe else "may not hold a guardrail"
            reason += f" Trial {luckiest} read better, but {why}."
    return _Ruling(params, "continue", _guardrail_doubt(history, params) or reason)


def _beside_control(history: History, findings: list[Finding]) -> _Ruling:
    control, params = history.space.control or {}, best(history).params
    if held := next(iter(proof.candidates(history)), None):
        stage = progress(history, held)
        if broken := [each for each in findings if each.severity == "broken"]:
            reason = (
                f"Nothing can be proved beside a broken round; correct or retract it. {broken[0]}"
            )
            return _Ruling(held.params, "continue", reason)
        if held.proved:
            return _Ruling(held.params, "ship", _why_ship(history, stage), stage)
        return _Ruling(held.params, "confirm", _what_is_awaited(history, stage), stage)
    if _is_hopeless(history, params):
        reason = "Nothing tried or nearby is likely to beat the control safely."
        return _Ruling(control, "keep control", reason)
    chosen = _or_the_control(history, params)
    nothing = "Nothing that was tried beats the control so far." if chosen != params else None
    reason = _guardrail_doubt(history, params) or nothing or _goal_doubt(history, params)
    return _Ruling(chosen, "continue", reason)


def _why_ship(history: History, progress: Proof) -> str:
    holding = " and probably hold the guardrails" * bool(history.goals.guardrails)
    over = f", over {wording.duration(progress.days)} of their own readings" * bool(progress.days)
    return f"These values beat the control{holding}{over}."


def _what_is_awaited(history: History, progress: Proof) -> str:
    if not history.definition.proof_days:
        return "These values should beat the control, and the next ask serves them."
    stage = f"They have had {wording.duration(progress.days)} of their own readings"
    stage = stage if progress.days else "The next ask starts to hold them"
    when = f"with the readings of {progress.expected}" if progress.expected else None
    when = when or f"in {wording.duration(progress.days_left)}"
    return (
        f"These values are being proved; do not launch yet. {stage}, and the proof awaits "
        f"{wording.series(progress.awaiting)}. Expect a verdict {when}."
    )


def _guardrail_doubt(history: History, params: Params) -> str | None:
    for rail, chance in predict(history, params).guardrails.items():
        if chance is None:
            return f"The guardrail {rail} has no readings yet, so it cannot be said to hold."
        if chance < 0.2:
            return f"Nothing feasible has been found: the best candidate breaks {rail}."
        if chance < history.definition.safety:
            return f"The guardrail {rail} is only {wording.chance(chance)} likely to hold."
    return None


def _goal_doubt(history: History, params: Params) -> str:
    chance = Posterior.of(history).chance_better(np.array([history.space.encode(params)]))[0]
    likely = f"These values are {wording.chance(chance)} likely to beat the control"
    if chance < history.definition.confidence:
        return f"{likely}, and a ship needs {100 * history.definition.confidence:g}%."
    if missing := proof.unread(history, params):
        return f"{likely}, but lack readings of {wording.series(missing)} that count for a proof."
    if kind(history) is not Kind.CAMPAIGN:
        return f"{likely}. A ship needs a week of rounds, unless the study has proof_days=0."
    return f"{likely}. The search goes on, and a proof starts after {proof.SEARCH_DAYS:g} days."


def _is_hopeless(history: History, params: Params) -> bool:
    """Whether a fair search has left no point likely to gain even one bucket's standard error."""
    posterior, space = Posterior.of(history), history.space
    fair = min(space.size - 1, 5 * len(space.axes) + 5)
    if history.rounds_read() < FEWEST_ROUNDS or len(served(history)) < fair:
        return False
    if history.definition.proof_days and proof.days_searched(history) < WEEK - TICK:
        return False
    problem = posterior.problem
    gp = problem.objective
    region = whole_region(history).around(np.array(space.encode(params)), 0.2)
    points = np.vstack([gp.data.points, region.candidates(300, np.random.default_rng(0))])
    gains = Constraint(gp, gp.typical_noise**0.5).chance(points)
    chances = gains * (posterior.safety(points) > HOPELESS)
    return bool(posterior.chance_of_any_effect * chances.max() < HOPELESS)
