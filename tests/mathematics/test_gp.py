"""The GP against scikit-learn, textbook algebra and finite differences."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import approx_fprime
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, DotProduct, Matern

from bayesopt.acquisition.thompson import draw
from bayesopt.distances import squared_distances
from bayesopt.fitting import fit, smooth
from bayesopt.gp import (
    GP,
    Along,
    Constant,
    Data,
    Frame,
    Framed,
    Prior,
    Quadratic,
    Same,
    Stationary,
    White,
    cholesky,
    column,
)
from bayesopt.gp.spatial import matern52, rbf
from bayesopt.gp.trends import falling

RNG = np.random.default_rng(0)
POINTS, QUERIES = RNG.random((25, 3)), RNG.random((7, 3))
VALUES = np.sin(4 * POINTS[:, 0]) + POINTS[:, 1] ** 2 + 0.05 * RNG.normal(size=25)
ERRORS = RNG.uniform(0.02, 0.2, 25)
SCALES = np.array([0.3, 0.8, 2.0])
FRAME = Frame(np.array([0.4, 0.5, 0.6]), np.eye(3) + 0.3 * RNG.normal(size=(3, 3)))
BY_ROUND = White(column("variance")) + Same(column("round")).scaled(100.0)
EVERYTHING = GP(
    Prior(
        Framed(Stationary(SCALES).scaled(1.5) + Constant() + Quadratic().scaled(0.7), FRAME),
        BY_ROUND,
        falling(np.full(3, 0.4), np.ones(3, dtype=bool), 2.0),
    ),
    Data.of(POINTS, VALUES, ERRORS, round=np.arange(25) % 3),
)


@pytest.mark.parametrize(
    ("shape", "theirs"), [(matern52, Matern(SCALES, nu=2.5)), (rbf, RBF(SCALES))]
)
@pytest.mark.parametrize("quadratic", [0.0, 0.7])
def test_it_agrees_with_scikit_learn(shape, theirs, quadratic):
    effect = Stationary(SCALES, shape=shape).scaled(1.5) + Constant().scaled(0.5)
    gp = GP(Prior(Framed(effect + Quadratic().scaled(quadratic))), Data.of(POINTS, VALUES, ERRORS))
    kernel = ConstantKernel(1.5) * theirs + ConstantKernel(0.5)
    if quadratic:  # (1 + 4 a'b / 3)^2 = (4 / 3)^2 (3 / 4 + a'b)^2
        kernel += ConstantKernel(quadratic * 16 / 9) * DotProduct(0.75**0.5) ** 2
    reference = GaussianProcessRegressor(kernel, alpha=ERRORS**2, optimizer=None)
    mean, covariance = reference.fit(POINTS - 0.5, VALUES).predict(QUERIES - 0.5, return_cov=True)

    assert gp.predict(QUERIES)[0] == pytest.approx(mean, abs=1e-8)
    assert gp.predict(QUERIES)[1] == pytest.approx(covariance.diagonal() ** 0.5, abs=1e-8)
    assert gp.joint(QUERIES)[1] == pytest.approx(covariance, abs=1e-8)
    assert gp.log_likelihood == pytest.approx(reference.log_marginal_likelihood_value_, abs=1e-8)


def test_gradients_in_the_queries_match_finite_differences():
    *values, mean_gradient, deviation_gradient = EVERYTHING.predict_with_gradients(QUERIES)
    assert np.array(values) == pytest.approx(np.array(EVERYTHING.predict(QUERIES)))
    assert EVERYTHING.mean_with_gradient(QUERIES)[1] == pytest.approx(mean_gradient)
    for index, query in enumerate(QUERIES):
        numeric = approx_fprime(query, lambda x: np.ravel(EVERYTHING.predict(x[None])), 1e-7)
        assert numeric[0] == pytest.approx(mean_gradient[index], abs=1e-4)
        assert numeric[1] == pytest.approx(deviation_gradient[index], abs=1e-4)


def test_a_fit_finds_the_noise_and_the_input_that_does_nothing():
    rng = np.random.default_rng(1)
    points = rng.random((120, 2))
    gp = fit(Data.of(points, np.sin(6 * points[:, 0]) + rng.normal(0, 0.2, 120)), evaluations=40).gp
    assert gp.typical_noise**0.5 == pytest.approx(0.2, rel=0.2)
    _, active, idle, _ = (each.value for each in gp.prior.covariance.hyperparameters())
    assert idle > 5 * active


def test_understated_errors_are_made_up_by_extra_noise():
    rng = np.random.default_rng(2)
    points = rng.random((120, 1))
    gp = fit(Data.of(points, points[:, 0] + rng.normal(0, 0.3, 120), errors=0.1)).gp
    assert gp.typical_noise**0.5 == pytest.approx(0.3, rel=0.2)


def test_what_a_round_shares_is_not_learned_as_the_function():
    rounds = np.arange(25) % 4 + 1
    level = GP(Prior(Stationary(SCALES), BY_ROUND), Data.of(POINTS, VALUES, ERRORS, round=rounds))
    shifted = replace(level, data=Data.of(POINTS, VALUES + rounds - 2.5, ERRORS, round=rounds))
    assert shifted.mean(QUERIES) == pytest.approx(level.mean(QUERIES), abs=0.01)


def test_pending_points_equal_conditioning_from_scratch():
    pending = QUERIES[:3]
    data = EVERYTHING.data + Data.of(pending, EVERYTHING.mean(pending), errors=0)
    for ours, theirs in zip(
        EVERYTHING.with_pending(pending).joint(QUERIES),
        replace(EVERYTHING, data=data).joint(QUERIES),
        strict=True,
    ):
        assert ours == pytest.approx(theirs, abs=1e-7)


def test_leave_one_out_equals_leaving_one_out():
    gp = GP(Prior(Stationary(SCALES)), Data.of(POINTS, VALUES, ERRORS))
    mean, deviation = replace(gp, data=gp.data[np.arange(25) != 4]).predict(POINTS[[4]])
    assert gp.leave_one_out()[0][4] == pytest.approx(mean[0])
    assert gp.leave_one_out()[1][4] == pytest.approx(np.hypot(deviation[0], ERRORS[4]))


def test_draws_have_the_posterior_mean_and_covariance():
    draws = draw(EVERYTHING, QUERIES, 40_000, np.random.default_rng(0))
    mean, covariance = EVERYTHING.joint(QUERIES)
    scale = covariance.diagonal().max()
    assert draws.mean(axis=0) == pytest.approx(mean, abs=0.02 * scale**0.5)
    assert np.cov(draws.T) == pytest.approx(covariance, abs=0.03 * scale)


@pytest.mark.parametrize("weight", [2.0, -1.0])
def test_a_known_function_is_weighed_by_the_data(weight):
    def guide(points):
        return np.sin(9 * points[:, 0]), np.zeros(points.shape)

    data = Data.of(POINTS, weight * guide(POINTS)[0], 0.05)
    gp = fit(data, Prior(smooth(3) + Along(guide))).gp
    assert gp.mean(QUERIES) == pytest.approx(weight * guide(QUERIES)[0], abs=0.05)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(0, 10**6), st.integers(2, 30), st.integers(0, 13))
def test_clustered_points_keep_their_distances_and_a_finite_fit(seed, count, digits):
    rng = np.random.default_rng(seed)
    points = 0.7 + 10.0**-digits * rng.random((count, 2))
    exact = ((points[:, None] - points) ** 2).sum(axis=2)
    assert squared_distances(points, points) == pytest.approx(exact, abs=1e-9 * exact.max())
    assert np.isfinite(fit(Data.of(points, rng.normal(size=count), 0)).gp.predict(points)).all()


def test_a_matrix_with_nan_is_refused():
    with pytest.raises(np.linalg.LinAlgError):
        cholesky(np.full((3, 3), np.nan))
