import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from tuners import Choice, Float, Int, Study, TunerError, plots
from tuners.benchmarks import Feed, compare
from tuners.cli import app
from tuners.methods import Thompson
from tuners.plots.decision import decision
from tuners.plots.steps import Walk
from tuners.plots.style import new_figure

ODD_NAME = r"$\rate{$"
SPACE = {"kind": Choice(["a", "b"]), ODD_NAME: Float(1e-4, 1, log=True), "depth": Int(1, 9)}


def loss(params):
    return (np.log10(params[ODD_NAME]) + 3) ** 2 + (params["depth"] - 3) ** 2 / 4


def tuned(method="auto", trials=11, **settings):
    study = Study(SPACE, minimize="loss", method=method, seed=0, **settings)
    study.optimize(loss, trials)
    return study


def line(axes, label):
    return next(each for each in axes.lines if each.get_label() == label)


@pytest.mark.parametrize("method", ["ei", "ucb", "thompson", "ids"])
def test_each_step_shows_the_model_that_chose(method):
    walk = Walk("forrester", method, initial=1, seed=0)
    steps = walk.decisions(4)
    assert [step.next for step in steps] == [trial.params for trial in walk.study.trials[1:]]
    for count, step in enumerate(steps, 1):
        x, y, _ = step.observed
        assert y == pytest.approx([walk.truth({"x": at}) for at in x], abs=1e-4)
        assert len(x) == count
        if method in ("thompson", "ids"):
            assert step.score.sum() == pytest.approx(1)
        else:
            chosen = step.score[step.x == step.next["x"]][0]
            assert chosen > step.score.max() - 0.02 * np.ptp(step.score)


def test_a_slice_marks_the_next_trial_and_records_nothing(tmp_path):
    study = tuned()
    events = study.events
    upper, lower = plots.plot_acquisition(study, truth=loss)
    plots.save(upper, tmp_path / "slice.png")
    assert study.events == events
    chosen = study.ask().params
    assert line(lower, "next trial").get_xdata()[0] == chosen[ODD_NAME]
    x, y = line(upper, "true function").get_data()
    assert y[0] == loss(chosen | {ODD_NAME: x[0]})
    assert upper.get_xscale() == "log"


@pytest.mark.parametrize("control", [False, True])
def test_the_method_drawn_for_auto_is_the_one_that_auto_uses(control):
    def prepared(method):
        if not control:
            return tuned(method)
        study = Study(**feed.definition, method=method, seed=0)
        study.tell_round(feed.run_day(1, study.ask(8)))
        return study

    feed = Feed(0, weights=3)
    auto = prepared("auto")
    found = decision(auto)
    assert found.measure.percent == control
    assert [t.params for t in prepared(found.method).ask(3)] == [t.params for t in auto.ask(3)]


def test_another_method_draws_into_the_callers_axes():
    axes = new_figure().subplots(2)
    drawn = plots.plot_acquisition(tuned("ga"), "depth", method=Thompson(), axes=axes)
    assert drawn == tuple(axes)
    assert line(axes[0], "posterior mean").get_xdata().tolist() == list(range(1, 10))


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: plots.plot_acquisition(tuned(trials=1)), "first points"),
        (lambda: plots.plot_acquisition(tuned("ga")), "no acquisition"),
        (lambda: plots.plot_acquisition(tuned("ga"), "kind"), "Float or Int"),
        (lambda: plots.plot_acquisition(tuned("ga"), axes=new_figure().subplots()), "two"),
        (lambda: plots.plot_population(tuned("ga", 0)), "no trials"),
        (lambda: plots.plot_population(tuned("ga"), generation=2), "at most 1"),
        (lambda: plots.plot_populations("hartmann3"), "not a surface"),
        (lambda: plots.plot_steps("branin"), "one parameter"),
        (lambda: plots.animate_steps("a.png"), r"\.gif"),
        (lambda: plots.animate_steps("no/such/folder.gif", steps=1), "folder.gif"),
        (lambda: plots.save(new_figure(), "a.docx"), r"\.png"),
    ],
)
def test_what_cannot_be_drawn_is_refused(draw, message):
    with pytest.raises(TunerError, match=message):
        draw()


def test_a_generation_is_the_studys_own_trials():
    study = tuned({"name": "pso", "size": 5}, 20)
    shown = line(plots.plot_population(study, generation=3), "this generation").get_xydata()
    assert shown.tolist() == [[t.params[ODD_NAME], t.params["depth"]] for t in study.trials[10:15]]


def test_regret_curves_are_the_medians_and_survive_zeros(tmp_path):
    comparison = compare({"$_{": "cem"}, ["branin", "ackley-2"], trials=30, workers=1, shift=False)
    axes = plots.plot_regret(comparison)
    assert axes.lines[0].get_ydata()[-1] == comparison.summary()[0].final.median
    plots.save(plots.plot_regrets(comparison), tmp_path / "regret.png")


def test_the_command_draws_each_kind_of_picture(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tuned(path="own.db")
    for arguments in ("--steps 2 -o a.gif", "-m ei -m ucb --steps 1", "-m ga --steps 1", "own.db"):
        CliRunner().invoke(app, ["explain", *arguments.split()], catch_exceptions=False)
    with Image.open("a.gif") as gif, Image.open("explain.png") as picture:
        assert gif.n_frames == 2
        assert np.asarray(picture.convert("L")).std() > 10
    assert "STUDY" in str(CliRunner().invoke(app, ["explain", "-p", "depth"]).exception)


def test_a_study_with_buckets_is_explained_by_its_first_searching_bucket():
    space, control = {"w": Float(0, 3)}, {"w": 1.0}
    study = Study(space, maximize="y", control=control, buckets=["b1", "b2", "b3"], seed=0)
    for _ in range(9):
        readings = {t.bucket: (100 - (t.params["w"] - 2) ** 2, 0.1) for t in study.ask(3)}
        study.tell_round({"control": (99, 0.1), **readings})
    explained = decision(study, "w").next
    trials = study.ask(3)
    assert trials[0].role == "candidate"
    assert explained == next(trial.params for trial in trials if trial.role == "search")
