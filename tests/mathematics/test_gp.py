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
from bayesopt.fitting import LogNormal, Posterior, Priors, fit, guided, without_outliers
from bayesopt.gp import GP, Data, Noise, cholesky
from bayesopt.gp.kernels import Frame, Kernel, matern52, rbf, squared_distances
from bayesopt.gp.trends import dome

RNG = np.random.default_rng(0)
POINTS, QUERIES = RNG.random((25, 3)), RNG.random((7, 3))
VALUES = np.sin(4 * POINTS[:, 0]) + POINTS[:, 1] ** 2 + 0.05 * RNG.normal(size=25)
ERRORS = RNG.uniform(0.02, 0.2, 25)
SCALES = np.array([0.3, 0.8, 2.0])
FRAME = Frame(np.array([0.4, 0.5, 0.6]), np.eye(3) + 0.3 * RNG.normal(size=(3, 3)))
DOME = dome(np.full(3, 0.4), np.ones(3, dtype=bool), 2.0)
EVERYTHING = GP(
    Kernel(SCALES, 1.5, level=0.5, quadratic=0.7, frame=FRAME),
    Data.of(POINTS, VALUES, ERRORS, np.arange(25) % 3 - 1),
    Noise(extra=0.01),
    trend=DOME,
)


@pytest.mark.parametrize(
    ("shape", "theirs"), [(matern52, Matern(SCALES, nu=2.5)), (rbf, RBF(SCALES))]
)
@pytest.mark.parametrize("quadratic", [0.0, 0.7])
def test_it_agrees_with_scikit_learn(shape, theirs, quadratic):
    gp = GP(
        Kernel(SCALES, 1.5, shape, 0.5, quadratic),
        Data.of(POINTS, VALUES, ERRORS),
        Noise(extra=0.01),
    )
    kernel = ConstantKernel(1.5) * theirs + ConstantKernel(0.5)
    if quadratic:  # (1 + 4 a'b / 3)^2 = (4 / 3)^2 (3 / 4 + a'b)^2
        kernel += ConstantKernel(quadratic * 16 / 9) * DotProduct(0.75**0.5) ** 2
    reference = GaussianProcessRegressor(kernel, alpha=ERRORS**2 + 0.01, optimizer=None)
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


@pytest.mark.parametrize("shape", [matern52, rbf])
def test_the_fit_climbs_the_true_gradient_of_the_marginal_likelihood(shape):
    data = Data.of(POINTS, VALUES, np.where(np.arange(25) < 10, np.nan, ERRORS), np.arange(25) % 3)
    priors = Priors(quadratic=LogNormal(1, 2), shape=shape, frame=FRAME, trend=DOME)
    posterior = Posterior(data, priors)
    u = np.array([0.2, -0.5, 0.4, 0.3, -0.6, 2.0, 1.5])

    def loss(u):
        return u @ u / 2 - posterior.model(u, data).log_likelihood

    assert posterior.loss(u)[1] == pytest.approx(approx_fprime(u, loss, 1e-6), abs=1e-3)
    assert posterior.loss(u)[0] - posterior.loss(u / 2)[0] == pytest.approx(loss(u) - loss(u / 2))


def test_a_fit_finds_the_noise_and_the_input_that_does_nothing():
    rng = np.random.default_rng(1)
    points = rng.random((120, 2))
    gp = fit(Data.of(points, np.sin(6 * points[:, 0]) + rng.normal(0, 0.2, 120)), evaluations=40).gp
    assert gp.noise.unknown**0.5 == pytest.approx(0.2, rel=0.2)
    assert gp.kernel.lengthscales[1] > 5 * gp.kernel.lengthscales[0]


def test_understated_errors_are_made_up_by_extra_noise():
    rng = np.random.default_rng(2)
    points = rng.random((120, 1))
    gp = fit(Data.of(points, points[:, 0] + rng.normal(0, 0.3, 120), errors=0.1)).gp
    assert gp.typical_noise**0.5 == pytest.approx(0.3, rel=0.2)


def test_what_a_round_shares_is_not_learned_as_the_function():
    rounds = np.arange(25) % 4
    level = GP(Kernel(SCALES), Data.of(POINTS, VALUES, ERRORS, rounds))
    shifted = replace(level, data=Data.of(POINTS, VALUES + rounds - 1.5, ERRORS, rounds))
    assert shifted.mean(QUERIES) == pytest.approx(level.mean(QUERIES), abs=0.01)


def test_believing_equals_conditioning_from_scratch():
    pending = QUERIES[:3]
    data = EVERYTHING.data + Data.of(pending, EVERYTHING.mean(pending), errors=0)
    for ours, theirs in zip(
        EVERYTHING.believing(pending).joint(QUERIES),
        replace(EVERYTHING, data=data).joint(QUERIES),
        strict=True,
    ):
        assert ours == pytest.approx(theirs, abs=1e-7)


def test_leave_one_out_equals_leaving_one_out():
    gp = GP(Kernel(SCALES), Data.of(POINTS, VALUES, ERRORS))
    mean, deviation = replace(gp, data=gp.data[np.arange(25) != 4]).predict(POINTS[[4]])
    assert gp.leave_one_out()[0][4] == pytest.approx(mean[0])
    assert gp.leave_one_out()[1][4] == pytest.approx(np.hypot(deviation[0], ERRORS[4]))


def test_draws_have_the_posterior_mean_and_covariance():
    draws = draw(EVERYTHING, QUERIES, 40_000, np.random.default_rng(0))
    mean, covariance = EVERYTHING.joint(QUERIES)
    scale = covariance.diagonal().max()
    assert draws.mean(axis=0) == pytest.approx(mean, abs=0.02 * scale**0.5)
    assert np.cov(draws.T) == pytest.approx(covariance, abs=0.03 * scale)


@pytest.mark.parametrize(("true_weight", "learned"), [(2.0, 2.0), (-2.0, 0.0)])
def test_a_guide_is_weighed_by_the_data(true_weight, learned):
    def guide(points):
        return np.sin(9 * points[:, 0]), np.zeros(points.shape)

    gp = GP(Kernel(np.full(3, 3.0), 0.1), Data.of(POINTS, true_weight * guide(POINTS)[0], 0.05))
    trend = guided(gp, guide, mean=0.5, deviation=0.7)
    assert trend(QUERIES)[0] == pytest.approx(learned * guide(QUERIES)[0], abs=0.01)


def test_one_contradicted_reading_barely_moves_the_mean():
    points = np.linspace(0, 1, 30)[:, None]
    gp = GP(Kernel(np.array([1.0])), Data.of(points, np.eye(30)[15], errors=0.1))
    assert without_outliers(gp).mean(points[[15]]) < gp.mean(points[[15]]) / 10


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


def test_predicting_over_some_rows_equals_giving_them_a_vague_shift_of_their_own():
    rows, gp = np.arange(25) < 5, GP(Kernel(SCALES), Data.of(POINTS, VALUES, ERRORS))
    vague = 1e6
    covariance = gp.kernel(POINTS, POINTS) + np.diag(ERRORS**2) + vague * np.outer(rows, rows)
    cross = gp.kernel(QUERIES, POINTS) - vague * rows
    variance = 1 + vague - np.vecdot(cross, np.linalg.solve(covariance, cross.T).T)
    mean, deviation = gp.predict_over(QUERIES, rows)
    assert mean == pytest.approx(cross @ np.linalg.solve(covariance, VALUES), abs=1e-4)
    assert deviation == pytest.approx(variance**0.5, abs=1e-3)
