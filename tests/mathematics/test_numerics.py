"""The limit on BLAS threads, when calls from two threads overlap."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest
from threadpoolctl import ThreadpoolController

from bayesopt import numerics


class Library:
    """Stands in for a BLAS of four threads, whose limit is kept in `scope`."""

    user_api = internal_api = prefix = filepath = "blas"

    def __init__(self, scope):
        self.scope = scope

    @property
    def num_threads(self):
        return getattr(self.scope, "limit", 4)

    def set_num_threads(self, limit):
        self.scope.limit = limit

    def info(self, **_):
        return {"user_api": "blas", "num_threads": self.num_threads}


def overlap(libraries):
    """The limits that each of two threads sees as the first enters, the second enters, the first
    leaves and the second leaves."""

    def limits():
        return {library.num_threads for library in libraries}

    seen = []
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        stacks = {first: ExitStack(), second: ExitStack()}
        steps = [
            (thread, stack.enter_context, numerics.numerics()) for thread, stack in stacks.items()
        ]
        for thread, *step in steps + [(thread, stack.close) for thread, stack in stacks.items()]:
            thread.submit(*step).result()
            seen.append([each.submit(limits).result() for each in stacks])
    return seen


def check_overlap(libraries):
    usual = {library.num_threads for library in libraries}
    for _ in range(2):
        one_inside, both_inside, one_left, both_left = overlap(libraries)
        assert one_inside[0] == both_inside[0] == both_inside[1] == one_left[1] == {1}
        assert both_left == [usual, usual]


@pytest.mark.parametrize(
    "scopes", [[SimpleNamespace], [threading.local], [SimpleNamespace, threading.local]]
)
def test_each_thread_is_limited_while_inside_and_no_longer(scopes, monkeypatch):
    controller = ThreadpoolController().select(user_api=[])
    controller.lib_controllers = [Library(scope()) for scope in scopes]
    monkeypatch.setattr(numerics, "_blas", lambda: controller)
    check_overlap(controller.lib_controllers)


def test_so_it_is_with_the_installed_blas():
    """In a new process, whose BLAS starts with two threads whatever ours was given."""
    threads = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "2")
    code = f"import runpy; runpy.run_path({__file__!r}, run_name='__main__')"
    root = Path(__file__).parents[2]
    subprocess.run([sys.executable, "-c", code], env=os.environ | threads, cwd=root, check=True)


if __name__ == "__main__":
    check_overlap(ThreadpoolController().select(user_api="blas").lib_controllers)
