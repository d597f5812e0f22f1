"""What runs inside a worker. It needs only the standard library, so that workers start quickly."""

import contextvars
import os
import pickle
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, NoReturn, Self, TypeAlias

from tuners.errors import TunerError

Objective: TypeAlias = Callable[[dict[str, Any]], Any]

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


def attempt(objective: Objective, params: dict[str, Any]) -> Any:
    """The result or a `Failure`, as text: an exception that cannot be unpickled breaks a pool."""
    try:
        return objective(params)
    except (Exception, SystemExit) as error:
        return replace(Failure.of(error), error=None, remote_traceback=traceback.format_exc())


class Job:
    """One trial on the caller's executor.

    Such a worker is not ours to kill, and only it knows when the trial left the queue. So the time
    limit is kept there, with the objective on a thread that can be left behind.
    """

    def __init__(self, objective: Objective, params: dict[str, Any], timeout: float | None) -> None:
        self.objective, self.params, self.timeout = objective, params, timeout
        self.nonce = os.urandom(16)  # or Dask would answer repeated parameters from its cache

    def __call__(self) -> Any:
        if self.timeout is None:
            return attempt(self.objective, self.params)
        outcomes: list[Any] = []
        thread = _start_thread(lambda: outcomes.append(attempt(self.objective, self.params)))
        thread.join(self.timeout)
        if outcomes:
            return outcomes[0]
        _interrupt(thread)
        return Failure.timed_out(self.timeout)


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


def attempt_prepared(params: dict[str, Any]) -> Any:
    return attempt(_objective(), params)


@cache
def _objective() -> Objective:
    objective: Objective = pickle.loads(_pickled_objective)
    return objective


def _exit_with(parent: int) -> None:
    """A parent that is killed outright cannot stop its workers."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)
