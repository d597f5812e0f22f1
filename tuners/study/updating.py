"""Changing a study's definition while keeping its history."""

from collections.abc import Mapping
from typing import Any

from tuners.checking import mapping, only_keys
from tuners.core.definition import Definition
from tuners.core.goals import Goals
from tuners.core.history import CONTROL, Event, History
from tuners.errors import TunerError
from tuners.space import Params, Space

CHANGEABLE = (
    *("space", "control", "maximize", "minimize", "guardrails"),
    *("method", "seed", "columns", "split", "prior"),
)


def update(
    history: History, changes: Mapping[str, Any], previously: Mapping[str, Any]
) -> list[Event]:
    only_keys(changes, CHANGEABLE, "part of a study")
    old = history.definition
    given = old.to_json() | {"space": old.space.parameters} | dict(changes)
    bare = Space(given["space"])
    mapping(previously, "previously", "{'w_new': 0.0}")
    only_keys(previously, bare.axes, "parameter in previously")
    previously = {n: bare.axes[n].check(x, f"previously[{n!r}]") for n, x in previously.items()}

    def carried(params: Params, what: str) -> Params:
        """Earlier parameters, in the new space."""
        known = previously | params
        if missing := [name for name in bare.axes if name not in known]:
            raise TunerError(
                f"Say what {missing[0]!r} was in the earlier trials: "
                f"previously={{{missing[0]!r}: ...}} (`previously = ...` in its TOML table)."
            )
        return bare.carried(known, what)

    for trial in history.trials:
        carried(history.retired.get(trial.id, {}) | trial.params, f"trial {trial.id}")
    if old.space.control and "control" not in changes:
        given["control"] = carried(old.space.control, "control")
    if "prior" not in changes:
        given["prior"] = [(carried(params, "prior"), lifts) for params, lifts in old.prior]
    space = Space(given["space"], given["control"])
    control_was_read = any(row.trial == CONTROL and row.readings for row in history.observations)
    if control_was_read and not space.is_control(carried(old.space.control or {}, "control")):
        raise TunerError(
            "The control cannot change once it has readings, since every lift is measured "
            "against it. Start a new study, and hand it what this one learned as prior=."
        )
    goal = changes if {"maximize", "minimize"} & changes.keys() else given
    new = Definition.checked(
        space,
        Goals.parse(goal.get("maximize"), goal.get("minimize"), given["guardrails"]),
        **{key: given[key] for key in ("method", "seed", "columns", "split", "prior")},
    )
    if not any(old.differences(new)):
        return []
    return [{"type": "update", "definition": new.to_json(), "previously": previously}]
