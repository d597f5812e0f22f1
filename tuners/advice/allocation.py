"""Traffic shares by Thompson sampling: each arm gets about its chance of being the best."""

from dataclasses import dataclass
from itertools import compress

import numpy as np

from bayesopt.acquisition.thompson import winners
from bayesopt.arrays import Array
from bayesopt.numerics import numerics
from tuners.advice.best import best_within
from tuners.advice.wording import Listing
from tuners.checking import finite
from tuners.core.history import CONTROL, History
from tuners.errors import TunerError
from tuners.models.bandit import MOST_ARMS, ArmResponse, Arms, draws_for, every_point
from tuners.models.kind import has_listed_arms
from tuners.models.measure import Measure
from tuners.models.posterior import Posterior
from tuners.models.reach import Reach
from tuners.models.regression import BREACH
from tuners.models.results import served
from tuners.space import Params, tabulate


@dataclass(frozen=True)
class Standing:
    """One arm's share of traffic, and the reasons for it."""

    params: Params
    share: float
    chance_best: float  # among the arms that hold the guardrails
    expected_loss: float  # from choosing it now: in the goal's units, or in percent of control
    chance_safe: float  # that it holds every guardrail, and does not fail
    is_control: bool


@numerics()
def standings(history: History, floor: float | None = None) -> list[Standing]:
    """share = floor + what the floors leave * chance of being best, over the arms not in breach.

    The floor is by default 1%, and less where that would take over half of the traffic.
    """
    if history.goals.separate:
        raise TunerError(
            "Traffic is shared by the chance of being best, which needs a single goal. Choose one "
            "with study.update (`tuners update`), and make the others guardrails."
        )
    rng = np.random.default_rng(history.definition.seed)  # so reading it twice gives one answer
    params, posterior = _arms(history), Posterior.of(history)
    points, count = np.array([history.space.encode(arm) for arm in params]), draws_for(len(params))
    if posterior.has_goal:
        measure = Measure.of(history)
        goal = measure.sign * measure.shown(measure.response.draws(points, count, rng))
    else:  # a list of arms can share traffic before any has a result
        goal = ArmResponse(history).draws(points, count, rng)
    # No reading is no pass: until there is one, a guardrail is as likely to hold as not.
    chances = [posterior.chance_of_holding(rail, points) for rail in history.goals.guardrails]
    safe = np.prod([_chance_of_working(history, params), *np.nan_to_num(chances, nan=0.5)], axis=0)
    best_arms = winners(goal, rng.random(goal.shape) >= np.where(safe < BREACH, 0, safe))
    chance_best = np.bincount(best_arms, minlength=len(params)) / count
    loss = np.maximum(np.take_along_axis(goal, best_arms[:, None], axis=1) - goal, 0).mean(axis=0)
    if safe.max() < BREACH:
        rails = ", ".join(map(str, history.goals.guardrails)) or "every arm has failed"
        raise TunerError(
            f"No arm is safe to serve ({rails}). Add other arms, or loosen a guardrail with "
            "study.update (`tuners update`)."
        )
    is_control = np.array([history.space.is_control(arm) for arm in params])
    serving = (safe >= BREACH) | is_control  # every lift needs the control
    shares = _shares(chance_best, serving, floor)
    columns = (column.tolist() for column in (shares, chance_best, loss, safe, is_control))
    return list(map(Standing, map(history.space.copy, params), *columns))


def best_arm(history: History) -> Standing:
    """The standing of the served arm that the posterior ranks first."""
    key = history.space.key
    chosen = key(best_within(history, history.definition.safety, lead=np.inf).params)
    return next(arm for arm in standings(history) if key(arm.params) == chosen)


def listing(arms: list[Standing]) -> tuple[Listing, str]:
    """The largest share first, and a sentence that explains the loss."""
    arms = sorted(arms, key=lambda arm: -arm.share)
    names, cells = tabulate(arm.params for arm in arms)
    header = [*names, "share", "chance best", "expected loss", "chance safe", ""]
    rows = [
        [
            *params,
            f"{arm.share:.1%}",
            f"{arm.chance_best:.1%}",
            "-" if arm.chance_safe < BREACH else f"{arm.expected_loss:.2g}",
            f"{arm.chance_safe:.1%}",
            "control" if arm.is_control else "unsafe" if arm.chance_safe < BREACH else "",
        ]
        for arm, params in zip(arms, cells, strict=True)
    ]
    unit = "percent of control" if any(arm.is_control for arm in arms) else "the goal's own units"
    note = f"Expected loss is what settling on that arm now would cost, in {unit}."
    return Listing(header, rows), note


def _shares(chance_best: Array, serving: Array, floor: float | None) -> Array:
    count = int(serving.sum())
    least = min(0.01, 0.5 / count) if floor is None else finite(floor, "floor", 0)
    if least * count > 1 + 1e-9:
        raise TunerError(
            f"A floor of {least:g} for each of {count} arms is more than all the traffic. "
            f"It is a share, such as 0.01 for 1%, of at most {1 / count:.4g}."
        )
    weights = serving * (chance_best + 1e-12)
    return np.asarray(serving * least + max(0, 1 - least * count) * weights / weights.sum())


def _arms(history: History) -> list[Params]:
    """Every point of a list of arms; or else the control and the arms served so far."""
    if has_listed_arms(history):
        listed = every_point(history.space)
        near = Reach.of(history).holds(np.array([*map(history.space.encode, listed)]))
        return list(compress(listed, near))
    Measure.of(history)  # it says so if the goal has no result
    arms = [history.params(i) for i in [CONTROL] * bool(history.space.control) + served(history)]
    if not 0 < len(arms) <= MOST_ARMS:
        raise TunerError(
            f"Traffic is shared among 1 to {MOST_ARMS:,} served arms within the space, and this "
            f"study has {len(arms):,}. Put the candidates in a Choice of a new study."
        )
    return arms


def _chance_of_working(history: History, params: list[Params]) -> Array:
    """A served arm whose latest trial failed is no arm; one of a list gets further chances."""
    if has_listed_arms(history):
        arms = Arms.of(history, history.definition.method.get("half_life"))
        return arms.chance_of_working()[[arms.index[history.space.key(each)] for each in params]]
    return np.ones(len(params))
