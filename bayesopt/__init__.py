"""The mathematics of Bayesian optimisation, on arrays: no names, trials or files.

Everything here maximises, and points live in or near the unit cube. Symbols and shapes:

    n  observations      points   (n, d)    K  prior covariance of the observations, (n, n)
    m  query points      queries  (m, d)    L  its lower Cholesky factor
    d  inputs            values   (n,)      y  the observed values
    f  the function that is sought          r  y less the prior mean
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bayesopt.acquisition import (
        Constraint,
        Problem,
        expected_improvement,
        upper_confidence_bound,
    )
    from bayesopt.acquisition.information import directed_batch
    from bayesopt.acquisition.thompson import thompson_batch
    from bayesopt.fitting import fit
    from bayesopt.gp import GP, Data, Prior
    from bayesopt.maximize import maximize_batch
    from bayesopt.region import Region

__all__ = [
    "GP",
    "Constraint",
    "Data",
    "Prior",
    "Problem",
    "Region",
    "directed_batch",
    "expected_improvement",
    "fit",
    "maximize_batch",
    "thompson_batch",
    "upper_confidence_bound",
]

# Loaded on first use, so that whoever needs only `bayesopt.arrays` does not wait for SciPy.
_HOMES = (
    *("gp", "region", "fitting", "acquisition", "maximize"),
    *("acquisition.thompson", "acquisition.information"),
)


def __getattr__(name: str) -> Any:
    for home in _HOMES if name in __all__ else ():
        if hasattr(module := import_module(f"bayesopt.{home}"), name):
            return getattr(module, name)
    raise AttributeError(f"module 'bayesopt' has no attribute {name!r}")
