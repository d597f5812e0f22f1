"""A/B results as platforms export them, and checks on what they say."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tuners.ab.checks import Finding, findings

if TYPE_CHECKING:
    from tuners.ab.telling import Told, tell_table

__all__ = ["Finding", "Told", "findings", "tell_table"]


def __getattr__(name: str) -> Any:
    """Reading tables takes Arrow, which `tuners status` should not wait for."""
    if name in __all__:
        return getattr(import_module("tuners.ab.telling"), name)
    raise AttributeError(f"module 'tuners.ab' has no attribute {name!r}")
