"""Scores for where to look next.

A score maps the posterior mean and standard deviation of one GP to its value and its two partial
derivatives. An acquisition adds up scores over the objective and the constraints.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self, TypeAlias

import numpy as np
from scipy.special import erfcx, log_ndtr, ndtr

from bayesopt.arrays import Array
from bayesopt.gp import GP

Score: TypeAlias = Callable[[Array, Array], tuple[Array, Array, Array]]
ROUGHNESS = 0.01  # a noise variance below this may be an exact function's fine detail
SHARPNESS = 3.0  # for each standard deviation of caution
LOG_ROOT_TAU = 0.5 * np.log(2 * np.pi)


class Constraint(NamedTuple):
    """sign * (f - threshold) >= 0.

    With `caution`, a search asks that it hold by that many standard deviations, and takes few
    chances on the rest: it is for a constraint whose breach wastes the trial.
    """

    gp: GP
    threshold: float
    sign: int = 1
    caution: float = 0.0

    def slack(self, values: Array) -> Array:
        return self.sign * (values - self.threshold)

    def chance(self, points: Array) -> Array:
        mean, deviation = self.gp.predict(points)
        return np.asarray(ndtr(self.slack(mean) / deviation))

    def log_chance(self, mean: Array, deviation: Array) -> tuple[Array, Array, Array]:
        """The score log P(it holds) = log Phi(slack / deviation), made steeper by caution."""
        z, sharpness = self.slack(mean) / deviation, 1 + SHARPNESS * self.caution
        wary = sharpness * (z - self.caution)
        hazard = sharpness / (mills_ratio(wary) * deviation)
        return log_ndtr(wary), self.sign * hazard, -z * hazard

    def shortfall(self, points: Array, draws: Array) -> Array:
        """By how much each draw of f breaks it. That is 0 with the chance of `log_chance`."""
        slack = self.slack(draws)
        if self.caution:
            mean, deviation = self.gp.predict(points)
            spare = self.slack(mean) - self.caution * deviation
            slack += self.caution * (SHARPNESS * spare - deviation)
        return np.maximum(0, -slack)


@dataclass(frozen=True)
class Problem:
    """Maximise the objective where every constraint holds."""

    objective: GP
    constraints: Sequence[Constraint] = ()
    least_gain: float = 0.0  # expected improvement counts only what lies beyond this

    def log_feasibility(self, points: Array) -> Array:
        chances = (c.log_chance(*c.gp.predict(points))[0] for c in self.constraints)
        return sum(chances, np.zeros(len(points)))

    def with_pending(self, points: Array) -> Self:
        """With these points under way: nothing is left to learn there."""
        constraints = [c._replace(gp=c.gp.with_pending(points)) for c in self.constraints]
        return replace(self, objective=self.objective.with_pending(points), constraints=constraints)

    def feasibility(self) -> list[tuple[GP, Score]]:
        """`log_feasibility`, as terms of an acquisition."""
        return [(constraint.gp, constraint.log_chance) for constraint in self.constraints]

    def feasible(self) -> Array:
        """The observed points that are probably feasible."""
        points = self.objective.data.points
        chances = [constraint.chance(points) for constraint in self.constraints]
        return points[np.prod(chances, axis=0) >= 0.5] if chances else points

    def incumbent(self) -> tuple[Array, float] | None:
        """The observed point of highest posterior mean among the probably feasible; that mean."""
        if not len(feasible := self.feasible()):
            return None
        means = self.objective.mean(feasible)
        return feasible[means.argmax()], float(means.max())


@dataclass(frozen=True)
class Acquisition:
    terms: Sequence[tuple[GP, Score]]

    def __call__(self, points: Array) -> Array:
        values = (score(*gp.predict(points))[0] for gp, score in self.terms)
        return sum(values, np.zeros(len(points)))

    def with_gradient(self, points: Array) -> tuple[Array, Array]:
        total, gradient = np.zeros(len(points)), np.zeros(points.shape)
        for gp, score in self.terms:
            mean, deviation, mean_gradient, deviation_gradient = gp.predict_with_gradients(points)
            value, by_mean, by_deviation = score(mean, deviation)
            total += value
            gradient += (
                by_mean[:, None] * mean_gradient + by_deviation[:, None] * deviation_gradient
            )
        return total, gradient


def expected_improvement(problem: Problem) -> Acquisition:
    """log E[max(f - best, 0)] + log P(feasible); the second alone until something is feasible.

    It is the improvement of Jones, Schonlau and Welch (1998), in logarithms as by Ament et al.
    (2023), and weighted by feasibility as by Gardner et al. (2014).

    Sound under noise: `best` starts from a posterior mean, never a lucky reading, and f is held at
    it there, so that only uncertainty about *beating* the incumbent counts. It is then raised by
    the noise of one reading: a smaller gain could not be seen, and chasing it stalls the search.
    """
    incumbent = problem.incumbent()
    if incumbent is None:
        return Acquisition(problem.feasibility())
    point, best = incumbent
    noise = problem.objective.typical_noise
    best += max(problem.least_gain, noise**0.5 * (noise > ROUGHNESS))
    objective = problem.objective.with_pending(point[None])
    return Acquisition([(objective, log_improvement(best)), *problem.feasibility()])


def upper_confidence_bound(problem: Problem, kappa: float) -> Acquisition:
    """mean + kappa * deviation, plus log P(feasible) in units of the objective's uncertainty.

    After Srinivas et al. (2010), with a constant kappa.
    """
    objective = problem.objective
    if not problem.constraints:
        unit = 1.0
    elif problem.incumbent() is None:
        return Acquisition(problem.feasibility())
    else:
        unit = float(objective.mean(objective.data.points).std()) / 2 or 1.0

    def score(mean: Array, deviation: Array) -> tuple[Array, Array, Array]:
        ones = np.ones_like(mean)
        return (mean + kappa * deviation) / unit, ones / unit, kappa * ones / unit

    return Acquisition([(objective, score), *problem.feasibility()])


def log_improvement(best: float) -> Score:
    """log(deviation * h(z)), with z = (mean - best) / deviation and h(z) = phi(z) + z Phi(z)."""

    def score(mean: Array, deviation: Array) -> tuple[Array, Array, Array]:
        z = (mean - best) / deviation
        if z.min(initial=0) > -20:
            chance, density = ndtr(z), np.exp(-0.5 * z * z - LOG_ROOT_TAU)
            gain = deviation * (density + z * chance)
            return np.log(gain), chance / gain, density / gain
        # Further out, h underflows but h / phi = 1 + z Phi / phi does not. Below -1e4 even that
        # cancels, and tends to 1 / z^2. For z > 0, h(z) = z + h(-z).
        below = -np.abs(z)
        ratio = np.where(below > -1e4, 1 + below * mills_ratio(below), 1 / (1 + z * z))
        log_density = -0.5 * z * z - LOG_ROOT_TAU
        density = np.exp(log_density)
        h = np.abs(z) + density * ratio
        log_h = np.where(z > 0, np.log(h), log_density + np.log(ratio))
        by_mean = np.where(z > 0, ndtr(z) / h, mills_ratio(below) / ratio)
        by_deviation = np.where(z > 0, density / h, 1 / ratio)
        return np.log(deviation) + log_h, by_mean / deviation, by_deviation / deviation

    return score


def mills_ratio(z: Array) -> Array:
    """Phi(z) / phi(z)."""
    return np.asarray(np.sqrt(np.pi / 2) * erfcx(-z / np.sqrt(2)))
