"""Ctrl-C and SIGTERM, heard only where they can leave nothing half done."""

import _thread
import signal
import threading
import time
from types import FrameType
from typing import Any, Self

GRACE = 2.0  # seconds that a write or a proposal is given to finish


class Terminated(KeyboardInterrupt):
    """SIGTERM, which is how a scheduler presses Ctrl-C."""


class Interrupts:
    """Holds back both signals until `check`, unless `at_once` is set or `GRACE` has passed.

    A handler that the program has installed itself is left in place.
    """

    def __init__(self) -> None:
        self.at_once = False
        self.caught: type[KeyboardInterrupt] | None = None
        self._due = 0.0
        self._timer: threading.Timer | None = None
        self._replaced: dict[int, Any] = {}

    def check(self) -> None:
        """Raise what was caught; also if it was raised before, and some library swallowed it."""
        if self.caught:
            self.at_once = False
            raise self.caught

    def __enter__(self) -> Self:
        usual = {signal.SIGINT: signal.default_int_handler, signal.SIGTERM: signal.SIG_DFL}
        if threading.current_thread() is threading.main_thread():
            for number, handler in usual.items():
                if signal.getsignal(number) == handler:
                    self._replaced[number] = signal.signal(number, self._hear)
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        self.at_once = False
        if self._timer:
            self._timer.cancel()
        for number, handler in self._replaced.items():
            signal.signal(number, handler)
        if kind is None:
            self.check()

    def _hear(self, number: int, frame: FrameType | None) -> None:
        if not self.caught:
            self.caught = Terminated if number == signal.SIGTERM else KeyboardInterrupt
            self._due = time.monotonic() + GRACE
            if not self.at_once and time.monotonic() < self._due:
                self._timer = threading.Timer(1.01 * GRACE, _thread.interrupt_main, [number])
                self._timer.daemon = True
                self._timer.start()
        if self.at_once or time.monotonic() >= self._due:
            self._due = time.monotonic() + GRACE  # for the clearing up
            self.check()

    def clearing_up(self) -> None:
        """The run is ending, so what is left to write is no longer on the clock."""
        self.at_once = False
        if self._timer:
            self._timer.cancel()
