"""One metric's readings, made ready for its model: levelled, of unit size, and pooled.

With a control, a value is a bucket's difference from the control of its round.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from bayesopt.arrays import Array, Indices, Mask
from bayesopt.distances import distinct, farthest_first
from bayesopt.fitting import even_sample
from bayesopt.gp import Data
from bayesopt.warping import GULF, LogTails
from tuners.core.history import CONTROL, NO_ROUND, Column, History, Table
from tuners.models import habits
from tuners.models.levels import Level, levelled, usable_rows

MOST_ROWS = 600  # of one GP
DIGITS = 7  # values are rounded, so that a change of units or level cannot change any advice
EDGE = 15.0  # typical differences, beyond which values are compressed
SEARCH_EDGE = 3.0  # sooner in a search, whose losses have a long tail
WILD = 100.0  # a difference this many times the smaller ones says nothing of their size
EXACT = 1e-4  # the error that an exact reading is given
UNSTATED = 0.3  # and the one that stands in where no reading has any, until the fit scales it
DAY = 10.0  # the prior deviation of a round's level, where no control shows it
LABELS = ("users", "launch", "era")  # columns that name a group, and so cannot be averaged


@dataclass(frozen=True)
class Evidence:
    """A row for each reading other than the control's."""

    rows: Data  # in units of `warp.scale`, before its tails are compressed
    arms: Indices
    rounds: Indices
    ages: Indices  # how many rounds, or lone results, have come since
    warp: LogTails  # from the metric, at the control's mean level, to what the GP models
    level: Level | None
    stated: bool  # whether any reading came with an error

    @classmethod
    def of(cls, history: History, column: Column, sign: int, exact: bool) -> Self | None:
        """`sign` makes more better, and with `exact` a bare number has no noise."""
        read = usable_rows(history.table(), column)
        table, column, level = history.table().rows(read), column.rows(read), None
        if not len(read):
            return None
        if history.space.control:
            level, column = levelled(table, column)
        arms, served = distinct(table.points), table.trials != CONTROL
        errors = _errors(column, arms, history.noisy)
        sized = served if served.any() else ~served
        daily = max(1, 1 / history.definition.period_days) if history.rounds else np.inf
        warp = _warp(
            table.points[sized], arms[sized], column.means[sized], errors[sized], level, sign, daily
        )
        if not (level or history.rounds):
            warp = replace(warp, edge=warp.edge * SEARCH_EDGE / EDGE)
        errors = (errors / abs(warp.scale)).round(DIGITS).clip(EXACT, 1e100)
        stated = history.noisy and not np.isnan(errors).all()
        errors[np.isnan(errors)] = _quantile(errors[errors > 0], 0.49) if stated else UNSTATED
        values = np.clip((column.means - warp.centre) / warp.scale, -1e100, 1e100).round(DIGITS)

        columns = {"error": errors, **_round_columns(table, errors, level is not None)}
        if not (history.noisy or exact):
            columns["bare"] = np.isnan(column.errors).astype(float)
        if habits.apply_to(history):
            columns |= _habit_columns(history, table, read)
        if launches := len(history.promotions):  # 1 for the control before this one, and so on
            controls = [history.control_in(index) for index in table.rounds.tolist()]
            columns["launch"] = launches - np.array(controls, dtype=float)
        rows = Data.of(table.points, values, errors, **columns)[served]
        rounds = table.rounds[served]
        ages = _ages(history, rounds)
        return cls(rows, arms[served], rounds, ages, warp, level, stated)

    @property
    def tails(self) -> LogTails:
        """From the values of `rows` to what the GP models."""
        return LogTails(0.0, 1.0, self.warp.edge)

    def in_eras(self, shifts: list[float]) -> Self:
        """With each row marked by how many of the shifts, given as ages, have come since."""
        eras = np.searchsorted(shifts, self.rows.columns["age"]).astype(float)
        return replace(self, rows=replace(self.rows, columns={**self.rows.columns, "era": eras}))

    def faded(self, half_life: float) -> Self:
        """With each reading counting half for every `half_life` of its age."""
        wider = 2 ** np.minimum(self.ages / half_life / 2, 20)
        columns = dict(self.rows.columns)
        columns["variance"] = columns["variance"] * wider**2
        columns["control noise"] = columns["control noise"] * wider
        return replace(self, rows=replace(self.rows, columns=columns))

    def groups(self, whole: Mask) -> Indices:
        """Which rows to pool: those of each arm marked `whole`; and in a long study, an arm's
        readings from the same users, over stretches of time that grow with their age."""
        stretch: Array | Indices = np.arange(len(self.arms))
        columns, nothing = self.rows.columns, np.zeros(len(self.arms))
        if len(self.arms) > MOST_ROWS:
            stretch = np.log2(self.ages + 1).astype(int) + 64 * columns.get("users", nothing)
        keys = np.where(whole[self.arms], -1, stretch).astype(int) + 1
        for labels in (
            self.arms,
            *(columns.get(n, nothing).astype(int) for n in ("launch", "era")),
        ):
            keys = np.unique(keys * (labels.max(initial=0) + 1) + labels, return_inverse=True)[1]
        return np.asarray(keys)

    def kept(self) -> Self:
        """The rows of as many arms as a GP has room for: the most read and the latest, and then
        an even sample of the others."""
        size = self.arms.max(initial=0) + 1
        groups = self.groups(np.zeros(size, dtype=bool))
        if groups.max(initial=0) < MOST_ROWS:
            return self
        room = np.bincount(self.arms[np.unique(groups, return_index=True)[1]], minlength=size)
        age = np.full(size, np.inf)
        np.minimum.at(age, self.arms, self.ages)
        order = np.argsort((age + 1) / np.maximum(room, 1) ** 2, kind="stable")
        first = np.cumsum(room[order]) - room[order] < MOST_ROWS / 2
        others = order[~first & (room[order] > 0)]
        others = others[
            even_sample(len(others), int(MOST_ROWS / 2 * len(others) / max(room[others].sum(), 1)))
        ]
        return self.subset(np.isin(self.arms, [*order[first], *others]))

    def subset(self, rows: Mask) -> Self:
        cells = {name: getattr(self, name)[rows] for name in ("rows", "arms", "rounds", "ages")}
        return replace(self, **cells)

    def pooled(self, groups: Indices, by_round: bool = True) -> Data:
        """Each group as one row, weighted by precision, with its tails compressed.

        Terms that are linear in their columns give a pooled row its exact covariance. So each
        round gets a column of its own for the errors that its buckets share. "scatter" is what
        the differences within a group add to the variance of its mean.
        """
        rows, size = self.rows, len(groups)
        weights = rows.variances.min(initial=1) / rows.variances
        weights /= np.bincount(groups, weights)[groups]
        pool = csr_array((weights, (groups, np.arange(size))), (groups.max(initial=-1) + 1, size))
        first = np.unique(groups, return_index=True)[1]
        columns = {
            name: cells[first] if name in LABELS else pool @ cells
            for name, cells in rows.columns.items()
        }
        rounds = np.unique(self.rounds, return_inverse=True)[1]
        for name in {"control noise", "day"} & columns.keys() if by_round and size else ():
            columns[name] = csr_array((weights * rows.columns[name], (groups, rounds))).toarray()
        means, sizes = pool @ rows.values, np.bincount(groups)
        variances = np.bincount(groups, weights**2 * rows.variances)
        squares = np.bincount(groups, (weights * (rows.values - means[groups])) ** 2)
        slope = self.tails.slope(means)
        for name in columns.keys() - {
            *LABELS,
            "season",
            "age",
        }:  # in a tail, every nuisance is compressed
            columns[name] = (columns[name].T * slope).T
        scatter = np.maximum(squares * sizes / np.maximum(sizes - 1, 1) - variances, 0)
        columns |= {
            "variance": np.clip(variances * slope**2, EXACT**2 / sizes, 1e8),
            "error": np.minimum(columns["error"], 1e4),
            "scatter": np.minimum(scatter * slope**2, 1e8),
            "arm": self.arms[first].astype(float),
        }
        return Data(rows.points[first], columns, self.tails.forward(means))


