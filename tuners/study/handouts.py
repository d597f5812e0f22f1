"""Handing out trials: the ask, the copies that users hold, and what comes back through them."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import partial
from typing import Any

from tuners.core.events import Abandon, Ask, Event
from tuners.core.history import History, Trial
from tuners.errors import TunerError
from tuners.methods import Method
from tuners.storage.journal import Decide, Journal
from tuners.study import asking, queueing, reporting, telling

ASK_ATTEMPTS = 2  # then an outdated proposal is mended, so that a slow ask cannot starve


def ask_ids(
    journal: Journal,
    method: Callable[[], Method],
    count: int,
    label: str | None = None,
    split: object = None,
) -> range:
    """Record an ask, unless its label is known. `method` gives that of the latest definition."""
    with journal.lock:
        for attempts_left in range(ASK_ATTEMPTS - 1, -1, -1):
            history = journal.refresh()
            label = label and history.spelling(label, "ask")
            if label in history.ask_labels:
                break
            # Proposed outside the write lock, so that no tell waits for a model.
            proposal = asking.Proposal(history, method(), count, label, split)
            decide = proposal.commit if attempts_left else proposal.insist
            try:
                journal.commit(partial(_served, decide) if history.queue else decide)
            except KeyboardInterrupt:
                if proposal.ids and label is None:  # without a label, nobody could ask for them
                    journal.commit(partial(_unclaimed, proposal))
                raise
            if proposal.ids:
                return proposal.ids
        else:
            return ask_ids(journal, method, count, label, split)  # the definition changed meanwhile
        ids = history.ask_labels[label or ""]
        if len(ids) != count:
            raise TunerError(
                f"The label {label!r} already has {len(ids)} trials, not {count}. "
                f"Ask for {len(ids)} to see them again, or use a new label for more."
            )
        return ids


def _served(decide: Decide, history: History) -> Sequence[Event]:
    """The queue is taken from under the write lock, so that no entry is run twice."""
    events = decide(history)
    for event in events if history.queue else ():
        if isinstance(event, Ask):
            queueing.serve(history, event)
    return events


def _unclaimed(proposal: asking.Proposal, history: History) -> list[Event]:
    """Abandon the trials of an interrupted ask, if it was stored."""
    trials = (history.pending.get(trial_id) for trial_id in proposal.ids)
    return [Abandon(trial.id) for trial in trials if trial and trial.asked_at == proposal.event.at]


def copied(history: History, trial: Trial) -> Trial:
    """A copy that shares nothing with the history."""
    return Trial(
        trial.id,
        history.space.copy(trial.params),
        trial.state,
        trial.label,
        trial.asked_at,
        trial.note,
        trial.readings.copy(),
        trial.bucket,
        trial.role,
        deepcopy(trial.attrs) if trial.attrs else {},
        trial.seconds,
        trial.curve.copy(),
    )


class Handouts:
    """Stores what a user puts in a pending trial's `attrs`, with the next write about it."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._attrs: dict[int, dict[str, Any]] = {}

    def hand_out(self, trial_id: int) -> Trial:
        with self._journal.lock:
            history = self._journal.history
            trial = copied(history, history.trial(trial_id))
        if trial.state == "pending":
            trial.attrs = self._attrs.setdefault(trial_id, trial.attrs)
        if history.definition.steps:
            trial.reporter = self.report
        return trial

    def commit(self, decide: Decide, light: bool = False) -> None:
        """`Journal.commit`, with the new attrs of the trials that the events are about."""
        ids: set[int] = set()

        def with_attrs(history: History) -> Sequence[Event]:
            events = list(decide(history))
            ids.update(getattr(event, "trial", 0) for event in events)
            for trial_id in ids:
                if attrs := self._attrs.get(trial_id):
                    events += telling.annotate(history, trial_id, attrs)
            return events

        self._journal.commit(with_attrs, light)
        for trial_id in ids:
            if trial_id not in self._journal.history.pending:
                self._attrs.pop(trial_id, None)

    def report(self, trial: int, value: Any, step: int | None) -> bool:
        with self._journal.lock:
            light = reporting.is_midway(self._journal.history, step)
            self.commit(lambda history: reporting.report(history, trial, value, step), light)
            return reporting.goes_on(self._journal.history, trial)
