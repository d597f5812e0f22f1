"""The loops behind `Study.optimize`: one trial after another, or many at once."""

import logging
import math
import os
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from tuners.checking import finite, whole
from tuners.core.history import CONTROL, NO_ROUND
from tuners.errors import TunerError
from tuners.models.results import best_row
from tuners.parallel.jobs import Failure, Objective
from tuners.progress import showing
from tuners.space import Params
from tuners.study import asking, telling

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from tuners.parallel.pools import Pool
    from tuners.study import Study

Stop: TypeAlias = Literal["n_trials", "exhausted", "converged", "patience"]

HOPELESS = 10  # failures before a run's first success, at which the objective is taken as broken
MOST_LOGGED = 10  # failures; the study keeps the reasons of all
LONGEST_TIMEOUT = 1e9  # seconds; the clocks of locks overflow not far above

log = logging.getLogger("tuners")


def optimize(
    run: "Run",
    objective: Objective,
    workers: int | None,
    executor: "Executor | None",
    timeout: float | None,
) -> Stop:
    if not callable(objective):
        raise TunerError(f"objective must be a function of the parameters, not {objective!r}.")
    size = whole(
        _places(executor) if workers is None else workers, "workers", 1, asking.MOST_AT_ONCE
    )
    if timeout is not None:
        timeout = finite(timeout, "timeout", 1e-3, LONGEST_TIMEOUT)
    if not run.n_trials:
        return "n_trials"
    with showing(run.n_trials, lambda: (run.finished, run.failed)):
        if size == 1 and executor is None and timeout is None:
            stop = _one_by_one(run, objective)
        else:
            from tuners.parallel.pools import open_pool

            with closing(open_pool(objective, min(size, run.n_trials), timeout, executor)) as pool:
                stop = _many_at_once(run, pool)
    run.conclude(stop)
    return stop or "n_trials"


def _places(executor: Any) -> int:
    """How many trials an executor runs at once, or if it does not say, one for each core."""
    if executor is None:
        return 1
    if hasattr(executor, "nthreads"):  # a Dask client
        from tuners.parallel.pools import require_open

        require_open(executor)
        places = sum(executor.nthreads().values())
    else:
        places = getattr(executor, "_max_workers", 0)
    return min(places or os.cpu_count() or 1, asking.MOST_AT_ONCE)


