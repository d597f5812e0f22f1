"""Search, then prove: a good candidate is frozen and held until its own readings decide.

The best of many noisy buckets always looks good, and anything new is liked for a few days. Only
readings taken after the choice, of parameters that no longer change, are free of both.
"""

from dataclasses import dataclass
from datetime import date

import numpy as np

from bayesopt.arrays import Array, Mask
from bayesopt.distances import find
from bayesopt.numerics import numerics
from tuners.advice.best import best, best_within
from tuners.advice.wording import duration
from tuners.core.events import Held
from tuners.core.history import CONTROL, NO_ROUND, History
from tuners.errors import TunerError
from tuners.models.kind import Kind, kind
from tuners.models.measure import Measure
from tuners.models.posterior import Posterior
from tuners.models.regression import margin_for
from tuners.models.results import served
from tuners.space import Params

WEEK = 7.0
SEARCH_DAYS = 6.0  # before the first candidate is frozen
PROMISING = 0.975  # the chance of beating the control that a candidate needs
HOPEFUL = 0.7  # and the chance that keeps it, or keeps a ship standing
SLOTS = 1
RISK = 0.8
LEAD = 0.25
ALLOWANCE = 0.9
PATIENCE = 2.0
OUTCLASSED = 2.0  # standard deviations by which a proved arm must lead to displace a ship
LOOK_BACK = 6  # rounds
TICK = 1e-6  # days, for the rounding in sums of hours


@dataclass(frozen=True)
class Proof:
    """How far a candidate has come."""

    days: float  # for which it has readings of its own
    days_needed: float
    awaiting: list[str]  # what is still missing, in words; empty once it is proved
    days_left: float  # until a verdict can be expected, with each metric's delay
    expected: str | None  # that day, if rounds are labelled with dates
    measured: dict[str, float]  # by metric, its own mean lift; in its units if no percentage exists


def candidates(history: History) -> list[Held]:
    """What the next ask holds: a ship, or those still hopeful and perhaps a new one."""
    return history.cached(("candidates", history.asks), lambda: _candidates(history))


@numerics()
def _candidates(history: History) -> list[Held]:
    if history.goals.separate:  # with no one goal, there is nothing to prove
        return []
    if not (history.space.control and served(history) and Posterior.of(history).has_goal):
        return []
    rounds, proof_days = len(history.rounds), history.definition.proof_days
    if not proof_days:  # the best is taken on the model's word, once it has been served at all
        params, trial = best(history)
        passes = _passes(Posterior.of(history), _points(history, params))[0]
        return [Held(params, rounds, bool(trial))] if passes and not unread(history, params) else []
    if (winner := _winner(history)) is not None:
        since = next((held.since for held in history.held if held.params == winner), rounds)
        return [Held(winner, since, True)]
    if kind(history) is not Kind.CAMPAIGN:
        return []
    kept = [Held(h.params, h.since, False) for h in history.held if _is_hopeful(history, h.params)]
    searched = min(_study_days(history, metric) for metric in history.goals.weights)
    if len(kept) < SLOTS and searched > SEARCH_DAYS - TICK:
        params = best_within(history, 1 - RISK * (1 - history.definition.safety), LEAD).params
        promising = Posterior.of(history).chance_better(_points(history, params)) >= PROMISING
        if promising and _is_hopeful(history, params) and all(h.params != params for h in kept):
            kept.append(Held(params, rounds, False))
    return kept


def _winner(history: History) -> Params | None:
    """The parameters that are proved, or were until now and have not been overturned."""
    posterior, ids = Posterior.of(history), np.array(served(history))
    points = history.points(ids)
    standing = _is_ripe(history, points, 0) & _stands(posterior, points)
    if not standing.any():
        return None
    ids, points = ids[standing], points[standing]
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
        if (ripe := close & _is_ripe(history, points, back)).any():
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
    posterior, point, definition = (
        Posterior.of(history),
        _points(history, params),
        history.definition,
    )
    if not history.space.allows(params) or _has_failed(history, params):
        return False

    def allowance(metric: str) -> float:
        age = own_days(history, point, metric)[0] / definition.proof_days
        return ALLOWANCE * max(0.0, 1 - age / PATIENCE)

    needed = margin_for(definition.safety)
    for rail in history.goals.guardrails:
        margin = posterior.margin(rail, point)[0]
        if np.isnan(margin) or margin < needed - allowance(rail.metric):
            return False
    goal_age = min(own_days(history, point, metric)[0] for metric in history.goals.weights)
    least = (
        definition.confidence if goal_age >= 3 * max(definition.proof_days, WEEK / 2) else HOPEFUL
    )
    return bool(posterior.chance_better(point)[0] >= min(least, definition.confidence))


def _has_failed(history: History, params: Params) -> bool:
    settled = (t for t in reversed(history.trials) if t.state in ("done", "failed"))
    return next((t.state == "failed" for t in settled if t.params == params), False)


