"""What an objective and a callback can do in `optimize`, wherever the trials run."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from distributed import Client, LocalCluster

from tuners import Choice, Float, Int, Study, TunerError
from tuners.parallel import interrupts
from tuners.parallel.jobs import Reporter
from tuners.storage.journal import Journal
from tuners.study.running import Run


def new_study(**settings):
    return Study({"x": Float(0, 1)}, minimize="loss", **{"method": "random", "seed": 0} | settings)


def states(study):
    return [trial.state for trial in study.trials]


@pytest.fixture(params=["sequential", "threads"])
def how(request):
    with ExitStack() as stack:
        if request.param == "dask":
            settings = {"n_workers": 1, "threads_per_worker": 2, "dashboard_address": "127.0.0.1:0"}
            cluster = stack.enter_context(LocalCluster(host="127.0.0.1", **settings))
            yield {"executor": stack.enter_context(Client(cluster))}
        elif request.param == "threads":
            yield {"executor": stack.enter_context(ThreadPoolExecutor(2))}
        else:
            yield {"workers": 2} if request.param == "loky" else {}


@pytest.mark.parametrize("how", ["sequential", "threads", "loky", "dask"], indirect=True)
def test_trials_report_and_keep_attrs(how, tmp_path):
    def train(params, trial):
        trial.attrs |= {"file": Path(f"{trial.id}.pt"), "sizes": np.arange(2)}
        for step in range(1, 9):
            trial.attrs["reached"] = step
            if not trial.report(np.float64(trial.id + 1 / step), step=step):
                return -1.0
        with pytest.raises(TunerError, match="out of order"):
            trial.report(0.0, step=2)
        return {"loss": 99.0, "size": 3}

    new_study(steps=8, path=tmp_path / "s.db").optimize(train, 7, **how)
    trials = Study.open(tmp_path / "s.db").trials
    assert (trials[0].state, trials[0].readings) == ("done", {"loss": 1.125, "size": 3})
    assert (trials[-1].state, trials[-1].readings, trials[-1].curve) == ("stopped", {}, {1: 8})
    for trial in trials:
        assert trial.attrs == {
            "file": f"{trial.id}.pt",
            "sizes": [0, 1],
            "reached": max(trial.curve),
        }
        assert trial.seconds > 0


@pytest.mark.parametrize(("returned", "result"), [(None, 2), (1.0, 1), (5.0, 2), ({"size": 1}, 2)])
def test_an_objective_that_ends_early_gives_the_best_of_its_curve(returned, result):
    study = new_study(steps=50)
    study.optimize(lambda params, trial: all(map(trial.report, [3, 2, 4])) and returned, 1)
    assert study.trials[0].readings["loss"] == result


def test_an_error_after_the_last_report_fails_the_trial():
    study = new_study(steps=1)
    study.optimize(lambda params, trial: trial.report(1.0) / (trial.id - 1) and None, 2)
    assert states(study) == ["failed", "done"]


def test_a_trial_that_starts_again_may_repeat_its_steps():
    study = new_study(steps=5)
    run, trial = Run(study, study._journal, 1, None, None, False, None), study.ask()
    for values in ([5.0, 4.0], [5.5, 4.5, 3.0]):
        report = Reporter({}, run.hear)
        assert all(report(trial.id, value, None) for value in values)
    assert study.trials[0].curve == {1: 5, 2: 4, 3: 3}


def test_an_optional_second_argument_is_left_alone():
    study = new_study()
    study.optimize(lambda params, scale=2.0, *more, **others: scale, 1)
    assert study.trials[0].readings == {"loss": 2}


def test_attrs_of_an_asked_trial_are_stored_with_its_result():
    study = new_study()
    trial = study.ask()
    trial.attrs |= {"host": "a", "odd": object}
    study.tell(trial.id, 1.0)
    study.annotate(trial.id, {"host": "b"})
    attrs = Study.from_events(study.events).trials[0].attrs
    assert attrs == {"host": "b", "odd": "<class 'object'>"}


def test_callbacks_see_every_ending_and_can_stop_the_run(how):
    study, seen = new_study(), {}

    def log(study, trial):
        seen[trial.id] = trial.attrs["seen"] = trial.state
        if len(seen) >= 4:
            study.stop()

    stop = study.optimize(lambda params, trial: 1 / (trial.id - 2), callbacks=[log], **how)
    assert (stop, seen[2]) == ("stopped", "failed")
    assert seen == {trial.id: trial.attrs["seen"] for trial in study.trials}
    assert len(seen) in (4, 5)
    assert study.optimize(lambda params: 1.0, 2) == "n_trials"
    with pytest.raises(TunerError, match="callback"):
        study.stop()


def test_max_seconds_lets_trials_under_way_finish(how):
    study = new_study()
    assert (
        study.optimize(lambda p: time.sleep(0.02) or 1.0, max_seconds=0.05, **how) == "max_seconds"
    )
    assert set(states(study)) <= {"done"}
    assert study.optimize(lambda params: 1.0, 2, max_seconds=600, **how) == "n_trials"
    with pytest.raises(TunerError, match="max_seconds"):
        study.optimize(lambda params: 1.0)


def test_a_method_knows_how_many_trials_remain():
    seen = []

    @dataclass(frozen=True)
    class Watching:
        def propose(self, history, count, rng, memo):
            seen.append(history.remaining)
            return rng.random((count, 1)), memo

    study = new_study(method=Watching())
    study.optimize(lambda params: 1.0, 3)
    study.ask()
    assert seen == [3, 2, 1, None]


def test_enqueued_values_run_first_and_once(how, tmp_path):
    space = {"x": Float(0, 1), "depth": Int(1, 9)}
    study = Study(space, minimize="loss", path=tmp_path / "s.db", seed=0)
    study.enqueue({"x": 0.123456789})
    study.enqueue({"x": 1, "depth": 2})
    for wrong in ({"y": 1}, {"x": 2}, {"depth": "deep"}):
        with pytest.raises(TunerError, match=next(iter(wrong))):
            study.enqueue(wrong)
    Study.open(tmp_path / "s.db").optimize(lambda params: params["x"], 3, **how)
    first, second, third = study.trials
    assert (first.params["x"], first.params.keys()) == (0.123456789, space.keys())
    assert (second.params, third.note, study.ask().note) == ({"x": 1, "depth": 2}, None, None)


def test_an_enqueued_value_switches_on_its_branch_or_gives_way_to_a_new_space():
    space = {"model": Choice(["a", "b", "c"]), "x": Float(0, 1, when={"model": ["c"]})}
    study = Study(space, minimize="loss", seed=0)
    with pytest.raises(TunerError, match="x"):
        study.enqueue({"model": "a", "x": 0.5})
    study.enqueue({"x": 0.9})
    assert study.ask().params == {"model": "c", "x": 0.9}
    study.enqueue({"x": 0.9})
    study.update(space=space | {"x": Float(0, 0.5, when={"model": ["c"]})})
    assert "no longer fit" in study.ask().note
    assert not study.history.queue


def test_an_enqueued_repeat_runs_in_an_exhausted_space():
    study = Study({"a": Choice([1, 2])}, minimize="loss")
    study.optimize(lambda params: 1.0, 5)
    study.enqueue({"a": 2})
    assert study.optimize(lambda params: 1.0, 5) == "exhausted"
    assert [trial.params["a"] for trial in study.trials[2:]] == [2]


def test_abandoning_failures_lets_their_points_be_tried_again():
    study = Study({"a": Choice([1, 2])}, minimize="loss")
    with pytest.raises(TunerError, match="abandon"):
        study.optimize(lambda params: params["typo"], 5)
    study.abandon(1)
    study.abandon(2)
    study.optimize(lambda params: params["a"], 5)
    assert states(study) == ["abandoned", "abandoned", "done", "done"]


def test_resuming_mentions_orphans(caplog):
    study = new_study()
    study.optimize(lambda params: 1.0, 1)
    assert not caplog.text
    study.ask()
    study.optimize(lambda params: 1.0, 1)
    assert "trial 2 " in caplog.text


@pytest.fixture(params=[signal.SIGINT, signal.SIGTERM])
def interrupt(request):
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda: os.kill(os.getpid(), request.param)
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    signal.signal(signal.SIGINT, usual)


@pytest.mark.parametrize("grace", [0, 60])
@pytest.mark.parametrize("write", range(1, 5))
def test_a_signal_at_any_write_leaves_nothing_pending(how, interrupt, write, grace, monkeypatch):
    monkeypatch.setattr(interrupts, "GRACE", grace)
    study, commit, writes = new_study(), Journal.commit, []

    def interrupted(journal, decide):
        commit(journal, decide)
        writes.append(decide)
        if len(writes) == write:
            interrupt()

    monkeypatch.setattr(Journal, "commit", interrupted)
    with pytest.raises(KeyboardInterrupt):
        study.optimize(lambda params: 1.0, 50, **how)
    assert set(states(study)) <= {"done", "abandoned"}
    assert len(study.trials) < 10


def test_an_objective_that_swallows_the_signal_gives_no_result(interrupt):
    def objective(params):
        with suppress(KeyboardInterrupt):
            interrupt()
            time.sleep(60)
        return 1.0

    study = new_study()
    with pytest.raises(KeyboardInterrupt):
        study.optimize(objective, 5)
    assert states(study) == ["abandoned"]


def test_a_signal_ends_a_proposal_that_takes_too_long(interrupt, monkeypatch):
    @dataclass(frozen=True)
    class Endless:
        def propose(self, history, count, rng, memo):
            interrupt()
            while True:
                time.sleep(0.01)

    monkeypatch.setattr(interrupts, "GRACE", 0.05)
    study = new_study(method=Endless())
    with pytest.raises(KeyboardInterrupt):
        study.optimize(lambda params: 1.0, 5)
    assert not study.trials
