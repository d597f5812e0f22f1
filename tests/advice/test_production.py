"""After the first launch: promotions, a world that moves, warm starts and segments."""

from functools import partial

import numpy as np
import pytest
from campaigns import BUCKETS, CONTROL, calm, campaign, hill, verdicts

from tuners import Float, Study, TunerError, analysis


def test_after_a_promotion_lifts_are_over_the_new_control_and_the_holdback_sums_them():
    study, platform = campaign(holdback="h1")
    shipped = verdicts(study, platform, 21)[-1].params
    gain = hill(shipped)[0]
    study.promote()
    assert study.predict(shipped).lifts["gain"] == (0, 0, 0)
    assert study.predict(CONTROL).lifts["gain"].mean == pytest.approx(-gain, abs=0.6)
    assert study.recommend().verdict != "ship"
    verdicts(study, platform, 7, None)
    (launch,) = analysis.launches(study)
    assert launch.params == shipped
    assert launch.measured["gain"] == pytest.approx(gain, abs=1)
    assert launch.in_all["gain"].low - 0.3 < gain < launch.in_all["gain"].high + 0.3


@pytest.mark.parametrize("seed", range(2))
def test_a_shift_withdraws_the_ship_within_two_rounds_and_the_new_optimum_is_found(seed):
    study, platform = campaign(seed=seed)
    before = verdicts(study, platform, 21) + verdicts(study, platform, 3, None)
    assert before[-1].verdict == "ship"
    assert not any(f.kind == "shift" for each in before for f in each.findings)
    platform.lifts = moved = partial(hill, top=(0.5, 1.8))
    after = verdicts(study, platform, 2, None)[-1]
    assert after.verdict != "ship"
    assert "shift" in [finding.kind for finding in after.findings]
    best = verdicts(study, platform, 21)[-1]
    assert best.verdict == "ship"
    assert moved(best.params)[0] > 1.8  # of 2.67


def test_old_evidence_fades_under_slow_drift():
    study, _ = campaign(buckets=None, guardrails=[])
    arm, rng = study.add({"a": 2.0, "b": 1.0}), np.random.default_rng(0)
    for day in range(60):
        lift = 3 - day / 15
        study.tell_round(
            {"control": (rng.normal(100, 0.3), 0.3), arm.id: (rng.normal(100 + lift, 0.3), 0.3)},
            day,
        )
    assert study.predict(arm.params).lifts["gain"].mean < 0  # the average of all days is +1
    assert study.recommend().verdict != "ship"


def served_gain(study, platform, days):
    return np.mean([hill(t.params)[0] for _ in range(days) for t in platform.play(study)])


def test_a_like_study_speeds_the_search_and_proves_nothing(tmp_path):
    other = {"a": Float(0.5, 4), "b": Float(0, 2)}
    earlier, platform = campaign(seed=1, path=tmp_path / "old.db", space=other)
    verdicts(earlier, platform, 8)
    warm = campaign(warm_start=[tmp_path / "old.db"], path=tmp_path / "new.db")
    assert served_gain(*warm, 2) > served_gain(*campaign(), 2) + 0.5
    assert warm[0].recommend().verdict == "continue"
    (tmp_path / "old.db").unlink()
    resumed, _ = campaign(warm_start=[tmp_path / "old.db"], path=tmp_path / "new.db")
    assert resumed.recommend().params == warm[0].recommend().params


def test_a_misleading_study_is_overruled():
    earlier, platform = campaign(partial(hill, top=(0.2, 2.0)), seed=1)
    verdicts(earlier, platform, 8)
    best = verdicts(*campaign(warm_start=[earlier]), 21)[-1]
    assert best.verdict == "ship"
    assert hill(best.params)[0] > 1.2


def test_a_search_without_a_control_starts_warm_too():
    def loss(params):
        return sum((params[name] - 0.85) ** 2 for name in "xyz")

    space = dict.fromkeys("xyz", Float(0, 1))
    earlier = Study(space, minimize="loss", seed=0)
    earlier.optimize(loss, 25)
    later = Study(space | {"new": Float(0, 1)}, minimize="loss", seed=1, warm_start=[earlier])
    later.optimize(lambda params: 5 + 2 * loss(params), 3)
    assert loss(later.best_trial.params) < 0.01


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (3, "studies or their paths"),
        ("nowhere.db", "no study"),
        (campaign()[0], "no readings of gain"),
    ],
)
def test_a_warm_start_that_has_nothing_to_give_is_refused(source, message):
    with pytest.raises(TunerError, match=message):
        campaign(warm_start=[source])


