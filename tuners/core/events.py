"""What can happen to a study. docs/storage.md describes the stored form.

A new event is a class here and its handler in `fold`. A new field needs a default.
"""

import json
from functools import cache, reduce
from operator import or_
from typing import Annotated, Any, Literal, TypeAlias

import msgspec
from msgspec import Meta, Struct

from tuners.core.readings import Rate
from tuners.errors import TunerError
from tuners.space import Params, Space

FORMAT = 2
MOST_STEPS = 10**15

Role: TypeAlias = Literal["search", "candidate", "control", "holdback"]
Text: TypeAlias = Annotated[str, Meta(pattern=r"\S")]
Count: TypeAlias = Annotated[int, Meta(ge=0)]
Id: TypeAlias = Annotated[int, Meta(ge=1)]
Size: TypeAlias = Annotated[float, Meta(ge=0)]
Positive: TypeAlias = Annotated[float, Meta(gt=0)]
Time: TypeAlias = Annotated[float, Meta(ge=0, le=1e11)]  # seconds since 1970
# JSON has no infinite number, so one is stored as text.
Stored: TypeAlias = dict[Text, float | tuple[float, Size] | Rate | Literal["inf", "-inf"]]


class Held(Struct, frozen=True, forbid_unknown_fields=True):
    """A candidate that is frozen for its proof."""

    params: Params
    since: Count  # the number of rounds told when it was frozen
    proved: bool = False


# Events hold no cycles, and the collector's walks over them would slow a long study.
class Event(Struct, tag_field="type", omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """One entry of the journal."""

    def vet(self, space: Space) -> None:
        """Check what the types cannot, and put parameters in their stored form."""


class Create(Event, tag="create"):
    format: int
    definition: dict[str, Any]


class Update(Event, tag="update"):
    definition: dict[str, Any]
    previously: Params


class Ask(Event, tag="ask"):
    trials: list[Params]
    at: Time
    label: Text | None = None
    buckets: tuple[Text, ...] = ()  # one for each trial, or none
    roles: tuple[Role, ...] = ()  # one for each trial, or none if all search
    held: tuple[Held, ...] = ()
    split: dict[str, Positive] | None = None
    notes: tuple[tuple[Count, Text], ...] = ()  # by index in `trials`
    memo: dict[str, Any] | None = None  # the method's new state, which comes with `spare`
    spare: list[list[float]] | None = None
    taken: Count = 0  # of the spare points
    dequeued: Count = 0  # how many entries of the queue these trials serve

    def vet(self, space: Space) -> None:
        self.trials = [space.check(params, "A trial") for params in self.trials]
        self.held = tuple(Held(space.check(h.params), h.since, h.proved) for h in self.held)
        if any(len(point) != space.dims for point in self.spare or ()):
            raise TunerError(f"A spare point must have {space.dims} coordinates.")


class Add(Event, tag="add"):
    params: Params
    at: Time
    bucket: Text | None = None
    label: Text | None = None

    def vet(self, space: Space) -> None:
        self.params = space.check(self.params, "A trial")


class Enqueue(Event, tag="enqueue"):
    params: Params  # some or all; checked again when they are served


class Tell(Event, tag="tell"):
    trial: Count
    readings: Stored
    seconds: Size | None = None


class Report(Event, tag="report"):
    trial: Id
    step: Annotated[int, Meta(ge=1, le=MOST_STEPS)]
    value: float | Literal["nan", "inf", "-inf"]


class Stop(Event, tag="stop"):
    trial: Id
    reason: str


class Annotate(Event, tag="annotate"):
    trial: Id
    attrs: dict[str, Any] = {}
    seconds: Size | None = None


class TellRound(Event, tag="round"):
    label: Text | None
    readings: dict[int, Stored] = {}
    users: dict[int, Size] = {}
    unread: dict[int, str] = {}  # the trials whose goal was not a finite number, and what it was
    through: Text | Annotated[int, Meta(ge=1, le=10**9)] | None = None
    replace: bool = False  # a correction, which also revives a trial that was failed by hand
    unchecked: bool = False  # told in format 1, which took any label


class Retract(Event, tag="retract"):
    label: Text


class Fail(Event, tag="fail"):
    trial: Id
    reason: str
    unread: bool = False  # only for want of a reading of the goal, so a later one revives it


class Abandon(Event, tag="abandon"):
    trial: Id


class Promote(Event, tag="promote"):
    params: Params
    at: Time

    def vet(self, space: Space) -> None:
        self.params = space.check(self.params, "The new control")


def parse(plain: object) -> Event:
    """The event that some plain JSON stands for."""
    event: Event = msgspec.convert(plain, _any_event(), str_keys=True)
    return event


def parse_text(text: str) -> Event:
    """The event that one line of JSON stands for."""
    try:
        event: Event = _decoder().decode(text)
    except msgspec.DecodeError:  # such as for a file's name that is not Unicode
        event = parse(json.loads(text))
    return event


def serialise(event: Event) -> str:
    """An event as one line of JSON."""
    try:
        plain = msgspec.to_builtins(event, str_keys=True, enc_hook=_plain_float)
        return json.dumps(plain, allow_nan=False, separators=(",", ":"))
    except (TypeError, ValueError) as error:
        raise TunerError(
            f"A method's settings and memo must be plain JSON with finite numbers: {error}."
        ) from error


def _plain_float(value: object) -> float:
    if not isinstance(value, float):  # NumPy's float64 is one
        raise TypeError(f"{type(value).__name__} is not JSON")
    return float(value)


@cache
def _decoder() -> "msgspec.json.Decoder[Any]":
    return msgspec.json.Decoder(_any_event())


@cache
def _any_event() -> Any:
    return reduce(or_, Event.__subclasses__())
