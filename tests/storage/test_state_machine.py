"""Any order of calls, through any of several handles, against a list of (state, result)."""

import uuid

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    Bundle,
    RuleBasedStateMachine,
    invariant,
    multiple,
    rule,
    run_state_machine_as_test,
)

from tuners import Float, Study, TunerError

HANDLES = st.integers(0, 1)


class Campaign(RuleBasedStateMachine):
    ids = Bundle("ids")

    def __init__(self, path):
        super().__init__()
        self.place = {"path": path, "name": uuid.uuid4().hex}
        study = Study({"x": Float(0, 1)}, minimize="loss", method="random", **self.place)
        self.handles = [study, Study.open(**self.place)]
        self.model, self.params, self.labels, self.events = {}, {}, {}, []
        self.last = 0

    def study(self, handle):
        self.last = handle
        return self.handles[handle]

    def expect(self, allowed, call, trial, then):
        if allowed:
            call()
            self.model[trial] = then
        else:
            with pytest.raises(TunerError):
                call()

    @rule(target=ids, handle=HANDLES, label=st.sampled_from([None, "monday"]))
    def ask(self, handle, label):
        trials = self.study(handle).ask(2, label=label)
        expected = self.labels.get(label, [len(self.model) + 1, len(self.model) + 2])
        assert [trial.id for trial in trials] == expected
        if label:
            self.labels[label] = expected
        for trial in trials:
            self.model.setdefault(trial.id, ("pending", None))
            assert self.params.setdefault(trial.id, trial.params) == trial.params
        return multiple(*expected)

    @rule(handle=HANDLES, trial=ids, loss=st.sampled_from([0.1, -2.0]), correct=st.booleans())
    def tell(self, handle, trial, loss, correct):
        state, known = self.model[trial]
        allowed = correct or state in ("pending", "abandoned") or (state, known) == ("done", loss)
        study = self.study(handle)
        self.expect(
            allowed, lambda: study.tell(trial, loss, replace=correct), trial, ("done", loss)
        )

    @rule(handle=HANDLES, trial=ids, correct=st.booleans())
    def fail(self, handle, trial, correct):
        allowed, study = correct or self.model[trial][0] != "done", self.study(handle)
        self.expect(allowed, lambda: study.fail(trial, replace=correct), trial, ("failed", None))

    @rule(handle=HANDLES, trial=ids)
    def abandon(self, handle, trial):
        allowed, study = self.model[trial][0] != "done", self.study(handle)
        self.expect(allowed, lambda: study.abandon(trial), trial, ("abandoned", None))

    @rule(handle=HANDLES)
    def reopen(self, handle):
        self.handles[handle], self.last = Study.open(**self.place), handle

    @invariant()
    def agrees_with_the_model(self):
        study = self.handles[self.last]  # the other is left to fall behind
        trials = study.trials
        results = {t.id: t.readings["loss"] for t in trials if t.state == "done"}
        assert {t.id: (t.state, results.get(t.id)) for t in trials} == self.model
        assert {t.id: t.params for t in trials} == self.params
        best = study.best_trial
        assert (best and best.readings["loss"]) == min(results.values(), default=None)

    @invariant()
    def the_journal_only_grows(self):
        events = self.handles[self.last].events
        assert events[: len(self.events)] == self.events
        self.events = events


def test_a_study_behaves_like_the_plain_model(place):
    examples = 15 if isinstance(place["path"], str) else 30
    limits = settings(
        max_examples=examples, stateful_step_count=25, derandomize=True, deadline=None
    )
    run_state_machine_as_test(lambda: Campaign(place["path"]), settings=limits)
