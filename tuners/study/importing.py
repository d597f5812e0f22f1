"""From a table of earlier trials, as other tuners export them, to the events that add them."""

import math
import time
from collections import Counter
from collections.abc import Mapping
from typing import Any

from tuners.checking import only_keys
from tuners.core.events import Add, Event, Fail, Stop, Tell
from tuners.core.history import History, check_room
from tuners.errors import TunerError
from tuners.space import Params, Space
from tuners.space.parameters import Choice, Simplex
from tuners.tables import Source, Table, read_table

MOST_ROWS = 100_000
# Optuna's, scikit-learn's and those of Weights & Biases, whose web export has no prefixes.
PARAMETER_TITLES = ("params_{}", "param_{}", "config.{}", "{}")
METRIC_TITLES = ("values_{}", "value_{}", "user_attrs_{}", "mean_test_{}", "summary.{}", "{}")
STATES = {
    **dict.fromkeys(["", "complete", "finished", "done"], "done"),
    **dict.fromkeys(["fail", "failed", "crashed"], "failed"),
    **dict.fromkeys(["pruned", "killed", "stopped"], "stopped"),
    **dict.fromkeys(["running", "waiting", "pending", "preempted", "abandoned"], "unfinished"),
}


class Earlier:
    """The trials of a table. After `events`, `tally` says what became of every row."""

    def __init__(self, history: History, source: Source, columns: Mapping[str, str]) -> None:
        space, metrics = history.space, history.goals.metrics
        if space.control:
            raise TunerError("This study has a control, so its results come in rounds; use tell.")
        only_keys(columns, [*space.flat_names, *metrics], "parameter or metric in columns")
        titles = {name: [t.format(name) for t in PARAMETER_TITLES] for name in space.flat_names}
        titles |= {metric: _metric_titles(history, metric) for metric in metrics}
        titles |= {name: [title.removeprefix("-")] for name, title in columns.items()}
        table = read_table(
            source, [t for each in titles.values() for t in each], max_rows=MOST_ROWS
        )
        found = {name: next((t for t in each if t in table), None) for name, each in titles.items()}
        header = ", ".join(table.header)[:600]
        for name in (*columns, *history.goals.weights, *_unconditional(space)):
            if not found[name]:
                raise TunerError(
                    f"{table.name} has no column for {name}, among {header}. "
                    f"Name it with --column {name}=TITLE (columns=), or with -TITLE to turn its "
                    "sign, as a loss needs of scikit-learn's mean_test_score."
                )
        self._table = table
        self._cells: dict[str, list[Any]] = {}
        for name, title in found.items():
            sign = -1 if columns.get(name, "").startswith("-") else 1
            if title and isinstance(space.parameters.get(name), Choice):
                self._cells[name] = table.texts(title)
            elif title:
                numbers = (sign * table.numbers(title)).tolist()
                self._cells[name] = ["" if math.isnan(x) else x for x in numbers]
        self._states = _states(table) if "state" in table and "state" not in found else None
        self.tally: Counter[str] = Counter()

    def events(self, history: History) -> list[Event]:
        """None for a trial that the study has already, so that an import can be run twice."""
        space, goals, events = history.space, history.goals, list[Event]()
        known: Counter[object] = Counter(
            (space.key(t.params), t.state, repr([t.readings.get(m) for m in goals.weights]))
            for t in history.trials
        )
        self.tally, trial_id = Counter(), len(history.trials)
        for row in range(len(self._table)):
            cells = {name: column[row] for name, column in self._cells.items() if column[row] != ""}
            state = self._states[row] if self._states else "done"
            readings: dict[str, Any] = {m: cells[m] for m in goals.metrics if m in cells}
            if state == "done" and not readings.keys() >= goals.weights.keys():
                state = "failed"
            try:
                params = None if state == "unfinished" else _params(space, cells)
            except TunerError as error:
                if state == "done":
                    raise TunerError(f"{self._table.place(row)}: {error}") from None
                params = None  # it ended before all its parameters were drawn
            if params is None:
                self.tally["unfinished, left out"] += 1
                continue
            result = [readings[m] if state == "done" else None for m in goals.weights]
            if known[key := (space.key(params), state, repr(result))]:
                known[key] -= 1
                self.tally["there already"] += 1
                continue
            trial_id += 1
            self.tally[state] += 1
            note, ending = f"{state} before it was imported", Fail if state == "failed" else Stop
            events.append(Add(params, time.time()))
            events.append(Tell(trial_id, readings) if state == "done" else ending(trial_id, note))
        check_room(history, trial_id - len(history.trials))
        return events


def _metric_titles(history: History, metric: str) -> list[str]:
    """By its name; or else, for a goal, the titles that stand for whatever the goal was."""
    goals, titles = history.goals, [title.format(metric) for title in METRIC_TITLES]
    if goals.direction(metric) < 0:  # more of a score is always better
        titles.remove(f"mean_test_{metric}")
    if metric in goals.separate:
        titles.append(f"values_{list(goals.separate).index(metric)}")
    elif metric == goals.sole:
        titles += ["value", "mean_test_score"] if goals.direction(metric) > 0 else ["value"]
    return titles


def _unconditional(space: Space) -> list[str]:
    return [n for n in space.flat_names if n in space.axes and n not in space.conditions.needs]


def _states(table: Table) -> list[str]:
    written = [text.lower().removeprefix("trialstate.") for text in table.texts("state")]
    for row, state in enumerate(written):
        if state not in STATES:
            raise table.error(row, "state", "is no state that we know, such as COMPLETE or FAIL.")
    return [STATES[state] for state in written]


def _params(space: Space, cells: dict[str, Any]) -> Params:
    given: Params = {}
    for name, parameter in space.parameters.items():
        if isinstance(parameter, Simplex):
            shares = {p: cells[key] for p in parameter.names if (key := f"{name}.{p}") in cells}
            given |= {name: shares} if shares else {}
        elif name in cells:
            given[name] = cells[name]  # the space reads a choice from its text
        elif isinstance(parameter, Choice) and None in parameter.choices:  # saved as a blank
            given[name] = None
    return space.admit(given, to_serve=False)
