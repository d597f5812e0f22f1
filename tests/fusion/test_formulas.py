import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tuners import Float, Study, TunerError, fusion
from tuners.fusion.arithmetic import Expression

CLICK, LIKE = np.array([0.5, 0.2, 0.1]), np.array([0.01, 0.04, 0.04])
DATA = {"p_click": CLICK, "p_like": LIKE}
WEIGHTS = {"p_click": 2, "p_like": -3}


@pytest.mark.parametrize(
    ("formula", "scores", "pinned"),
    [
        (fusion.weighted_sum(WEIGHTS), 2 * CLICK - 3 * LIKE, "w_click"),
        (fusion.click_gated({"p_like": 20}), CLICK * (1 + 20 * LIKE), None),
        (fusion.power_product(WEIGHTS), CLICK**2 / LIKE**3, "w_click"),
        (
            fusion.shifted_product(WEIGHTS, {"p_like": 0.5}),
            (1 + 2 * CLICK) * (1 - 3 * LIKE) ** 0.5,
            "a_click",
        ),
        (
            fusion.rank_fusion(WEIGHTS, a=2, b=1),
            2 / (np.array([1, 2, 3]) ** 2 + 1) - 3 / (np.array([3, 1.5, 1.5]) ** 2 + 1),
            "w_click",
        ),
        (fusion.expression("u*p_click + v*p_like", {"u": 0, "v": 4}), 4 * LIKE, "v"),
        (fusion.expression("p_click + v*p_like", {"v": 4}), CLICK + 4 * LIKE, None),
        (
            fusion.custom(
                lambda p, w: p["p_click"] ** w["a"] * p["p_like"] ** w["b"], {"a": 1, "b": 2}, DATA
            ),
            CLICK * LIKE**2,
            "a",
        ),
    ],
)
def test_scores_and_pins(formula, scores, pinned):
    assert formula(DATA) == pytest.approx(scores)
    fixed = [name for name, each in formula.space().items() if each.low == each.high]
    assert fixed == ([pinned] if pinned else [])
    study = Study(formula.space(), maximize="y", control=formula.control, method="random", seed=0)
    assert np.isfinite(formula(DATA, study.ask().params)).all()


def test_ranks_are_taken_within_groups():
    assert fusion.rank_fusion({"p_click": 1}, b=0)(DATA, groups=[7, 8, 8]).tolist() == [1, 1, 0.5]


def test_space_keeps_each_sign_and_magnitude():
    space = fusion.weighted_sum({"a": 75, "b": -369, "c": 0.005, "d": 0}).space()
    assert space["w_b"] == Float(-3690, -36.9)
    assert space["w_c"] == Float(0.0005, 0.05, log=True)
    assert space["w_d"] == Float(0, 75)


def test_large_powers_still_rank():
    formula = fusion.power_product({"p": 75})
    keys = formula.sort_keys({"p": np.array([0, 1e-6, 2e-6])}, {})
    assert (np.diff(keys) > 0).all()


def test_a_negative_factor_sinks_a_shifted_product_and_is_refused_in_a_power():
    assert fusion.shifted_product({"p_like": -50})(DATA) == pytest.approx([0.5, 0, 0])
    with pytest.raises(TunerError, match="no value"):
        fusion.power_product({"logit": 1})({"logit": [-2.0]})


def test_a_score_without_a_value_names_its_row():
    with pytest.raises(TunerError, match=r"no value at .*'p_like': 0.04"):
        fusion.expression("log(1 + w * p_like)", {"w": -30})(DATA)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1 + 2 * x ^ 2", 19),
        ("-x ** 2", -9),
        ("2 ^ x ^ 2", 512),
        ("12 / x / 2", 2),
        ("max(1, x, 2) - MIN(x, 1e-1)\n + sqrt(abs(-4))", 4.9),
        ("sigmoid(logit(0.25)) + clip(x, 0, 1)", 1.25),
    ],
)
def test_arithmetic(text, value):
    assert Expression(text)({"x": 3.0}) == pytest.approx(value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("open('file')", "character 6"),
        ("x.real", "cannot contain 'x.real'"),
        ("x if x else 1", "cannot contain"),
        ("lg(x)", "Did you mean 'log'"),
        ("log(x, 2)", "takes 1"),
        ("2 x", "Cannot read"),
        ("1e999", "finite"),
        ("(" * 1000 + "x" + ")" * 1000, "Cannot read"),
        ("-" * 9000 + "x", "nested"),
        ("x" + "+x" * 200, "nested"),
        ("x" * 10_001, "10,000 characters"),
    ],
    ids=lambda text: text[:12],
)
def test_refused_expressions(text, message):
    with pytest.raises(TunerError, match=message):
        Expression(text)


def test_a_misspelt_weight_is_refused():
    with pytest.raises(TunerError, match="Did you mean 'w_like'"):
        fusion.expression("w_like * p_like", {"w_lik": 1})


TOKENS = [*"xw()+-*/^,.9 _é", "**", "1e9", "2j", "max(", "log(", " if ", " for ", " in ", "True"]


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.text(max_size=12) | st.lists(st.sampled_from(TOKENS), max_size=10).map("".join))
def test_any_text_gives_scores_or_a_tuner_error(text):
    for source in (text, f"w * x + {text}"):
        with contextlib.suppress(TunerError):
            assert fusion.expression(source, {"w": 1})({"x": CLICK}).shape == (3,)


@pytest.mark.parametrize("source", ["p + w * max(age - 30, 0)", "p * clip(length, 10, 600) ^ w"])
def test_a_weight_that_acts_only_on_large_values_is_not_pinned(source):
    assert fusion.expression(source, {"w": 0.5}).pinned is None
