"""Which of a round's buckets are held for a proof. The search gets the others."""

from typing import NamedTuple

from tuners.advice.proof import candidates
from tuners.core.events import Role
from tuners.core.history import History
from tuners.space import Params

CANDIDATE_SHARE = 0.5
CONTROL_SHARE = 0.0


class Seat(NamedTuple):
    params: Params
    role: Role


def held_seats(history: History, count: int, label: str | None) -> dict[int, Seat]:
    """By place in the ask. A bucket that already serves what is needed keeps it."""
    held, wanted = candidates(history), []
    if not history.definition.proof_days:
        running = [trial.params for trial in history.pending.values()]
        new = [each.params for each in held if not each.proved and each.params not in running]
        return dict(enumerate(Seat(params, "search") for params in new[:count]))
    for each in held:
        wanted += [Seat(each.params, "candidate")] * max(
            1, round(CANDIDATE_SHARE * count / len(held))
        )
    if held:
        wanted += [Seat(history.space.control or {}, "control")] * round(CONTROL_SHARE * count)
    if count == 1 and label is None and not history.definition.buckets:
        # Buckets asked for one by one: the candidate gets one, and not every one.
        running = [trial.params for trial in history.pending.values()]
        wanted = [seat for seat in wanted if seat.params not in running]
    serving = [history.serving.get(bucket) for bucket in history.definition.buckets]
    now = {place: history.params(i) for place, i in enumerate(serving) if i}
    seats: dict[int, Seat] = {}
    for seat in wanted[:count]:
        free = [place for place in range(count) if place not in seats]
        taken = [each.params for each in wanted]
        seats[min(free, key=lambda p: (now.get(p) != seat.params, now.get(p) in taken))] = seat
    return seats
