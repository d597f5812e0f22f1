"""Workers that die, hang or are interrupted. Objectives are local, so they travel by value."""

import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import dask
import loky
import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster, get_worker, worker_client

from tuners import Choice, Float, Study, TunerError


@dataclass(frozen=True)
class Counting:
    """Proposes x = 1, 2, 3, ..., so that an objective knows which trial it is."""

    def propose(self, history, count, rng, memo):
        return (len(history.trials) + 1 + np.arange(count)[:, None]) / 64, {}


@pytest.fixture
def study():
    return Study({"x": Float(0, 64)}, minimize="loss", method=Counting())


def failures(study):
    assert all(trial.state in ("done", "failed") for trial in study.trials)
    return {trial.id: trial.note for trial in study.trials if trial.state == "failed"}


def test_whatever_befalls_a_worker_fails_its_trial_alone(study):
    class Unpicklable(Exception):
        def __init__(self, first, second):
            super().__init__(first)

    def objective(params):
        match params["x"]:
            case 1:
                time.sleep(0.3)  # in flight while its neighbour dies
            case 2:
                os.kill(os.getpid(), signal.SIGKILL)
            case 3:
                raise Unpicklable("odd", "one")
            case 4:
                sys.exit(3)
        return os.getpid()

    study.optimize(objective, 7, workers=2)
    reasons = failures(study)
    assert "worker died" in reasons.pop(2)
    assert reasons == {3: "Unpicklable: odd", 4: "SystemExit: 3"}
    assert os.getpid() not in [trial.readings.get("loss") for trial in study.trials]


def test_an_overdue_trial_is_killed_also_with_one_worker(study, tmp_path):
    def objective(params):
        if params["x"] == 2:
            (tmp_path / "pid").write_text(str(os.getpid()))
            time.sleep(600)
        return 1.0

    study.optimize(objective, 3, timeout=1)
    assert failures(study) == {2: "timed out after 1 s"}
    assert not psutil.pid_exists(int((tmp_path / "pid").read_text()))


def test_an_overdue_trial_gives_up_its_place_on_an_executor(study):
    stopped = threading.Event()

    def objective(params):
        try:
            while params["x"] == 1:
                time.sleep(0.01)
        except SystemExit:
            stopped.set()
        return 1.0

    with ThreadPoolExecutor(1) as executor:  # the others queue, which must not count against them
        study.optimize(objective, 4, executor=executor, workers=3, timeout=0.5)
    assert failures(study) == {1: "timed out after 0.5 s"}
    assert stopped.wait(30)


def test_a_free_worker_does_not_wait_for_the_others(study):
    last_started = threading.Event()

    def objective(params):
        if params["x"] == 9:
            last_started.set()
        assert params["x"] > 2 or last_started.wait(30)
        return 1.0

    with ThreadPoolExecutor(3) as executor:
        study.optimize(objective, 9, executor=executor, workers=3)
    assert not failures(study)
    assert [len(e["trials"]) for e in study.events if e["type"] == "ask"] == [3] + [1] * 6


def test_an_objective_that_cannot_travel_costs_no_trial(study):
    lock = threading.Lock()
    with pytest.raises(TunerError, match="could not be sent"):
        study.optimize(lambda params: lock.locked(), 4, workers=2)
    assert not study.trials


def test_a_broken_executor_blames_no_parameters(study):
    with loky.ProcessPoolExecutor(1) as executor, pytest.raises(TunerError, match="has stopped"):
        study.optimize(lambda params: os._exit(1), 9, executor=executor, workers=2)
    assert [trial.state for trial in study.trials] == ["abandoned"] * 2


SCRIPT = """
import os, sys, time
from tuners import Float, Study

def objective(params):
    os.write(1, f"{os.getpid()}\\n".encode())
    time.sleep(600)

study = Study({"x": Float(0, 1)}, minimize="loss", method="random", path=sys.argv[1])
study.optimize(objective, 9, workers=2)
"""


