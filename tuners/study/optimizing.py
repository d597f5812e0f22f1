"""The loops behind `Study.optimize`: one trial after another, or many at once."""

import inspect
import os
from contextlib import ExitStack, closing, suppress
from time import perf_counter
from typing import TYPE_CHECKING, Any

from tuners.checking import finite, whole
from tuners.core.history import CONTROL
from tuners.errors import TunerError
from tuners.parallel.jobs import Call, Failure, Objective, Outcome, Reporter, Work
from tuners.progress import showing
from tuners.study import asking
from tuners.study.running import Run, Stop

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from tuners.parallel.lines import Switchboard
    from tuners.parallel.pools import Pool

LONGEST_TIMEOUT = 1e9  # seconds; the clocks of locks overflow not far above

_runs: list[Run] = []  # under way in this process


def optimize(
    run: Run,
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
    if not run.left:
        return "n_trials"
    run.mention_orphans()
    with_trial = _takes_trial(objective)
    with ExitStack() as stack:
        stack.enter_context(showing(run.n_trials, lambda: (run.finished, run.failed)))
        stack.enter_context(run.interrupts)
        _runs.append(run)
        stack.callback(_runs.remove, run)
        if size == 1 and executor is None and timeout is None:
            stop = _one_by_one(run, objective, with_trial)
        else:
            from tuners.parallel.lines import open_switchboard
            from tuners.parallel.pools import open_pool

            pool, board = open_pool(objective, int(min(size, run.left)), timeout, executor), None
            stack.enter_context(closing(pool))
            if with_trial and run.journal.history.definition.steps:
                board = stack.enter_context(closing(open_switchboard(executor)))
            stop = _many_at_once(run, pool, board, with_trial)
    run.conclude(stop)
    return stop or "n_trials"


def stop_runs(study: object) -> None:
    """Let every `optimize` of this study start no more trials."""
    runs = [run for run in _runs if run.study is study]
    if not runs:
        raise TunerError(
            "This study is not being optimized in this process. Call stop from a callback."
        )
    for run in runs:
        run.stop()


def _takes_trial(objective: Objective) -> bool:
    """Whether it has a second argument that cannot be left out."""
    try:
        arguments = inspect.signature(objective).parameters.values()
    except (TypeError, ValueError):  # some built-in functions have no signature
        return False
    return sum(a.default is a.empty and a.kind <= a.POSITIONAL_OR_KEYWORD for a in arguments) > 1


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


def _one_by_one(run: Run, objective: Objective, with_trial: bool) -> Stop | None:
    """Population methods spend microseconds on a trial, so this loop does as little as it can."""
    interrupts, reports = run.interrupts, with_trial and run.journal.history.definition.steps

    def hear(report: Call) -> bool | str:
        interrupts.at_once = False  # a write that is cut short may keep its lock
        answer = run.hear(report)
        interrupts.at_once = True
        interrupts.check()
        return answer

    def call(trial_id: int) -> Outcome:
        history, trial = run.journal.history, run.trial(trial_id) if with_trial else None
        params = trial.params if trial else history.space.copy(history.params(trial_id))
        if trial and reports:
            trial.reporter = Reporter(trial.attrs, hear)
        start = perf_counter()
        interrupts.at_once = True
        try:
            interrupts.check()
            result = objective(params, trial) if trial else objective(params)
        except Exception as error:
            result = Failure.of(error)
        interrupts.check()  # scikit-learn's networks swallow Ctrl-C, and return half trained
        interrupts.at_once = False
        return Outcome(result, perf_counter() - start, trial.attrs if trial else {})

    try:
        if run.lacks_control():
            run.record_control(call(CONTROL).result)
        while run.left and not (interrupts.caught or (run.failed and run.hopeless)):
            if run.may_stop and (stop := run.reason_to_stop()):
                return stop
            trial_id = run.ask(1).start
            run.record({trial_id: call(trial_id)})
            if run.callbacks:
                run.call_back(trial_id)
    finally:
        run.clear_up()
    return None


def _many_at_once(
    run: Run, pool: "Pool", board: "Switchboard | None", with_trial: bool
) -> Stop | None:
    def work(trial_id: int) -> Work:
        trial = run.trial(trial_id)
        return Work(trial.params, trial if with_trial else None, board.line if board else None)

    interrupts = run.interrupts
    try:
        if run.lacks_control():
            interrupts.at_once = True
            outcome = pool.run_alone(CONTROL, work(CONTROL))
            interrupts.at_once = False
            run.record_control(outcome.result)
        while True:
            stop = run.reason_to_stop() if run.left and run.may_stop else None
            # Failures come back first, so the trials in flight may yet lift either objection.
            wants_more = run.left and not stop and not run.hopeless
            if not (wants_more or run.unsettled):
                return stop
            if wants_more and pool.free:
                for trial_id in run.ask(int(max(1, min(run.left, pool.free, run.room())))):
                    pool.start(trial_id, work(trial_id))
            interrupts.check()
            pool.collect(bell=board.bell if board else None)
            interrupts.check()  # a signal to the whole group may be what ended a worker
            if board:
                board.answer(run.hear)
            if outcomes := pool.outcomes.copy():
                run.record(outcomes)
                pool.outcomes.clear()
                for trial_id in outcomes if run.callbacks else ():
                    run.call_back(trial_id)
    finally:
        interrupts.clearing_up()
        with suppress(TunerError):  # results that came in during an interrupted ask are kept
            if late := {i: each for i, each in pool.results().items() if i in run.unsettled}:
                run.record(late)
        run.clear_up()
