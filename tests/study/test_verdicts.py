"""The verdict's rules, on campaigns whose truth is known."""

import json

import pytest
from studies import CONTROL, every_form, hill, noisy, play, study_of

from tuners import Choice, Float, Rate, TunerError


def test_before_any_result_there_is_nothing_to_recommend_or_predict():
    study = study_of(control=CONTROL)
    study.ask(2)
    for question in (study.recommend, lambda: study.predict(CONTROL)):
        with pytest.raises(TunerError, match="no result"):
            question()
    study.tell("control", 100)
    with pytest.raises(TunerError, match="other than the control"):
        study.recommend()


def test_serving_only_the_controls_own_values_does_not_block_the_next_ask():
    study = study_of(control=CONTROL)
    study.tell_round({"control": 100, study.add(CONTROL).id: 100.1})
    assert len(study.ask(4)) == 4


def test_with_no_proof_a_confirm_is_served_once_and_then_ships():
    study, objective = study_of(control=CONTROL, proof_days=0), noisy(hill, error=0.02)
    arms = [study.add({"x": x, "y": y}) for x in (0.1, 0.5, 0.9, 1.0) for y in (0.1, 0.4, 0.6, 0.9)]
    study.tell_round({"control": objective(CONTROL)} | {a.id: objective(a.params) for a in arms})
    best = study.recommend()
    assert (best.verdict, best.trial) == ("confirm", None)
    served, later = study.ask(), study.ask(3)
    assert served.params == best.params
    assert best.params not in [trial.params for trial in later]
    study.tell_round({"control": objective(CONTROL), served.id: objective(served.params)})
    shipped = study.recommend()
    assert (shipped.verdict, shipped.trial, shipped.params) == ("ship", served.id, best.params)


@every_form
def test_a_control_that_is_already_the_best_is_kept(form):
    top = {"x": 0.7, "y": 0.5}
    best = play(study_of(control=top), noisy(hill, form), 10, 8).recommend()
    assert (best.verdict, best.params, best.trial) == ("keep control", top, None)
    assert best.lifts["gain"] == (0, 0, 0)


@every_form
def test_looking_daily_at_an_a_a_test_finds_no_win(form):
    for seed in range(5):
        study, objective = (
            study_of(control=CONTROL, seed=seed),
            noisy(lambda _: 100, form, seed=seed),
        )
        verdicts = {play(study, objective, 1).recommend().verdict for _ in range(6)}
        assert verdicts <= {"continue", "keep control"}


@pytest.mark.parametrize(
    ("goal", "x"),
    [
        ({"maximize": {"gain": 1, "cost": -0.5}}, 0.5),
        ({"minimize": {"gain": -1, "cost": 0.5}}, 0.5),
        ({"maximize": {"gain": 1, "cost": 0.25}}, 0.8),
    ],
)
def test_a_weighted_goal_with_a_control_weighs_percent_lifts(goal, x):
    def objective(params):  # cost rises by 20% per unit of x, in units of its own
        return {"gain": (hill(params), 0.03), "cost": (5000 + 1000 * (params["x"] - 0.3), 1.5)}

    best = play(study_of(control=CONTROL, **goal), objective, 5).recommend()
    assert best.params["x"] == pytest.approx(x, abs=0.06)
    assert best.lifts["cost"].mean == pytest.approx(20 * (best.params["x"] - 0.3), abs=0.2)


def test_a_weighted_goal_without_a_control_weighs_the_readings():
    study = study_of(maximize={"gain": 1, "cost": -0.01})
    study.optimize(lambda params: {"gain": hill(params), "cost": 1000 * params["x"]}, 20)
    best = study.recommend()
    assert best.params["x"] == pytest.approx(0.5, abs=0.03)
    assert (best.verdict, best.lifts) == ("continue", {})


def test_a_recommendation_is_plain_json():
    best = play(study_of(control=CONTROL), noisy(hill), 2).recommend()
    stored = json.loads(json.dumps(best.to_json(), allow_nan=False))
    assert (stored["params"], stored["verdict"]) == (best.params, best.verdict)
    assert stored["lifts"]["gain"] == best.lifts["gain"]._asdict()


def test_no_win_is_claimed_over_a_control_that_is_already_best():
    control = {f"w{index}": 1.0 for index in range(6)}
    claims = []
    for seed in range(6):
        study = study_of(space=dict.fromkeys(control, Float(0, 3)), control=control, seed=seed)
        read = noisy(lambda p: 100 - sum((w - 1) ** 2 for w in p.values()) / 2, seed=seed)
        for _ in range(7):
            play(study, read, 1, size=8)
            claims.append(study.recommend().verdict in ("ship", "confirm"))
    assert not any(claims)


@pytest.mark.parametrize("form", [float, lambda click: (click, 0.3), lambda click: Rate(click, 1)])
def test_estimates_use_every_impression_of_a_long_bandit(form):
    study = study_of("bandit", {"x": Choice(["a", "b"])})
    clicks = [int(impression % 5 == 0) for impression in range(1400)] + [0] * 1000
    for click in clicks:
        study.add({"x": "a"}, form(click))
    study.add({"x": "b"}, form(0))
    estimate = study.predict({"x": "a"}).estimates["gain"]
    assert estimate.mean == pytest.approx(sum(clicks) / len(clicks), abs=0.005)


@pytest.mark.parametrize(("proof_days", "wins"), [(0, True), (4, False)])
def test_one_round_of_an_overwhelming_arm_wins_only_with_no_proof(proof_days, wins):
    study = study_of(control=CONTROL, proof_days=proof_days)
    arm = study.add({"x": 0.6, "y": 0.5})
    study.tell_round({"control": (100, 0.3), arm.id: (105, 0.3)})
    assert (study.recommend().verdict in ("ship", "confirm")) == wins
