"""The best candidate so far. It depends on the journal alone, whichever method did the search."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from bayesopt.arrays import Array, Mask
from bayesopt.numerics import numerics
from bayesopt.region import nearest
from tuners.advice.allocation import best_arm, is_bandit
from tuners.core.history import CONTROL, History
from tuners.core.readings import summarise
from tuners.errors import TunerError
from tuners.models.regions import weights_region, whole_region
from tuners.models.results import best_row, goal_column
from tuners.models.surrogate import SAME, Surrogate
from tuners.space import Params

SURE = 0.975  # of a win: it takes a Bayes factor of 39, which at most 1 A/A test in 39 ever reaches
SAFE = 0.8  # a guardrail counts as holding from this chance on
CAUTION = 0.5  # a candidate is judged this many standard deviations below its expected goal
CLEARLY = 0.5  # a challenger must lead by this many of its standard deviations
WORTHWHILE = 0.05  # and by this share of its gain, or precise readings would confirm for ever
OUTREAD = 2.0  # standard errors, on each side, by which one reading is clearly below another
HEADROOM = 0.05  # a challenger's extra margin, so that one more reading seldom makes it unsafe


class Incumbent(NamedTuple):
    params: Params
    trial: int | None  # the latest trial that served these very parameters


def incumbent(history: History) -> Incumbent:
    choose = _among_arms if history.noisy and is_bandit(history) else _among_trials
    if history.space.control:
        choose = _beside_control
    return history.cached("incumbent", lambda: choose(history))


@numerics()
def peak(history: History, margin: float) -> Array:
    """The worthiest point of the whole space, with guardrails held by `margin` deviations."""
    problem, region = Surrogate.of(history).problem, whole_region(history)
    rng = np.random.default_rng(history.definition.seed)

    def worthiest(points: Array) -> Array:
        return np.asarray(points[problem.worth(points, margin, CAUTION).argmax()])

    best = worthiest(region.snap(problem.objective.data.points))
    for scale in (0.08, 0.04, 0.02, 0.01):
        nearby = weights_region(history, best, 0.5).nearby(150, rng, (scale / 2, 2 * scale))
        best = worthiest(np.vstack([best, nearby]))
    return best


def may_be_unserved(history: History) -> bool:
    """Only a campaign has a next round in which to confirm what the model alone has found."""
    campaign = history.space.control and history.rounds
    return bool(campaign) and history.definition.method["name"] != "bandit"


def has_candidates(history: History) -> bool:
    return best_row(history, with_control=False) is not None and bool(_served(history))


@numerics()
def _beside_control(history: History) -> Incumbent:
    """The best arm that was served, unless new parameters are clearly better or alone are safe."""
    surrogate, space, margin = Surrogate.of(history), history.space, ndtri(SAFE)
    problem, served = surrogate.problem, _served(history)
    modelled = set(surrogate.table.trials.tolist())
    ids = [i for i in served if i in modelled] or served[-1:]
    options = [Incumbent(history.params(i), i) for i in ids]
    if not options:
        raise TunerError(
            "No trial within the space, other than the control, has a result yet; ask for some "
            "and tell them."
        )
    points = history.points([option.trial for option in options])
    worth = problem.worth(points, margin, CAUTION)
    if favourite := _favourite(history):
        is_favourite = [option.params == history.params(favourite) for option in options]
        worth += CLEARLY * problem.objective.predict(points)[1] * is_favourite
    if may_be_unserved(history):
        challenger = peak(history, margin + HEADROOM)[None]
        settled = [t.id for t in history.trials if t.state in ("done", "failed")]
        if nearest(challenger, history.points([CONTROL, *settled])) > SAME:
            gain, deviation = problem.objective.predict(challenger)
            lead = np.maximum(CLEARLY * deviation, WORTHWHILE * gain)
            worth = np.append(worth, problem.worth(challenger, margin, CAUTION) - lead)
            points = np.vstack([points, challenger])
            options.append(Incumbent(space.decode(challenger[0]), None))
    chances = surrogate.least_chance(points)
    # Judged as the verdict will judge them, so that a guess never displaces a proven winner.
    gain, deviation = surrogate.known_goal.belief(points)
    worth += gain - problem.objective.mean(points)
    safe = (chances >= SAFE) & (gain > 0)
    proven = safe & (gain >= ndtri(SURE) * deviation)
    broken = (chances == 0) | surrogate.seen_to_lose(points)
    beaten = _outread(history, [option.trial for option in options], safe & ~broken)
    return options[int(np.lexsort((-worth, ~proven, beaten, ~safe, broken))[0])]


@numerics()
def _among_trials(history: History) -> Incumbent:
    """The best reading, unless the model puts it down to luck."""
    surrogate = Surrogate.of(history)
    problem, row = surrogate.problem, best_row(history)
    if row is None:
        raise TunerError("No result lies within the space yet; ask for a trial and tell it.")
    luckiest = history.observations[row].trial
    rivals = sorted(set(surrogate.table.trials.tolist()).intersection(_served(history)))
    ids = [luckiest, *(i for i in rivals if _could_pass(history, i))]
    points = history.points(ids)
    mean, deviation = problem.objective.predict(points)
    worth = mean - CAUTION * deviation
    safe = surrogate.least_chance(points) >= 0.5
    safe[0] &= _could_pass(history, luckiest)
    if not history.noisy:  # the noise is only the model's guess, and may be mere roughness
        worth[0] += CLEARLY * deviation[0]
        safe[0] = _could_pass(history, luckiest)
    order = np.lexsort((-worth, _outread(history, ids, safe), ~safe))
    chosen = ids[int(order[0])] if safe.any() else luckiest
    return Incumbent(history.params(chosen), chosen)


def _among_arms(history: History) -> Incumbent:
    """By the bandit's own posterior, which also knows what it has been told to forget."""
    params, key = best_arm(history).params, history.space.key
    done = (t for t in reversed(history.trials) if t.state == "done" and t.params == params)
    return Incumbent(params, next(t.id for t in done if key(t.params) == key(params)))


