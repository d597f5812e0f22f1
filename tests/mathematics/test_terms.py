"""Every term of a covariance, against its formula and finite differences."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime

from bayesopt.distances import distinct, farthest_first, find
from bayesopt.fitting import Hyperposterior
from bayesopt.gp import (
    GP,
    Additive,
    Along,
    Brownian,
    Cells,
    Constant,
    Data,
    Frame,
    Framed,
    Identical,
    Inputs,
    Linear,
    Prior,
    Quadratic,
    Same,
    Stationary,
    White,
    column,
)
from bayesopt.gp.spatial import rbf
from bayesopt.gp.trends import falling

RNG = np.random.default_rng(0)
POINTS, QUERIES = RNG.random((12, 3)), RNG.random((4, 3))
POINTS[5] = POINTS[2]
COLUMNS = {
    "group": np.arange(12.0) % 4,
    "features": RNG.normal(size=(12, 2)),
    "age": RNG.uniform(0, 3, 12),
}
DATA = Data.of(POINTS, RNG.normal(size=12), RNG.uniform(0.2, 0.5, 12), **COLUMNS)
SMOOTH = Stationary(np.array([0.3, 0.8, 2.0]), spread=1.0)
FRAME = Frame(np.array([0.4, 0.5, 0.6]), np.eye(3) + 0.3 * RNG.normal(size=(3, 3)))
EFFECTS = {
    "matern": SMOOTH,
    "rbf": Stationary(np.array([0.3, 0.8, 2.0]), 1.0, rbf),
    "additive": Additive(np.array([0.3, 0.8, 2.0]), spread=1.0),
    "quadratic": Quadratic(),
    "identical": Identical(),
    "along": Along(falling(np.full(3, 0.4), np.ones(3, dtype=bool), 2.0)),
    "framed": Framed(SMOOTH + Quadratic().scaled(0.5, 1.0), FRAME),
    "product": SMOOTH.scaled(2.0, 1.0) * Quadratic(),
    "nested": (SMOOTH + Constant().scaled(0.3, 1.0)).scaled(1.5, 2.0).scaled(0.5),
}
NUISANCES = {
    "white": White(column("variance")),
    "same": Same(column("group")),
    "linear": Linear(column("features")),
    "scalar": Linear(column("age")),
    "brownian": Brownian(column("age")),
    "drift": Brownian(column("age")) * SMOOTH,
    "cells": Cells(POINTS[:4], np.array([2.0, 0, 0, 1])),
}
TERMS = EFFECTS | NUISANCES


@pytest.mark.parametrize("name", TERMS)
def test_it_is_a_covariance_and_knows_its_diagonal(name):
    matrix = TERMS[name].between(DATA, DATA)[0]
    assert matrix == pytest.approx(matrix.T)
    assert np.linalg.eigvalsh(matrix).min() > -1e-9
    assert TERMS[name].diagonal(DATA)[0] == pytest.approx(matrix.diagonal())


@pytest.mark.parametrize("name", TERMS)
def test_the_fit_climbs_the_true_gradient_of_the_marginal_likelihood(name):
    noise = White(column("variance")).scaled(1.0, 1.0)
    posterior = Hyperposterior(Prior(SMOOTH, TERMS[name].scaled(0.7, 1.5) + noise), DATA)
    u = np.random.default_rng(1).normal(0, 0.5, len(posterior.start))

    def loss(u):
        return u @ u / 2 - GP(posterior.at(u), DATA).log_likelihood

    assert posterior.loss(u)[1] == pytest.approx(approx_fprime(u, loss, 1e-6), abs=1e-3)
    assert posterior.loss(u)[0] - posterior.loss(u / 2)[0] == pytest.approx(loss(u) - loss(u / 2))


@pytest.mark.parametrize("name", EFFECTS)
def test_gradients_in_the_points_match_finite_differences(name):
    term, weights = EFFECTS[name], np.random.default_rng(2).normal(size=(4, 12))

    def total(flat):
        queries = Inputs(flat.reshape(4, 3), {})
        return (weights * term.between(queries, DATA)[0]).sum() + np.sum(term.diagonal(queries)[0])

    queries = Inputs(QUERIES, {})
    gradient = (
        np.zeros((4, 3)) + term.between(queries, DATA)[1](weights) + term.diagonal(queries)[1]
    )
    assert gradient.ravel() == pytest.approx(approx_fprime(QUERIES.ravel(), total, 1e-7), abs=1e-3)


def test_group_zero_shares_nothing():
    matrix = Same(column("group")).between(DATA, DATA)[0]
    assert (matrix[0, 4], matrix[1, 5], matrix[1, 2]) == (0, 1, 0)


def test_a_cell_passes_its_centres_level_on_with_a_doubt_that_grows():
    centres, queries = np.array([[0.0], [1.0]]), np.array([[0.4], [0.6], [0.9], [1.0]])
    gp = GP(Prior(Cells(centres, np.array([1e-12, 100]))), Data.of(centres, [0, -10], 0.01))
    mean, deviation = gp.predict(queries)
    assert mean == pytest.approx([0, -10, -10, -10], abs=0.01)
    assert deviation[1] > deviation[2] > deviation[3] == pytest.approx(0.01, rel=0.01)


def test_equal_points_are_found_through_rounding():
    assert find(np.vstack([POINTS[[7]] * (1 + 1e-15), QUERIES[:1]]), POINTS).tolist() == [7, -1]
    numbers = distinct(POINTS)
    assert (numbers[2] == numbers[5], len(set(numbers))) == (True, 11)


def test_an_even_cover_leaves_out_a_crowd():
    points = np.vstack([np.linspace(0, 1, 5)[:, None], 0.5 + 1e-4 * RNG.random((50, 1))])
    assert np.sort(points[farthest_first(points, 40, 0.02), 0]) == pytest.approx(points[:5, 0])
