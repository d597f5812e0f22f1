"""What two parameters do together, according to the model."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from bayesopt.arrays import Array
from bayesopt.numerics import numerics
from tuners.analysis.effects import held_values, importance, sweeps
from tuners.errors import TunerError, unknown
from tuners.models.measure import Measure
from tuners.space.axes import RangeAxis
from tuners.study import Study


@dataclass(frozen=True)
class Surface:
    """Two parameters are moved over the range tried, and the others are held as recommended.

    Attributes:
        names: The parameters along x and y.
        x: The first one's values.
        y: The second one's.
        means: A row for each y; NaN where a constraint or a condition rules the pair out.
    """

    names: tuple[str, str]
    x: list[float]
    y: list[float]
    means: Array


@numerics()
def surface(study: Study, names: Sequence[str] | None = None, metric: str | None = None) -> Surface:
    """The model's mean over two parameters.

    Args:
        study: The study.
        names: By default, the most important two numbers that some trial had together.
        metric: Any metric with readings. By default it is the goal.
    """
    history, space = study.history, study.history.space
    base = held_values(study)
    values = {
        name: settings
        for name, axis in space.axes.items()
        if isinstance(axis, RangeAxis)
        for _, settings in sweeps(history, name, base[name])
        if len(settings) > 1
    }
    if names is None:
        ranked = [name for name in importance(study, metric) if name in values]
    elif isinstance(names, str) or len(set(ranked := list(names))) != 2:
        raise TunerError(f"Name two parameters, such as ['lr', 'depth'], not {names!r}.")
    for name in ranked:
        if name not in values:
            raise unknown("varied Float or Int parameter", name, values)
    done = [trial.params for trial in history.trials if trial.state == "done"]
    together = (
        (pair, params)
        for pair in combinations(ranked, 2)
        for params in reversed(done)
        if params.keys() >= {*pair}
    )
    if (found := next(together, None)) is None:
        raise TunerError("A contour needs two Float or Int parameters that were varied together.")
    first, second = found[0]
    if not space.conditions.active(base).keys() >= {first, second}:
        base |= {name: x for name, x in found[1].items() if name in space.conditions.children}
    grid = [
        space.conditions.active(base | {first: x, second: y})
        for y in values[second]
        for x in values[first]
    ]
    means = Measure.of(history, metric).interval(np.array([*map(space.encode, grid)]))[0]
    legal = [
        first in params and second in params and not (space.limits and space.limits.broken(params))
        for params in grid
    ]
    means = np.where(legal, means, np.nan).reshape(len(values[second]), -1)
    return Surface((first, second), values[first], values[second], means)
