import pytest
from report_studies import proving, serve_day
from typer.testing import CliRunner

from tuners import Study, analysis, report
from tuners.advice.wording import estimate, estimate_in_full
from tuners.cli import app


def printed(study, path):
    Study.from_events(study.events, path)
    return [CliRunner().invoke(app, [verb, str(path)]).output for verb in ("status", "recommend")]


@pytest.fixture(scope="module")
def shipped():
    return proving("ship", buckets=["a", "b", "c"], holdback="old")


def test_a_proof_under_way_shows_its_day_and_its_own_readings(tmp_path):
    study = proving(segments=14)
    best = study.recommend()
    own = estimate([best.measured["watch"]] * 3, True)[0]
    views = printed(study, tmp_path / "feed.db")
    for text in (*views, study._repr_html_()):
        assert all(x in text for x in (own, best.proof.expected, "The proof has had", "stay[*]"))
        assert text.index("stay[last]") < text.index("stay[s")
        assert text.count("stay[s") == 9
    cells = analysis.service(study).cells.values()
    held = [cell.trial for cell in cells if cell.part == "proof"]
    assert held
    assert all(trial.params == best.params for trial in held)


def test_a_ship_suggests_promote(shipped, tmp_path):
    assert all("tuners promote" in text for text in printed(shipped, tmp_path / "feed.db"))


def test_a_launch_is_listed_with_what_the_holdback_measured(shipped, tmp_path):
    study = Study.from_events(shipped.events)
    days = len(study.history.rounds)
    study.promote()
    serve_day(study, days + 1)
    in_all = estimate_in_full(analysis.launches(study)[0].in_all["watch"], True)
    page = report.render(study)
    assert in_all in page
    assert in_all in printed(study, tmp_path / "feed.db")[0]
    assert "<h2>By segment</h2>" in page
    found = analysis.service(study)
    assert (found.buckets, found.launches) == (["a", "b", "c", "old"], [days])
    assert {cell.part for cell in found.cells.values()} >= {"search", "proved", "holdback"}
    lifts = [a.measured - a.estimates["watch"].mean for a in analysis.arms(study) if a.readings]
    assert max(map(abs, lifts)) < 0.5 < analysis.launches(study)[0].measured["watch"]
    assert analysis.traffic_cost(study).buckets == 3 * (days + 1)
    assert all(arm.trials or arm.readings == 1 for arm in analysis.arms(study))


def test_recommend_prints_the_checks(studies, tmp_path):
    study = studies["odd_names"]
    for text in (
        *printed(study, tmp_path / "feed.db"),
        study._repr_html_(),
        str(study.recommend()),
    ):
        assert text.count("Check: Sample-ratio mismatch") == 1
