"""What each bucket served in each round of a campaign."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from tuners.core.flat import round_name
from tuners.core.history import History, Trial
from tuners.errors import TunerError
from tuners.models.measure import Measure
from tuners.models.results import rounds_in_order
from tuners.study import Study

Part: TypeAlias = Literal["search", "proof", "proved", "control", "holdback"]


class Served(NamedTuple):
    """One bucket in one round. `lift` is the goal's, as measured; NaN if it was not read."""

    trial: Trial
    part: Part
    lift: float


@dataclass(frozen=True)
class Service:
    """A campaign as buckets by rounds.

    Attributes:
        buckets: Their names. Unnamed ones are numbered by their place in each round.
        rounds: Their names, oldest first. The last is "next" if trials await their results.
        cells: By the place of the bucket and of the round.
        launches: The places of the rounds that were the first under a promoted control.
    """

    buckets: list[str]
    rounds: list[str]
    cells: dict[tuple[int, int], Served]
    launches: list[int]


def service(study: Study) -> Service:
    """Which trial each bucket served, round by round, and whether that was for a proof.

    Args:
        study: The study.
    """
    history = study.history
    table, rounds = history.table(), rounds_in_order(history)
    if not (history.space.control and rounds):
        raise TunerError("Only a campaign has buckets to draw: tell a round beside the control.")
    lifts = Measure.of(history).readings(table).means
    columns = [
        (index, {int(table.trials[row]): float(lifts[row]) for row in rows if table.trials[row]})
        for index, rows in rounds
    ]
    names = [str(round_name(history, index)) for index, _ in rounds]
    if history.pending:
        columns.append((len(history.rounds), dict.fromkeys(history.pending, math.nan)))
        names.append("next")
    buckets = {name: place for place, name in enumerate(history.definition.bucket_names)}
    cells = {}
    for column, (index, read) in enumerate(columns):
        unnamed = 0
        for trial in map(history.trial, sorted(read)):
            unnamed += not trial.bucket
            row = buckets.setdefault(trial.bucket or f"#{unnamed}", len(buckets))
            cells[row, column] = Served(trial, _part(history, trial, index), read[trial.id])
    controls = [history.control_in(index) for index, _ in rounds]
    launches = [i for i in range(1, len(controls)) if controls[i] != controls[i - 1]]
    return Service(list(buckets), names, cells, launches)


def _part(history: History, trial: Trial, round_index: int) -> Part:
    if trial.role in ("control", "holdback"):
        return trial.role
    held = [h for h in history.held if h.params == trial.params and h.since <= round_index]
    if trial.role != "candidate" and not held:
        return "search"
    launched = any(launch.params == trial.params for launch in history.launches)
    return "proved" if launched or any(each.proved for each in held) else "proof"
