"""The floating-point and threading conditions that our numerics run under."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

import numpy as np
import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that the controller finds it)
from threadpoolctl import ThreadpoolController


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()


class _SharedLimit:
    """BLAS limits are process-wide, so the last thread to leave is the one to restore them."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._limit = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._limit.enter_context(_controller().limit(limits=1, user_api="blas"))
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.close()


_one_blas_thread = _SharedLimit()


@contextmanager
def numerics() -> Iterator[None]:
    """One BLAS thread and no floating-point traps, whatever the caller has set. Also a decorator.

    Our matrices are small: a second thread costs more than it gives, and NumPy's and SciPy's
    thread pools fight over the cores. Underflow is routine in kernels and normal tails.
    """
    with _one_blas_thread, np.errstate(all="ignore"):
        yield
