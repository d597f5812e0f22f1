"""How a trial's reports reach the study from a worker, and the answers get back.

The process that runs `optimize` answers every report, so workers need no access to the storage.
"""

import os
import pickle
import secrets
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from multiprocessing import AuthenticationError, connection
from typing import Any, Protocol, TypeAlias

from tuners.errors import TunerError

Send: TypeAlias = Callable[[Any], Any]  # gives the answer, which is False once the run has ended
Reply: TypeAlias = Callable[[Any], object]

LONGEST_SILENCE = 1800  # seconds, after which a Dask worker takes the study's process for dead


class Line(Protocol):
    """The worker's end, which can be pickled."""

    def opened(self) -> AbstractContextManager[Send]: ...


class Switchboard:
    """The study's end. Threads take the calls, and the caller's own thread answers them."""

    line: Line

    def __init__(self) -> None:
        self.bell: Future[None] = Future()  # done while calls wait
        self._calls: list[tuple[Any, Reply]] = []
        self._lock, self._closed = threading.Lock(), False

    def answer(self, decide: Callable[[Any], Any]) -> None:
        """Reply to each waiting call with what `decide` makes of its message."""
        while self._calls:
            message, reply = self._calls[0]
            answer = decide(message)  # if this is interrupted, `close` replies
            with self._lock:
                del self._calls[0]
                if not self._calls:
                    self.bell = Future()
            reply(answer)

    def close(self) -> None:
        """Tell the trials that are still running to stop."""
        with self._lock:
            self._closed = True
        self.answer(lambda message: False)

    def _ring(self, message: Any, reply: Reply) -> None:
        with self._lock:
            if not self._closed:
                self._calls.append((message, reply))
                if not self.bell.done():
                    self.bell.set_result(None)
                return
        reply(False)


def open_switchboard(executor: Any) -> Switchboard:
    """Through Dask's scheduler for its workers, which may be on other machines."""
    client = getattr(executor, "_client", executor)  # that of `client.get_executor()`
    return _DaskSwitchboard(client) if hasattr(client, "get_executor") else _LocalSwitchboard()


@dataclass(frozen=True)
class _LocalLine:
    address: Any
    key: bytes = field(repr=False)

    @contextmanager
    def opened(self) -> Iterator[Send]:
        try:
            line = connection.Client(self.address, authkey=self.key)
        except OSError as error:
            raise TunerError(
                f"This worker cannot reach the study to report ({error}). On other machines, use "
                "Dask; or open the study in each worker and call optimize there."
            ) from None

        def send(message: Any) -> Any:
            try:
                line.send(message)
                return line.recv()
            except (EOFError, OSError):
                return False

        with line:
            yield send


class _LocalSwitchboard(Switchboard):
    """A Unix socket or a named pipe, with a secret key. No port is opened."""

    line: _LocalLine

    def __init__(self) -> None:
        super().__init__()
        key = os.urandom(32)
        listener = connection.Listener(backlog=128, authkey=key)
        self.line = _LocalLine(listener.address, key)
        self._acceptor = threading.Thread(target=self._accept, args=[listener], daemon=True)
        self._acceptor.start()

    def close(self) -> None:
        super().close()
        with suppress(OSError):  # nothing but a caller ends the wait for one
            connection.Client(self.line.address).close()
        self._acceptor.join(1)

    def _accept(self, listener: connection.Listener) -> None:
        with listener:
            while not self._closed:
                with suppress(OSError, EOFError, AuthenticationError):
                    caller = listener.accept()
                    threading.Thread(target=self._serve, args=[caller], daemon=True).start()

    def _serve(self, caller: Any) -> None:
        with caller, suppress(OSError, EOFError):
            while True:
                answer: Future[Any] = Future()
                self._ring(caller.recv(), answer.set_result)
                caller.send(answer.result())


@dataclass(frozen=True)
class _DaskLine:
    name: str  # of the queue of calls, and of the event that is set while the run lasts

    @contextmanager
    def opened(self) -> Iterator[Send]:
        distributed = _distributed()
        client = distributed.get_client()
        calls, running = distributed.Queue(self.name, client), distributed.Event(self.name, client)
        answers = distributed.Queue(client=client)

        def send(message: Any) -> Any:
            if not running.is_set():
                return False
            calls.put(pickle.dumps((answers.name, message)))
            return answers.get(timeout=LONGEST_SILENCE)

        try:
            yield send
        finally:
            calls.close()
            answers.close()


class _DaskSwitchboard(Switchboard):
    def __init__(self, client: Any) -> None:
        super().__init__()
        name, distributed = f"tuners-{secrets.token_hex(16)}", _distributed()
        self.line, self._client = _DaskLine(name), client
        self._queue, self._running = (
            distributed.Queue(name, client),
            distributed.Event(name, client),
        )
        self._running.set()
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def close(self) -> None:
        with suppress(Exception):  # the cluster may be gone, and that error is the one to show
            self._running.clear()
            super().close()
            self._queue.put(b"")
            self._listener.join(5)
            self._queue.close()

    def _listen(self) -> None:
        with suppress(Exception):  # the pool notices a cluster that has gone
            while call := self._queue.get():
                name, message = pickle.loads(call)
                self._ring(message, partial(self._reply, name))

    def _reply(self, name: str, answer: Any) -> None:
        answers = _distributed().Queue(name, self._client)
        answers.put(answer)
        answers.close()


def _distributed() -> Any:
    import distributed

    return distributed
