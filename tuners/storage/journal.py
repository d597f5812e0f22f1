"""The append-only list of events that a study is, and the history folded from it."""

import json
import pickle
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Self, TypeAlias

from tuners.core.definition import Definition
from tuners.core.history import Event, History
from tuners.errors import TunerError
from tuners.storage.event_checks import check_event

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from tuners.storage.database import Database

FORMAT = 1
PACK = 16_384  # events
UNREADABLE = (LookupError, TypeError, AttributeError, ValueError, RecursionError)
Decide: TypeAlias = Callable[[History], Sequence[Event]]


def creation(definition: Definition) -> Event:
    return {"type": "create", "format": FORMAT, "definition": definition.to_json()}


class Log:
    """Events in order. The older ones are packed into bytes, which never leave this process: as
    live objects, the garbage collector's walks over them would slow a long study by half."""

    def __init__(self, events: Iterable[Event]) -> None:
        self._packs: list[bytes] = []
        self._recent: list[Event] = []
        for event in events:
            self.append(event)

    def append(self, event: Event) -> None:
        self._recent.append(event)
        if len(self._recent) == PACK:
            self._packs, self._recent = [*self._packs, pickle.dumps(self._recent)], []

    def __len__(self) -> int:
        return PACK * len(self._packs) + len(self._recent)

    def __iter__(self) -> Iterator[Event]:
        for pack in self._packs:
            yield from pickle.loads(pack)
        yield from self._recent


class Journal:
    """A journal in memory."""

    def __init__(self, events: Sequence[Event], where: str = "The study") -> None:
        self.where = where
        self.lock = threading.RLock()
        self._replay(events)

    @classmethod
    def imported(cls, export: object) -> Self:
        """From events that we did not write ourselves, so each is checked before it counts."""
        try:
            events = json.loads(json.dumps(export, allow_nan=False))
        except UNREADABLE:
            raise TunerError("An export must be plain JSON with finite numbers.") from None
        if not (isinstance(events, list) and events and _is_creation(events[0])):
            raise TunerError(
                "This is not an export, which is a list that begins with a 'create' event. "
                "Write one with `tuners export`."
            )
        journal = cls(events[:1], "The export")
        for position, event in enumerate(events[1:], 1):
            try:
                check_event(journal.history, event)
                journal.history.apply(event)
            except UNREADABLE as error:
                raise journal._unreadable(position, error) from None
        journal.events = Log(events)
        return journal

    def refresh(self) -> History:
        """The history, with whatever other processes have added."""
        return self.history

    def commit(self, decide: Decide) -> None:
        """Append the events that `decide` finds for the latest history: all of them or none."""
        with self.lock:
            self._fold(decide(self.history))

    def __reduce__(self) -> tuple[Any, ...]:
        """A study in memory can be copied, and pickled with a fitted search that holds it."""
        return Journal, ([*self.events], self.where)

    def _replay(self, events: Sequence[Event]) -> None:
        stored_format = events[0].get("format") if _is_creation(events[0]) else FORMAT
        if stored_format != FORMAT:
            raise TunerError(
                f"{self.where} is in format {stored_format}, and this version reads "
                f"format {FORMAT}. Upgrade bayesopt-tuners; nothing was changed."
            )
        position = 0
        try:
            history = History(Definition.from_json(events[0]["definition"]))
            for position in range(1, len(events)):
                history.apply(events[position])
        except UNREADABLE as error:
            raise self._unreadable(position, error) from error
        self.history, self.events = history, Log(events)

    def _fold(self, events: Iterable[Event]) -> None:
        start = len(self.events)
        try:
            for event in events:
                self.history.apply(event)
                self.events.append(event)
        except BaseException as error:  # Ctrl-C too must not leave half an event applied
            position = len(self.events)
            self._replay([*self.events][:start])
            if isinstance(error, UNREADABLE):
                raise self._unreadable(position, error) from error
            raise

    def _unreadable(self, position: int, error: Exception) -> TunerError:
        cause = str(error) if isinstance(error, TunerError) else repr(error)
        return TunerError(
            f"{self.where}: cannot read event {position} ({cause[:300].rstrip('.')}). If a newer "
            "version wrote it, upgrade bayesopt-tuners; if it is damaged, go back to a good "
            "copy. Nothing was changed."
        )


class StoredJournal(Journal):
    """A journal in a database, which other processes may be writing too."""

    def __init__(self, database: "Database") -> None:
        self.database, self.where = database, database.where
        texts = database.read(0)
        super().__init__(self._parse(texts, 0), database.where)
        self._landmark = len(texts) - 1, texts[-1]  # an event that must still be where it was

    def refresh(self) -> History:
        with self.lock:
            self._catch_up()
            return self.history

    def commit(self, decide: Decide) -> None:
        with self.lock:
            with self.database.writing() as connection:
                self._catch_up(connection)
                texts = serialise(decide(self.history))
                self.database.append(connection, len(self.events), texts)
            self._take(texts)

    def __reduce__(self) -> tuple[Any, ...]:
        raise TunerError("A stored study cannot be copied; call Study.open in each process.")

    def _catch_up(self, connection: "Connection | None" = None) -> None:
        position, text = self._landmark
        texts = self.database.read(position, connection)
        if texts[0] != text:
            raise TunerError(f"{self.where} was replaced while it was open; open it again.")
        self._take(texts[len(self.events) - position :])

    def _take(self, texts: Sequence[str]) -> None:
        if texts:
            self._fold(self._parse(texts, len(self.events)))
            self._landmark = len(self.events) - 1, texts[-1]

    def _parse(self, texts: Sequence[str], start: int) -> list[Event]:
        events: list[Event] = []
        try:
            events.extend(map(json.loads, texts))
        except UNREADABLE as error:
            raise self._unreadable(start + len(events), error) from error
        return events


def serialise(events: Iterable[Event]) -> list[str]:
    try:
        return [json.dumps(event, allow_nan=False, separators=(",", ":")) for event in events]
    except (TypeError, ValueError) as error:
        raise TunerError(
            f"A method's settings and memo must be plain JSON with finite numbers: {error}."
        ) from error


def _is_creation(event: object) -> bool:
    return isinstance(event, dict) and event.get("type") == "create"
