"""Every sampler's mean and covariance, against closed forms and quadrature."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.optimize import approx_fprime
from scipy.special import digamma, expit, polygamma
from sklearn.linear_model import LogisticRegression

from bayesopt.likelihoods import Binomial, Gaussian
from bayesopt.samplers import SAMPLERS, bootstrap, exact, langevin, laplace
from bayesopt.samplers.mode import find_mode
from bayesopt.targets import Latent, LogOdds, Normal

every_sampler = pytest.mark.parametrize("name", SAMPLERS)


def draws(name, target, count):
    return SAMPLERS[name](target, count, np.random.default_rng(1))


def assert_moments(sample, mean, covariance, tolerance=0.1):
    """Compared after whitening, so that the narrow directions count as much as the wide ones."""
    white = np.linalg.solve(np.linalg.cholesky(covariance), (sample - mean).T)
    assert np.abs(white.mean(axis=1)).max() < 1.3 * tolerance
    assert np.abs(white.std(axis=1) - 1).max() < tolerance
    assert np.abs(np.corrcoef(white) - np.eye(len(white))).max() < 1.5 * tolerance


def regression(readings, dims, condition):
    rng = np.random.default_rng(0)
    design = rng.normal(size=(readings, dims)) * np.geomspace(1, condition**0.5, dims)
    design = design @ stats.ortho_group.rvs(dims, random_state=0)
    variances = rng.uniform(0.5, 2, readings)
    values = 3 + design @ rng.normal(size=dims) + rng.normal(size=readings)
    precision = np.eye(dims) + design.T / variances @ design
    shift = design.T @ ((values - 3) / variances)
    return Latent(Gaussian(values, variances), 3.0, design), Normal(shift, precision)


def logistic(readings, dims, trials):
    rng = np.random.default_rng(0)
    design = rng.normal(size=(readings, dims))
    successes = rng.binomial(trials, expit(design @ rng.normal(size=dims) - 2)).astype(float)
    return Latent(Binomial(successes, trials - successes), -2.0, design)


def by_quadrature(target, centre, reach):
    grid = np.stack(np.meshgrid(*[np.linspace(-reach, reach, 61)] * 2), -1).reshape(-1, 2) + centre
    counts = target.likelihood
    rates = expit(target.mean + grid @ target.design.T)
    log = stats.binom.logpmf(counts.successes, counts.successes + counts.failures, rates).sum(1)
    weights = np.exp(log - log.max()) * stats.norm.pdf(grid).prod(axis=1)
    return np.average(grid, 0, weights), np.cov(grid.T, aweights=weights, ddof=0)


@every_sampler
@pytest.mark.parametrize("shape", [(1, 3, 1), (60, 50, 1e7)], ids=["few readings", "ill 50-D"])
def test_gaussian_readings(name, shape):
    target, normal = regression(*shape)
    covariance = np.linalg.inv(normal.precision)
    assert_moments(draws(name, target, 1000), covariance @ normal.shift, covariance)


@every_sampler
def test_a_normal_given_by_its_precision(name):
    _, target = regression(8, 5, 1e6)
    covariance = np.linalg.inv(target.precision)
    assert_moments(draws(name, target, 2000), covariance @ target.shift, covariance)


@pytest.mark.parametrize("name", ["exact", "gibbs", "langevin", "bootstrap"])
def test_skewed_rates_in_one_stack(name):
    a, b = np.array([[1, 31, 6, 1, 3e4, 1], [1, 971, 1, 41, 97e4, 1e6]], dtype=float)
    sample = draws(name, LogOdds(Binomial(a[:, None], b[:, None])), 4000)[..., 0]
    variance = polygamma(1, a) + polygamma(1, b)
    assert_moments(sample, digamma(a) - digamma(b), np.diag(variance))


@pytest.mark.parametrize("name", ["gibbs", "langevin"])
def test_chains_follow_the_skew_of_no_successes(name):
    design = np.array([[2.0, 0.0], [1.8, 0.9]])
    target = Latent(Binomial(np.zeros(2), np.full(2, 40.0)), -2.0, design)
    assert_moments(draws(name, target, 3000), *by_quadrature(target, 0, 5), tolerance=0.06)


@pytest.mark.parametrize("name", ["gibbs", "laplace", "langevin", "bootstrap"])
def test_logistic_regression(name):
    target = logistic(30, 2, trials=20)
    moments = by_quadrature(target, find_mode(target).point, 1)
    assert_moments(draws(name, target, 2000), *moments, tolerance=0.13)


def test_a_long_history_is_read_in_minibatches(monkeypatch):
    target = logistic(1200, 2, trials=1)
    sizes, minibatch = [], Latent.minibatch
    monkeypatch.setattr(Latent, "minibatch", lambda *a: sizes.append(a[1]) or minibatch(*a))
    moments = by_quadrature(target, find_mode(target).point, 0.5)
    assert_moments(draws("langevin", target, 1000), *moments)
    assert set(sizes) == {100}


def test_the_mode_is_scikit_learns_ridge_logistic_fit():
    data = logistic(200, 4, trials=1)
    fit = LogisticRegression(fit_intercept=False, tol=1e-10)
    fit.fit(data.design, data.likelihood.successes)
    mode = find_mode(Latent(data.likelihood, 0.0, data.design))
    assert mode.point == pytest.approx(fit.coef_[0], abs=1e-4)


@pytest.mark.parametrize("target", [*regression(6, 3, 10), logistic(6, 3, 9)])
def test_derivatives_match_finite_differences(target):
    x = np.array([0.3, -1.0, 0.5])
    assert target.gradient(x) == pytest.approx(approx_fprime(x, target.log_density), abs=1e-4)
    assert target.curvature(x) == pytest.approx(-approx_fprime(x, target.gradient), abs=1e-4)


class LogGamma:
    """A user's own target, with the four required members only."""

    start = np.array([5.0])

    def log_density(self, x):
        return (3 * x - np.exp(x))[..., 0]

    def gradient(self, x):
        return 3 - np.exp(x)

    def curvature(self, x):
        return np.exp(x)[..., None]


def test_a_target_of_ones_own():
    rng = np.random.default_rng(0)
    assert stats.kstest(np.exp(langevin(LogGamma(), 2000, rng)[:, 0]), "gamma", (3,)).pvalue > 0.01
    assert laplace(LogGamma(), 4000, rng).std() == pytest.approx(3**-0.5, rel=0.05)
    for sampler, missing in [(exact, "draw"), (bootstrap, "resampled")]:
        with pytest.raises(TypeError, match=missing):
            sampler(LogGamma(), 1, rng)


counts = st.sampled_from([0.0, 1.0, 5.0, 1e3, 1e9])


@every_sampler
@settings(derandomize=True, max_examples=12, deadline=None)
@given(st.lists(st.tuples(counts, counts), min_size=1, max_size=4), st.floats(-12, 12))
def test_draws_are_finite_and_repeatable(name, readings, mean):
    design = np.tril(np.ones((len(readings), len(readings))))
    target = Latent(Binomial(*np.array(readings).T), mean, design)
    sample = draws(name, target, 3)
    assert sample.shape == (3, len(readings))
    assert np.abs(sample).max() < 100
    assert (sample == draws(name, target, 3)).all()
