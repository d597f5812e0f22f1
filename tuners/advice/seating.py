"""Which of a round's buckets are held for a proof. The search gets the others."""

from typing import NamedTuple

from tuners.advice.proof import candidates
from tuners.core.events import Role
from tuners.core.history import History
from tuners.space import Params

HELD_SHARE = 0.5  # of a round's buckets


class Seat(NamedTuple):
    params: Params
    role: Role


def held_seats(history: History, count: int, label: str | None) -> dict[int, Seat]:
    """By place in the ask. A bucket that already serves a candidate keeps it."""
    held, definition = candidates(history), history.definition
    running = [trial.params for trial in history.pending.values()]
    if not definition.proof_days:
        new = [each.params for each in held if not each.proved and each.params not in running]
        return dict(enumerate(Seat(params, "search") for params in new[:count]))
    copies = max(1, round(HELD_SHARE * count / max(len(held), 1)))
    wanted = [each.params for _ in range(copies) for each in held]
    if count == 1 and label is None and not definition.buckets:
        # Where buckets are asked for one by one, a candidate gets one and not every one.
        wanted = [params for params in wanted if params not in running]
    serving = history.serving
    now = {
        place: history.params(serving[name])
        for place, name in enumerate(definition.buckets)
        if name in serving
    }
    seats: dict[int, Seat] = {}
    for params in wanted[:count]:
        free = (place for place in range(count) if place not in seats)
        place = min(free, key=lambda place: (now.get(place) != params, now.get(place) in wanted))
        seats[place] = Seat(params, "candidate")
    return seats
