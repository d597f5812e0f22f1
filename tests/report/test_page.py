import base64
import re
from xml.etree import ElementTree

import matplotlib
import pytest
from markupsafe import escape
from report_studies import HOSTILE
from typer.testing import CliRunner

from tuners import Choice, Rate, Study, TunerError, plots, report
from tuners.cli import app


def headings(page):
    return re.findall("<h2>(.*?)</h2>", page)


def picture_text(page):
    encoded = re.findall('src="data:image/svg.xml;base64,(.*?)"', page)
    return " ".join(
        " ".join(ElementTree.fromstring(base64.b64decode(e)).itertext()) for e in encoded
    )


def test_a_campaign_opens_with_its_verdict_and_has_every_part(studies, pages):
    best, page = studies["campaign"].recommend(), pages["campaign"]
    opening = page[: page.index("<h2>")]
    assert f"<b>{best.verdict.capitalize()}</b> {escape(best.reason)}" in opening
    for name, value in best.params.items():
        shown = re.search(f"<td>{name}</td><td>(.*?)</td>", opening)[1]
        assert len(shown) <= 7
        assert float(shown) == pytest.approx(value, abs=0.005)
    assert f"{best.lifts['watch_time'].low:+.2f}% to" in opening
    assert "likes &gt;= -0.5%" in opening
    assert headings(page) == [
        "The campaign",
        "Progress",
        "Cost in traffic",
        "Every arm",
        "What each parameter does",
        "Trade-offs",
        "Check of the model",
        "Data checks",
        "The search space",
    ]


def test_other_studies_get_the_parts_that_apply(pages):
    missing = set(headings(pages["campaign"])) - set(headings(pages["hyperparameters"]))
    assert missing == {"The campaign", "Cost in traffic", "Every arm", "Data checks"}
    assert "failed: diverged" in pages["hyperparameters"]
    assert "control" not in re.sub('src=".*?"', "", pages["hyperparameters"])
    assert headings(pages["untold"]) == ["Every arm", "The search space"]
    assert "No verdict yet" in pages["untold"]


def test_findings_are_flagged_beside_the_verdict(pages):
    opening, rest = pages["odd_names"].split("<h2>", 1)
    assert 'href="#checks"' in opening
    assert "Sample-ratio mismatch" in rest


def test_names_stay_text(studies, pages):
    study = studies["odd_names"]
    for html in (
        pages["odd_names"],
        study._repr_html_(),
        study.recommend()._repr_html_(),
        study.frontier()._repr_html_(),
    ):
        assert "<script" not in html
        assert escape(HOSTILE) in html
    drawn = picture_text(pages["odd_names"])
    assert all(name in drawn for name in ("点赞权重", "$жалобы$ &", "<script>"))


def test_the_page_refers_to_nothing_outside_itself(pages):
    assert set(re.findall(r'(?:src|href)="(data:|#|[^"]*)', pages["odd_names"])) == {"data:", "#"}
    assert "url(" not in pages["odd_names"]


def test_the_callers_style_neither_matters_nor_changes(studies, pages):
    with matplotlib.rc_context({"font.size": 30, "svg.fonttype": "path"}):
        again = report.render(studies["odd_names"])
        assert matplotlib.rcParams["font.size"] == 30
    assert again.split("<footer>")[0] == pages["odd_names"].split("<footer>")[0]


def test_the_command_writes_the_page_and_spares_the_study(studies, tmp_path):
    stored, page = tmp_path / "feed.db", tmp_path / "out.html"
    Study.from_events(studies["untold"].events, stored)
    run = CliRunner().invoke
    assert run(app, ["report", str(stored), "-o", str(page), "--title", "A & B"]).exit_code == 0
    assert "<h1>A &amp; B</h1>" in page.read_text(encoding="utf-8")
    for output in (stored, tmp_path / "study.toml", tmp_path / "nowhere" / "out.html"):
        assert isinstance(
            run(app, ["report", str(stored), "-o", str(output)]).exception, TunerError
        )
    assert len(Study.open(stored).trials) == 3


def test_the_demo_ends_by_writing_the_report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(app, ["demo", "--days", "1", "--buckets", "2"])
    assert result.output.endswith("Wrote demo-report.html.\n")
    assert "Every arm" in (tmp_path / "demo-report.html").read_text(encoding="utf-8")


def test_plots_draw_the_numbers_on_the_callers_axes(studies):
    study, axes = studies["campaign"], matplotlib.figure.Figure().add_subplot()
    assert plots.plot_frontier(study, "shares", axes=axes) is axes
    (line,) = (line for line in axes.lines if line.get_label() == "frontier")
    assert line.get_xydata().tolist() == [
        [p.metric.mean, p.goal.mean] for p in study.frontier("shares")
    ]
    assert len(plots.plot_effects(study, "likes").axes) == 3
    assert plots.plot_effect(studies["hyperparameters"], "lr").get_xscale() == "log"


def test_plots_say_what_they_lack(studies):
    with pytest.raises(TunerError, match="control"):
        plots.plot_cost(studies["hyperparameters"])
    with pytest.raises(TunerError, match="no result"):
        plots.plot_progress(studies["untold"])
    with pytest.raises(TunerError, match="Did you mean 'w_like'"):
        plots.plot_effect(studies["campaign"], "w_lik")


def test_a_bandit_opens_with_its_arms_chances():
    study = Study({"headline": Choice(["a", "b"])}, maximize="clicks", method="bandit", seed=0)
    study.add({"headline": "a"}, Rate(10, 1000))
    study.add({"headline": "b"}, Rate(90, 1000))
    page = report.render(study)
    assert headings(page) == ["Which arm is best", "Progress", "Every arm", "The search space"]
    assert "<td>b</td><td>99.0%</td><td>100.0%</td>" in page
