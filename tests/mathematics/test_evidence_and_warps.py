import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

from bayesopt import evidence
from bayesopt.gp import Data
from bayesopt.gp.kernels import Kernel
from bayesopt.warping import LogGap, LogOdds, Tamed


def test_the_bayes_factor_matches_a_sum_of_dense_gaussians():
    rng = np.random.default_rng(0)
    points, errors, rounds = rng.random((10, 2)), rng.uniform(0.2, 0.4, 10), np.arange(10) % 2
    values = 2 * points[:, 0] + rounds + errors * rng.normal(size=10)
    offsets, typical = 1e7 * (rounds[:, None] == rounds), np.median(errors**2)

    # The rest weigh under a thousandth.
    inflations = [*zip(evidence.INFLATIONS, evidence.INFLATION_PRIOR, strict=True)][:24]

    def marginal(signals):
        densities = [
            multivariate_normal.logpdf(values, cov=offsets + scale * (np.diag(errors**2) + signal))
            + np.log(weight)
            for signal in signals
            for scale, weight in inflations
        ]
        return logsumexp(densities) - np.log(len(signals))

    kernels = [
        Kernel(np.full(2, length * 2**0.5))(points, points) for length in evidence.LENGTHSCALES
    ]
    varies = marginal([typical * size * kernel for kernel in kernels for size in evidence.SIGNALS])
    found = evidence.log_bayes_factor(Data.of(points, values, errors, rounds))
    assert found == pytest.approx(varies - marginal([0.0]), abs=0.01)


@pytest.mark.parametrize("stated", [1.0, 0.5, np.nan])
def test_noise_seldom_passes_for_an_effect_and_an_effect_is_found(stated):
    rng = np.random.default_rng(1)

    def is_evident(slope):
        points, rounds = rng.random((24, 3)), np.arange(24) // 8
        values = slope * points[:, 0] + 5 * rounds + rng.normal(size=24)
        return evidence.log_bayes_factor(Data.of(points, values, stated, rounds)) > np.log(24)

    assert np.mean([is_evident(0) for _ in range(100)]) <= 0.05
    assert np.mean([is_evident(8) for _ in range(20)]) >= 0.9


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(0, 10**6), st.sampled_from([0.1, 1.0, 30.0]), st.sampled_from([1, -1]))
def test_warps_are_monotone_invertible_and_know_their_slope(seed, bend, sign):
    values = np.sort(np.random.default_rng(seed).uniform(0.05, 0.95, 12))
    warps = [LogGap.of(values, bend, sign), Tamed(0.5, 0.1 * sign, 1.0), LogOdds(0.3, 2.0 * sign)]
    for warp in warps:
        warped = warp.forward(values)
        assert (sign * np.diff(warped) > 0).all()
        assert warp.backward(warped) == pytest.approx(values)
    for warp in warps[:2]:
        numeric = sign * (warp.forward(values + 1e-8) - warp.forward(values - 1e-8)) / 2e-8
        assert warp.slope(values) == pytest.approx(numeric, rel=1e-4)