def _errors(column: Column, arms: Indices, noisy: bool) -> Array:
    """Standard errors, NaN where unknown. Beside noisy readings, an error of 0 is not believed."""
    means, errors, trials = column
    if (counted := trials > 0).any():
        # From the arm's rate over all rounds: by its own, a reading with few successes would
        # outweigh one with many.
        trials, successes = np.where(counted, [trials, means.clip(0, 1) * trials], 0)
        base = (successes.sum() + 0.5) / (trials.sum() + 1)
        strength = 1 / min(base, 1 - base)
        rates = (np.bincount(arms, successes) + strength * base) / (
            np.bincount(arms, trials) + strength
        )
        errors = np.where(counted, np.sqrt((rates * (1 - rates))[arms] / trials), errors)
    return np.where(errors > 0, errors, np.nan if noisy else 0.0)


def _warp(
    points: Array,
    arms: Indices,
    means: Array,
    errors: Array,
    level: Level | None,
    sign: int,
    daily: float,
) -> LogTails:
    """Scaled by how far the arms typically lie from the control, or else from a good arm.

    Only arms that lie apart count, since a search ends by crowding its best point. The unit
    is at least the error of an arm's mean over `daily` readings, which are a day's.
    """
    _, first, arms, sizes = np.unique(arms, True, True, True)
    apart = np.sort(first)[farthest_first(points[np.sort(first)], 40, 0.02)]
    values = np.asarray(np.bincount(arms, means / sizes[arms]), dtype=float)[arms[apart]]
    errors, values = np.nan_to_num(errors), values[np.isfinite(values)]
    centre = level.mean if level else sign * _quantile(sign * values, 0.7)
    noise = _quantile((errors / np.minimum(sizes, daily)[arms] ** 0.5)[apart], 0.3)
    gaps = np.maximum(np.abs(values - centre), noise)
    gaps = gaps[gaps > 0]
    gaps = gaps[gaps <= GULF * _quantile(gaps, 0.05)]  # even if most arms fell off a cliff
    gaps = gaps[gaps <= WILD * _quantile(gaps, 0.25)]
    gaps = np.minimum(gaps, 4 * _quantile(gaps, 0.49)) / max(len(gaps), 1) ** 0.5
    typical = float(np.hypot.reduce(gaps, initial=0))
    unit = min(typical, 1e305) or abs(centre) or 1.0
    return LogTails(centre, sign * unit, EDGE * max(1.0, _quantile(errors[apart], 0.3) / unit))