class Run:
    """What one call of `optimize` has recorded, and whether it should go on."""

    def __init__(
        self, study: "Study", n_trials: int, patience: int | None, until_converged: bool
    ) -> None:
        self.study, self.n_trials = study, whole(n_trials, "n_trials", 0)
        self.finished = self.failed = 0
        self.patience = math.inf if patience is None else whole(patience, "patience", 1)
        self.converged: Callable[[Any], bool] | None = None
        if until_converged:
            self.converged = getattr(study.method, "converged", None)
            if not self.converged:
                name = type(study.method).__name__
                log.warning("%s has no test of convergence; patience= stops any method.", name)
        history = study.history
        self.may_stop = bool(patience or self.converged or history.space.size < math.inf)
        self._first_row = len(history.observations)
        self._review_at = self.patience
        self._last_failure = Failure("")

    @property
    def hopeless(self) -> bool:
        return self.failed == self.finished >= HOPELESS

    def unread_control(self) -> Params | None:
        history = self.study.history
        if history.space.control and not history.readings(CONTROL, NO_ROUND):
            return history.space.copy(history.space.control)
        return None

    def record_control(self, outcome: Any) -> None:
        if isinstance(outcome, Failure):
            outcome.throw("Trials are compared with the control, but the objective failed on it")
        self.study.tell("control", outcome)

    def record(self, trial_id: int, outcome: Any) -> None:
        """Store a result or a `Failure`."""
        study = self.study
        try:
            if type(outcome) is Failure:
                study.fail(trial_id, outcome.reason)
            else:
                study.tell(trial_id, outcome)
        except TunerError:
            outcome = self._record_again(trial_id, outcome)
        self.finished += 1
        trial = study.history.trials[trial_id - 1]
        if trial.state == "failed":  # as it also is after a NaN
            self._count(trial_id, outcome if type(outcome) is Failure else Failure(str(trial.note)))

    def abandon(self, trial_ids: Iterable[int]) -> None:
        """On the way out, where a storage error must not hide the error that ended the run."""
        with suppress(TunerError):
            for trial_id in trial_ids:
                if trial_id in self.study.history.pending:
                    self.study.abandon(trial_id)

    def reason_to_stop(self) -> Stop | None:
        if self.study.exhausted:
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
        if self.hopeless or (self.failed and all(t.state != "done" for t in history.trials)):
            self._last_failure.throw(f"All {self.failed} trials failed; mend the objective")
        if stop == "exhausted":
            log.warning("Stopped early: all %d points have been tried.", history.space.size)
        elif stop:
            log.info("Stopped early after %d trials: %s.", self.finished, stop)

    def _record_again(self, trial_id: int, outcome: Any) -> Any:
        """A result that cannot be read fails its trial. Storage that failed gets a second try."""
        try:
            history = self.study.history
            try:
                if type(outcome) is not Failure:
                    telling.tell(history, trial_id, outcome, replace=False)
            except TunerError as error:
                outcome = Failure(str(error))
            if type(outcome) is not Failure:
                self.study.tell(trial_id, outcome)
            elif history.trial(trial_id).state != "done":  # someone else may have told it
                self.study.fail(trial_id, outcome.reason)
        except TunerError as error:
            raise TunerError(f"{error} Not stored: trial {trial_id} gave {outcome!r}.") from None
        return outcome

    def _count(self, trial_id: int, failure: Failure) -> None:
        self.failed += 1
        self._last_failure = failure
        if self.failed <= MOST_LOGGED:
            more = " (see study.trials for further failures)" * (self.failed == MOST_LOGGED)
            log.warning("Trial %d failed: %s%s", trial_id, failure.reason, more)


def _one_by_one(run: Run, objective: Objective) -> Stop | None:
    """Population methods spend microseconds on a trial, so this loop does as little as it can."""
    if control := run.unread_control():
        run.record_control(objective(control))
    ask, record, may_stop, trial = run.study.ask, run.record, run.may_stop, None
    try:
        for _ in range(run.n_trials):
            if may_stop and (stop := run.reason_to_stop()):
                return stop
            trial = ask()
            try:
                outcome = objective(trial.params)
            except Exception as error:
                outcome = Failure.of(error)
            record(trial.id, outcome)
            if run.failed and run.hopeless:
                break
    except (KeyboardInterrupt, SystemExit):
        run.abandon([trial.id] if trial else [])
        raise
    return None


def _many_at_once(run: Run, pool: "Pool") -> Stop | None:
    study, left = run.study, run.n_trials
    if control := run.unread_control():
        run.record_control(pool.run_alone(CONTROL, control))
    unsettled: set[int] = set()
    try:
        while True:
            stop = run.reason_to_stop() if left and run.may_stop else None
            # Failures come back first, so the trials in flight may yet lift either objection.
            wants_more = left and not stop and not run.hopeless
            if not (wants_more or unsettled):
                return stop
            if wants_more and pool.free:
                untried = asking.untried(study.history, study.method)
                trials = study.ask(int(max(1, min(left, pool.free, untried))))
                left -= len(trials)
                unsettled.update(trial.id for trial in trials)
                for trial in trials:
                    pool.start(trial.id, trial.params)
            pool.collect()
            if len(pool.outcomes) > 1:
                with suppress(TunerError):  # one wait for the disk; `record` deals with any refusal
                    study.tell_many(pool.results())
            for trial_id in list(pool.outcomes):
                run.record(trial_id, pool.outcomes[trial_id])
                del pool.outcomes[trial_id]
                unsettled.remove(trial_id)
    finally:
        with suppress(TunerError):  # results that came in during an interrupted ask are kept
            for trial_id, result in pool.results().items():
                run.record(trial_id, result)
        run.abandon(sorted(unsettled))
