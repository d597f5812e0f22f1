"""A study of our own that keeps step with an Optuna study.

Its space holds every parameter that any trial has used. Where a trial left one out, the mirror
keeps the value that it had proposed, or a random one: the result did not depend on it, which is
what the model then learns.
"""

import math
import re
from typing import Any, TypeAlias

import numpy as np
import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import FrozenTrial, TrialState

from tuners.core.history import Trial
from tuners.errors import TunerError
from tuners.integrations.labels import Labels
from tuners.space import Params
from tuners.space.parameters import Float, Int, Parameter
from tuners.study import Study

Ranges: TypeAlias = dict[str, BaseDistribution]


class Dimension:
    """One of Optuna's distributions as a parameter, with the way for values to cross."""

    parameter: Parameter

    def __init__(self, distribution: BaseDistribution) -> None:
        self.distribution, self.labels = distribution, None
        match distribution:
            case CategoricalDistribution(choices=choices):
                self.labels = Labels(choices)
                self.parameter = self.labels.choice
            case IntDistribution(low=low, high=high, log=log, step=step):
                self.parameter = Int(low, high, log, step)
            case FloatDistribution(low=low, high=high, log=log, step=step):
                self.parameter = Float(low, high, log, step)
            case _:
                raise TunerError(f"Cannot search {distribution}; use a float, int or categorical.")

    def ours(self, value: Any) -> Any:
        if self.labels:
            return self.labels.choice.choices[int(self.distribution.to_internal_repr(value))]
        return int(value) if isinstance(self.parameter, Int) else float(value)

    def theirs(self, value: Any) -> Any:
        return self.labels.value(value) if self.labels else value


def require_one_goal(source: optuna.Study) -> None:
    if len(source.directions) > 1:
        raise TunerError(
            "This Optuna study has several objectives. Return one, such as their weighted sum, "
            "and bound the others with trial.set_constraint."
        )


class Mirror:
    def __init__(self, source: optuna.Study, method: Any, seed: int) -> None:
        require_one_goal(source)
        self.name, self.method, self.seed = source.study_name, method, seed
        self.direction = source.direction.name.lower()
        # Under a Hyperband pruner, a sampler gets a stand-in that has no metric names.
        self.goal = (getattr(source, "metric_names", None) or ["value"])[0]
        self.ranges: Ranges = {}  # as last used
        self._constraints: dict[str, str] = {}  # our metric for each of Optuna's keys
        self._sources: dict[int, FrozenTrial] = {}  # by number, as are the next three
        self._finished: set[int] = set()
        self._unsettled: set[int] = set()  # those of which the study may not know the latest
        self._twins: dict[int, Trial] = {}
        self._dimensions: dict[str, Dimension] = {}
        self._study: Study | None = None

    def follows(self, source: optuna.Study, trial: FrozenTrial) -> bool:
        return source.study_name == self.name and trial.number not in self._finished

    def catch_up(self, source: optuna.Study, finished_only: bool = False) -> None:
        for trial in source.get_trials(deepcopy=False):
            if trial.number in self._finished or trial.state == TrialState.WAITING:
                continue
            if trial.state.is_finished():
                self._finished.add(trial.number)
            elif finished_only:
                continue
            self._sources[trial.number] = trial
            self._unsettled.add(trial.number)
            if trial.state.is_finished():
                self.ranges |= trial.distributions
            else:  # an old trial that never ends must not bring back an old range
                self.ranges = trial.distributions | self.ranges
            for key in trial.constraints.keys() - self._constraints.keys():
                self._constraints[key] = " ".join(["constraint", *re.findall(r"[\w.-]+", key)])
                if list(self._constraints.values()).count(self._constraints[key]) > 1:
                    self._constraints[key] += f" ({len(self._constraints)})"
                self._study = None

    def propose(self, number: int, ranges: Ranges) -> dict[str, Any]:
        twin = self._twins[number] = self.study_over(ranges).ask()
        return {name: each.theirs(twin.params[name]) for name, each in self._dimensions.items()}

    def study_over(self, ranges: Ranges) -> Study:
        """The study, up to date. It is built afresh when the ranges or the constraints change."""
        known = {name: each.distribution for name, each in self._dimensions.items()}
        earlier: dict[int, Trial] = {}
        if self._study is None or ranges != known:
            self._dimensions = {name: Dimension(each) for name, each in ranges.items()}
            goal: dict[str, Any] = {self.direction: self.goal}
            self._study = Study(
                {name: each.parameter for name, each in self._dimensions.items()},
                guardrails=[f"{metric} <= 0" for metric in sorted(self._constraints.values())],
                method=self.method,
                seed=self.seed,
                **goal,
            )
            earlier, self._twins, self._unsettled = self._twins, {}, set(self._sources)
            if self._opens_at_centre(self._study):  # then its own first design can follow on
                self._twins[0] = self._study.ask()
        for number in sorted(self._unsettled):
            self._copy(self._study, self._sources[number], earlier.get(number))
            self._unsettled.remove(number)
        return self._study

    def _opens_at_centre(self, study: Study) -> bool:
        if self._finished != {0} or self._sources[0].params.keys() != self._dimensions.keys():
            return False
        space = study.history.space
        return self._used(self._sources[0]) == space.decode([0.5] * space.dims)

    def _used(self, trial: FrozenTrial) -> Params:
        known = trial.params.keys() & self._dimensions.keys()
        return {name: self._dimensions[name].ours(trial.params[name]) for name in known}

    def _copy(self, study: Study, trial: FrozenTrial, earlier: Trial | None) -> None:
        used, twin = self._used(trial), self._twins.get(trial.number)
        if twin and twin.params | used != twin.params:  # Optuna ran it with other values
            study.abandon(twin.id)
            twin, earlier = None, twin
        if twin is None:
            if not (used or earlier):
                return
            params = self._filler(study, trial.number, earlier) | used
            twin = self._twins[trial.number] = study.add(params)
        if trial.state.is_finished():
            self._settle(study, twin.id, trial)

    def _filler(self, study: Study, number: int, earlier: Trial | None) -> Params:
        space = study.history.space
        params = space.decode(np.random.default_rng([self.seed, number]).random(space.dims))
        return (
            {name: earlier.params.get(name, x) for name, x in params.items()} if earlier else params
        )

    def _settle(self, study: Study, twin: int, trial: FrozenTrial) -> None:
        value = self._pruned_value(trial) if trial.state == TrialState.PRUNED else trial.value
        if trial.state == TrialState.FAIL or value is None:
            study.fail(twin, "failed in Optuna" if trial.state == TrialState.FAIL else "pruned")
            return
        bounded = {self._constraints[key]: x for key, x in trial.constraints.items()}
        study.tell(twin, {self.goal: value, **bounded})

    def _pruned_value(self, trial: FrozenTrial) -> float | None:
        """Its last report, made no better than the median result, since a pruner turned it down."""
        if trial.last_step is None or not math.isfinite(
            last := trial.intermediate_values[trial.last_step]
        ):
            return None
        results = [t.value for t in self._sources.values() if t.state == TrialState.COMPLETE]
        median = float(np.median(np.array(results))) if results else last
        return max(last, median) if self.direction == "minimize" else min(last, median)
