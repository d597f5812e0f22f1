"""Tune a formula's weights on one part of a log, and judge them on the rest."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

from tuners.advice.prediction import Interval
from tuners.checking import only_keys, whole
from tuners.errors import TunerError
from tuners.files import Source
from tuners.fusion.formulas import Formula
from tuners.fusion.log import Log, read_log
from tuners.fusion.scorer import Change, Scorer, label_of, percent_lift
from tuners.goals import Goals, Guardrail
from tuners.methods import Method
from tuners.parameters import Float, Int, parameter_to_json
from tuners.space import Params
from tuners.study import Goal, Study


@dataclass(frozen=True)
class Offline:
    """The best weights found, and how they compare with production's."""

    params: Params
    held_out: dict[str, Change]  # by metric, on rows that the search never saw
    tuning: dict[str, Change]  # flattering, since the weights were chosen on these rows
    gain: Interval  # in the goal, held out: its lift in percent, signed so that more is better
    formula: Formula
    goals: Goals
    parts: tuple[str, str]  # what was tuned on and what was held out, in words
    study: Study  # its readings are lifts in percent, on the tuning part

    @property
    def guardrails(self) -> dict[str, Literal["holds", "unclear", "broken"]]:
        """By where each held-out interval lies."""
        states: dict[str, Literal["holds", "unclear", "broken"]] = {}
        for rail in self.goals.guardrails:
            change = self.held_out[rail.metric]
            bound = _as_lift(rail, change.before).bound
            inside = [rail.sign * (end - bound) >= 0 for end in (change.low, change.high)]
            states[str(rail)] = "holds" if all(inside) else "unclear" if any(inside) else "broken"
        return states

    @property
    def conclusion(self) -> str:
        """What the held-out rows say, in a sentence."""
        rails = self.guardrails
        broken = ", ".join(rail for rail, state in rails.items() if state == "broken")
        unclear = ", ".join(rail for rail, state in rails.items() if state == "unclear")
        if broken:
            return f"These weights break {broken} on the held-out rows. Do not use them."
        if self.params == self.formula.control:
            return "Nothing that was tried beat production's weights."
        if self.gain.low <= 0:
            return "The held-out rows do not show that these weights beat production's."
        if unclear:
            return f"These weights improve the goal on the held-out rows, but may break {unclear}."
        return "These weights beat production's on the held-out rows. Test them online."

    def prior(self, names: Mapping[str, str] | None = None) -> list[tuple[Params, Params]]:
        """Every trial's lifts, for `Study(prior=...)`. `names` maps metrics to the online ones."""
        online = online_names(self.held_out, names)
        return [
            (trial.params, {name: trial.readings[metric] for metric, name in online.items()})
            for trial in self.study.trials
            if trial.state == "done"
        ]

    def study_file(self, names: Mapping[str, str] | None = None) -> str:
        """TOML that defines the online study with the same weights, ranges and goals."""
        online, control = online_names(self.held_out, names), self.formula.control
        goal = {online[m]: weight for m, weight in self.goals.weights.items() if m in online}
        rails = [
            str(replace(rail, metric=online[rail.metric]))
            for rail in self.goals.guardrails
            if rail.relative and rail.metric in online
        ]
        lines = [f"maximize = {_toml(goal)}", f"guardrails = {_toml(rails)}", "", "[parameters]"]
        for name, parameter in self.study.history.space.parameters.items():
            settings = parameter_to_json(parameter) | {"control": control[name]}
            lines.append(f"{_toml(name)} = {_toml(settings)}")
        return "\n".join(lines) + "\n"

    def to_json(self) -> dict[str, Any]:
        return {
            "formula": self.formula.text,
            "params": self.params,
            "control": self.formula.control,
            "gain": self.gain._asdict(),
            "held_out": {metric: asdict(change) for metric, change in self.held_out.items()},
            "tuning": {metric: asdict(change) for metric, change in self.tuning.items()},
            "guardrails": self.guardrails,
        }


def tune_offline(
    log: Log | Source,
    formula: Formula,
    *,
    maximize: Goal | None = None,
    minimize: Goal | None = None,
    guardrails: Iterable[str] = (),
    report: Iterable[str] = (),
    group: str | None = "user_id",
    day: str | None = None,
    holdout: float = 0.3,
    space: Mapping[str, Float | Int] | None = None,
    method: str | Method = "auto",
    n_trials: int = 100,
    seed: int = 0,
    on_trial: Callable[[], object] = lambda: None,
) -> Offline:
    """Search on the earlier days, or without `day` on some of the groups, and test on the others.

    Metrics are written `gauc:like`, and a goal of several weighs their lifts. `report` names more
    metrics to measure at the end. `space` overrides some of the formula's own ranges.
    """
    goals = Goals.parse(maximize, minimize, guardrails)
    metrics = [*goals.metrics, *([report] if isinstance(report, str) else report)]
    columns = [*formula.columns, *map(label_of, metrics)]
    n_trials = whole(n_trials, "n_trials", 1)
    only_keys(space or {}, formula.control, "weight")
    ranges = {**formula.space(), **(space or {})}
    if all(each.low == each.high for each in ranges.values()):
        raise TunerError("There is nothing to tune: no weight left free can change the ranking.")
    if not isinstance(log, Log):
        log = read_log(log, columns, group=group, day=day)
    tuning_part, held_part = log.split(holdout, whole(seed, "seed", 0))
    del log  # the parts are copies, and a log can take gigabytes
    tuning, held_out = (Scorer(part, formula, metrics) for part in (tuning_part, held_part))

    before = tuning(formula.control)
    study = Study(
        ranges,
        maximize=goals.weights,
        guardrails=[
            str(replace(_as_lift(rail, before[rail.metric]), relative=False))
            for rail in goals.guardrails
        ],
        method=method,
        seed=seed,
    )

    def lifts(params: Params) -> dict[str, float]:
        on_trial()
        return {m: percent_lift(m, before[m], value) for m, value in tuning(params).items()}

    study.add(formula.control, dict.fromkeys(before, 0.0))
    study.optimize(lifts, n_trials)
    params = best.params if (best := study.best_trial) else formula.control
    return Offline(
        params,
        held_out.compare(params),
        tuning.compare(params),
        held_out.total_lift(params, goals.weights),
        formula,
        goals,
        (str(tuning_part), str(held_part)),
        study,
    )


def online_names(metrics: Iterable[str], names: Mapping[str, str] | None) -> dict[str, str]:
    """The online metric that each offline one stands for. Without `names`, its label's column."""
    known = list(metrics)
    only_keys(names or {}, known, "offline metric")
    first_by_label = {label_of(metric): metric for metric in reversed(known)}
    online = dict(names or {metric: label for label, metric in reversed(first_by_label.items())})
    if len(set(online.values())) < len(online):
        raise TunerError(
            f"Two offline metrics stand for the same online one in {online}. Keep one."
        )
    return online


def _toml(value: Any) -> str:
    if not isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False)
    entries = [f"{_toml(k)} = {_toml(v)}" for k, v in value.items() if v is not None]
    return "{ " + ", ".join(entries) + " }"


def _as_lift(rail: Guardrail, before: float) -> Guardrail:
    if rail.relative:
        return rail
    return replace(rail, bound=percent_lift(rail.metric, before, rail.bound), relative=True)
