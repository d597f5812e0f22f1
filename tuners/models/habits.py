"""What moves a bucket's reading besides its parameters: its users, a recent change, and the day.

Each habit of a platform is a column of the readings, and a term of the covariance that reads it.
"""

from collections import Counter
from collections.abc import Hashable, Iterator

import numpy as np

from bayesopt.arrays import Array, Indices
from bayesopt.distances import distinct
from bayesopt.gp import Brownian, Linear, Same, Stationary, Term, column
from tuners.core.history import CONTROL, NO_ROUND, History
from tuners.models.kind import Kind, kind
from tuners.models.results import rounds_in_order

# Prior variances, each of which the readings revise. The first is over that of the daily noise,
# and the others over the square of a typical arm's effect.
STICKY = 0.7
NOVELTY = 0.03
SLOW_NOVELTY = 0.005
CARRY_OVER = 0.015
SEASON = 0.02
DRIFT = 0.0005  # per day
SHIFT = 1.0
WEEK = 7.0
# Half-lives in days: of carry-over, and then of novelty, from the quickest to the slowest.
HALF_LIVES = np.array([0.4, 0.7, 1.5, 4.0])
NOTICED = 0.2  # a change of this size, per coordinate, is about as novel as any larger one
# Cycles per day, and their shares of the variance: a two-day weekend's, then a day's own rhythm.
RHYTHMS = {1 / 7: 0.65, 2 / 7: 0.3, 3 / 7: 0.05, 1.0: 0.7, 2.0: 0.3}
RELATIVE = ("novelty", "slow novelty", "carry-over", "tilt")  # the control's bucket has these too


def apply_to(history: History) -> bool:
    """A study that asks for no proof takes each day's readings at face value."""
    return kind(history) is Kind.CAMPAIGN and history.definition.proof_days > 0


def users() -> Term:
    """A level for each group of users, the control's too, of about the size of its error."""
    own = Same(column("users")) * Linear(column("error"))
    return (own + Linear(column("control error"))).scaled(STICKY, 0.5)


def time() -> Term:
    """What passes after a change, comes back every week, or has drifted since."""
    tilt = Linear(column("tilt"))
    return (
        Linear(column("novelty")).scaled(NOVELTY, 1.5)
        + Linear(column("slow novelty")).scaled(SLOW_NOVELTY, 1.5)
        + Linear(column("carry-over")).scaled(CARRY_OVER, 1.2)
        + (Linear(column("season")) * tilt).scaled(SEASON, 1.5)
        + (Brownian(column("age")) * tilt).scaled(DRIFT, 1.5)
    )


def eras(dims: int) -> Term:
    """How the response differed before each shift: mostly by a tilt. The present is era 0."""
    bend = Stationary(np.full(dims, 0.4 * dims**0.5))
    return (Same(column("era")) * (Linear(column("tilt")) + bend)).scaled(SHIFT, 1.0)


def columns(history: History) -> dict[str, Array]:
    """For every row of the history's table."""
    return history.cached("habits", lambda: _columns(history))


def _columns(history: History) -> dict[str, Array]:
    table, timeline = history.table(), history.timeline()
    size, dims = table.points.shape
    groups, changes, moves = np.zeros(size), np.zeros((size, 2, 3)), np.zeros((size, dims))
    for rows, seats, novelty, carried in _follow_buckets(history):
        groups[rows], changes[rows], moves[rows] = seats, novelty, carried
    seasons = _seasons(timeline.starts, timeline.lengths, timeline.dated)
    in_round, steps = table.rounds != NO_ROUND, table.points - history.points([CONTROL])
    # The typical step has the typical effect, which is the unit of the values.
    lengths = np.linalg.norm(steps, axis=1)
    usual = np.median(lengths[lengths > 0]) if lengths.any() else 1.0
    end = (timeline.starts + timeline.lengths).max()
    return {
        "users": groups,
        "novelty": changes[:, :, :2].reshape(size, -1),
        "slow novelty": changes[:, :, 2],
        "carry-over": moves / usual,
        "season": seasons[table.rounds] * in_round[:, None],
        "tilt": np.column_stack([steps / usual, 0.3 * (lengths > 0)]),
        "age": np.append(end - timeline.starts - timeline.lengths / 2, 0)[table.rounds],
    }


