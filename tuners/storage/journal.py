"""The append-only list of events that a study is, and the history folded from it."""

import json
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Self, TypeAlias

from tuners.core.definition import Definition
from tuners.core.events import FORMAT, Create, Event, parse, parse_text, serialise
from tuners.core.fold import apply
from tuners.core.history import History, check_room
from tuners.errors import TunerError
from tuners.storage.format_1 import migrate

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from tuners.storage.database import Database

UNREADABLE = (LookupError, TypeError, AttributeError, ValueError, OverflowError, RecursionError)
# Stored before the first event of this format in an older journal. Older releases do not know it,
# so they refuse the study and never misread what follows.
UPGRADE = {"type": "upgrade", "format": FORMAT}
Decide: TypeAlias = Callable[[History], Sequence[Event]]


def creation(definition: Definition) -> Create:
    """The first event of a study."""
    return Create(FORMAT, definition.to_json())


class Journal:
    """A journal in memory. Its `events` are in the present format, whatever they were read from."""

    def __init__(self, events: Sequence[Event], where: str = "The study") -> None:
        self.where, self.lock = where, threading.RLock()
        self._replay(events)

    @classmethod
    def imported(cls, export: object) -> Self:
        """From events that we did not write ourselves, so each is checked before it counts."""
        try:
            texts = [json.dumps(event, allow_nan=False) for event in export]  # type: ignore[attr-defined]
        except UNREADABLE:
            raise TunerError(
                "An export must be a list of plain JSON with finite numbers."
            ) from None
        if not (isinstance(export, list | tuple) and export and _is_creation(export[0])):
            raise TunerError(
                "This is not an export, which is a list that begins with a 'create' event. "
                "Write one with `tuners export`."
            )
        journal = cls.__new__(cls)
        journal._open(texts, "The export", vet=True)
        return journal

    def export(self) -> list[dict[str, Any]]:
        """The events as plain JSON."""
        with self.lock:
            return [json.loads(serialise(event)) for event in self.events]

    def refresh(self) -> History:
        """The history, with whatever other processes have added."""
        return self.history

    def commit(self, decide: Decide, light: bool = False) -> None:
        """Append the events that `decide` finds for the latest history: all of them or none.

        `light` is for progress, which is not worth a result's wait for the disk.
        """
        with self.lock:
            self._fold(decide(self.history))

    def __reduce__(self) -> tuple[Any, ...]:
        """A study in memory can be copied, and pickled with a fitted search that holds it."""
        return Journal, ([*self.events], self.where)

    def _open(self, texts: Sequence[str], where: str, vet: bool = False) -> None:
        self.where, self.lock = where, threading.RLock()
        self._position = 0  # of the next stored event
        try:
            first = json.loads(texts[0])
            self._format = first["format"]
            if self._format in (1, FORMAT):
                self._replay([parse(first | {"format": FORMAT})])
        except UNREADABLE as error:
            raise self._unreadable(0, error) from error
        if self._format not in (1, FORMAT):
            raise TunerError(
                f"{self.where} is in format {self._format}, and this version reads formats up to "
                f"{FORMAT}. Upgrade bayesopt-tuners; nothing was changed."
            )
        self._position = 1
        self._read(texts[1:], vet)

    def _read(self, texts: Sequence[str], vet: bool = False) -> None:
        """Fold stored events: all of them or none."""
        before = self._position, self._format
        try:
            self._fold(self._parsed(texts, vet))
        except BaseException as error:
            position = self._position
            self._position, self._format = before
            if isinstance(error, UNREADABLE):
                raise self._unreadable(position, error) from error
            raise

    def _parsed(self, texts: Sequence[str], vet: bool) -> Iterator[Event]:
        """Lazily, since an event is read in the light of the history before it."""
        for text in texts:
            if self._format != FORMAT and json.loads(text) == UPGRADE:
                self._format = FORMAT
            else:
                is_old = self._format != FORMAT
                event = migrate(self.history, json.loads(text)) if is_old else parse_text(text)
                if vet:
                    event.vet(self.history.space)
                yield event
                check_room(self.history, 0)
            self._position += 1

    def _replay(self, events: Sequence[Event]) -> None:
        if not isinstance(events[0], Create):
            raise TunerError("A study begins with a 'create' event.")
        history = History(Definition.from_json(events[0].definition))
        for event in events[1:]:
            apply(history, event)
        self.history, self.events = history, list(events)

    def _fold(self, events: Iterable[Event]) -> None:
        start = len(self.events)
        try:
            for event in events:
                apply(self.history, event)
                self.events.append(event)
        except BaseException:  # Ctrl-C too must not leave half an event applied
            self._replay(self.events[:start])
            raise

    def _unreadable(self, position: int, error: Exception) -> TunerError:
        cause = str(error) if isinstance(error, ValueError) else repr(error)
        return TunerError(
            f"{self.where}: cannot read event {position} ({cause[:300].rstrip('.')}). If a newer "
            "version wrote it, upgrade bayesopt-tuners; if it is damaged, go back to a good "
            "copy. Nothing was changed."
        )


class StoredJournal(Journal):
    """A journal in a database, which other processes may be writing too."""

    def __init__(self, database: "Database") -> None:
        self.database = database
        texts = database.read(0)
        self._open(texts, database.where)
        self._landmark = len(texts) - 1, texts[-1]  # an event that must still be where it was

    def refresh(self) -> History:
        with self.lock:
            self._catch_up()
            return self.history

    def commit(self, decide: Decide, light: bool = False) -> None:
        with self.lock:
            with self.database.writing(light=light) as connection:
                self._catch_up(connection)
                texts = [serialise(event) for event in decide(self.history)]
                if texts and self._format != FORMAT:
                    texts.insert(0, json.dumps(UPGRADE))
                self.database.append(connection, self._position, texts)
            self._take(texts)

    def __reduce__(self) -> tuple[Any, ...]:
        raise TunerError("A stored study cannot be copied; call Study.open in each process.")

    def _catch_up(self, connection: "Connection | None" = None) -> None:
        position, text = self._landmark
        texts = self.database.read(position, connection)
        if texts[0] != text:
            raise TunerError(f"{self.where} was replaced while it was open; open it again.")
        self._take(texts[self._position - position :])

    def _take(self, texts: Sequence[str]) -> None:
        if texts:
            self._read(texts)
            self._landmark = self._position - 1, texts[-1]


def _is_creation(event: object) -> bool:
    return isinstance(event, dict) and event.get("type") == "create"
