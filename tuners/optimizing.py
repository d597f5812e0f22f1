"""The loop behind `Study.optimize`."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import Executor
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from tuners.checking import finite, whole
from tuners.errors import TunerError
from tuners.space import Params

if TYPE_CHECKING:
    from tuners.study import Study

Objective: TypeAlias = Callable[[Params], Any]
Stop: TypeAlias = Literal["n_trials", "exhausted", "converged", "timeout"]

log = logging.getLogger("tuners")
HOPELESS = 10  # failures in a row, with no success ever, before the objective is taken as broken


def optimize(
    study: "Study",
    objective: Objective,
    n_trials: int,
    *,
    workers: int = 1,
    executor: Executor | None = None,
    timeout: float | None = None,
    patience: int | None = None,
) -> Stop:
    n_trials = whole(n_trials, "n_trials", 0)
    deadline = time.monotonic() + (float("inf") if timeout is None else finite(timeout, "timeout"))
    history = study.history
    if history.space.control and not history.readings(0, -1):
        study.tell("control", objective(history.space.copy(history.space.control)))
    succeeded = any(trial.state == "done" for trial in history.trials)
    for number in range(1, n_trials + 1):
        if study.exhausted:
            log.warning("Stopped early: all %d points have been tried.", history.space.size)
            return "exhausted"
        if time.monotonic() > deadline:
            return "timeout"
        trial = study.ask()
        try:
            result = objective(trial.params)
        except Exception as error:
            study.fail(trial.id, f"{type(error).__name__}: {error}")
            if not succeeded and number >= min(HOPELESS, n_trials):
                raise TunerError(f"Every trial failed, the last with {error!r}.") from error
        else:
            study.tell(trial.id, result)
            succeeded = True
    return "n_trials"
