"""Acquisitions against quadrature and finite differences, and the batches that they give."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.optimize import approx_fprime
from scipy.spatial.distance import pdist
from scipy.stats import norm

from bayesopt.acquisition.information import directed_batch
from bayesopt.acquisition.scores import (
    Constraint,
    Problem,
    expected_improvement,
    log_improvement,
    upper_confidence_bound,
)
from bayesopt.acquisition.thompson import thompson_batch
from bayesopt.gp import GP, Data, Prior, Stationary
from bayesopt.locality import neighbourhood, updated_steepness
from bayesopt.maximize import maximize, maximize_batch
from bayesopt.numerics import numerics
from bayesopt.region import Region

POINTS = np.random.default_rng(0).random((20, 2))
NOTHING, SQUARE = np.empty((0, 2)), Region.cube(2)
ucb = partial(upper_confidence_bound, kappa=2.0)


def model(values, errors=0.02):
    return GP(Prior(Stationary(np.full(2, 0.6))), Data.of(POINTS, values, errors))


HILL = model(-4 * ((POINTS - [0.8, 0.5]) ** 2).sum(axis=1))
LEFT_HALF = Constraint(model(4 * POINTS[:, 0]), threshold=2.0, sign=-1)


@pytest.fixture(autouse=True)
def _numerics():
    with numerics():
        yield


@pytest.mark.parametrize("z", [-1e6, -2e4, -300, -30, -3, -0.1, 0, 0.5, 4, 50])
def test_log_improvement_matches_quadrature_far_into_the_tail(z):
    if z >= -3:
        expected = np.log(quad(lambda t: t * norm.pdf(t - z), 0, z + 12, points=[max(z, 0)])[0])
    else:  # with phi(z) taken out and t = s / |z|, the integral stays near 1
        integral = quad(lambda s: s * np.exp(-s - (s / z) ** 2 / 2), 0, 60)[0]
        expected = norm.logpdf(z) + np.log(integral / z**2)
    value = log_improvement(1.0)(np.array([1 + 2.0 * z]), np.array([2.0]))[0][0]
    assert value == pytest.approx(np.log(2) + expected, rel=1e-12, abs=1e-6)


@pytest.mark.parametrize("acquire", [expected_improvement, ucb])
def test_gradients_match_finite_differences(acquire):
    acquisition = acquire(Problem(HILL, [LEFT_HALF]))
    for point in np.random.default_rng(1).random((6, 2)):
        numeric = approx_fprime(point, lambda x: acquisition(x[None])[0], 1e-7)
        assert acquisition.with_gradient(point[None])[1][0] == pytest.approx(numeric, rel=1e-3)


def test_ucb_is_the_mean_plus_kappa_deviations():
    mean, deviation = HILL.predict(POINTS + 0.01)
    assert ucb(Problem(HILL))(POINTS + 0.01) == pytest.approx(mean + 2 * deviation)


def test_a_lucky_reading_is_not_the_incumbent():
    lucky = np.argmin(HILL.data.values)
    is_lucky = np.arange(20) == lucky
    gp = model(np.where(is_lucky, 3.0, HILL.data.values), np.where(is_lucky, 5.0, 0.02))
    point, best = Problem(gp).incumbent()
    assert best < 0.1
    assert (point == POINTS[np.argmax(HILL.data.values)]).all()


@pytest.mark.parametrize("acquire", [expected_improvement, ucb])
def test_the_maximiser_matches_a_fine_grid(acquire):
    acquisition = acquire(Problem(HILL, [LEFT_HALF]))
    grid = np.stack(np.meshgrid(*[np.linspace(0, 1, 150)] * 2), axis=-1).reshape(-1, 2)
    found = maximize(acquisition, SQUARE, NOTHING, np.random.default_rng(0))
    assert acquisition(found[None])[0] > acquisition(grid).max() - 0.02


def from_candidates(batch):
    def choose(problem, region, count, pending, rng):
        return batch(problem, region, region.candidates(300, rng), count, pending, rng)

    return choose


BATCHES = {
    "ei": partial(maximize_batch, expected_improvement),
    "ucb": partial(maximize_batch, ucb),
    "thompson": from_candidates(thompson_batch),
    "ids": from_candidates(directed_batch),
}


@pytest.mark.parametrize("batch", BATCHES.values(), ids=BATCHES)
def test_a_batch_is_feasible_and_apart_from_what_is_pending(batch):
    problem, rng = Problem(HILL, [LEFT_HALF]), np.random.default_rng(0)
    first = batch(problem, SQUARE, 2, NOTHING, rng)
    points = np.vstack([first, batch(problem, SQUARE, 2, first, rng)])
    assert pdist(points).min() > 0.04
    assert (points[:, 0] < 0.55).all()
    assert np.abs(first - 0.5).max(axis=1).min() < 0.15


@pytest.mark.parametrize("batch", BATCHES.values(), ids=BATCHES)
def test_with_nothing_feasible_the_search_heads_for_feasibility(batch):
    problem = Problem(HILL, [LEFT_HALF._replace(threshold=-0.5)])
    assert batch(problem, SQUARE, 1, NOTHING, np.random.default_rng(0))[0, 0] < 0.15


def test_a_spent_point_is_not_proposed_again():
    slope = ucb(Problem(model(10 * POINTS.sum(axis=1))))
    region = replace(SQUARE, centre=np.ones(2))
    best = maximize(slope, region, NOTHING, np.random.default_rng(0))
    again = maximize(slope, replace(region, spent=best[None]), NOTHING, np.random.default_rng(0))
    assert np.abs(again - best).max() > 0


def test_the_first_designs_are_balanced():
    rng, region = np.random.default_rng(0), Region.cube(5)
    slices = np.sort((region.latin_hypercube(9, rng) * 9).astype(int), axis=0)
    assert (slices == np.arange(9)[:, None]).all()
    steps = region.orthogonal(8, 0.1, rng) - 0.5
    assert steps.mean(axis=0) == pytest.approx(np.zeros(5))
    assert steps.T @ steps / 8 == pytest.approx(0.01 * np.eye(5))


def test_a_local_box_stretches_along_a_valley():
    across = POINTS[:, 0] - POINTS[:, 1]
    steepness = None
    for _ in range(10):
        steepness = updated_steepness(steepness, model(-(across**2)), SQUARE.ordered)
    box = neighbourhood(POINTS, SQUARE, 10, 0.3, steepness).region
    x, y = box.uniform(2000, np.random.default_rng(0)).T
    assert np.std(x + y) > 1.8 * np.std(x - y)
