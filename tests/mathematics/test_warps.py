import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bayesopt.warping import LogGap, LogOdds, LogTails


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(0, 10**6), st.sampled_from([0.1, 1.0, 30.0]), st.sampled_from([1, -1]))
def test_warps_are_monotone_invertible_and_know_their_slope(seed, bend, sign):
    values = np.sort(np.random.default_rng(seed).uniform(0.05, 0.95, 12))
    warps = [
        LogGap.of(values, bend, sign),
        LogTails(0.5, 0.1 * sign, 1.0),
        LogOdds(0.3, 2.0 * sign),
    ]
    for warp in warps:
        warped = warp.forward(values)
        assert (sign * np.diff(warped) > 0).all()
        assert warp.backward(warped) == pytest.approx(values)
    for warp in warps[:2]:
        numeric = sign * (warp.forward(values + 1e-8) - warp.forward(values - 1e-8)) / 2e-8
        assert warp.slope(values) == pytest.approx(numeric, rel=1e-4)
