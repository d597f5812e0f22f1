"""Formulas that fuse a ranker's predictions into one score, and the spaces to tune them in."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from statistics import median
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from bayesopt.arrays import Array
from tuners.checking import finite, mapping, only_keys, text
from tuners.errors import TunerError, unknown
from tuners.fusion.arithmetic import Expression
from tuners.fusion.ranking import Groups, ranks
from tuners.space.parameters import Float

Columns: TypeAlias = Mapping[str, Array]
Weights: TypeAlias = Mapping[str, float]
Function: TypeAlias = Callable[[Columns, Weights], Any]

_TINY = 1e-300  # stands in for a factor of 0, whose logarithm would swallow the other factors


@dataclass(frozen=True)
class Formula:
    """A way to fuse predictions. Make one with `weighted_sum`, `expression` or the like.

    Attributes:
        text: The formula as arithmetic.
        columns: The predictions that it reads.
        control: The weights in production.
        function: From the columns and the weights to the scores.
        pinned: The weight that is held fixed, since scaling all the weights changes no ranking.
        exponents: The names of the weights that are exponents.
        logarithmic: Whether `function` gives the score's logarithm, which cannot underflow.
        ranked: Whether `function` reads each column's ranks within a group.
    """

    text: str
    columns: tuple[str, ...]
    control: dict[str, float]
    function: Function
    pinned: str | None = None
    exponents: frozenset[str] = frozenset()
    logarithmic: bool = False
    ranked: bool = False

    def __call__(
        self, data: Any, params: Weights | None = None, groups: ArrayLike | None = None
    ) -> Array:
        """The score of each row.

        Args:
            data: A DataFrame or a dict of columns.
            params: The weights. Those not given are production's.
            groups: Each row's user or request, for a formula that ranks within them.
        """
        for name in self.columns:
            if name not in data:
                raise unknown("column", name, map(str, data))
        columns = {name: np.asarray(data[name], dtype=float) for name in self.columns}
        rows = len(columns[self.columns[0]])
        grouped = Groups.of(np.zeros(rows) if groups is None else np.asarray(groups))
        keys = self.sort_keys(self.inputs(columns, grouped), params or {})
        with np.errstate(all="ignore"):
            return np.exp(keys) if self.logarithmic else keys

    def space(self, span: float = 10.0) -> dict[str, Float]:
        """A range for each weight, around its value in production and with the same sign.

        Args:
            span: A weight goes from 1/span to span times its value. Exponents get the square root
                of that, and a weight of 0 goes up to the median of the others.
        """
        span = finite(span, "span", 1)
        usual = median([abs(value) for value in self.control.values() if value] or [1.0])
        space = {}
        for name, value in self.control.items():
            reach = math.sqrt(span) if name in self.exponents else span
            if name == self.pinned:
                space[name] = Float(value, value)
            elif value == 0:
                space[name] = Float(0, 1 if name in self.exponents else usual)
            else:
                low, high = sorted([value / reach, value * reach])
                space[name] = Float(low, high, log=value > 0)
        return space

    def inputs(self, columns: Columns, groups: Groups) -> Columns:
        """What `sort_keys` reads. It does not depend on the weights, so it is made once.

        Args:
            columns: The predictions, by name.
            groups: The rows' users or requests.
        """
        if self.ranked:
            return {name: ranks(columns[name], groups) for name in self.columns}
        return {name: columns[name].astype(float, copy=False) for name in self.columns}

    def sort_keys(self, inputs: Columns, params: Weights) -> Array:
        """Numbers in the same order as the scores.

        Args:
            inputs: What `inputs` returned.
            params: The weights.
        """
        only_keys(mapping(params, "params", "{'w_like': 2.0}"), self.control, "weight")
        weights = self.control | {name: finite(value, name) for name, value in params.items()}
        with np.errstate(all="ignore"):
            keys = np.asarray(self.function(inputs, weights), dtype=float)
        if keys.shape != inputs[self.columns[0]].shape:
            raise TunerError(f"The formula must give one score for each row, not {keys.shape}.")
        if np.isnan(keys).any():
            row = int(np.argmax(np.isnan(keys)))
            at = {name: float(column[row]) for name, column in inputs.items()} | weights
            raise TunerError(
                f"The formula has no value at {at}. Narrow the weights' ranges, "
                "or guard logarithms, roots and divisions with max(x, 1e-9)."
            )
        return keys


def weighted_sum(weights: Weights) -> Formula:
    """The formula `sum(w * p)`.

    Args:
        weights: Those in production, by column, such as `{"p_click": 1, "p_like": 10}`.
    """
    w, control = _named("w", weights)
    return Formula(
        " + ".join(f"{w[p]} * {p}" for p in w),
        tuple(w),
        control,
        lambda data, params: sum(params[w[p]] * data[p] for p in w),
        pinned=_first_in_use(control),
    )


def click_gated(weights: Weights, gate: str = "p_click") -> Formula:
    """The formula `gate * (1 + sum(w * p))`, for predictions that assume a click.

    Args:
        weights: Those in production, by column.
        gate: The column of the predicted click.
    """
    inner = weighted_sum(weights)
    return Formula(
        f"{gate} * (1 + {inner.text})",
        tuple(dict.fromkeys([text(gate, "gate"), *inner.columns])),
        inner.control,
        lambda data, params: data[gate] * (1 + inner.function(data, params)),
    )


def power_product(weights: Weights) -> Formula:
    """The formula `prod(p ^ w)`.

    Args:
        weights: Those in production, by column.
    """
    w, control = _named("w", weights)
    return Formula(
        " * ".join(f"{p} ^ {w[p]}" for p in w),
        tuple(w),
        control,
        lambda data, params: sum(params[w[p]] * _log(data[p]) for p in w),
        pinned=_first_in_use(control),
        logarithmic=True,
    )


def shifted_product(weights: Weights, exponents: Weights | None = None) -> Formula:
    """The formula `prod((1 + w * p) ^ a)`, with no factor below 0.

    Args:
        weights: Those in production, by column.
        exponents: Each `a` in production, by column. The default is 1.
    """
    w, control = _named("w", weights)
    only_keys(exponents or {}, w, "column in exponents")
    a, powers = _named("a", dict.fromkeys(w, 1.0) | dict(exponents or {}))

    def log_score(data: Columns, params: Weights) -> Any:
        return sum(params[a[p]] * _log(np.maximum(1 + params[w[p]] * data[p], 0)) for p in w)

    return Formula(
        " * ".join(f"max(1 + {w[p]} * {p}, 0) ^ {a[p]}" for p in w),
        tuple(w),
        control | powers,
        log_score,
        pinned=_first_in_use(powers),
        exponents=frozenset(powers),
        logarithmic=True,
    )


def rank_fusion(weights: Weights, a: float = 1.0, b: float = 60.0) -> Formula:
    """The formula `sum(w / (rank ^ a + b))`, where a group's highest prediction has rank 1.

    Args:
        weights: Those in production, by column.
        a: The exponent in production. It is tuned too.
        b: The offset in production. It is tuned too.
    """
    w, control = _named("w", weights)
    return Formula(
        " + ".join(f"{w[p]} / (rank({p}) ^ a + b)" for p in w),
        tuple(w),
        control | {"a": finite(a, "a", 0), "b": finite(b, "b", 0)},
        lambda rank, params: sum(params[w[p]] / (rank[p] ** params["a"] + params["b"]) for p in w),
        pinned=_first_in_use(control),
        exponents=frozenset("a"),
        ranked=True,
    )


def expression(source: str, weights: Weights) -> Formula:
    """A formula from your own arithmetic, which is parsed and never run.

    Args:
        source: Such as `"p_click * (1 + w * p_like) ^ a"`. Every name that is no weight is a
            column.
        weights: Those in production, by name.
    """
    parsed, control = Expression(source), _checked(weights)
    only_keys(control, parsed.names, "name in the formula")
    columns = [name for name in parsed.names if name not in control]
    return _own(parsed.text, lambda data, params: parsed({**data, **params}), control, columns)


def custom(function: Function, weights: Weights, columns: Iterable[str]) -> Formula:
    """A formula from your own function.

    Args:
        function: Takes the columns and the weights, both as dicts by name, and returns the scores.
        weights: Those in production, by name.
        columns: The predictions that the function reads.
    """
    name = getattr(function, "__name__", "custom")
    return _own(name, function, _checked(weights), [text(c, "A column") for c in columns])


BUILT_IN: dict[str, Callable[..., Formula]] = {
    each.__name__: each
    for each in (weighted_sum, click_gated, power_product, shifted_product, rank_fusion)
}


def _own(name: str, function: Function, control: dict[str, float], columns: list[str]) -> Formula:
    """Pins a weight if, on random rows, doubling all the weights leaves the order as it was."""
    if not columns:
        raise TunerError("The formula reads no column. Give weights only for the names to tune.")
    rng = np.random.default_rng(0)
    # Not only probabilities: a term such as max(age - 30, 0) shows only on large values.
    scales = 10.0 ** rng.choice([0, 0, 0, 0, 1, 2, 3, 4, 6], (len(columns), 2000))
    scales[:, :500] = 1
    data = dict(zip(columns, scales * rng.uniform(0.01, 0.99, scales.shape), strict=True))
    weights = {weight: rng.uniform(0.5, 1) for weight in control}
    with np.errstate(all="ignore"):
        once = np.ravel(function(data, weights))
        twice = np.ravel(function(data, {weight: 2 * value for weight, value in weights.items()}))
    usable = np.isfinite(once) & np.isfinite(twice)
    same = usable.any() and np.array_equal(np.argsort(once[usable]), np.argsort(twice[usable]))
    pinned = _first_in_use(control) if same else None
    return Formula(name, tuple(columns), control, function, pinned)


def _checked(weights: Weights) -> dict[str, float]:
    if not mapping(weights, "weights", "{'p_click': 1, 'p_like': 10}"):
        raise TunerError("The formula has no weights. Give the values that are in production.")
    return {text(n, "A weight's name"): finite(w, f"The weight {n!r}") for n, w in weights.items()}


def _named(letter: str, by_column: Weights) -> tuple[dict[str, str], dict[str, float]]:
    """Each column's parameter (`w_like` for `p_like`), and each parameter's value."""
    values = _checked(by_column)
    names = {column: f"{letter}_{column.removeprefix('p_')}" for column in values}
    if len(set(names.values())) < len(names):
        names = {column: f"{letter}_{column}" for column in values}
    return names, {names[column]: value for column, value in values.items()}


def _first_in_use(weights: Weights) -> str | None:
    return next((name for name, value in weights.items() if value), None)


def _log(factor: Array) -> Array:
    return np.log(np.where(factor == 0, _TINY, factor))
