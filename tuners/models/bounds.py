"""Guardrail readings that a smooth model would put on the wrong side of their bound."""

import numpy as np

from bayesopt.arrays import Array
from tuners.core.history import CONTROL, Column, Table
from tuners.models.scaling import WILD, typical_size


def eased_bound(table: Table, column: Column, bound: float, sign: int) -> float:
    """Exact readings that sit on the bound hold it, such as no crashes under 'crashes <= 0', but a
    model would give them even odds. So the bound moves half a step of the metric outwards.
    """
    gaps = np.abs(column.means - bound)
    on_bound = (gaps == 0) & ~(column.errors > 0) & (table.trials != CONTROL)
    if on_bound.sum() < 2:
        return bound
    return bound - sign * float(gaps[gaps > 0].min() / 2 if gaps.any() else abs(bound) or 1.0)


def tamed_slack(column: Column, bound: float, sign: int) -> Column | None:
    """A guardrail's readings as asinh(slack / typical slack), if an outlier would otherwise hide
    which side of the bound the others lie on."""
    slack = sign * (column.means - bound)
    if (column.counts > 0).all() or not _has_outliers(column.means):
        return None
    unit = typical_size(np.abs(slack))
    means = np.arcsinh(slack / unit).clip(-3, 3)
    return Column(means, column.errors / np.hypot(unit, slack), np.nan * means)


def _has_outliers(values: Array) -> bool:
    """Whether, going out from the least, the middle or the largest value, the next one suddenly
    lies far beyond all before it. The nearest quarter may crowd together by convergence."""
    ordered = np.unique(values)
    for origin in ordered[[0, len(ordered) // 2, -1]]:
        reach = np.sort(np.abs(ordered - origin))[max(1, len(ordered) // 4) :]
        if (reach[1:] > WILD * reach[:-1]).any():
            return True
    return False
