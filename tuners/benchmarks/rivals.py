"""Optuna's samplers as entrants in a comparison."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from tuners.benchmarks.functions import Function
from tuners.core.history import Trial
from tuners.core.readings import summarise
from tuners.errors import TunerError, missing_extra
from tuners.space import Params


@dataclass(frozen=True)
class Rival:
    """An Optuna sampler's class, or a `functools.partial` of one."""

    make: Callable[..., Any]

    @property
    def name(self) -> str:
        """That of the class, with the settings of a `functools.partial`."""
        made, settings = getattr(self.make, "func", self.make), getattr(self.make, "keywords", {})
        return " ".join([made.__name__, *(f"{key}={x}" for key, x in settings.items())])


def is_sampler(kind: object) -> bool:
    """Whether this is an Optuna sampler or its class. It needs no Optuna to say no."""
    return hasattr(getattr(kind, "func", kind), "sample_relative")


class RivalStudy:
    """An Optuna study on a test function, which is asked and told as ours are."""

    def __init__(self, rival: Rival, problem: Function, seed: int) -> None:
        try:
            import optuna
        except ImportError:
            raise missing_extra("Racing an Optuna sampler", "optuna") from None
        accepted = inspect.signature(getattr(rival.make, "func", rival.make)).parameters
        seeded = {"seed": seed} if "seed" in accepted else {}
        self._ranges: dict[str, Any] = {
            name: optuna.distributions.FloatDistribution(each.low, each.high)
            for name, each in problem.space.items()
        }
        self._asked: list[Any] = []
        with _running_optuna():
            self._study = optuna.create_study(sampler=rival.make(**seeded))

    def ask(self, count: int) -> list[Trial]:
        """Optuna's next trials."""
        with _running_optuna():
            self._asked += [self._study.ask(self._ranges) for _ in range(count)]
        return [Trial(trial.number + 1, trial.params) for trial in self._asked[-count:]]

    def tell(self, trial: int, result: dict[str, Any]) -> None:
        """Optuna takes no standard error, and a constraint holds at or below zero."""
        asked = self._asked[trial - 1]
        with _running_optuna():
            if "margin" in result:
                asked.set_constraint("margin", -result["margin"])
            self._study.tell(asked, summarise(result["value"])[0])

    def recommended(self) -> Params:
        """The trial that Optuna calls best; or the latest, while none is feasible."""
        try:
            return dict(self._study.best_params)
        except ValueError:
            return dict(self._asked[-1].params)


@contextmanager
def _running_optuna() -> Iterator[None]:
    """Without its line for every trial, and with a sampler's missing package as our error."""
    import optuna

    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(max(verbosity, optuna.logging.WARNING))
    try:
        yield
    except (ImportError, TypeError) as error:
        raise TunerError(f"The sampler cannot run: {error}") from error
    finally:
        optuna.logging.set_verbosity(verbosity)
