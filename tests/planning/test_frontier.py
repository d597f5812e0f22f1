import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tuners import Choice, Float, Int, Study, TunerError
from tuners.advice.frontier import undominated


def lifts(params):
    """Against likes, the best is y = 1 with the guardrail on shares, and y = 2 without."""
    x, y = params["x"] - 1, params["y"] - 1
    return {"watch": 4 * x + 2 * y, "likes": -3 * x - x**2, "shares": -4 * y}


@pytest.fixture(scope="module")
def campaign():
    space, control = {"x": Float(0, 2), "y": Float(0, 2)}, {"x": 1.0, "y": 1.0}
    rails = ["likes >= -0.5%", "shares >= -0.5%"]
    study, rng = (
        Study(space, maximize="watch", guardrails=rails, control=control),
        np.random.default_rng(0),
    )
    for _ in range(4):
        trials = [study.add({"x": x, "y": y}) for x, y in rng.uniform(0, 2, (12, 2))]
        served = {"control": control} | {trial.id: trial.params for trial in trials}
        study.tell_round(
            {
                bucket: {m: (rng.normal(100 + lift, 0.1), 0.1) for m, lift in lifts(params).items()}
                for bucket, params in served.items()
            }
        )
    return study


def test_it_follows_the_true_frontier_and_holds_the_other_guardrail(campaign):
    frontier = campaign.frontier()
    assert (frontier.goal, frontier.metric, len(frontier)) == ("watch", "likes", 9)
    assert frontier[0].params["x"] > 1.8, "it goes past the metric's own guardrail"
    assert frontier[-1].params["x"] < 0.6
    assert (np.diff([point.goal.mean for point in frontier]) < 0).all()
    assert (np.diff([point.metric.mean for point in frontier]) > 0).all()
    for point in frontier:
        truth = lifts(point.params)
        assert -0.65 < truth["shares"] < 0.5
        assert point.goal.low - 0.1 < truth["watch"] < point.goal.high + 0.1
        assert point.goal.mean == pytest.approx(truth["watch"], abs=0.5)


def test_it_agrees_with_predict(campaign):
    for point in campaign.frontier("shares", count=3):
        predicted = campaign.predict(point.params)
        assert point.goal == pytest.approx(predicted.lifts["watch"], abs=1e-6)
        assert point.metric == pytest.approx(predicted.lifts["shares"], abs=1e-6)
        assert predicted.guardrails["likes >= -0.5%"] >= 0.799


def test_it_can_keep_to_what_was_tried(campaign):
    frontier = campaign.frontier(tried_only=True)
    assert len(frontier) > 3
    assert all(point.params == campaign.history.params(point.trial) for point in frontier)
    assert frontier.to_frame()["watch_low"].tolist() == [point.goal.low for point in frontier]


def test_it_needs_no_control_and_takes_a_direction():
    study = Study({"depth": Int(1, 5), "kind": Choice(["good", "bad"])}, minimize="loss")
    for depth in range(1, 6):
        for kind in ("good", "bad"):
            result = {"loss": 1 / depth + (kind == "bad"), "ms": 10 * depth + 5 * (kind == "bad")}
            study.add({"depth": depth, "kind": kind}, result)
    frontier = study.frontier("ms", less_is_better=True)
    assert [tuple(point.params.values()) for point in frontier] == [
        (d, "good") for d in (5, 4, 3, 2, 1)
    ]
    assert [point.trial for point in frontier] == [9, 7, 5, 3, 1]
    assert frontier[0].metric.mean == pytest.approx(50, rel=0.02)


def test_it_names_what_is_wrong(campaign):
    with pytest.raises(TunerError, match="Did you mean 'likes'"):
        campaign.frontier("like")
    with pytest.raises(TunerError, match="besides the goal"):
        campaign.frontier("watch")
    with pytest.raises(TunerError, match="count"):
        campaign.frontier(count=0)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5))))
def test_undominated_is_the_definition(pairs):
    beaten = {p for p in pairs for q in pairs if q != p and q[0] >= p[0] and q[1] >= p[1]}
    kept = undominated(np.array(pairs, dtype=float).reshape(-1, 2))
    assert [pairs[row] for row in kept] == sorted(set(pairs) - beaten, reverse=True)


def test_a_reading_on_the_bound_does_not_bring_the_metrics_own_guardrail_back():
    study = Study({"x": Float(0, 1)}, maximize="gain", guardrails=["cost <= 5"], seed=0)
    for step in range(11):
        study.add({"x": step / 10}, {"gain": step, "cost": step})
    assert study.frontier("cost")[0].metric.mean > 9