def _favourite(history: History) -> int | None:
    """The trial to keep unless another is clearly better: the last winner, or an exact best."""
    if history.noisy or (row := best_row(history, with_control=False)) is None:
        return history.champion
    return history.observations[row].trial


def _outread(history: History, ids: Sequence[int | None], safe: Mask) -> Mask:
    """The trials whose reading is clearly below a safe one's, by the errors that were told.

    A model of a few results takes a lone peak for noise. Over several rounds it knows better.
    """
    table = Surrogate.of(history).table
    if len(history.rounds) > 1 or np.ptp(table.rounds):
        return np.zeros(len(ids), dtype=bool)
    row_of = {trial: row for row, trial in enumerate(table.trials.tolist())}
    rows = [row_of.get(i, -1) for i in ids]
    means, errors = (np.append(part, np.nan)[rows] for part in goal_column(history, table)[:2])
    floor = np.fmax.reduce((means - OUTREAD * errors)[safe], initial=-np.inf)
    return np.asarray(means + OUTREAD * np.nan_to_num(errors) < floor)


def _could_pass(history: History, trial_id: int) -> bool:
    """Whether a trial has a reading of every guardrail, and none breaks it beyond its error."""
    readings = history.trial(trial_id).readings
    for rail in history.goals.guardrails:
        mean, error, _ = summarise(readings.get(rail.metric, math.nan))
        if math.isnan(error):  # unknown, so left to the model where readings come in rounds
            error = math.inf if history.rounds else 0.0
        if not rail.allows(mean + 2 * rail.sign * error):
            return False
    return True


def _served(history: History) -> list[int]:
    """The latest trial of each distinct, allowed arm other than the control, unless it failed."""
    return history.cached("served", lambda: _find_served(history))


def _find_served(history: History) -> list[int]:
    space = history.space
    latest = {space.key(t.params): t for t in history.trials if t.state in ("done", "failed")}
    return [
        trial.id
        for trial in latest.values()
        if trial.state == "done"
        and not space.is_control(trial.params)
        and space.allows(trial.params)
    ]
