"""Traffic shares by Thompson sampling: each arm gets about its chance of being the best."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from bayesopt.acquisition.thompson import draw_worlds
from bayesopt.arrays import Array
from bayesopt.numerics import numerics
from bayesopt.samplers import exact
from tuners.advice.wording import Listing
from tuners.checking import finite
from tuners.core.history import CONTROL, History
from tuners.errors import TunerError
from tuners.models.bandit import MOST_ARMS, Arms, Worlds
from tuners.models.measure import Measure
from tuners.models.surrogate import Surrogate
from tuners.space import Params, flatten

DRAWS, MOST_ENTRIES = 20_000, 4_000_000
BREACH = 0.01  # an arm less likely than this to hold its guardrails gets no traffic
LIKELY = 0.8  # and one less likely than this is not settled on while another is safer


@dataclass(frozen=True)
class Arm:
    params: Params
    share: float
    chance_best: float  # among the arms that hold the guardrails
    expected_loss: float  # from choosing it now: in the goal's units, or in percent of control
    chance_safe: float  # that it holds every guardrail, and does not fail
    is_control: bool


def is_bandit(history: History) -> bool:
    """Whether arms are learned one by one: by request, or as a lone Choice leaves a GP no work."""
    space = history.space
    varying = sum(axis.size > 1 for axis in space.axes.values())
    lone_choice = varying <= 1 and not space.ordered.any()
    return lone_choice or history.definition.method["name"] == "bandit"


@numerics()
def standings(history: History, floor: float | None = None) -> list[Arm]:
    """share = floor + what the floors leave * chance of being best, over the arms not in breach.

    The floor is by default 1%, and less where that would take over half of the traffic.
    """
    rng = np.random.default_rng(history.definition.seed)  # so reading it twice gives one answer
    params, worlds = (_bandit_worlds if is_bandit(history) else _model_worlds)(history, rng)
    winners = worlds.winners()
    chance_best = np.bincount(winners, minlength=len(params)) / len(winners)
    best = np.take_along_axis(worlds.goal, winners[:, None], axis=1)
    loss = np.maximum(best - worlds.goal, 0).mean(axis=0)
    safe = (
        np.ones(len(params)) if worlds.shortfall is None else (worlds.shortfall == 0).mean(axis=0)
    )
    if safe.max() < BREACH:
        rails = ", ".join(map(str, history.goals.guardrails)) or "every arm has failed"
        raise TunerError(
            f"No arm is safe to serve ({rails}). Add other arms, or loosen a guardrail with "
            "study.update (`tuners update`)."
        )
    is_control = np.array([history.space.is_control(arm) for arm in params])
    served = (safe >= BREACH) | is_control  # every lift needs the control
    shares = _shares(chance_best, served, floor)
    columns = (column.tolist() for column in (shares, chance_best, loss, safe, is_control))
    return list(map(Arm, map(history.space.copy, params), *columns))


def best_arm(history: History) -> Arm:
    """The arm to settle on: of those with results, the probably safe one of least expected loss."""
    key = history.space.key
    read = {key(trial.params) for trial in history.trials if trial.state == "done"}
    arms = [arm for arm in standings(history) if key(arm.params) in read]
    if not arms:
        raise TunerError("No arm has a result yet; ask for a trial and tell it.")
    return min(arms, key=lambda arm: (-min(arm.chance_safe, LIKELY), arm.expected_loss))


def listing(arms: list[Arm]) -> tuple[Listing, str]:
    """The largest share first, and a sentence that explains the loss."""
    header = [*flatten(arms[0].params), "share", "chance best", "expected loss", "chance safe", ""]
    rows = [
        [
            *flatten(arm.params).values(),
            f"{arm.share:.1%}",
            f"{arm.chance_best:.1%}",
            "-" if arm.chance_safe < BREACH else f"{arm.expected_loss:.2g}",
            f"{arm.chance_safe:.1%}",
            "control" if arm.is_control else "unsafe" if arm.chance_safe < BREACH else "",
        ]
        for arm in sorted(arms, key=lambda arm: -arm.share)
    ]
    unit = "percent of control" if any(arm.is_control for arm in arms) else "the goal's own units"
    note = f"Expected loss is what settling on that arm now would cost, in {unit}."
    return Listing(header, rows), note


def _shares(chance_best: Array, served: Array, floor: float | None) -> Array:
    count = int(served.sum())
    least = min(0.01, 0.5 / count) if floor is None else finite(floor, "floor", 0)
    if least * count > 1 + 1e-9:
        raise TunerError(
            f"A floor of {least:g} for each of {count} arms is more than all the traffic. "
            f"It is a share, such as 0.01 for 1%, of at most {1 / count:.4g}."
        )
    weights = served * (chance_best + 1e-12)
    return np.asarray(served * least + max(0, 1 - least * count) * weights / weights.sum())


def _draws_for(arms: int) -> int:
    return min(DRAWS, MOST_ENTRIES // arms)


def _bandit_worlds(history: History, rng: Generator) -> tuple[list[Params], Worlds]:
    arms = Arms.of(history, history.definition.method.get("half_life"))
    worlds = arms.worlds(exact, _draws_for(len(arms.params)), rng)
    if history.goals.sole:
        worlds = worlds._replace(goal=arms.lifts(worlds.goal))
    return arms.params, worlds


def _model_worlds(history: History, rng: Generator) -> tuple[list[Params], Worlds]:
    """The arms are the control and the trials served so far, compared through the study's GPs."""
    space, surrogate = history.space, Surrogate.of(history)
    problem, measure = surrogate.problem, Measure.of(history)
    ids = [CONTROL] if space.control else []
    ids += [t.id for t in history.trials if t.state == "done" and space.allows(t.params)]
    ids = list({space.key(history.params(i)): i for i in ids}.values())
    if not 0 < len(ids) <= MOST_ARMS:
        raise TunerError(
            f"Traffic is shared among 1 to {MOST_ARMS:,} served arms within the space, and this "
            f"study has {len(ids):,}. Put the candidates in a Choice of a new study."
        )
    goal, shortfall = draw_worlds(problem, history.points(ids), _draws_for(len(ids)), rng)
    goal = measure.sign * measure.shown(measure.model.warp.backward(goal))
    for rail, known in surrogate.guardrails.items():
        if known is None:  # no reading is no pass
            first = int(rail.relative)  # but the control has no lift over itself
            shortfall[:, first:] += rng.integers(2, size=shortfall[:, first:].shape)
    return [history.params(i) for i in ids], Worlds(goal, shortfall)