def _is_ripe(history: History, points: Array, back: int) -> Mask:
    """Whether each had enough readings of its own for a ship, `back` rounds ago."""
    ripe = np.ones(len(points), dtype=bool)
    for metric in history.goals.metrics:
        own, overall = _days_needed(history, metric)
        read = find(points, history.table().points[_read_rows(history, metric, back)]) >= 0
        ripe &= read & (own_days(history, points, metric, back) > own - TICK)
        ripe &= _study_days(history, metric, back) > overall - TICK
    return ripe


def _days_needed(history: History, metric: str) -> tuple[float, float]:
    """Of a candidate's own readings, and of the study's. A guardrail's may come late, and its
    chance of holding is asked for anyway, so half of the candidate's days are enough."""
    days = history.definition.proof_days
    return days if metric in history.goals.weights else days / 2, WEEK if days else 0.0


def unread(history: History, params: Params) -> list[str]:
    """The metrics of the goal and the guardrails that these were never read for."""
    point, points = _points(history, params), history.table().points
    metrics = history.goals.metrics
    missing = [m for m in metrics if find(point, points[_read_rows(history, m, 0)])[0] < 0]
    return missing if find(point, points)[0] >= 0 else []


def is_early(history: History) -> bool:
    """Whether the study still lacks the week that any verdict needs."""
    needs = ((metric, _days_needed(history, metric)[1]) for metric in history.goals.weights)
    return any(_study_days(history, metric) < days - TICK for metric, days in needs)


def own_days(history: History, points: Array, metric: str, back: int = 0) -> Array:
    """For how long each point has been read beside the control."""
    table, rows = history.table(), _read_rows(history, metric, back)
    arms, lengths = find(table.points[rows], points), np.append(history.timeline().lengths, 0.0)
    arms, rounds = np.unique([arms[arms >= 0], table.rounds[rows][arms >= 0]], axis=1)
    return np.asarray(np.bincount(arms, lengths[rounds], len(points)), dtype=float)


def _study_days(history: History, metric: str, back: int = 0) -> float:
    rounds = np.unique(history.table().rounds[_read_rows(history, metric, back)])
    return float(history.timeline().lengths[rounds[rounds != NO_ROUND]].sum())


def _read_rows(history: History, metric: str, back: int) -> Mask:
    """The rows in which other parameters than the control's were read beside it."""

    def rows() -> Mask:
        table = history.table()
        read = ~np.isnan(Posterior(history, back).column(metric).means)
        beside = np.isin(table.rounds, table.rounds[read & (table.trials == CONTROL)])
        return read & beside & table.comparable & ~Posterior.of(history).is_control(table.points)

    return history.cached(("read rows", metric, back), rows)


@numerics()
def progress(history: History, held: Held) -> Proof:
    point, timeline = _points(history, held.params), history.timeline()
    awaiting, left, days = [], 0.0, []
    for metric in history.goals.metrics:
        own, overall = _days_needed(history, metric)
        days.append(float(own_days(history, point, metric)[0]))
        missing = max(own - days[-1], overall - _study_days(history, metric))
        if missing > TICK:
            late = delay(history, metric)
            lateness = f", which comes {duration(late)} late" * (late > TICK)
            awaiting.append(f"another {duration(missing)} of {metric}{lateness}")
            # Its readings of the days that it has already been served are on their way.
            left = max(
                left, missing + max(0.0, late - (days[0] - days[-1])) * (own - days[-1] > TICK)
            )
    if not (held.proved or awaiting):
        awaiting, left = ["clearer readings"], history.definition.period_days
    end = float((timeline.starts + timeline.lengths).max(initial=0))
    expected = _date(end + left) if timeline.dated and not held.proved else None
    return Proof(
        days[0], history.definition.proof_days, awaiting, left, expected, _measured(history, point)
    )


def delay(history: History, metric: str) -> float:
    """By how many days a metric's readings trail the latest round's."""
    table, timeline = history.table(), history.timeline()
    ends = np.append(timeline.starts + timeline.lengths, -np.inf)[table.rounds]
    read = ends[~np.isnan(table.column(metric).means)]
    first = timeline.starts.min(initial=np.inf)
    return float(max(0.0, ends.max() - read.max(initial=first))) if len(timeline.starts) else 0.0


def _measured(history: History, point: Array) -> dict[str, float]:
    table, measured = history.table(), {}
    for metric in history.goals.metrics:
        rows = _read_rows(history, metric, 0) & (find(table.points, point) >= 0)
        try:
            means = Measure.of(history, metric).readings(table).means[rows]
        except TunerError:
            continue
        if len(means := means[np.isfinite(means)]):
            measured[metric] = float((means / len(means)).sum())
    return measured


def _points(history: History, params: Params) -> Array:
    return np.array([history.space.encode(params)])


def _date(end: float) -> str:
    return date.fromordinal(int(end - TICK) + 1).isoformat()