@pytest.mark.parametrize(
    ("send", "sign", "left"),
    [(os.killpg, signal.SIGINT, "abandoned"), (os.kill, signal.SIGKILL, "pending")],
)
def test_a_stopped_run_leaves_no_worker_and_resumes(tmp_path, send, sign, left):
    restore = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    command = [sys.executable, "-c", restore + SCRIPT, tmp_path / "study.db"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, **pipes, start_new_session=True) as run:
        workers = {run.stdout.readline() for _ in range(2)}
        send(run.pid, sign)
        _, errors = run.communicate(timeout=60)  # the pipes close only once the workers have gone
    assert len(workers) == 2
    assert errors.count(b"Traceback") == (sign == signal.SIGINT)
    study = Study.open(tmp_path / "study.db")
    study.optimize(lambda params: 1.0, 1)
    assert [trial.state for trial in study.trials] == [left, left, "done"]


def test_an_executor_is_filled_without_being_told_its_size(study):
    together = threading.Barrier(3, timeout=10)
    with ThreadPoolExecutor(3) as executor:
        study.optimize(lambda params: together.wait(), 3, executor=executor)
    assert [trial.state for trial in study.trials] == ["done"] * 3


def test_dask_reruns_the_trial_of_a_killed_worker_and_caches_nothing(study, tmp_path):
    def objective(params):
        if params["x"] == 3 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return params["x"]

    settings = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(host="127.0.0.1", **settings) as cluster, Client(cluster) as client:
        study.optimize(objective, 6, executor=client.get_executor(), workers=2)
        noisy = Study({"only": Choice([1])}, minimize="loss", method="random")
        noisy.optimize(lambda params: (time.monotonic(), 0.1), 5, executor=client)
    assert (tmp_path / "killed").exists()
    assert [trial.readings["loss"] for trial in study.trials] == [1, 2, 3, 4, 5, 6]
    assert len({trial.readings["loss"] for trial in noisy.trials}) == 5


@pytest.fixture
def client():
    """One worker of four threads, in this process."""
    settings = {"n_workers": 1, "threads_per_worker": 4, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(host="127.0.0.1", processes=False, protocol="tcp://", **settings) as cluster,
        Client(cluster) as client,
    ):
        yield client


def test_a_point_that_kills_a_dask_worker_does_not_fail_its_neighbours(study, tmp_path):
    def objective(params):
        (tmp_path / str(params["x"])).touch()
        first_time = not (tmp_path / "killed").exists()
        while first_time and (params["x"] != 2 or len(list(tmp_path.iterdir())) < 4):
            time.sleep(0.01)  # until all four are on the worker, and it dies
        if params["x"] == 2:
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return params["x"]

    settings = {"n_workers": 1, "threads_per_worker": 4, "dashboard_address": "127.0.0.1:0"}
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        LocalCluster(host="127.0.0.1", **settings) as cluster,
        Client(cluster) as client,
    ):
        study.optimize(objective, 7, executor=client)
    assert list(failures(study)) == [2]
    assert [trial.readings.get("loss") for trial in study.trials] == [1, None, 3, 4, 5, 6, 7]


def test_an_objective_under_a_timeout_finds_its_dask_worker(study, client):
    def objective(params):
        with worker_client() as inner:
            return inner.submit(abs, -get_worker().state.nthreads).result()

    study.optimize(objective, 2, executor=client, workers=1, timeout=60)
    assert [trial.readings["loss"] for trial in study.trials] == [4, 4]


def test_a_closed_dask_client_is_named(study, client):
    client.close()
    with pytest.raises(TunerError, match="client is closed"):
        study.optimize(lambda params: 1.0, 2, executor=client)
    assert not study.trials


def test_a_dask_client_that_closes_during_a_run_blames_no_parameters(client):
    class Closing(Counting):
        def propose(self, history, count, rng, memo):
            if history.trials:
                client.close()
            return super().propose(history, count, rng, memo)

    study = Study({"x": Float(0, 64)}, minimize="loss", method=Closing())
    with pytest.raises(TunerError, match="has stopped"):
        study.optimize(lambda params: 1.0, 3, executor=client, workers=1)
    assert [trial.state for trial in study.trials] == ["done", "abandoned"]
