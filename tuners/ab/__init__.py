"""A/B results as platforms export them, and checks on what they say."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tuners.advice.checks import check
from tuners.advice.finding import Finding

if TYPE_CHECKING:
    from tuners.ab.telling import Told, tell_table
    from tuners.study import Study

__all__ = ["Finding", "Told", "findings", "tell_table"]


def findings(study: "Study") -> list[Finding]:
    """What is wrong with the rounds told so far, the most urgent first.

    Args:
        study: The study.
    """
    return check(study.history)


def __getattr__(name: str) -> Any:
    """Reading tables takes Arrow, which `tuners status` should not wait for."""
    if name in __all__:
        return getattr(import_module("tuners.ab.telling"), name)
    raise AttributeError(f"module 'tuners.ab' has no attribute {name!r}")
