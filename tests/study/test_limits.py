"""The limits of docs/limits.md. benchmarks/limits.py tries them under caps on time and memory."""

from functools import reduce

import pytest
from studies import CONTROL, study_of

from tuners import Choice, Float, Int, Simplex, TunerError
from tuners.core.study_file import parse_study_file, read_study_file


def nested(depth):
    return reduce(lambda inner, _: (inner,), range(depth), 0)


def named(count, value):
    return {f"m{index}": value for index in range(count)}


@pytest.mark.parametrize(
    ("limit", "attempt"),
    [
        (2000, lambda n: study_of(space=named(n, Float(0, 1)))),
        (2000, lambda n: Choice(range(n))),
        (2000, lambda n: Simplex(list(named(n, 0)))),
        (2000, lambda n: study_of("bandit", {"n": Int(1, n)}).ask()),
        (8, lambda n: Choice([nested(n)])),
        (1000, lambda n: study_of("random").ask(n)),
        (200, lambda n: study_of(maximize=named(n, 1))),
        (200, lambda n: study_of(maximize="m0").add(CONTROL, named(n, 1))),
    ],
)
def test_the_limit_itself_is_taken_and_one_more_is_refused(limit, attempt):
    attempt(limit)
    with pytest.raises(TunerError, match=f"{limit}|{limit:,}"):
        attempt(limit + 1)


def test_far_past_a_limit_nothing_is_built(tmp_path):
    (tmp_path / "large.toml").write_text("#" * 1_000_001)
    for attempt in (
        lambda: Choice(range(10**12)),
        lambda: Choice([nested(5000)]),
        lambda: parse_study_file("a = " + "[" * 100_000),
        lambda: read_study_file(tmp_path / "large.toml"),
    ):
        with pytest.raises(TunerError):
            attempt()


def test_metrics_count_over_the_whole_study():
    study = study_of(maximize="m0")
    study.add(CONTROL, named(200, 1))
    with pytest.raises(TunerError, match="200 metrics"):
        study.add(CONTROL, {"m0": 1, "another": 1})


def test_a_full_study_takes_results_but_no_more_trials(monkeypatch):
    monkeypatch.setattr("tuners.core.history.MOST_TRIALS", 3)
    study = study_of()
    study.ask(3)
    for attempt in (study.ask, lambda: study.add(CONTROL)):
        with pytest.raises(TunerError, match="at most 3 trials"):
            attempt()
    study.tell(3, 1.0)
    assert study.best_trial.id == 3
