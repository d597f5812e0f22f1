"""One call of `Study.optimize`: what it has recorded, and whether it should go on."""

import logging
import math
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from tuners.checking import finite, whole
from tuners.core.events import Event
from tuners.core.history import CONTROL, NO_ROUND, History, Trial
from tuners.errors import TunerError
from tuners.methods import Method
from tuners.models.results import best_row
from tuners.parallel.interrupts import Interrupts
from tuners.parallel.jobs import Call, Failure, Outcome
from tuners.storage.journal import Journal
from tuners.study import asking, reporting, telling
from tuners.study.handouts import ask_ids, copied
from tuners.study.outcomes import ending

if TYPE_CHECKING:
    from tuners.study import Study

Stop: TypeAlias = Literal[
    "n_trials", "max_seconds", "stopped", "exhausted", "converged", "patience"
]
Callback: TypeAlias = Callable[["Study", Trial], object]

HOPELESS = 10  # failures before a run's first success, at which the objective is taken as broken
MOST_LOGGED = 10  # failures; the study keeps the reasons of all

log = logging.getLogger("tuners")


class Run:
    """`unsettled` has the trials that it asked for and has yet to record."""

    def __init__(
        self,
        study: "Study",
        journal: Journal,
        n_trials: int | None,
        max_seconds: float | None,
        patience: int | None,
        until_converged: bool,
        callbacks: Iterable[Callback] | None,
    ) -> None:
        self.study, self.journal, self.interrupts = study, journal, Interrupts()
        self.n_trials = None if n_trials is None else whole(n_trials, "n_trials", 0)
        self.left = math.inf if self.n_trials is None else self.n_trials
        seconds = math.inf if max_seconds is None else finite(max_seconds, "max_seconds", 0)
        self.deadline = time.monotonic() + seconds
        self.patience = math.inf if patience is None else whole(patience, "patience", 1)
        self.callbacks = _functions(callbacks)
        self.converged: Callable[[Any], bool] | None = None
        if until_converged:
            self.converged = getattr(study.method, "converged", None)
            if not self.converged:
                name = type(study.method).__name__
                log.warning("%s has no test of convergence; patience= stops any method.", name)
        history = study.history
        limited = seconds < math.inf or history.space.size < math.inf
        self.may_stop = bool(patience or self.converged or limited)
        if n_trials is None and max_seconds is None and not (patience or self.callbacks):
            raise TunerError("Say when the run ends, with n_trials or max_seconds.")
        self.finished = self.failed = 0
        self.unsettled: set[int] = set()
        self._stopped = False
        self._first_row = len(history.observations)
        self._review_at = self.patience
        self._last_failure = Failure("")

    @property
    def hopeless(self) -> bool:
        return self.failed == self.finished >= HOPELESS

    def stop(self) -> None:
        self._stopped = self.may_stop = True

    def mention_orphans(self) -> None:
        if pending := list(self.journal.history.pending.values()):
            ids = ", ".join(str(trial.id) for trial in pending[:10]) + ", ..." * (len(pending) > 10)
            age = timedelta(seconds=round(max(0, time.time() - pending[0].asked_at)))
            log.warning(
                "Still pending from before this run: trial %s (the oldest for %s). Unless another "
                "worker is at them, they are orphans: tell or abandon them.",
                *(ids, age),
            )

    def lacks_control(self) -> bool:
        history = self.study.history
        return bool(history.space.control) and not history.readings(CONTROL, NO_ROUND)

    def record_control(self, result: Any) -> None:
        if isinstance(result, Failure):
            result.throw("Trials are compared with the control, but the objective failed on it")
        self.study.tell("control", result)

    def ask(self, count: int) -> range:
        journal = self.journal
        if self.n_trials:
            journal.history.remaining = int(self.left)
        ids = ask_ids(journal, self._method, count)
        self.unsettled.update(ids)
        self.left -= count
        return ids

    def trial(self, trial_id: int) -> Trial:
        """A copy for the objective or a callback."""
        history = self.journal.history
        return copied(history, history.trial(trial_id) if trial_id else _control(history))

    def hear(self, call: Call) -> bool | str:
        """Record a report. The answer is whether to go on, or why the report is refused."""

        def events(history: History) -> list[Event]:
            # A trial that Dask starts again comes through its first steps a second time.
            last = reporting.last_step(history.trial(call.trial))
            again = type(call.step) is int and call.previous < call.step <= last
            news = [] if again else reporting.report(history, call.trial, call.value, call.step)
            return news + (telling.annotate(history, call.trial, call.attrs) if call.attrs else [])

        try:
            self.journal.commit(events, reporting.is_midway(self.journal.history, call.step))
        except TunerError as error:
            return str(error)
        return reporting.goes_on(self.journal.history, call.trial)

    def record(self, outcomes: Mapping[int, Outcome]) -> None:
        """Store outcomes, with one wait for the disk. Storage that failed gets a second try."""

        def events(history: History) -> list[Event]:
            return [e for i, outcome in outcomes.items() for e in ending(history, i, outcome)]

        try:
            self.journal.commit(events)
        except TunerError:
            try:
                self.journal.commit(events)
            except TunerError as error:
                lost = ", ".join(f"trial {i} gave {each.result!r}" for i, each in outcomes.items())
                raise TunerError(f"{error} Not stored: {lost}.") from None
        for trial_id, outcome in outcomes.items():
            self.unsettled.discard(trial_id)
            self.finished += 1
            trial = self.journal.history.trials[trial_id - 1]
            if trial.state == "failed":
                self._count(trial, outcome.result)

    def call_back(self, trial_id: int) -> None:
        trial = self.trial(trial_id)
        for callback in self.callbacks:
            callback(self.study, trial)
        if trial.attrs != self.journal.history.trial(trial_id).attrs:
            self.study.annotate(trial_id, trial.attrs)

    def clear_up(self) -> None:
        """On the way out, where a storage error must not hide the error that ended the run."""
        self.interrupts.clearing_up()
        self.journal.history.remaining = None

        def events(history: History) -> list[Event]:
            ids = sorted(self.unsettled & history.pending.keys())
            return [event for trial_id in ids for event in telling.abandon(history, trial_id)]

        if self.unsettled:
            with suppress(TunerError):
                self.journal.commit(events)

    def room(self) -> float:
        """How many more trials could teach something."""
        history = self.study.history
        return max(len(history.queue), asking.untried(history, self.study.method))

    def reason_to_stop(self) -> Stop | None:
        if self._stopped:
            return "stopped"
        if time.monotonic() >= self.deadline:
            return "max_seconds"
        if self.journal.history.space.size < math.inf and self.room() <= 0:
            return "exhausted"
        if self.converged and (memo := self.study.history.memo) and self.converged(memo):
            return "converged"
        if self.finished >= self._review_at:
            # Finding the best reads every row, so look only when patience could have run out.
            history = self.study.history
            best = best_row(history) or 0
            stale = len(history.observations) - max(best + 1, self._first_row)
            if stale >= self.patience:
                return "patience"
            self._review_at = self.finished + self.patience - stale
        return None

    def conclude(self, stop: Stop | None) -> None:
        history = self.study.history
        worked = (trial.state in ("done", "stopped") for trial in history.trials)
        if self.hopeless or (self.failed and not any(worked)):
            self._last_failure.throw(
                f"All {self.failed} trials failed; mend the objective, and abandon them so that "
                "the search does not avoid their parameters"
            )
        if stop == "exhausted":
            log.warning("Stopped early: all %d points have been tried.", history.space.size)
        elif stop:
            log.info("Stopped early after %d trials: %s.", self.finished, stop)

    def _method(self) -> Method:
        return self.study.method

    def _count(self, trial: Trial, result: Any) -> None:
        self.failed += 1
        self._last_failure = result if type(result) is Failure else Failure(str(trial.note))
        if self.failed <= MOST_LOGGED:
            more = " (see study.trials for further failures)" * (self.failed == MOST_LOGGED)
            log.warning("Trial %d failed: %s%s", trial.id, self._last_failure.reason, more)


def _control(history: History) -> Trial:
    return Trial(CONTROL, history.params(CONTROL), role="control")


def _functions(callbacks: Any) -> list[Callback]:
    listed = list(callbacks) if isinstance(callbacks, Iterable) else [callbacks]
    if callbacks is not None and not all(map(callable, listed)):
        raise TunerError(f"callbacks must be functions of (study, trial), not {callbacks!r}.")
    return [] if callbacks is None else listed
