import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import rosen

from tuners import TunerError
from tuners.benchmarks import FUNCTIONS, function

PUBLISHED = {
    "forrester": -6.02074,
    "branin": 0.397887,
    "hartmann3": -3.86278,
    "hartmann6": -3.32237,
    "gramacy": 0.599788,
}


def at(problem, point):
    return dict(zip(problem.space, point, strict=True))


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_minimum_is_the_published_one(name):
    assert FUNCTIONS[name].minimum == pytest.approx(PUBLISHED.get(name, 0), abs=1e-5)


def test_values_away_from_the_minimum():
    point = np.array([0.3, -1.2, 2.0, 0.5, 1.0])
    assert function("rosenbrock").formula(point) == pytest.approx(rosen(point))
    assert function("rastrigin-2").formula(np.array([1, 0.5])) == pytest.approx(21.25)
    assert function("ackley-2").formula(np.ones(2)) == pytest.approx(20 - 20 * np.exp(-0.2))
    assert function("levy-2").formula(np.array([5, 5])) == pytest.approx(2 + 10 * np.sin(1) ** 2)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.sampled_from(list(FUNCTIONS)), st.integers(0, 1000))
def test_nothing_beats_the_minimum_of_a_shifted_function(name, seed):
    plain, rng = FUNCTIONS[name], np.random.default_rng(seed)
    shifted = plain.shifted(seed)
    assert shifted.argmin != plain.argmin
    assert shifted.minimum == pytest.approx(plain.minimum, abs=1e-12)
    assert shifted.regret(at(shifted, shifted.argmin)) == 0
    low, high = np.transpose(plain.bounds)
    near = np.clip(rng.normal(shifted.argmin, 1e-3, (500, len(low))), low, high)
    points = np.vstack([near, rng.uniform(low, high, (2000, len(low)))])
    feasible = points[shifted.margin(points) >= 0] if shifted.margin else points
    assert shifted.formula(feasible).min() > shifted.minimum - 1e-6


def test_an_infeasible_point_has_more_regret_than_a_feasible_one():
    gramacy = function("gramacy")
    assert gramacy.regret(at(gramacy, [0, 0])) > gramacy.regret(at(gramacy, [0.8, 0.8])) > 0


def test_noise_is_as_stated():
    noisy, rng = function("levy-3").noisy(0.5), np.random.default_rng(0)
    means, errors = zip(
        *(noisy.measure(at(noisy, [1] * 3), rng)["value"] for _ in range(2000)), strict=True
    )
    assert set(errors) == {0.5}
    assert (np.mean(means), np.std(means)) == pytest.approx((0, 0.5), abs=0.04)
    assert function("Ackley-10-noisy").name == "ackley-10-noisy"


@pytest.mark.parametrize("name", ["bran", "branin-3", "rosenbrock-1", "ackley-0", "levy-99999"])
def test_a_bad_name_is_refused(name):
    with pytest.raises(TunerError, match=name[:4]):
        function(name)
