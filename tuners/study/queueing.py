"""Parameters that a user wants tried, which the next asks start from."""

import numpy as np

from bayesopt.arrays import Array
from tuners.checking import mapping, only_keys
from tuners.core.events import Ask, Enqueue, Event
from tuners.core.history import History, check_room
from tuners.errors import TunerError
from tuners.space import Params, Space


def enqueue(history: History, params: object) -> list[Event]:
    """The event that queues some values, which must be part of a point of the space."""
    space = history.space
    check_room(history, len(history.queue) + 1)
    given = mapping(params, "params", "{'depth': 6}")
    completed = _completed(space, dict(given), {}, np.full(space.dims, 0.5))
    return [Enqueue({name: completed[name] for name in given})]


def serve(history: History, event: Ask) -> None:
    """Put the queue's values into the first trials of an ask that are free to search."""
    space = history.space
    rng = np.random.default_rng([history.definition.seed, len(history.trials)])
    free = (i for i in range(len(event.trials)) if not event.roles or event.roles[i] == "search")
    for wanted, index in zip(history.queue, free, strict=False):
        note, point = "enqueued", rng.random(space.dims)
        try:
            event.trials[index] = _completed(space, wanted, event.trials[index], point)
        except TunerError as error:  # the space has changed since
            note = f"in place of enqueued values that no longer fit: {error}"
        event.notes += ((index, note),)
        event.dequeued += 1


def _completed(space: Space, given: Params, proposed: Params, point: Array) -> Params:
    only_keys(given, space.axes, "parameter")
    wanted = {name: space.axes[name].check(x, f"params[{name!r}]") for name, x in given.items()}
    for name, value in wanted.items():
        if not space.axes[name].allows(value):
            raise TunerError(
                f"params[{name!r}] is {value!r}, which the space does not allow. Correct it, or "
                "run it yourself and record it with add."
            )
    params = space.completed(wanted, proposed, point)
    if not (wanted.items() <= params.items() and space.allows(params)):
        raise TunerError(f"The conditions and constraints allow no trial with {wanted}.")
    return params
