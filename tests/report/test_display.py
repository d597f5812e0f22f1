import pytest

from tuners import Float, Study
from tuners.advice.wording import chance, estimate


def test_a_study_describes_itself(studies):
    assert repr(studies["campaign"]) == (
        "<Study to maximize watch_time with likes >= -0.5%, shares >= -0.5%: 24 trials in 4 rounds>"
    )
    assert "3 trials (3 pending)" in studies["untold"]._repr_html_()
    assert "<th>recommended</th><th>control</th>" in studies["campaign"]._repr_html_()


def test_a_recommendation_says_the_same_in_text_and_in_html(studies):
    best = studies["campaign"].recommend()
    mean, ends = estimate(best.lifts["likes"], percent=True)
    assert str(best).startswith(f"Recommendation: {best.verdict}.")
    (line,) = (line for line in str(best).splitlines() if f"likes: {mean} ({ends})" in line)
    assert "likes >= -0.5%" in line
    assert f"<td>likes</td><td>{mean}</td><td>{ends}</td>" in best._repr_html_()


@pytest.mark.parametrize(
    ("interval", "percent", "words"),
    [
        ((1.234, -0.001, 2.5), True, ("+1.23%", "+0.00% to +2.50%")),
        ((0.004, 0.002, 0.006), True, ("+0.0040%", "+0.0020% to +0.0060%")),
        ((123456.4, 123455.1, 123457.7), False, ("123456.4", "123455.1 to 123457.7")),
        ((0, 0, 0), True, ("+0.00%", "")),
    ],
)
def test_estimates_keep_the_digits_that_matter(interval, percent, words):
    assert estimate(interval, percent) == words


def test_no_chance_is_called_certain():
    assert [chance(p) for p in (0, 0.5, 0.996)] == ["under 1%", "50%", "over 99%"]


def test_the_frame_has_a_row_for_each_reading_and_each_unread_trial():
    study = Study({"round": Float(0, 1)}, maximize="ctr", control={"round": 0.5})
    first = study.add({"round": 0.25})
    study.add({"round": 0.75})
    study.tell_round({"control": (2.0, 0.1), first.id: (3.0, 0.2)}, label="monday")
    frame = study.to_frame()
    assert list(frame) == ["trial", "state", "note", "round", "round_", "ctr", "ctr_se"]
    assert frame["trial"].tolist() == ["control", 1, 2]
    assert frame.iloc[1, 3:].tolist() == ["monday", 0.25, 3.0, 0.2]
    assert frame["ctr"].isna().tolist() == [False, False, True]
