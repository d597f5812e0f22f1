"""Tune fusion weights against A/B metrics, and model hyperparameters, by ask and tell."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tuners.advice.finding import Finding
    from tuners.advice.frontier import Frontier
    from tuners.advice.prediction import Interval, Prediction
    from tuners.advice.progress import Proof
    from tuners.advice.verdict import Recommendation
    from tuners.core.history import Trial
    from tuners.core.readings import Rate, Round
    from tuners.errors import TunerError
    from tuners.space.parameters import Choice, Float, Int, Simplex
    from tuners.study import Study

__all__ = [
    "Choice",
    "Finding",
    "Float",
    "Frontier",
    "Int",
    "Interval",
    "Prediction",
    "Proof",
    "Rate",
    "Recommendation",
    "Round",
    "Simplex",
    "Study",
    "Trial",
    "TunerError",
]

# Loaded on first use, so that `tuners --help` does not wait for NumPy and SciPy.
_HOMES = (
    *("errors", "space.parameters", "core.readings", "core.history"),
    *("advice.prediction", "advice.verdict", "advice.frontier", "study"),
)
_PACKAGES = ("ab", "analysis", "benchmarks", "fusion", "integrations", "methods", "plots", "report")


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return import_module(f"tuners.{name}")
    if name in ("advice", "models"):  # the manual shows some of their modules, which a study loads
        import_module("tuners.study")
        return globals()[name]
    for home in _HOMES if name in __all__ else ():
        if hasattr(module := import_module(f"tuners.{home}"), name):
            return globals().setdefault(name, getattr(module, name))
    raise AttributeError(f"module 'tuners' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_PACKAGES]
