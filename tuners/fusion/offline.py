"""Tune a formula's weights on one part of a log, and judge them on the rest."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

import tomli_w

from tuners.advice.prediction import Interval
from tuners.checking import only_keys, whole
from tuners.core.goals import Goals, Guardrail
from tuners.errors import TunerError
from tuners.fusion.formulas import Formula
from tuners.fusion.log import Log, read_log
from tuners.fusion.scorer import Change, Scorer, label_of, percent_lift
from tuners.methods import Method
from tuners.space import Params, Space
from tuners.space.parameters import Float, Int, parameter_to_json
from tuners.study.study import Goal, Study
from tuners.tables import Source


@dataclass(frozen=True)
class Offline:
    """The best weights found, and how they compare with production's.

    Attributes:
        params: The best weights.
        held_out: Each metric's change, on rows that the search never saw.
        tuning: The same on the tuning rows, which flatters, since the weights were chosen on them.
        gain: The goal's held-out lift in percent, signed so that more is better.
        formula: The formula that was tuned.
        goals: The goal and the guardrails.
        parts: What was tuned on and what was held out, in words.
        study: The search. Its readings are lifts in percent, on the tuning rows.
    """

    params: Params
    held_out: dict[str, Change]
    tuning: dict[str, Change]
    gain: Interval
    formula: Formula
    goals: Goals
    parts: tuple[str, str]
    study: Study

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
        """Every trial's lifts, for `Study(prior=...)`.

        Args:
            names: The online metric that each offline one stands for.
        """
        online = online_names(self.held_out, names)
        return [
            (trial.params, {name: trial.readings[metric] for metric, name in online.items()})
            for trial in self.study.trials
            if trial.state == "done"
        ]

    def study_file(self, names: Mapping[str, str] | None = None) -> str:
        """TOML that defines the online study with the same weights, ranges and goals.

        Args:
            names: The online metric that each offline one stands for.
        """
        online, control = online_names(self.held_out, names), self.formula.control
        goal = {online[m]: weight for m, weight in self.goals.weights.items() if m in online}
        rails = [
            str(replace(rail, metric=online[rail.metric]))
            for rail in self.goals.guardrails
            if rail.relative and rail.metric in online
        ]
        parameters = {}
        for name, parameter in self.study.history.space.parameters.items():
            settings = parameter_to_json(parameter).items()
            said = {k: v for k, v in settings if v is not None and v is not False and v != "float"}
            parameters[name] = said | {"control": control[name]}
        return tomli_w.dumps({"maximize": goal, "guardrails": rails, "parameters": parameters})

    def to_json(self) -> dict[str, Any]:
        """The result as plain dicts and lists."""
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
) -> Offline:
    """Tune a formula on one part of a scored log, and test the result on the rest.

    Args:
        log: A file, a DataFrame or a `Log`.
        formula: The formula, with production's weights.
        maximize: A metric such as "gauc:like", or a dict of metrics with the weights of their
            lifts.
        minimize: The same, where less is better.
        guardrails: Bounds on other metrics, such as "gauc:like >= -2%".
        report: More metrics to measure at the end.
        group: The column of users or requests, within which items are ranked.
        day: The column of dates, so that the last days can be held out. Without it, some groups
            are.
        holdout: The share of the days, or of the groups, that is held out.
        space: Ranges that replace some of the formula's own.
        method: How to search, as for `Study`.
        n_trials: How many sets of weights to try.
        seed: Makes the search repeatable.
    """
    goals = Goals.parse(maximize, minimize, guardrails)
    metrics = [*goals.metrics, *([report] if isinstance(report, str) else report)]
    columns = [*formula.columns, *map(label_of, metrics)]
    n_trials = whole(n_trials, "n_trials", 1)
    only_keys(space or {}, formula.control, "weight")
    ranges = {**formula.space(), **(space or {})}
    if Space(ranges).size == 1:
        raise TunerError("There is nothing to tune: no weight left free can change the ranking.")
    if not isinstance(log, Log):
        log = read_log(log, columns, group=group, day=day)
    tuning_part, held_part = log.split(holdout, whole(seed, "seed", 0))
    del log  # the parts are copies, and a log can take gigabytes
    tuning, held_out = (Scorer(part, formula, metrics) for part in (tuning_part, held_part))

    before = tuning(formula.control)
    rails = [_as_lift(rail, before[rail.metric]) for rail in goals.guardrails]
    study = Study(
        ranges,
        maximize=goals.weights,
        guardrails=[str(replace(rail, metric=_at_worst(rail), relative=False)) for rail in rails],
        method=method,
        seed=seed,
    )

    def lifts(params: Params) -> dict[str, float]:
        changes = tuning.compare(params)
        worst = {_at_worst(rail): _worst_end(rail, changes[rail.metric]) for rail in rails}
        return {metric: change.mean for metric, change in changes.items()} | worst

    study.add(formula.control, lifts(formula.control))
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


def _at_worst(rail: Guardrail) -> str:
    """What the search holds within the bound: the end of the interval that is nearer to it.

    The best weights sit on a bound that binds, so held by its mean it would break half the time.
    """
    return f"{rail.metric} {'low' if rail.sign > 0 else 'high'}"


def _worst_end(rail: Guardrail, change: Change) -> float:
    return change.low if rail.sign > 0 else change.high


def _as_lift(rail: Guardrail, before: float) -> Guardrail:
    if rail.relative:
        return rail
    return replace(rail, bound=percent_lift(rail.metric, before, rail.bound), relative=True)
