"""What runs inside a worker. It imports little, so that workers start quickly."""

import contextvars
import os
import pickle
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, Self, TypeAlias

from tuners.core.attrs import plain_attrs
from tuners.errors import TunerError

if TYPE_CHECKING:
    from tuners.core.records import Trial
    from tuners.parallel.lines import Line, Send

Objective: TypeAlias = Callable[..., Any]  # of the parameters, and perhaps the trial

LONGEST_REASON = 1000  # characters; some errors print a whole data set


@dataclass(frozen=True)
class Failure:
    """What a trial gives in place of a result."""

    reason: str
    error: BaseException | None = field(default=None, repr=False)
    remote_traceback: str = field(default="", repr=False)

    @classmethod
    def of(cls, error: BaseException) -> Self:
        return cls(f"{type(error).__name__}: {error}".removesuffix(": ")[:LONGEST_REASON], error)

    @classmethod
    def timed_out(cls, timeout: float) -> Self:
        return cls(f"timed out after {timeout:g} s")

    def throw(self, context: str) -> NoReturn:
        error = TunerError(f"{context}. The last error: {self.reason}")
        if self.remote_traceback:
            error.add_note(f"\nIn the worker:\n{self.remote_traceback}")
        raise error from self.error


class Outcome(NamedTuple):
    """What became of a call of the objective."""

    result: Any  # or a `Failure`
    seconds: float | None = None
    attrs: Mapping[str, Any] = {}


class Work(NamedTuple):
    """What a worker needs for one trial."""

    params: dict[str, Any]
    trial: "Trial | None"  # if the objective takes it
    line: "Line | None"  # if it may report


class Call(NamedTuple):
    """A report on its way to the study."""

    trial: int
    value: Any
    step: Any
    previous: int  # the step of the last report from this attempt at the trial
    attrs: dict[str, Any]


class Reporter:
    """What `Trial.report` calls while an objective runs."""

    def __init__(self, attrs: Mapping[str, Any], send: "Send") -> None:
        self._attrs, self._send, self._previous = attrs, send, 0

    def __call__(self, trial: int, value: Any, step: Any) -> bool:
        step = self._previous + 1 if step is None else _unwrapped(step)
        attrs = plain_attrs(self._attrs)
        answer = self._send(Call(trial, _unwrapped(value), step, self._previous, attrs))
        if isinstance(answer, str):
            raise TunerError(answer)
        self._previous = step
        return bool(answer)


def _unwrapped(value: Any) -> Any:
    """With numbers in place of tensors, which may live on a device that only the worker has."""
    if isinstance(value, Mapping):
        return {metric: _unwrapped(each) for metric, each in value.items()}
    return value.item() if getattr(value, "ndim", None) == 0 else value


def attempt(objective: Objective, work: Work) -> Outcome:
    """A `Failure` comes back as text, since an exception that cannot be unpickled breaks a pool."""
    params, trial, line = work
    start = time.perf_counter()
    try:
        with ExitStack() as stack:
            if trial and line:
                trial.reporter = Reporter(trial.attrs, stack.enter_context(line.opened()))
            result = objective(params, trial) if trial else objective(params)
    except (Exception, SystemExit) as error:
        result = replace(Failure.of(error), error=None, remote_traceback=traceback.format_exc())
    return Outcome(result, time.perf_counter() - start, plain_attrs(trial.attrs) if trial else {})


class Job:
    """One trial on the caller's executor.

    Such a worker is not ours to kill, and only it knows when the trial left the queue. So the time
    limit is kept there, with the objective on a thread that can be left behind.
    """

    def __init__(self, objective: Objective, work: Work, timeout: float | None) -> None:
        self.objective, self.work, self.timeout = objective, work, timeout
        self.nonce = os.urandom(16)  # or Dask would answer repeated parameters from its cache

    def __call__(self) -> Outcome:
        if self.timeout is None:
            return attempt(self.objective, self.work)
        outcomes: list[Outcome] = []
        thread = _start_thread(lambda: outcomes.append(attempt(self.objective, self.work)))
        thread.join(self.timeout)
        if outcomes:
            return outcomes[0]
        _interrupt(thread)
        return Outcome(Failure.timed_out(self.timeout), self.timeout)


def _start_thread(work: Callable[[], None]) -> threading.Thread:
    """With this thread's context, in which Dask's `get_worker` and `get_client` look."""
    # Older releases of Dask keep the worker in a thread-local object instead.
    dask_state: Any = getattr(sys.modules.get("distributed.worker"), "thread_state", None)
    execution_state = getattr(dask_state, "execution_state", None)

    def run() -> None:
        if execution_state:
            dask_state.execution_state = execution_state
        work()

    thread = threading.Thread(target=contextvars.copy_context().run, args=[run], daemon=True)
    thread.start()
    return thread


def _interrupt(thread: threading.Thread) -> None:
    """Raise SystemExit in the thread when it next runs Python code."""
    import ctypes

    if thread.ident and thread.is_alive():
        ident = ctypes.c_ulong(thread.ident)
        ctypes.pythonapi.PyThreadState_SetAsyncExc(ident, ctypes.py_object(SystemExit))


# A process of our own gets the objective once, since it may carry a data set.
_pickled_objective = b""


def prepare_process(pickled_objective: bytes, parent: int) -> None:
    global _pickled_objective
    _pickled_objective = pickled_objective
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    threading.Thread(target=_exit_with, args=[parent], daemon=True).start()


def warm_up() -> None:
    """Import what the objective needs before any trial's clock starts."""
    _objective()


def attempt_prepared(work: Work) -> Outcome:
    return attempt(_objective(), work)


@cache
def _objective() -> Objective:
    objective: Objective = pickle.loads(_pickled_objective)
    return objective


def _exit_with(parent: int) -> None:
    """A parent that is killed outright cannot stop its workers."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)
