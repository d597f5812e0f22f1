"""The ways that scikit-learn, SciPy and scikit-optimize write a range, as our parameters."""

from collections.abc import Callable, Sequence
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from tuners.errors import TunerError
from tuners.integrations.labels import Labels
from tuners.space.parameters import Float, Int, Parameter

TAIL = 0.001  # the probability left out at each end of a distribution that is searched by quantile
PRIORS = ("uniform", "log-uniform")


class Range(NamedTuple):
    parameter: Parameter
    value: Callable[[Any], Any] = lambda proposed: proposed  # what the estimator is given
    meaning: Any = None  # what `value` depends on, by which two ranges are told apart


def to_range(name: str, given: Any, *, parent: bool = False) -> Range:
    """The list of a `parent`, whose values a `when` names, is never searched by rank."""
    try:
        if parent and isinstance(given, list | np.ndarray):
            return _unordered(list(given))
        return _to_range(given)
    except TunerError as error:
        raise TunerError(f"Parameter {name!r}: {error}") from None


def _to_range(given: Any) -> Range:
    if isinstance(given, Parameter):
        return Range(given)
    if hasattr(given, "ppf"):
        return _from_scipy(given)
    if hasattr(given, "categories"):  # scikit-optimize's Categorical
        return _from_values(given.categories)
    if hasattr(given, "prior"):  # its Real and Integer
        kind = Int if type(given).__name__ == "Integer" else Float
        return Range(kind(given.low, given.high, log=given.prior == "log-uniform"))
    if _is_bounds(given):
        kind = Int if all(isinstance(end, Integral) for end in given[:2]) else Float
        return Range(kind(given[0], given[1], log="log-uniform" in given))
    if isinstance(given, range) and given:
        ends = given[0], given[-1]
        return Range(Int(min(ends), max(ends), step=abs(given.step)))
    if isinstance(given, list | tuple | np.ndarray) and np.iterable(given):
        return _from_values(list(given))
    raise TunerError(
        f"cannot search {given!r}. Give a list of values, a SciPy distribution such as "
        "loguniform(1e-3, 1), or Float, Int or Choice."
    )


def _from_scipy(distribution: Any) -> Range:
    from scipy.stats import rv_discrete

    family = getattr(distribution, "dist", distribution)  # a frozen one keeps its family there
    name = getattr(family, "name", "")
    try:
        low, high = distribution.support()
    except TypeError:
        raise TunerError(f"give the distribution its arguments, as in {name}(1, 10).") from None
    if name == "randint":
        return Range(Int(low, high))
    if name == "uniform":
        return Range(Float(low, high))
    # A log-uniform that is shifted by loc= is no longer even on a log scale.
    if name in ("loguniform", "reciprocal") and np.isclose(
        distribution.median() ** 2, low * high, atol=0
    ):
        return Range(Float(low, high, log=True))
    kind = int if isinstance(family, rv_discrete) else float
    deciles = distribution.ppf(np.arange(1, 10) / 10).tolist()
    return Range(Float(TAIL, 1 - TAIL), lambda quantile: kind(distribution.ppf(quantile)), deciles)


def _from_values(values: Sequence[Any]) -> Range:
    """Numbers are searched by rank, so that a result also says something of its neighbours."""
    kinds = {isinstance(value, Integral) for value in values}  # to estimators 1 is not 1.0
    if len(values) > 2 and len(kinds) == 1 and all(map(_is_number, values)):
        ranked = sorted(set(values))
        return Range(Int(0, len(ranked) - 1), ranked.__getitem__, ranked)
    return _unordered(values)


def _unordered(values: Sequence[Any]) -> Range:
    labels = Labels(values)
    return Range(labels.choice, labels.value, labels.values)


def _is_bounds(given: Any) -> bool:
    """(low, high) or (low, high, prior), as scikit-optimize reads a tuple."""
    if not (isinstance(given, tuple) and len(given) in (2, 3) and all(map(_is_number, given[:2]))):
        return False
    return given[0] < given[1] and all(isinstance(p, str) and p in PRIORS for p in given[2:])


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and not np.isnan(float(value))
