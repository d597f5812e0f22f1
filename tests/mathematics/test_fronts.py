"""Fronts, the volume that a point adds to one, and the classifier of failures."""

import itertools

import numpy as np
import pytest
from scipy.special import ndtr

from bayesopt.acquisition import Constraint
from bayesopt.acquisition.thompson import draw
from bayesopt.acquisition.volume import Goal, Room, Tradeoff, expected_volume
from bayesopt.classifying import classify
from bayesopt.fitting import fit
from bayesopt.fronts import free_boxes, standing, undominated
from bayesopt.gp import Data, Prior, Stationary


@pytest.mark.parametrize("goals", [2, 3, 4])
def test_the_boxes_hold_each_undominated_cell_once(goals):
    rng = np.random.default_rng(goals)
    cells = np.array(list(itertools.product(range(6), repeat=goals)))[:, None]
    for _ in range(20):
        values = rng.integers(0, 6, (12, goals))
        low, high = free_boxes(values[undominated(values)], 6)
        held = ((low <= cells) & (cells < high)).all(axis=2).sum(axis=1)
        assert (held == ~(cells < values).all(axis=2).any(axis=1)).all()


def test_standing_goes_by_front_and_then_by_room():
    values = np.array([[0, 10], [1, 9], [2, 8], [10, 0], [1, 7], [0, 0]])
    assert np.argsort(-standing(values), kind="stable").tolist() == [0, 3, 2, 1, 4, 5]


@pytest.mark.parametrize("goals", [2, 3])
def test_the_expected_volume_agrees_with_sampling(goals):
    rng = np.random.default_rng(0)
    front, mean, deviation = rng.random((6, goals)), np.full(goals, 0.6), np.full(goals, 0.3)
    room = Room([Goal(None, typical=-1.0)] * goals, front)
    places = rng.uniform(-1, 2, (400_000, goals))
    free = ~(places[:, None] <= front).all(axis=2).any(axis=1)
    expected = 3**goals * (free * ndtr((mean - places) / deviation).prod(axis=1)).mean()
    gain = np.exp(room.log_gain(mean[:, None], deviation[:, None]))
    assert gain == pytest.approx(expected, rel=0.05)


def numerical_gradient(function, points):
    steps = 1e-6 * np.eye(points.shape[1])
    return np.column_stack([(function(points + h) - function(points - h)) / 2e-6 for h in steps])


@pytest.mark.parametrize("kappa", [None, 2.0])
def test_the_gradient_of_the_volume(kappa):
    rng = np.random.default_rng(1)
    points, queries = rng.random((8, 3)), rng.random((5, 3))
    gps = [fit(Data.of(points, rng.normal(size=8))).gp for _ in range(3)]
    goals = [Goal(gp, 0.0) for gp in gps[:2]]
    problem = Tradeoff(gps[0], [Constraint(gps[2], -1.0, caution=1.0)], goals=goals)
    acquisition = expected_volume(problem, kappa)
    values, gradient = acquisition.with_gradient(queries)
    assert values == pytest.approx(acquisition(queries))
    assert gradient == pytest.approx(numerical_gradient(acquisition, queries), rel=1e-3, abs=1e-4)


def test_draws_hold_a_cautious_constraint_as_often_as_its_score_says():
    rng = np.random.default_rng(2)
    points, queries = rng.random((6, 2)), rng.random((30, 2))
    constraint = Constraint(fit(Data.of(points, rng.normal(size=6))).gp, -0.5, caution=1.0)
    held = constraint.shortfall(queries, draw(constraint.gp, queries, 4000, rng)) == 0
    chances = np.exp(constraint.log_chance(*constraint.gp.predict(queries))[0])
    assert np.ptp(chances) > 0.5 and held.mean(axis=0) == pytest.approx(chances, abs=0.04)


def test_the_classifier_agrees_with_rejection_sampling():
    rng, effect = np.random.default_rng(3), Stationary(np.array([0.5]))
    points = np.array([[0.1], [0.3], [0.4], [0.7], [0.9], [0.2], [0.55], [1.0]])
    labels = np.array([True, True, True, False, False])
    draws = rng.multivariate_normal(np.zeros(8), Prior(effect).kernel(points, points), 200_000)
    kept = draws[((draws[:, :5] + 0.1 * rng.normal(size=(200_000, 5)) > 0) == labels).all(axis=1)]
    mean, deviation = classify(points[:5], labels, effect, 0.01).gp.predict(points)
    assert mean == pytest.approx(kept.mean(axis=0), abs=0.05)
    assert deviation == pytest.approx(kept.std(axis=0), abs=0.05)
