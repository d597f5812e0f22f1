"""Search, then prove: when a ship comes, and what it stands on."""

import json
from datetime import date, timedelta

import numpy as np
import pytest
from campaigns import BUCKETS, CONTROL, calm, campaign, flat, hill, verdicts

from tuners import Round, Study
from tuners.benchmarks.platform import Habits


@pytest.mark.parametrize("buckets", [BUCKETS, None], ids=["named", "unnamed"])
def test_a_candidate_is_held_until_its_own_readings_prove_it(buckets):
    study, platform = campaign(buckets=buckets)
    advice = verdicts(study, platform, 21)
    best = advice[-1]
    assert [each.verdict for each in advice[:5]] == ["continue"] * 5
    assert [each.verdict for each in advice[-3:]] == ["confirm", "confirm", "ship"]
    assert all(each.params == best.params for each in advice[-3:])
    held = [trial for trial in study.trials if trial.params == best.params]
    assert {trial.role for trial in held[1:]} == {"candidate"}  # the search may have found it
    assert len({trial.label for trial in held}) == best.proof.days >= best.proof.days_needed
    assert [trial.role for trial in study.trials[-4:]].count("search") >= 1
    assert hill(best.params)[0] > 2
    assert best.lifts["gain"].mean == pytest.approx(hill(best.params)[0], abs=0.6)
    assert best.measured["gain"] == pytest.approx(hill(best.params)[0], abs=1)
    assert json.loads(json.dumps(best.to_json(), allow_nan=False))["proof"]["awaiting"] == []


def test_a_held_candidate_stays_in_its_buckets():
    study, platform = campaign()
    best = verdicts(study, platform, 21)[-1]
    held = [t for t in study.trials if t.params == best.params and t.role == "candidate"]
    assert len({t.bucket for t in held}) * len({t.label for t in held}) == len(held)


def test_a_ship_stands_until_evidence_overturns_it():
    study, platform = campaign()
    shipped = verdicts(study, platform, 21)[-1].params
    assert {(e.verdict, e.params == shipped) for e in verdicts(study, platform, 5, None)} == {
        ("ship", True)
    }
    assert Study.from_events(study.events).recommend().params == shipped
    platform.lifts = lambda p: [hill(p)[0], -8.0 if p == shipped else hill(p)[1]]
    later = verdicts(study, platform, 3, None)[-1]
    assert later.params != shipped
    assert shipped not in [trial.params for trial in platform.play(study)]


def test_a_candidate_that_disappoints_is_dropped_before_its_proof_ends():
    study, platform = campaign(habits=calm())
    frozen = verdicts(study, platform, 21, "confirm")[-1].params
    platform.lifts = lambda p: [-2.0 if p == frozen else hill(p)[0], hill(p)[1]]
    assert verdicts(study, platform, 2, None)[-1].params != frozen


def test_novelty_alone_is_no_gain():
    for seed in range(2):
        study, platform = campaign(flat, seed, habits=Habits(novelty=0.6, half_life=1.5))
        assert "ship" not in [each.verdict for each in verdicts(study, platform, 14)]


@pytest.mark.parametrize("buckets", [BUCKETS, None], ids=["named", "unnamed"])
def test_errors_ten_times_too_small_claim_no_win(buckets):
    for seed in range(3):
        study, platform = campaign(flat, seed, habits=calm(stated=0.1), buckets=buckets)
        assert {each.verdict for each in verdicts(study, platform, 12)} <= {
            "continue",
            "keep control",
        }


def test_a_guardrail_that_is_a_week_late_is_waited_for_in_silence():
    study, platform = campaign(habits=Habits(delay=7), error=0.1)
    advice = verdicts(study, platform, 28)
    waiting = [each for each in advice if each.verdict == "confirm"]
    assert advice[-1].verdict == "ship"
    assert waiting[-6].params == advice[-1].params
    assert "likes, which comes 7 days late" in waiting[-3].reason
    assert not any(f.severity == "warning" for each in advice for f in each.findings)
    assert waiting[0].proof.days_left == 9  # a week, and two days of its own


def test_the_expected_date_is_that_of_the_last_round_needed():
    study, platform = campaign(habits=calm(), error=0.05)
    expected = verdicts(study, platform, 21, "confirm")[-1].proof.expected
    verdicts(study, platform, 21)
    assert expected == study.trials[-1].label


def held_by_hand(read, **definition):
    study, _ = campaign(buckets=None, guardrails=[], **definition)
    arm, rng = study.add({"a": 2.0, "b": 1.0}), np.random.default_rng(0)

    def tell(day, **options):
        readings = {
            "control": (rng.normal(100, 0.1), 0.1),
            arm.id: (rng.normal(100 + read(day), 0.1), 0.1),
        }
        study.tell_rounds([Round(readings, str(date(2027, 1, 4) + timedelta(day)), **options)])
        return study.recommend()

    return tell


def test_an_arm_held_by_hand_ships_after_a_week_with_its_settled_lift():
    tell = held_by_hand(lambda day: 2 + 3 * 0.5**day + (1 if day % 7 >= 5 else -0.4))
    advice = [tell(day) for day in range(9)]
    assert "ship" not in [each.verdict for each in advice[:6]]
    assert advice[-1].verdict == "ship"
    assert advice[-1].lifts["gain"].low < 2 < advice[-1].lifts["gain"].high < 2.6
    assert advice[-1].measured["gain"] > 2.5


def test_a_weekly_row_and_totals_over_a_week_count_as_a_week():
    assert held_by_hand(lambda _: 3, period="7d")(0).verdict == "ship"
    assert held_by_hand(lambda _: 3)(0, through="2027-01-10").verdict == "ship"
    assert held_by_hand(lambda _: 3)(0, through="2027-01-08").verdict != "ship"


def test_many_hourly_rounds_are_not_a_week():
    study, platform = campaign(hours=1, period="1h", error=0.02, method="random")
    for _ in range(30):
        platform.play(study)
    assert study.recommend().verdict == "continue"


def test_an_a_a_period_teaches_each_buckets_own_level():
    def lift(aa_days):
        study, _ = campaign(guardrails=[])
        rng, levels = (
            np.random.default_rng(0),
            {"control": 0, "b1": 0.6, "b2": -0.3, "b3": 0, "b4": 0.2},
        )
        for day in range(aa_days + 5):
            if day == aa_days:
                study.add({"a": 2.0, "b": 1.0}, bucket="b1")
            study.tell_round({b: (rng.normal(100 + x, 0.15), 0.3) for b, x in levels.items()}, day)
        return study.predict({"a": 2.0, "b": 1.0}).lifts["gain"].mean

    assert abs(lift(14)) < 0.2 < lift(0)


def test_a_broken_round_holds_a_ship_back():
    study, _ = campaign(guardrails=[], split={"control": 0.2, "bucket": 0.2}, period="7d")
    study.add({"a": 2.0, "b": 1.0}, bucket="b1")
    readings = dict.fromkeys(["control", *BUCKETS], (100, 0.1)) | {"b1": (103, 0.1)}
    study.tell_rounds([Round(readings, "w1", dict.fromkeys(readings, 10_000) | {"b1": 6000})])
    best = study.recommend()
    assert (best.verdict, best.findings[0].kind) == ("continue", "split")
    assert best.params != CONTROL
