"""Where trials run when several run at once: on the caller's executor, or in our own processes."""

import math
import os
import time
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from typing import Any, NamedTuple

import loky
from loky.backend.reduction import dumps

from tuners.errors import TunerError
from tuners.parallel import jobs
from tuners.parallel.jobs import Failure, Objective, Outcome, Work

THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
LONGEST_WAIT = 0.2  # seconds; Ctrl-C is acted on between waits
START_COST = 0.1  # CPU-seconds, roughly, for a new process


class Task(NamedTuple):
    worker: Any
    trial: int | None = None  # None while the worker warms up
    deadline: float = math.inf


def open_pool(objective: Objective, size: int, timeout: float | None, executor: Any) -> "Pool":
    if executor is None:
        return OwnProcesses(objective, size, timeout)
    if hasattr(executor, "get_executor"):  # a Dask client
        require_open(executor)
        executor = executor.get_executor()
    if isinstance(executor, type) or not hasattr(executor, "submit"):
        raise TunerError(
            f"executor must be a concurrent.futures executor or a Dask client, not {executor!r}."
        )
    return Borrowed(objective, size, timeout, executor)


class Pool:
    """Workers that each run one trial at a time."""

    def __init__(self) -> None:
        self.outcomes: dict[int, Outcome] = {}  # by trial id, until the caller takes them
        self._idle: list[Any] = []
        self._busy: dict[Future[Any], Task] = {}

    @property
    def free(self) -> int:
        return len(self._idle)

    def start(self, trial_id: int, work: Work) -> None:
        raise NotImplementedError

    def close(self) -> None:
        raise NotImplementedError

    def _settle(self, future: Future[Any], task: Task) -> Outcome:
        """The outcome of a task that is done or overdue. Its worker is freed or replaced."""
        raise NotImplementedError

    def collect(self, longest: float = LONGEST_WAIT, bell: Future[None] | None = None) -> None:
        """Wait for news, and add to `outcomes`. A worker coming free is news, as is `bell`."""
        deadline = min((task.deadline for task in self._busy.values()), default=0)
        awaited = [*self._busy, bell] if bell else [*self._busy]
        wait(awaited, max(0, min(deadline - time.monotonic(), longest)), FIRST_COMPLETED)
        for future, task in list(self._busy.items()):
            if future.done() or time.monotonic() >= task.deadline:
                outcome = self._settle(future, task)
                if task.trial is not None:
                    self.outcomes[task.trial] = outcome
                del self._busy[future]

    def run_alone(self, trial_id: int, work: Work) -> Outcome:
        while not self.free:
            self.collect()
        self.start(trial_id, work)
        while trial_id not in self.outcomes:
            self.collect()
        return self.outcomes.pop(trial_id)

    def results(self) -> dict[int, Outcome]:
        """All that are in, collected or not. Failures are left out: Ctrl-C may have caused them."""
        outcomes = self.outcomes.copy()
        for future, task in self._busy.items():
            if task.trial and future.done() and not future.cancelled() and not future.exception():
                outcomes[task.trial] = future.result()
        return {trial: x for trial, x in outcomes.items() if not isinstance(x.result, Failure)}


class Borrowed(Pool):
    """`size` places on the caller's executor, which is left running.

    Dask blames a worker's death on every task that it held, and tends to move them on together. So
    a trial that Dask gives up on in company is a suspect, and runs again with no other in flight.
    """

    def __init__(
        self, objective: Objective, size: int, timeout: float | None, executor: Executor
    ) -> None:
        super().__init__()
        self._objective, self._timeout, self._idle = objective, timeout, [executor] * size
        self._work: dict[int, Work] = {}  # of the trials in flight or under suspicion
        self._suspects: list[int] = []  # the first may be running again
        self._alone: int | None = None  # the trial in flight, if no other has run beside it
        try:  # or every trial would be blamed for it
            executor.submit(callable, objective).result()
        except Exception as error:
            raise _unsendable(error) from error

    @property
    def free(self) -> int:
        return 0 if self._suspects else super().free

    def start(self, trial_id: int, work: Work) -> None:
        self._work[trial_id] = work
        self._submit(trial_id)

    def collect(self, longest: float = LONGEST_WAIT, bell: Future[None] | None = None) -> None:
        if self._suspects and not self._busy:
            self._submit(self._suspects[0])
        super().collect(longest, bell)
        for trial_id in sorted(self._work.keys() & self.outcomes.keys()):
            if trial_id != self._alone and _worker_was_killed(self.outcomes[trial_id].result):
                del self.outcomes[trial_id]
                self._suspects.append(trial_id)
            else:
                del self._work[trial_id]
        self._suspects = [trial_id for trial_id in self._suspects if trial_id in self._work]

    def close(self) -> None:
        for future in self._busy:
            future.cancel()

    def _submit(self, trial_id: int) -> None:
        executor = self._idle.pop()
        try:
            future = executor.submit(jobs.Job(self._objective, self._work[trial_id], self._timeout))
        except Exception as error:  # what a closed executor raises differs from one to the next
            raise _stopped(Failure.of(error).reason) from error
        self._alone = None if self._busy else trial_id
        self._busy[future] = Task(executor, trial_id)

    def _settle(self, future: Future[Any], task: Task) -> Outcome:
        if future.cancelled():
            raise _stopped("it cancelled a trial")
        self._idle.append(task.worker)
        try:
            outcome: Outcome = future.result()
            return outcome
        except BrokenExecutor as error:  # every trial in flight gets this, so none is blamed
            raise _stopped(repr(error)) from error
        except Exception as error:  # such as Dask's KilledWorker
            return Outcome(Failure.of(error))


