import math

import numpy as np
import pytest
import report_studies
from typer.testing import CliRunner

from tuners import Float, Int, Study, TunerError, analysis, plots
from tuners.advice.listings import rounded
from tuners.cli import app
from tuners.plots.axis import log_scale
from tuners.plots.style import axes_or_new
from tuners.space import Space


def drawn(axes, name):
    (line,) = (line for line in axes.lines if line.get_label().startswith(name))
    return line.get_xydata().tolist()


def test_every_curve_is_drawn_as_far_as_it_came(studies):
    study = studies["training"]
    axes = plots.plot_curves(study)
    ends = [line[-1, 0] for lines in axes.collections for line in lines.get_segments()]
    assert sorted(ends) == sorted(max(t.curve) for t in study.trials if t.state != "failed")
    assert min(ends) < 16
    assert drawn(axes, "best") == [list(point) for point in study.best_trial.curve.items()]


@pytest.mark.parametrize("count", [2, 3, 4])
def test_the_front_is_drawn_for_each_pair_of_goals(count):
    study = report_studies.several_goals(count, 12)
    panels = plots.plot_pareto_pairs(study).axes
    front = [[t.readings["accuracy"], t.readings["size"]] for t in study.pareto_trials]
    assert len(panels) == math.comb(count, 2)
    assert drawn(panels[0], "front") == sorted(front)
    assert drawn(panels[0], "recommended")[0] in front


def test_dots_and_contours_keep_to_the_trials_of_a_branch(studies):
    study = studies["training"]
    nets = [t for t in study.trials if t.state == "done" and "lr" in t.params]
    dots = drawn(plots.plot_effect(study, "lr"), "trial")
    assert dots
    assert all(dot in [[t.params["lr"], t.readings["loss"]] for t in nets] for dot in dots)
    assert set(analysis.surface(study).names) == {"lr", "width"}
    contour = plots.plot_contour(study, ["lr", "width"])
    assert drawn(contour, "done") == [[t.params["lr"], t.params["width"]] for t in nets]
    with pytest.raises(TunerError, match="together"):
        plots.plot_contour(study, ["lr", "depth"])


def test_the_surface_follows_the_truth_of_the_two_weightiest():
    study = Study({name: Float(0, 1) for name in "abc"}, minimize="y", method="random", seed=0)
    study.optimize(lambda p: 3 * p["c"] + (p["a"] - 0.3) ** 2 + 0.001 * p["b"], 30)
    found = analysis.surface(study)
    assert found.names == ("c", "a")
    c, a = np.meshgrid(found.x, found.y)
    assert np.abs(found.means - 3 * c - (a - 0.3) ** 2).mean() < 0.1


def test_the_surface_covers_all_that_a_constraint_allows():
    space = {"a": Float(0, 1), "b": Float(0, 1)}
    study = Study(space, minimize="y", constraints=["a >= b"], method="random", seed=0)
    study.optimize(lambda p: p["a"] - 2 * p["b"] ** 2, 15)
    found = analysis.surface(study, ["a", "b"])
    a, b = np.meshgrid(found.x, found.y)
    assert np.array_equal(np.isnan(found.means), a < b)
    assert a.min() == pytest.approx(min(t.params["a"] for t in study.trials))


def test_parallel_lines_pass_below_an_inactive_axis_and_stopped_ones_reach_no_result(studies):
    study = studies["training"]
    axes = plots.plot_parallel(study, ["lr", "depth"])
    stopped, *_, done = (each.get_segments() for each in axes.collections[:-3])
    assert len(done) == sum(t.state == "done" for t in study.trials)
    assert all((line[:2, 1] < 0).sum() == 1 for line in [*stopped, *done])
    assert {len(line) for line in stopped} == {2}


def test_the_pages_have_the_pictures_of_their_kind(pages):
    assert all(x in pages["training"] for x in ("Learning curves", "stopped at step", "contour"))
    assert all(x in pages["several_goals"] for x in ("The Pareto front", "does to latency"))


@pytest.mark.parametrize("limits", [(0.3, 4), (11, 14), (0.02, 0.7), (1e-9, 1e9), (16, 90)])
def test_a_log_axis_has_several_ticks(limits):
    axes = axes_or_new(None)
    log_scale(axes, "x")
    axes.set_xlim(limits)
    assert 3 <= sum(limits[0] <= tick <= limits[1] for tick in axes.get_xticks()) <= 8


@pytest.mark.parametrize(
    ("parameter", "value", "shown"),
    [
        (Float(0, 3), 1.234567, "1.23"),
        (Float(0, 1000), 0.0312345, "0.031"),
        (Float(1e-6, 1, log=True), 1.234567e-5, "1.23e-05"),
        (Float(0.99, 0.9999, log=True), 0.9987654, "0.99877"),
        (Float(0, 100, step=0.125), 50.125, "50.125"),
        (Int(0, 10**8), 12345678, 12345678),
    ],
)
def test_parameters_keep_the_digits_that_matter(parameter, value, shown):
    assert rounded(Space({"x": parameter}), {"x": value}) == {"x": shown}


def test_a_search_speaks_of_no_verdict_and_shows_its_best_reading(studies, pages, tmp_path):
    study, path = studies["training"], str(tmp_path / "run.db")
    Study.from_events(study.events, path)
    printed = [CliRunner().invoke(app, [verb, path]).output for verb in ("status", "recommend")]
    body = pages["training"].split("<body>")[1].split("<h2>")[0].replace('class="verdict', "")
    views = [*printed, study._repr_html_(), body]
    for text in (*views, str(study.recommend()), study.recommend()._repr_html_()):
        assert not any(x in text.lower() for x in ("verdict", "continue", "bucket", "round"))
    for text in views:
        assert f"best measured: trial {study.best_trial.id}" in text
        assert f"{study.best_trial.readings['loss']:.6g}" in text


def test_a_lucky_trial_is_shown_beside_the_recommended_one():
    study = Study({"x": Float(0, 1)}, maximize="y")
    for x in np.linspace(0, 1, 21).tolist():
        study.add({"x": x}, (x, 0.05))
    lucky = study.add({"x": 0.12}, (1.3, 1.0))
    page = study._repr_html_()
    assert f"<th>recommended: trial 21</th><th>best measured: trial {lucky.id}</th>" in page
    assert "luck" in page
