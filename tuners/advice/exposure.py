"""For how long parameters have been read beside the control, and how late each metric comes."""

import math

import numpy as np

from bayesopt.arrays import Array, Mask
from bayesopt.distances import find
from tuners.core.history import CONTROL, NO_ROUND, History
from tuners.models import habits
from tuners.models.posterior import Posterior
from tuners.models.shifts import shifts

TICK = 1e-6  # days, for the rounding in sums of hours


def days_needed(history: History, metric: str) -> tuple[float, float]:
    """Of a candidate's own readings, and of the study's. A guardrail's may come late, and its
    chance of holding is asked for anyway, so half of the candidate's days are enough."""
    days, period = history.definition.proof_days, history.definition.period_days
    half = min(days, period * math.ceil(days / 2 / period))  # in whole rounds
    return days if metric in history.goals.weights else half, habits.WEEK if days else 0.0


def is_ripe(history: History, points: Array, back: int = 0) -> Mask:
    """Whether each point had enough readings for a ship, `back` rounds ago."""
    ripe = np.ones(len(points), dtype=bool)
    for metric in history.goals.metrics:
        own, overall = days_needed(history, metric)
        ripe &= is_read(history, points, metric, back)
        ripe &= own_days(history, points, metric, back) > own - TICK
        ripe &= study_days(history, metric, back) > overall - TICK
    return ripe


def is_read(history: History, points: Array, metric: str, back: int = 0) -> Mask:
    return find(points, history.table().points[own_rows(history, metric, back)]) >= 0


def own_days(history: History, points: Array, metric: str, back: int = 0) -> Array:
    """For how long each point has been read. Two buckets on one day are one day."""
    table, rows = history.table(), own_rows(history, metric, back)
    arms, lengths = find(table.points[rows], points), np.append(history.timeline().lengths, 0.0)
    arms, rounds = np.unique([arms[arms >= 0], table.rounds[rows][arms >= 0]], axis=1)
    return np.asarray(np.bincount(arms, lengths[rounds], len(points)), dtype=float)


def study_days(history: History, metric: str, back: int = 0) -> float:
    """For how long anything has been compared with a control, since the last shift."""
    rounds = np.unique(history.table().rounds[_compared_rows(history, metric, back)])
    return float(history.timeline().lengths[rounds[rounds != NO_ROUND]].sum())


def own_rows(history: History, metric: str, back: int = 0) -> Mask:
    """The rows that count for a proof: beside the present control, and since the last shift."""
    present = [record.control == len(history.promotions) for record in history.rounds]
    present.append(history.single_control == len(history.promotions))
    return np.asarray(
        _compared_rows(history, metric, back) & np.array(present)[history.table().rounds]
    )


def delay(history: History, metric: str) -> float:
    """By how many days a metric's readings trail the latest round's."""
    timeline, rounds = history.timeline(), history.table().rounds
    ends = timeline.starts + timeline.lengths
    read = rounds[~np.isnan(Posterior.of(history).column(metric).means) & (rounds != NO_ROUND)]
    return float(ends.max() - ends[read].max(initial=timeline.starts.min())) if len(ends) else 0.0


def _compared_rows(history: History, metric: str, back: int) -> Mask:
    def rows() -> Mask:
        table, posterior = history.table(), Posterior(history, back)
        read = ~np.isnan(posterior.column(metric).means) & table.comparable
        if ages := shifts(history):
            read &= habits.columns(history)["age"] < ages[0]
        beside = np.isin(table.rounds, table.rounds[read & (table.trials == CONTROL)])
        return np.asarray(read & beside & (table.trials > CONTROL))

    return history.cached(("compared rows", metric, back), rows)