def _quantile(values: Array, share: float) -> float:
    """One of the values, since the mean of an ordinary one and a wild one is wild."""
    return float(np.sort(values)[round(share * (len(values) - 1))]) if len(values) else 0.0


def rounds_with_a_level(rounds: Indices) -> Mask:
    """With no control, the rows whose round has an unknown level of its own. Lone readings are
    taken at face value, and if there are none, the latest round is."""
    _, index, sizes = np.unique(rounds, return_inverse=True, return_counts=True)
    unknown = (sizes[index] > 1) & (rounds != NO_ROUND)
    return np.asarray(unknown & (rounds < rounds.max()) if unknown.all() else unknown)


def _round_columns(table: Table, errors: Array, has_control: bool) -> dict[str, Array]:
    """The errors that a round's buckets share: their control's, or else the day's whole level."""
    control = _of_the_control(table, errors)
    unknown = control == 0 if has_control else rounds_with_a_level(table.rounds)
    columns = {"control noise": control, "control error": control}
    return columns | ({"day": DAY * unknown} if unknown.any() else {})


def _of_the_control(table: Table, cells: Array) -> Array:
    """For each row, the cell of its round's control; 0 in a round without one."""
    _, index = np.unique(table.rounds, return_inverse=True)
    by_round = np.zeros((index.max() + 1, *cells.shape[1:]))
    by_round[index[table.trials == CONTROL]] = cells[table.trials == CONTROL]
    return by_round[index]


def _habit_columns(history: History, table: Table, read: Indices) -> dict[str, Array]:
    columns = {name: cells[read] for name, cells in habits.columns(history).items()}
    return columns | {n: columns[n] - _of_the_control(table, columns[n]) for n in habits.RELATIVE}


def _ages(history: History, rounds: Indices) -> Indices:
    if (rounds == NO_ROUND).all():
        return np.arange(len(rounds))[::-1]
    starts = np.append(history.timeline().starts, -np.inf)[rounds]
    return np.asarray(np.unique(-starts, return_inverse=True)[1])
