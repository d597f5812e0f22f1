"""Changing a study's definition while keeping its history."""

import time
from collections.abc import Mapping
from typing import Any

from tuners.advice.verdict import recommend
from tuners.checking import mapping, only_keys
from tuners.core.definition import KEYWORDS, Definition
from tuners.core.events import Event, Promote, Update
from tuners.core.fold import values_read
from tuners.core.goals import Goals
from tuners.core.history import CONTROL, History
from tuners.errors import TunerError
from tuners.space import Params, Space
from tuners.study.warm_start import warm_starts

CHANGEABLE = (
    "space",
    "control",
    "maximize",
    "minimize",
    "guardrails",
    "constraints",
    "prior",
    *KEYWORDS,
)


def update(
    history: History, changes: Mapping[str, Any], previously: Mapping[str, Any]
) -> list[Event]:
    only_keys(changes, CHANGEABLE, "part of a study")
    old = history.definition
    given: dict[str, Any] = old.to_json() | {"space": old.space.parameters} | dict(changes)
    bare = Space(given["space"])
    mapping(previously, "previously", "{'w_new': 0.0}")
    only_keys(previously, bare.axes, "parameter in previously")
    previously = {n: bare.axes[n].check(x, f"previously[{n!r}]") for n, x in previously.items()}

    def carried(params: Params, what: str) -> Params:
        """Earlier parameters, in the new space."""
        return bare.carried(previously | params, what)

    for trial in history.trials:
        carried(history.retired.get(trial.id, {}) | trial.params, f"trial {trial.id}")
    _refuse_hidden_cause(history, bare)
    first = history.retired_controls[0] | history.controls[0]
    if first and "control" not in changes:
        given["control"] = carried(first, "control")
    if history.promotions:
        present = carried(history.retired_controls[-1] | history.controls[-1], "control")
        # A file may name the first control or the present one. Both must stay within the bounds.
        promoted = Space(given["space"], present, given["constraints"])
        if promoted.is_control(bare.check(given["control"], "control")):
            given["control"] = carried(first, "control")
    if "prior" not in changes:
        given["prior"] = [(carried(params, "prior"), lifts) for params, lifts in old.prior]
    # Forgetting these would count running totals as rounds, or take a ratio for a mean.
    if learned := {key: old.columns[key] for key in ("cumulative", "ratios") if key in old.columns}:
        columns = mapping(given["columns"] or {}, "columns", "{'trial': 'bucket_id'}")
        given["columns"] = {**learned, **columns}
    if given["seed"] is None:
        given["seed"] = old.seed
    space = Space(given["space"], given["control"], given["constraints"])
    was_read = any(row.trial <= CONTROL and row.readings for row in history.observations)
    if (was_read or history.promotions) and not space.is_control(carried(first, "control")):
        raise TunerError(
            "The control cannot change through update once it has readings, since every lift is "
            "measured against it. Use study.promote(params) (`tuners promote`)."
        )
    goal = changes if {"maximize", "minimize"} & changes.keys() else given
    goals = Goals.parse(goal.get("maximize"), goal.get("minimize"), given["guardrails"], order=goal)
    if changes.get("warm_start"):
        given["warm_start"] = warm_starts(changes["warm_start"], space, goals)
    new = Definition.checked(space, goals, **{key: given[key] for key in ("prior", *KEYWORDS)})
    new.refuse_guarded_parameters(old)
    if new.holdback != old.holdback and new.holdback in history.seats:
        raise TunerError(f"{new.holdback!r} has been a bucket; give the holdback a new name.")
    return [Update(new.to_json(), previously)] if any(old.changes(new)) else []


def promote(history: History, params: object) -> list[Event]:
    space = history.space
    if not space.control:
        raise TunerError("This study has no control to replace. Give it one with update.")
    if params is None:
        if history.launches and history.launches[-1].rounds == len(history.rounds):
            return []  # the same job again: nothing was learned since its promotion
        best = recommend(history)
        if best.verdict != "ship":
            raise TunerError(
                f"There is nothing to promote: the verdict is {best.verdict!r}, not 'ship'. Wait "
                "for it, or name the parameters that you launched."
            )
        params = best.params
    control = space.check_control(space.check(params))
    return [] if space.is_control(control) else [Promote(control, time.time())]


def departures(history: History, given: Definition, unsaid: list[str]) -> list[str]:
    """How a definition differs from the stored one, apart from what the study has learned since."""
    stored, ignored = history.definition, [*unsaid]
    if given.space.control in history.controls:
        ignored.append("control")
    if given.columns.items() <= stored.columns.items():
        ignored.append("columns")
    return list(stored.differences(given, ignored))


def _refuse_hidden_cause(history: History, space: Space) -> None:
    """Without a control, nothing says at which value a removed parameter stays."""
    for name in history.space.axes:
        if not (name in space.axes or history.space.control) and values_read(history, name)[1:]:
            raise TunerError(
                f"The results differ in {name!r}, so without it its effect would be credited to "
                "the other parameters. Fix it at one value (low == high, or a single choice), or "
                "start a new study."
            )
