"""Search methods: each a frozen dataclass of settings with one function, `propose`.

    study = Study(space, maximize="watch_time", method=Thompson(sampler="langevin"))

Anything with a `propose` like `Method`'s will do in their place.
"""

from collections.abc import Mapping
from dataclasses import asdict, fields, is_dataclass
from typing import Any

from tuners.checking import only_keys
from tuners.errors import TunerError, unknown
from tuners.methods.auto import Auto
from tuners.methods.bandit import Bandit
from tuners.methods.cem import CEM
from tuners.methods.ei import EI
from tuners.methods.ga import GA
from tuners.methods.grid import Grid
from tuners.methods.ids import IDS
from tuners.methods.protocol import Method
from tuners.methods.pso import PSO
from tuners.methods.random import Random
from tuners.methods.thompson import Thompson
from tuners.methods.ucb import UCB

METHODS: dict[str, Any] = {
    "auto": Auto,
    "thompson": Thompson,
    "ei": EI,
    "ucb": UCB,
    "ids": IDS,
    "cem": CEM,
    "ga": GA,
    "pso": PSO,
    "bandit": Bandit,
    "random": Random,
    "grid": Grid,
}

__all__ = [
    "CEM",
    "EI",
    "GA",
    "IDS",
    "METHODS",
    "PSO",
    "UCB",
    "Auto",
    "Bandit",
    "Grid",
    "Method",
    "Random",
    "Thompson",
]


def resolve(method: object) -> Method:
    """From a name, a mapping of `name` and settings, or a method itself."""
    if isinstance(method, type):
        raise TunerError(f"method must be an instance: write {method.__name__}().")
    if callable(getattr(method, "propose", None)):
        return method  # type: ignore[return-value]
    settings = dict(method) if isinstance(method, Mapping) else {"name": method}
    name = str(settings.pop("name", "auto")).strip().lower()
    if name not in METHODS:
        raise unknown("method", name, METHODS)
    only_keys(settings, [field.name for field in fields(METHODS[name])], f"setting of {name}")
    return METHODS[name](**settings)  # type: ignore[no-any-return]


def describe(method: Method) -> dict[str, Any]:
    """What a study stores of its method. A user's own is stored by name and never imported."""
    for name, kind in METHODS.items():
        if type(method) is kind and is_dataclass(method):
            return {"name": name, **asdict(method)}
    return {"name": type(method).__name__, "own": True}
