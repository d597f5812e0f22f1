"""The append-only list of events that a study is, and the history folded from it."""

import json
import threading
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, TypeAlias

from tuners.definition import Definition
from tuners.errors import TunerError
from tuners.history import Event, History

if TYPE_CHECKING:
    from tuners.database import Database

FORMAT = 1
Decide: TypeAlias = Callable[[History], Sequence[Event]]


def creation(definition: Definition) -> Event:
    return {"type": "create", "format": FORMAT, "definition": definition.to_json()}


class Journal:
    """A journal in memory."""

    def __init__(self, events: Sequence[Event], where: str = "The study") -> None:
        self.where = where
        self.lock = threading.RLock()
        self._replay(events)

    def refresh(self) -> History:
        """The history, with whatever other processes have added."""
        return self.history

    def commit(self, decide: Decide) -> None:
        """Append the events that `decide` finds for the latest history: all of them or none."""
        with self.lock:
            self._fold(decide(self.history))

    def _replay(self, events: Sequence[Event]) -> None:
        try:
            if events[0]["format"] != FORMAT:
                raise TunerError(
                    f"{self.where} is in format {events[0]['format']}, and this version reads "
                    f"format {FORMAT}. Upgrade bayesopt-tuners; nothing was changed."
                )
            history = History(Definition.from_json(events[0]["definition"]))
            for event in events[1:]:
                history.apply(event)
        except (LookupError, TypeError, AttributeError) as error:
            raise self._damaged(error) from error
        self.history, self.events = history, list(events)

    def _fold(self, events: Iterable[Event]) -> None:
        start = len(self.events)
        try:
            for event in events:
                self.history.apply(event)
                self.events.append(event)
        except BaseException as error:  # Ctrl-C too must not leave half an event applied
            self._replay(self.events[:start])
            if isinstance(error, LookupError | TypeError | AttributeError):
                raise self._damaged(error) from error
            raise

    def _damaged(self, error: Exception) -> TunerError:
        return TunerError(
            f"{self.where} holds an event that this version cannot read ({error!r}). "
            "Upgrade bayesopt-tuners or restore a backup; nothing was changed."
        )


class StoredJournal(Journal):
    """A journal in a database, which other processes may be writing too."""

    def __init__(self, database: "Database") -> None:
        self.database = database
        super().__init__(database.read(0), database.where)

    def refresh(self) -> History:
        with self.lock:
            self._fold(self.database.read(len(self.events)))
            return self.history

    def commit(self, decide: Decide) -> None:
        with self.lock:
            with self.database.writing() as connection:
                self._fold(self.database.read(len(self.events), connection))
                texts = serialise(decide(self.history))
                self.database.append(connection, len(self.events), texts)
            self._fold(map(json.loads, texts))


def serialise(events: Iterable[Event]) -> list[str]:
    try:
        return [json.dumps(event, allow_nan=False, separators=(",", ":")) for event in events]
    except (TypeError, ValueError) as error:
        raise TunerError(
            f"A method's settings and memo must be plain JSON with finite numbers: {error}."
        ) from error
