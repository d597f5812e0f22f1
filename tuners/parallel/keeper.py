"""A program that runs one command, and sees to it that no process of that command is left.

It ends them when the command exits, or when its own input is closed: on purpose, or because the
process that started it has died. It exits with the command's status.
"""

import ctypes
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import psutil  # type: ignore[import-untyped]

GRACE = 3.0  # seconds from SIGTERM to SIGKILL
PR_SET_CHILD_SUBREAPER = 36  # Linux then gives us the orphans, even of another session


def keep(command: list[str]) -> int:
    """The command's exit status as a shell gives it: 128 and the number of a fatal signal."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    over = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: None)  # the study's process decides
    try:
        child = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True)
    except OSError as error:
        print(f"Cannot run {command[0]}: {error.strerror}.", file=sys.stderr)
        return 127

    def watch(wait: Callable[[], object]) -> None:
        wait()
        over.set()

    for wait in (child.wait, lambda: os.read(0, 1)):
        threading.Thread(target=watch, args=[wait], daemon=True).start()
    over.wait()
    status = child.returncode
    _end_all()
    if sys.platform == "darwin":  # there, orphans can be found only by their group
        with suppress(OSError):
            os.killpg(child.pid, signal.SIGKILL)
    return 1 if status is None else status if status >= 0 else 128 - status


def _end_all() -> None:
    deadline, asked = time.monotonic() + GRACE, set()
    while time.monotonic() < deadline + GRACE:
        living = False
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                if process.status() == psutil.STATUS_ZOMBIE:
                    process.wait(0)  # which clears it away, if it has come to us
                    continue
                living = True
                if time.monotonic() >= deadline:
                    process.kill()
                elif process not in asked:
                    process.terminate()
                    asked.add(process)
        if not living:
            return
        time.sleep(0.02)


if __name__ == "__main__":
    sys.exit(keep(sys.argv[1:]))
