"""The floating-point and threading conditions that our numerics run under."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

import numpy as np
import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that the controller finds it)
from threadpoolctl import ThreadpoolController


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


class _Limits:
    """One BLAS thread for every caller, whether a library's limit is per thread or per process.

    It is per thread under OpenMP and MKL, and otherwise per process. So each caller sets what it
    finds unlimited, and restores that itself. If others are still inside by then, a passing thread
    limits again on their behalf, which affects only the libraries that they all share.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._callers = 0
        self._restore_shared: Callable[[], None] | None = None

    @contextmanager
    def held(self) -> Iterator[None]:
        own = ExitStack()
        with self._lock:
            if limiting := any((each.num_threads or 1) > 1 for each in _blas().lib_controllers):
                own.enter_context(_blas().limit(limits=1))
            self._callers += 1
        try:
            yield
        finally:
            with self._lock:
                self._callers -= 1
                own.close()
                if self._callers and limiting and not self._restore_shared:
                    _in_passing_thread(self._limit_shared)
                elif not self._callers and self._restore_shared:
                    _in_passing_thread(self._restore_shared)
                    self._restore_shared = None

    def _limit_shared(self) -> None:
        self._restore_shared = _blas().limit(limits=1).restore_original_limits


def _in_passing_thread(call: Callable[[], None]) -> None:
    """While a thread that has set a shared limit lives, threadpoolctl lets no other change it."""
    thread = threading.Thread(target=call)
    thread.start()
    thread.join()


_limits = _Limits()


@contextmanager
def numerics() -> Iterator[None]:
    """One BLAS thread and no floating-point traps, whatever the caller has set. Also a decorator.

    Our matrices are small: a second thread costs more than it gives, and NumPy's and SciPy's
    thread pools fight over the cores. Underflow is routine in kernels and normal tails.
    """
    with _limits.held(), np.errstate(all="ignore"):
        yield