def segmented(effect, count=20, days=8, rail="kept[*] >= -0.5%"):
    """One arm in all buckets. Segment i has a tenth of the users of segment i - 10."""
    study, _ = campaign(guardrails=[rail], habits=calm())
    rng, arm = np.random.default_rng(0), {"a": 2.0, "b": 1.0}
    for bucket in BUCKETS[:3]:
        study.add(arm, bucket=bucket)
    for day in range(days):
        readings = {}
        for bucket in ["control", *BUCKETS]:
            on = bucket in BUCKETS[:3]
            readings[bucket] = {"gain": (rng.normal(100 + 3 * on, 0.2), 0.2)}
            for i in range(count):
                level, error = 50 + i, 0.002 * 10 ** (i / 20)
                mean = level * rng.normal(1 + on * effect(i) / 100, error)
                readings[bucket][f"kept[s{i}]"] = mean, level * error
        study.tell_round(readings, day)
    return study, arm


def test_small_segments_borrow_strength_and_do_not_block_a_launch():
    study, arm = segmented(lambda _: 0.1)
    best = study.recommend()
    assert (best.verdict, best.params) == ("ship", arm)
    own_width = 2 * 1.645 * 1.8 * (1 / 24 + 1 / 16) ** 0.5  # of the smallest one's own readings
    assert best.lifts["kept[s19]"].high - best.lifts["kept[s19]"].low < own_width / 2


@pytest.mark.parametrize(("hurt", "loss"), [(2, -1.5), (17, -6.0)])
def test_a_breach_in_one_segment_blocks_it(hurt, loss):
    study, arm = segmented(lambda i: loss if i == hurt else 0.3)
    prediction = study.predict(arm)
    assert prediction.guardrails["kept[*] >= -0.5%"] < 0.01
    assert prediction.lifts["kept[*]"] == prediction.lifts[f"kept[s{hurt}]"]
    assert prediction.lifts["kept[*]"].mean == pytest.approx(loss, rel=0.35)
    best = study.recommend()
    assert best.verdict != "ship"
    assert f"kept[s{hurt}]" in best.findings[0].message
    assert len(study.ask(4)) == 4


def test_an_absolute_bound_holds_in_every_segment():
    study, arm = segmented(lambda _: 3.0, rail="kept[*] <= 70")
    assert study.predict(arm).guardrails["kept[*] <= 70"] < 0.05  # 69 becomes 71
    study.update(guardrails=["kept[*] <= 75"])
    assert study.predict(arm).guardrails["kept[*] <= 75"] > 0.95


@pytest.mark.parametrize("rail", ["kept[*] >= 94", "kept[*] >= -2%"])
def test_segments_follow_a_promotion(rail):
    def kept(x):
        return {"kept[steep]": 100 - 10 * (x - 0.2), "kept[flat]": 100 - 2 * (x - 0.2)}

    def read(x):
        truth = kept(x) | {"gain": 10 + x}
        return {metric: (rng.normal(mean, 0.02), 0.02) for metric, mean in truth.items()}

    rng = np.random.default_rng(0)
    study = Study({"x": Float(0, 1)}, maximize="gain", guardrails=[rail], control={"x": 0.2})
    arms = {study.add({"x": x}).id: x for x in (0.1, 0.4, 0.6, 0.8, 0.95)}
    for day in range(8):
        if day == 6:
            study.promote({"x": 0.6})
        served = arms | {"control": 0.2 if day < 6 else 0.6}
        study.tell_round({bucket: read(x) for bucket, x in served.items()}, day)
    for x, holds in ((0.2, 1), (0.7, 1), (0.87, 0)):
        prediction = study.predict({"x": x})
        assert prediction.guardrails[rail] == pytest.approx(holds, abs=0.05)
        for metric, value in kept(x).items():
            lift = 100 * (value / kept(0.6)[metric] - 1)
            assert prediction.lifts[metric].mean == pytest.approx(lift, abs=0.25)