class OwnProcesses(Pool):
    """An executor per process, since the death of one process breaks all of its executor."""

    def __init__(self, objective: Objective, size: int, timeout: float | None) -> None:
        super().__init__()
        self._timeout = timeout or math.inf
        try:
            self._pickled = bytes(dumps(objective))
        except Exception as error:
            raise _unsendable(error) from error
        # Share out the cores, unless the caller has chosen.
        threads = str(max(1, loky.cpu_count() // size))
        chosen = any(name in os.environ for name in THREAD_LIMITS)
        self._environment = {} if chosen else dict.fromkeys(THREAD_LIMITS, threads)
        self._workers: set[Any] = set()
        self._size, self._stagger = size, START_COST / loky.cpu_count()

    def collect(self, longest: float = LONGEST_WAIT, bell: Future[None] | None = None) -> None:
        # One by one, so that the first are at work while the rest still start.
        if len(self._workers) < self._size:
            self._hire()
            longest = self._stagger
        super().collect(longest, bell)

    def start(self, trial_id: int, work: Work) -> None:
        worker = self._idle.pop()
        try:
            future = worker.submit(jobs.attempt_prepared, work)
        except BrokenExecutor:  # it died while idle, which is no fault of this trial
            warming = self._replace(worker)
            wait([warming])
            self._settle(warming, self._busy.pop(warming))
            return self.start(trial_id, work)
        self._busy[future] = Task(worker, trial_id, time.monotonic() + self._timeout)
        return None

    def close(self) -> None:
        for worker in self._idle:  # a clean exit flushes what the objective printed
            self._workers.discard(worker)
            worker.shutdown(wait=False)
        for worker in self._workers:
            worker.shutdown(kill_workers=True)

    def _settle(self, future: Future[Any], task: Task) -> Outcome:
        if not future.done():
            self._replace(task.worker)
            return Outcome(Failure.timed_out(self._timeout), self._timeout)
        error = future.exception()
        if error and task.trial is None:
            raise _unsendable(error) from error
        if isinstance(error, BrokenExecutor):
            self._replace(task.worker)
            return Outcome(Failure("its worker died: a crash, a kill, or too little memory", error))
        self._idle.append(task.worker)
        return Outcome(Failure.of(error)) if isinstance(error, Exception) else future.result()

    def _hire(self) -> Future[Any]:
        worker = loky.ProcessPoolExecutor(
            1,
            initializer=jobs.prepare_process,
            initargs=(self._pickled, os.getpid()),
            env=self._environment,
        )
        self._workers.add(worker)
        warming: Future[Any] = worker.submit(jobs.warm_up)
        self._busy[warming] = Task(worker)
        return warming

    def _replace(self, worker: Any) -> Future[Any]:
        worker.shutdown(kill_workers=True)
        self._workers.remove(worker)
        return self._hire()


def require_open(client: Any) -> None:
    """Refuse a closed Dask client, whose own errors do not name the cause."""
    if getattr(client, "status", None) in ("closing", "closed"):
        raise TunerError("The Dask client is closed. Call optimize while it is open.")


def _worker_was_killed(result: Any) -> bool:
    """By name, since Dask need not be installed."""
    return isinstance(result, Failure) and type(result.error).__name__ == "KilledWorker"


def _unsendable(error: BaseException) -> TunerError:
    return TunerError(
        f"The objective could not be sent to a worker ({Failure.of(error).reason}). Open locks, "
        "files and connections inside it, and make its modules importable there. The standard "
        "library's process pool also needs it at the top level of a module."
    )


def _stopped(cause: str) -> TunerError:
    return TunerError(
        f"The executor has stopped ({cause}). The trials in flight are abandoned, and optimize "
        "resumes the study. With workers= and no executor, a dead worker fails its trial alone."
    )
