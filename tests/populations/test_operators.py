import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tuners import Float, Study
from tuners.methods import CEM, GA, PSO
from tuners.methods.cem import orthogonal_normals
from tuners.methods.ga import from_gray, to_gray


def test_gray_code_is_the_reflected_binary_code():
    strings = to_gray(np.arange(8)[:, None] / 7, 3).astype(int)
    assert " ".join("".join(map(str, row)) for row in strings) == "000 001 011 010 110 111 101 100"


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.lists(st.floats(0, 1), min_size=1, max_size=5), st.integers(2, 50))
def test_gray_code_returns_the_nearest_step(point, bits):
    decoded = from_gray(to_gray(np.array([point]), bits), bits)
    assert decoded[0] == pytest.approx(point, abs=0.7 / (2**bits - 1))


def test_orthogonal_draws_are_standard_normal():
    draws = orthogonal_normals(30_000, 3, np.random.default_rng(0))
    assert draws[0] @ draws[1] == pytest.approx(0, abs=1e-12)
    for place in range(3):
        rows = draws[place::3]
        assert rows.mean(axis=0) == pytest.approx(np.zeros(3), abs=0.04)
        assert np.cov(rows.T) == pytest.approx(np.eye(3), abs=0.05)
        assert (rows**4).mean() == pytest.approx(3, abs=0.2)


def test_cem_draws_have_the_covariance_of_its_state():
    state = {"mean": [0.3, 0.6], "covariance": [[0.02, -0.01], [-0.01, 0.01]]}
    draws = CEM().breed(None, 20_000, np.random.default_rng(0), state)
    assert draws.mean(axis=0) == pytest.approx(state["mean"], abs=0.003)
    assert np.cov(draws.T) == pytest.approx(np.array(state["covariance"]), rel=0.05)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.sampled_from(
        [CEM(size=4), CEM(smoothing=1), GA(size=4), GA(encoding="binary"), PSO(size=4)]
    ),
    st.sampled_from([1, 3, 40, 120]),
    st.lists(
        st.lists(st.sampled_from([0.0, 1.0, -1e300, 1e-300, np.nan, None]), min_size=1, max_size=9),
        max_size=8,
    ),
    st.booleans(),
)
def test_any_results_give_legal_proposals(method, dims, batches, in_rounds):
    space = {f"x{index}": Float(0, 1) for index in range(dims)}
    study = Study(space, minimize="loss", method=method, seed=0)
    for batch in batches:
        trials = study.ask(len(batch))
        told = {t.id: value for t, value in zip(trials, batch, strict=True) if value is not None}
        if in_rounds and told:
            study.tell_round(told)
        for trial_id in () if in_rounds else told:
            study.tell(trial_id, told[trial_id])
    for trial in study.ask(30):
        assert trial.note is None
        assert study.history.space.allows(trial.params)
