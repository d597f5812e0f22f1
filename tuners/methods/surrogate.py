"""The models of a search without a control.

They are warped towards the best result and may see only its neighbours, which makes them good at
choosing the next point and unfit for anything else. Their numbers never reach a user.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logit

from bayesopt.acquisition import Constraint, Problem
from bayesopt.acquisition.volume import Goal, Tradeoff
from bayesopt.arrays import Array, Indices
from bayesopt.fitting import MOST_ROWS, Fit, fit
from bayesopt.gp import GP, Counts, Data, Prior, Same, column
from bayesopt.numerics import numerics
from bayesopt.warping import LogGap, LogOdds, Warp
from tuners.core.goals import Guardrail
from tuners.core.history import Column, History, Table
from tuners.methods.styles import STRAIGHT, Style
from tuners.models import failures
from tuners.models.evidence import DAY, DIGITS, WILD, rounds_with_a_level
from tuners.models.guides import guided
from tuners.models.projection import search_table
from tuners.models.regions import whole_region
from tuners.models.results import each_guardrail, eased_bound, goal_column

FRESH_EVALUATIONS, WARM_EVALUATIONS = 15, 4  # of the likelihood, in one fit


class Model(NamedTuple):
    gp: GP  # for which more is always better
    warp: Warp  # from the metric's own units

    def worth(self, values: Array) -> Array:
        """From the GP's values to the metric's own scale, up to a factor and rising with them."""
        low, high = self.warp.backward(np.array([0.0, 1.0]))
        return np.asarray((self.warp.backward(values) - high) / (high - low))


class _Warped(NamedTuple):
    data: Data
    warp: Warp
    counts: Counts | None = None
    log_jacobian: float = 0.0


class _Attempt(NamedTuple):
    score: float
    bend: float
    warped: _Warped
    fit: Fit


class Surrogate:
    """Models of some `rows`, each fitted when first needed.

    `starts` holds earlier fits to begin from, and `fits` collects the new ones in the same form.
    """

    def __init__(
        self, history: History, rows: Indices, starts: Mapping[str, Any] | None, style: Style
    ) -> None:
        self.history, self.goals = history, history.goals
        self.table = search_table(history).rows(rows)
        self.starts, self.style = starts or {}, style
        self.fits: dict[str, Any] = {}

    @cached_property
    def goal(self) -> Model | None:
        if metric := self.goals.leading:
            return self._metric(metric)
        return self._fit(str(self.goals), goal_column(self.history, self.table), 1)

    @cached_property
    def problem(self) -> Problem:
        """The goal under the guardrails that have readings, and away from failures."""
        assert self.goal
        failed = failures.failed_rows(self.history, self.table)
        constraints = [self._constraint(rail) for rail in each_guardrail(self.history)]
        constraints.append(failures.success(self.table.points, failed, self.style.frame))
        problem = Problem(self.goal.gp, [*filter(None, constraints)], self.style.least_gain)
        others = filter(None, map(self._metric, list(self.goals.separate)[1:]))
        if len(models := [self.goal, *others]) == 1:
            return problem
        anywhere = whole_region(self.history).latin_hypercube(64, np.random.default_rng(0))
        goals = [Goal(m.gp, float(np.median(m.gp.mean(anywhere))), m.worth) for m in models]
        return Tradeoff(problem.objective, problem.constraints, goals=goals)

    def _metric(self, metric: str) -> Model | None:
        return self._fit(metric, self.table.column(metric), self.goals.direction(metric))

    @numerics()
    def _constraint(self, rail: Guardrail) -> Constraint | None:
        readings = self.table.column(rail.metric)
        bound, sign = eased_bound(self.table, readings, rail.bound, rail.sign), rail.sign
        slack = rail.slack(readings.means, bound)
        if _has_outliers(slack[~np.isnan(slack)]):  # which would hide the others' side of it
            unit = np.quantile(np.abs(slack[np.abs(slack) > 0]), 0.25, method="lower")
            errors = readings.errors / np.hypot(unit, slack)
            readings = Column(np.arcsinh(slack / unit).clip(-3, 3), errors, np.nan * slack)
            bound, sign = 0.0, 1
        model = self._fit(str(rail), readings, sign)
        return model and Constraint(
            model.gp, round(float(model.warp.forward(np.array(bound))), DIGITS)
        )

    @numerics()
    def _fit(self, name: str, readings: Column, sign: int) -> Model | None:
        """Under the bend that makes the readings likeliest.

        Choosing a bend is slow, so a choice lasts until the number of results has grown.
        """
        read = np.flatnonzero(np.isfinite(readings.means) & self.table.comparable)
        if not len(read):
            return None
        table, readings = self.table.rows(read), readings.rows(read)
        earlier, results, bends = (
            self.starts.get(name),
            len(self.history.observations),
            self.style.bends,
        )

        weights = self.goals.weights if name in (self.goals.sole, str(self.goals)) else {name: sign}

        def attempt(bend: float, start: Array | None, evaluations: int) -> _Attempt:
            warped = _warped(table, readings, sign, bend)
            prior = guided(self._prior(warped.data), self.history, weights, table.points)
            fitted = fit(warped.data, prior, start, evaluations)
            seen = min(1.0, MOST_ROWS / len(warped.data))
            return _Attempt(fitted.log_posterior + seen * warped.log_jacobian, bend, warped, fitted)

        if earlier and results < earlier["until"]:
            best = attempt(earlier["bend"], np.array(earlier["start"]), WARM_EVALUATIONS)
            until = earlier["until"]
        else:
            # One fit from scratch as well, so that a poor local optimum cannot last.
            bend = earlier["bend"] if earlier else bends[len(bends) // 2]
            fresh = attempt(bend, None, FRESH_EVALUATIONS)
            start = np.array(earlier["start"]) if earlier else fresh.fit.start
            warm = (attempt(bend, start, WARM_EVALUATIONS + 2) for bend in bends)
            best = max([fresh, *warm], key=lambda each: each.score)
            until = results + 5 + results // 5
        self.fits[name] = {
            "start": best.fit.start.round(3).tolist(),
            "bend": best.bend,
            "until": until,
        }
        return Model(replace(best.fit.gp, counts=best.warped.counts), best.warped.warp)

    def _prior(self, data: Data) -> Prior:
        nuisance = self.style.noise(data)
        if data.columns["round"].any():
            nuisance += Same(column("round")).scaled(DAY**2)
        return Prior(self.style.effect, nuisance)


def _warped(table: Table, readings: Column, sign: int, bend: float) -> _Warped:
    rounds = (table.rounds + 1.0) * rounds_with_a_level(table.rounds)

    def data(values: Array, errors: Array) -> Data:
        # An error of zero still leaves room for the extra noise that contradictory readings need.
        errors = np.clip(np.abs(errors).round(DIGITS), 10.0**-DIGITS, 1e6)
        return Data.of(table.points, values.round(DIGITS), errors, round=rounds)

    means, errors, trials = readings
    if (trials > 0).all():
        odds, errors, centre = _log_odds(means, trials)
        warp = LogOdds(centre, sign * max(float(odds.std()), float(np.median(errors))))
        counts = Counts(means * trials, (1 - means) * trials, warp.centre, warp.scale)
        return _Warped(data(odds / warp.scale, errors / warp.scale), warp, counts)
    gap = LogGap.of(means, STRAIGHT if rounds.any() else bend, sign)
    values, slope = gap.forward(means), gap.slope(means)
    # A reading that is simply very bad gets a loose error: with a tight one the cliff would be
    # learned as noise everywhere, and with its own it would not be learned.
    errors = np.where(gap.is_farthest(means) & (errors > 0), np.abs(values) / 3, errors * slope)
    return _Warped(data(values, errors), gap, None, np.log(slope * abs(gap.typical_gap)).sum())


def _log_odds(rates: Array, trials: Array) -> tuple[Array, Array, float]:
    """Each rate's log odds less the overall ones, their errors, and those overall log odds.

    They come by one Newton step from a rate shrunk towards the overall one. The plain empirical
    logit would credit a small bucket with half a success that it never had.
    """
    least = 0.5 / (trials.sum() + 1)
    base = float(np.clip(rates @ trials / trials.sum(), least, 1 - least))
    strength = 2 / min(base, 1 - base)
    shrunk = (rates * trials + strength * base) / (trials + strength)
    slope = shrunk * (1 - shrunk)
    odds = logit(shrunk) + (rates - shrunk) / slope - logit(base)
    return odds, (trials * slope) ** -0.5, float(logit(base))


def _has_outliers(values: Array) -> bool:
    """Whether, going out from the least, the middle or the largest value, the next one suddenly
    lies far beyond all before it. The nearest quarter may crowd together by convergence."""
    ordered = np.unique(values)
    for origin in ordered[[0, len(ordered) // 2, -1]] if len(ordered) else ():
        reach = np.sort(np.abs(ordered - origin))[max(1, len(ordered) // 4) :]
        if (reach[1:] > WILD * reach[:-1]).any():
            return True
    return bool(np.isinf(values).any())