def _follow_buckets(history: History) -> Iterator[tuple[Indices, Indices, Array, Array]]:
    """Round by round: its rows, who their users were, their novelty, and what they carry over."""
    table, timeline = history.table(), history.timeline()
    size, dims = table.points.shape
    arms, first = distinct(table.points), np.array(history.space.encode(history.controls[0]))
    ids: dict[Hashable, int] = {}
    serving, now = np.tile(first, (size + 1, 1)), -np.inf
    novelty, carried = np.zeros((size + 1, 2, 3)), np.zeros((size + 1, dims))
    seen_at, before = np.full(size + 1, -np.inf), np.zeros(0, dtype=int)
    for index, rows in rounds_in_order(history):
        start, length, copies = timeline.starts[index], timeline.lengths[index], Counter[int]()
        seats = np.zeros(len(rows), dtype=int)
        named = np.ones(len(rows), dtype=bool)
        for place, (trial, arm) in enumerate(zip(table.trials[rows], arms[rows], strict=True)):
            key: Hashable = history.trial(trial).bucket if trial else "control"
            if key is None:  # with no bucket named, an arm keeps its users
                copies[arm] += 1
                key, named[place] = (arm, copies[arm]), False
            seats[place] = ids.setdefault(key, len(ids) + 1)

        points = table.points[rows]
        move, vagueness = serving[seats] - points, np.zeros(len(rows))
        if (new := ~named & (seen_at[seats] < now)).any() and len(
            left := np.setdiff1d(before, seats)
        ):
            # A new arm took over from one of those that left, and nobody says which.
            move[new] = serving[left].mean(axis=0) - points[new]
            vagueness[new] = serving[left].var(axis=0).sum()
        distance = np.sqrt((np.vecdot(move, move) + vagueness) / max(dims, 1))
        sizes = np.column_stack([0.5 * (distance > 1e-9), np.tanh(distance / NOTICED)])
        left_over = 0.5 ** ((start - seen_at[seats])[:, None] / HALF_LIVES)
        novelty[seats] = np.maximum(novelty[seats] * left_over[:, None, 1:], sizes[:, :, None])
        carried[seats] = carried[seats] * left_over[:, :1] + move
        lasting = _mean_decay(length) / _mean_decay(1.0)
        yield rows, seats, novelty[seats] * lasting[1:], carried[seats] * lasting[0]
        serving[seats], seen_at[seats], before, now = points, start, seats, start


def _mean_decay(days: float) -> Array:
    """What is left of a change, on average over the first `days` after it."""
    rates = np.log(2) * days / HALF_LIVES
    return np.asarray(-np.expm1(-rates) / rates)


def _seasons(starts: Array, lengths: Array, dated: bool) -> Array:
    """Functions of time that sum to 0 over a week, each averaged over every round."""
    cycles, shares = np.array(list(RHYTHMS.items())).T
    middles = 2 * np.pi * cycles * (starts + lengths / 2)[:, None]
    sizes = shares**0.5 * np.sinc(cycles * lengths[:, None])
    waves = np.hstack([sizes * np.cos(middles), sizes * np.sin(middles)])
    if not dated:
        return waves

    def weekend_days(until: Array) -> Array:
        return np.asarray(2 * (until // 7) + np.maximum(until % 7 - 5, 0))

    weekend = (weekend_days(starts + lengths) - weekend_days(starts)) / lengths
    # Saturday and Sunday are the likeliest days to differ, though not in every country.
    return np.column_stack([0.3**0.5 * waves, 0.7**0.5 * (weekend - 2 / 7) / (10 / 49) ** 0.5])
