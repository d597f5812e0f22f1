"""A study of our own that keeps step with an Optuna study.

Its space holds every parameter that any trial has used. Where a trial left one out and no condition
says why, the mirror keeps the value that it had proposed, or a random one: the result did not
depend on it, which is what the model then learns.
"""

import math
import re
from dataclasses import replace
from typing import Any

import numpy as np
import optuna
from optuna.trial import FrozenTrial, TrialState

from tuners.core.goals import MOST_GOALS
from tuners.core.history import Trial
from tuners.errors import TunerError
from tuners.integrations.dimensions import Branches, Dimension, Ranges
from tuners.integrations.following import FollowingStudy
from tuners.space import Params
from tuners.study import Study


def goals_of(source: optuna.Study) -> dict[str, str]:
    """Each objective's metric, in Optuna's order, with "minimize" or "maximize"."""
    count = len(source.directions)
    if count > MOST_GOALS:
        raise TunerError(
            f"This Optuna study has {count} objectives, and the limit is {MOST_GOALS}. Return "
            "fewer, and bound the others with trial.set_constraint."
        )
    unnamed = ["value"] if count == 1 else [f"values_{index}" for index in range(count)]
    # Under a Hyperband pruner, a sampler gets a stand-in that has no metric names.
    names = getattr(source, "metric_names", None) or ()
    names = names if len(set(names)) == count else unnamed
    return {name: way.name.lower() for name, way in zip(names, source.directions, strict=True)}


