"""The samplers are GP-Thompson's back end, on Gaussian readings and on counts."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

from bayesopt.acquisition.thompson import draw
from bayesopt.gp import GP, Constant, Counts, Data, Prior, Same, Stationary, White, column
from bayesopt.gp.nuisance import lacks_error, stated_variance
from bayesopt.likelihoods import Binomial
from bayesopt.samplers import SAMPLERS, laplace
from bayesopt.samplers.mode import find_mode
from tuners import Float, Rate, Study
from tuners.methods import Thompson

every_sampler = pytest.mark.parametrize("name", SAMPLERS)
PRIOR = Prior(
    Stationary(np.array([0.3])) + Constant().scaled(10.0),
    White(stated_variance) + White(lacks_error).scaled(0.2) + Same(column("round")).scaled(100.0),
)


@every_sampler
@pytest.mark.parametrize("errors", [[0.3, 1e-3, 0.1, 0.5, np.nan, 0], 0], ids=["noisy", "exact"])
def test_draws_match_the_gp_posterior(name, errors):
    points = np.array([[0.1], [0.3], [0.3], [0.6], [0.9], [0.5]])
    data = Data.of(
        points, [1, 2, 2, -1, 0.5, 0], np.array(errors), round=np.array([1, 1, 1, 2, 2, 0])
    )
    gp, queries = GP(PRIOR, data), np.array([[0], [0.2], [0.75], [1]])
    mean, covariance = gp.joint(queries)
    draws = draw(gp, queries, 2000, np.random.default_rng(0), SAMPLERS[name], temperature=0.5)
    white = np.linalg.solve(0.5 * np.linalg.cholesky(covariance), (draws - mean).T)
    assert white.mean(axis=1) == pytest.approx(np.zeros(4), abs=0.1)
    assert np.cov(white) == pytest.approx(np.eye(4), abs=0.12)


@pytest.mark.parametrize("name", ["gibbs", "langevin"])
def test_no_successes_in_forty_get_the_binomial_likelihood(name):
    point, counts = np.array([[0.5]]), Counts(np.zeros(1), np.array([40.0]), -3.0, 2.0)
    gp = GP(Prior(Stationary(np.array([0.3]))), Data.of(point, [-0.7], 0.7), counts=counts)
    draws = draw(gp, point, 4000, np.random.default_rng(0), SAMPLERS[name])[:, 0]
    grid = np.linspace(-6, 6, 2001)
    density = stats.norm.pdf(grid) * stats.binom.pmf(0, 40, expit(-3 + 2 * grid))
    cumulative = np.cumsum(density) / density.sum()
    assert stats.kstest(draws, lambda f: np.interp(f, grid, cumulative)).statistic < 0.03


def campaign(name, reading, **settings):
    method = Thompson(sampler=name, temperature=1, **settings)
    study = Study({"x": Float(0, 1)}, maximize="y", method=method, seed=0)
    for x in np.linspace(0, 1, 9):
        study.add({"x": x}, reading(0.2 * np.exp(-(((x - 0.7) / 0.2) ** 2))))
    return study


def as_mean(rate):
    return rate, 0.02


def as_counts(rate):
    return Rate(round(200 * rate), 200)


@every_sampler
@pytest.mark.parametrize("reading", [as_mean, as_counts])
def test_every_sampler_proposes_near_the_peak(name, reading):
    trials = campaign(name, reading).ask(4)
    assert [trial.note for trial in trials] == [None] * 4
    assert np.median([trial.params["x"] for trial in trials]) == pytest.approx(0.7, abs=0.12)


@pytest.mark.parametrize("reading", [as_mean, as_counts])
def test_the_samplers_draw_decides_the_proposal(monkeypatch, reading):
    """A sampler that insists on a peak at one observed point gets that point proposed."""
    for row, x in [(1, 0.125), (3, 0.375)]:

        def rigged(target, count, rng, row=row):
            assert isinstance(target.likelihood, Binomial) == (reading is as_counts)
            values = target.design @ find_mode(target).point
            values[row] += 50 * np.ptp(values)
            return np.tile(np.linalg.solve(target.design, values), (count, 1))

        monkeypatch.setitem(SAMPLERS, "laplace", rigged)
        study = campaign("laplace", reading, plain=True)  # one GP, with its rows in order
        assert study.ask().params["x"] == pytest.approx(x, abs=0.04)


def test_counts_reach_the_sampler(monkeypatch):
    seen = []
    monkeypatch.setitem(SAMPLERS, "laplace", lambda *a: seen.append(a[0]) or laplace(*a))
    study = Study(
        {"x": Float(0, 1)}, maximize="y", method=Thompson(sampler="laplace", plain=True, initial=4)
    )
    results = {trial.id: Rate(n, 40) for n, trial in enumerate(study.ask(4))}
    study.tell_round(results)
    assert [trial.note for trial in study.ask(4)] == [None] * 4
    assert seen[0].likelihood.successes == pytest.approx([0, 1, 2, 3])
