"""Our search inside other libraries: `sklearn.SearchCV` and `optuna.Sampler`."""

from importlib import import_module
from types import ModuleType


def __getattr__(name: str) -> ModuleType:
    """Each is loaded on first use, since it imports its library."""
    if name in ("optuna", "sklearn"):
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