class Mirror:
    """Copies the trials of `source` into a study that searches with this `method` and `seed`."""

    def __init__(self, source: optuna.Study, method: Any, seed: int) -> None:
        self.name, self.method, self.seed = source.study_name, method, seed
        self.goals = goals_of(source)
        self.ranges: Ranges = {}  # as last used, in the order of their first use
        self._constraints: dict[str, str] = {}  # our metric for each of Optuna's keys
        self._sources: dict[int, FrozenTrial] = {}  # by number, as are the next three
        self._finished: set[int] = set()
        self._unsettled: set[int] = set()  # those of which the study may not know the latest
        self._twins: dict[int, Trial] = {}
        self._dimensions: dict[str, Dimension] = {}
        self._branches = Branches({})
        self._conditions: dict[str, Any] = {}
        self._steps = 0  # the most that any trial has reported
        self._foretelling = 0  # complete trials whose reports led to their result, less the others
        self._built_for: object = None
        self._study: FollowingStudy | None = None

    def follows(self, source: optuna.Study, trial: FrozenTrial) -> bool:
        """Whether `trial` can belong to the study that has been mirrored so far."""
        return source.study_name == self.name and trial.number not in self._finished

    def catch_up(self, source: optuna.Study, finished_only: bool = False) -> None:
        """Take note of the trials that have changed."""
        for trial in source.get_trials(deepcopy=False):
            if trial.number in self._finished or trial.state == TrialState.WAITING:
                continue
            if trial.state.is_finished():
                self._finish(trial)
            elif finished_only:
                continue
            else:  # an old trial that never ends must not bring back an old range
                self.ranges |= {
                    n: x for n, x in trial.distributions.items() if n not in self.ranges
                }
            self._sources[trial.number] = trial
            self._unsettled.add(trial.number)
            for key in trial.constraints.keys() - self._constraints.keys():
                self._constraints[key] = " ".join(["constraint", *re.findall(r"[\w.-]+", key)])
                if list(self._constraints.values()).count(self._constraints[key]) > 1:
                    self._constraints[key] += f" ({len(self._constraints)})"

    def propose(self, number: int, ranges: Ranges) -> dict[str, Any]:
        """Values for the active parameters of Optuna's trial `number`."""
        twin = self._twins[number] = self.study_over(ranges).ask()
        return {name: self._dimensions[name].theirs(value) for name, value in twin.params.items()}

    def study_over(self, ranges: Ranges) -> Study:
        """The study, up to date. It is built afresh whenever its definition changes."""
        self._learn_space(ranges)
        steps = self._steps if self._foretelling >= 0 else 0
        wanted = dict(ranges), self._conditions, len(self._constraints), steps
        earlier: dict[int, Trial] = {}
        if self._study is None or wanted != self._built_for:
            self._study, self._built_for = self._new_study(steps), wanted
            earlier, self._twins, self._unsettled = self._twins, {}, set(self._sources)
            if self._opens_at_centre(self._study):  # then its own first design can follow on
                self._twins[0] = self._study.ask()
        for number in sorted(self._unsettled):
            self._copy(self._study, self._sources[number], earlier.get(number))
            self._unsettled.remove(number)
        return self._study

    def _finish(self, trial: FrozenTrial) -> None:
        self._finished.add(trial.number)
        self.ranges |= trial.distributions
        self._steps = max(self._steps, max(trial.intermediate_values, default=-1) + 1)
        if trial.state == TrialState.COMPLETE:
            self._foretelling += 1 if _reports_its_goal(trial) else -1

    def _learn_space(self, ranges: Ranges) -> None:
        changed = ranges != {name: each.distribution for name, each in self._dimensions.items()}
        if changed:
            self._dimensions = {name: Dimension(each) for name, each in ranges.items()}
            self._branches = Branches(self._dimensions)
        for number in sorted(self._sources if changed else self._unsettled):
            trial = self._sources[number]
            used = self._used(trial)
            whole = trial.state == TrialState.COMPLETE or bool(trial.intermediate_values)
            self._branches.note(used, whole and number in self._finished)
            changed = changed or not self._was_expected(used, whole)
        if changed:
            self._conditions = self._branches.conditions()

    def _was_expected(self, used: Params, whole: bool) -> bool:
        if self._study is None:
            return False
        conditions = self._study.history.space.conditions
        active = {name for name in self._dimensions if conditions.is_active(name, used)}
        return active == used.keys() if whole else active >= used.keys()

    def _new_study(self, steps: int) -> FollowingStudy:
        goals: dict[str, Any] = {}
        for metric, direction in self.goals.items():
            goals.setdefault(direction, []).append(metric)
        return FollowingStudy(
            {
                name: replace(each.parameter, when=self._conditions.get(name))
                for name, each in self._dimensions.items()
            },
            guardrails=[f"{metric} <= 0" for metric in sorted(self._constraints.values())],
            method=self.method,
            seed=self.seed,
            steps=steps if steps and len(self.goals) == 1 else None,
            **goals,
        )

    def _opens_at_centre(self, study: Study) -> bool:
        if self._finished != {0} or self._sources[0].params.keys() != self._dimensions.keys():
            return False
        space = study.history.space
        return self._used(self._sources[0]) == space.decode([0.5] * space.dims)

    def _used(self, trial: FrozenTrial) -> Params:
        known = self._dimensions
        return {name: known[name].ours(x) for name, x in trial.params.items() if name in known}

    def _copy(self, study: FollowingStudy, trial: FrozenTrial, earlier: Trial | None) -> None:
        used, twin = self._used(trial), self._twins.get(trial.number)
        if twin and twin.params | used != twin.params:  # Optuna ran it with other values
            study.abandon(twin.id)
            twin, earlier = None, twin
        if twin is None:
            if not (used or earlier):
                return
            twin = self._twins[trial.number] = study.add(
                self._filled(study, used, trial.number, earlier)
            )
        if trial.state.is_finished():
            self._settle(study, twin.id, trial)

    def _filled(self, study: Study, used: Params, number: int, earlier: Trial | None) -> Params:
        space = study.history.space
        if all(name in used or not space.conditions.is_active(name, used) for name in space.axes):
            return used
        point = np.random.default_rng([self.seed, number]).random(space.dims).tolist()
        drawn = {n: axis.decode(point, space.columns[n].start) for n, axis in space.axes.items()}
        proposed = earlier.params if earlier else {}
        return {name: proposed.get(name, value) for name, value in drawn.items()} | used

    def _settle(self, study: FollowingStudy, twin: int, trial: FrozenTrial) -> None:
        reports = trial.intermediate_values if study.history.definition.steps else {}
        curve = {step + 1: value for step, value in reports.items()}  # Optuna counts from 0
        if trial.state == TrialState.COMPLETE:
            bounded = {self._constraints[key]: x for key, x in trial.constraints.items()}
            study.record_curve(twin, curve, None)
            study.tell(twin, dict(zip(self.goals, trial.values, strict=True)) | bounded)
        elif trial.state == TrialState.PRUNED and any(map(math.isfinite, curve.values())):
            study.record_curve(twin, curve, "pruned in Optuna")
        else:
            study.fail(twin, "failed in Optuna" if trial.state == TrialState.FAIL else "pruned")


def _reports_its_goal(trial: FrozenTrial) -> bool:
    """Whether a complete trial's result lies near its reports, which may be of another metric."""
    reports = [x for x in trial.intermediate_values.values() if math.isfinite(x)]
    if not reports:
        return False
    low, high = min(reports), max(reports)
    reach = max(high - low, 0.1 * abs(trial.values[0]))
    return bool(low - reach <= trial.values[0] <= high + reach)
