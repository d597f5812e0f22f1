"""Linear limits between parameters. Each holds wherever all that it names are active."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from fractions import Fraction
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from bayesopt.arrays import Array, Mask
from bayesopt.polytope import EmptyError, Polytope, excess
from tuners.errors import TunerError
from tuners.space.axes import Axis, ChoiceAxis, RangeAxis, SimplexAxis, Span
from tuners.space.conditions import Conditions
from tuners.space.linear import Limit, parse_limits

MOST_CONSTRAINTS = 200
MOST_VALUES = 100  # that the constraints of a space name
MOST_CASES = 100  # sets of constraints that can apply together


class Value(NamedTuple):
    """A number that a constraint can name: a parameter, or one share of a Simplex."""

    parameter: str
    share: str | None
    span: Span


class Group(NamedTuple):
    """Values that constraints tie together, and so are moved together."""

    places: list[int]  # in `Constraints.values`
    polytope: Polytope


class Constraints:
    """Works on rows of `values`, with NaN for those of inactive parameters."""

    def __init__(self, texts: Sequence[str], axes: Mapping[str, Axis], when: Conditions) -> None:
        if len(texts) > MOST_CONSTRAINTS:
            raise TunerError(f"A study takes at most {MOST_CONSTRAINTS} constraints; use fewer.")
        known = {label: value for name in axes for label, value in _values(name, axes[name])}
        limits = [(t, limit) for t in texts for limit in _parsed(t, known, axes, when)]
        named = {known[label].parameter for _, limit in limits for label in limit.factors}
        labels = [label for label, value in known.items() if value.parameter in named]
        if len(labels) > MOST_VALUES:
            raise TunerError(f"Constraints can tie at most {MOST_VALUES} values; tie fewer.")
        self._axes = axes
        self.values = [known[label] for label in labels]
        self.parameters = list(dict.fromkeys(value.parameter for value in self.values))
        self.texts = [written for written, _ in limits]  # one for each row of `matrix`
        self.matrix = np.array([[float(x.factors.get(n, 0)) for n in labels] for _, x in limits])
        self.bounds = np.array([_bound(limit, known) for _, limit in limits])
        self._groups: dict[tuple[int, ...], list[Group]] = {}
        cases = {self._applying(off) for off in when.branches(self.parameters)}
        if len(cases) > MOST_CASES:
            raise TunerError(
                f"The conditions switch constraints on and off in over {MOST_CASES} ways; "
                "name fewer conditional parameters in them."
            )
        for rows in sorted(cases):
            self._refuse_impossible(rows)
        self._always = self._grouped(self._applying(when.needs))

    def broken(self, params: Mapping[str, Any]) -> list[str]:
        """The constraints that these parameters break."""
        over = self.excess(self.row(params)[None])[0]
        return list(dict.fromkeys(self.texts[row] for row in np.flatnonzero(over)))

    def row(self, params: Mapping[str, Any]) -> Array:
        """The `values` of some parameters."""
        given = ((params.get(name), share) for name, share, _ in self.values)
        return np.array([x.get(share, 0) if x and share else x for x, share in given], dtype=float)

    def excess(self, values: Array) -> Array:
        """By how much each row of values breaks each limit that applies to it."""
        waived = np.isnan(values) @ (self.matrix != 0).T
        return np.where(waived, 0, excess(self.matrix, self.bounds, np.nan_to_num(values)))

    def mended_params(
        self, params: Mapping[str, Any], kept: Collection[str] = ()
    ) -> dict[str, Any]:
        """These parameters, moved so that every constraint holds. Those to be `kept` stay."""
        before = self.row(params)
        try:
            after, mended = self._mended(before[None], kept)[0], dict(params)
        except EmptyError:
            raise TunerError(
                f"No parameters with these values of {', '.join(kept)} meet the constraint "
                f"{self.broken(params)[0]!r} and the others. Correct them, or loosen it."
            ) from None
        for place in np.flatnonzero(np.abs(after - before) > 0):
            name, share, _ = self.values[place]
            axis, value = self._axes[name], float(after[place])
            if share:
                mended[name] = mended[name] | {share: round(value, 6)}
            elif isinstance(axis, RangeAxis):
                mended[name] = axis.on_step(value)
        return mended

    def mend_points(
        self,
        points: Array,
        axes: Mapping[str, Any],
        columns: Mapping[str, slice],
        active: Mapping[str, Mask],
    ) -> None:
        """The same, in place, for many points of the cube that `axes` and `columns` lay out."""
        blocks = {name: axes[name].values(points[:, columns[name]]) for name in self.parameters}
        for name in blocks.keys() & active.keys():
            blocks[name][~active[name]] = np.nan
        mended, start = self._mended(np.hstack(list(blocks.values()))), 0
        for name, before in blocks.items():
            after, start = mended[:, start : start + before.shape[1]], start + before.shape[1]
            moved = (np.abs(after - before) > 0).any(axis=1)
            points[moved, columns[name]] = axes[name].coordinates(after[moved])

    def _mended(self, values: Array, kept: Collection[str] = ()) -> Array:
        """These rows, with the values that break a constraint moved so that all hold."""
        values = values.copy()
        broken = np.flatnonzero(self.excess(values).any(axis=1))
        patterns, kinds = np.unique(np.isnan(values[broken]), axis=0, return_inverse=True)
        for kind, absent in enumerate(patterns):
            rows = broken[kinds.ravel() == kind]
            off = {self.values[place].parameter for place in np.flatnonzero(absent)}
            for places, polytope in self._grouped(self._applying(off)):
                outside = np.ix_(rows[~polytope.holds(values[np.ix_(rows, places)])], places)
                if not outside[0].size:
                    continue
                pinned = [self.values[place].parameter in kept for place in places]
                part = polytope.slice(np.array(pinned), values[outside][0]) if kept else polytope
                values[outside] = part.pull_in(values[outside])
        return values

    def ranges(self) -> dict[str, tuple[float, float]]:
        """The least and most that a parameter can be, by the constraints that always apply."""
        return {
            self.values[place].parameter: (float(f"{least:.14g}"), float(f"{most:.14g}"))
            for places, polytope in self._always
            for place, least, most in zip(places, polytope.least, polytope.most, strict=True)
            if self.values[place].share is None
        }

    def room(
        self, name: str, chosen: Mapping[str, Any], unset: Collection[str]
    ) -> tuple[float, float]:
        """Bounds on a parameter once some are `chosen`, if the `unset` ones give way in full."""
        values, place = self.row(chosen), [v.parameter for v in self.values].index(name)
        free = np.array([value.parameter in unset for value in self.values])
        low, high, _ = np.transpose([value.span for value in self.values])
        terms = np.where(
            free, np.minimum(self.matrix * low, self.matrix * high), self.matrix * values
        )
        terms[self.matrix == 0] = terms[:, place] = 0
        slopes, left = self.matrix[:, place], self.bounds - terms.sum(axis=1)
        left += 1e-12 * (np.abs(self.bounds) + np.abs(terms).sum(axis=1))
        below, above = (np.isfinite(left) & side for side in (slopes < 0, slopes > 0))
        least = (left[below] / slopes[below]).max(initial=low[place])
        return float(least), float((left[above] / slopes[above]).min(initial=high[place]))

    def _applying(self, inactive: Collection[str]) -> tuple[int, ...]:
        absent = [value.parameter in inactive for value in self.values]
        return tuple(np.flatnonzero(~self.matrix[:, absent].any(axis=1)).tolist())

    def _grouped(self, rows: tuple[int, ...]) -> list[Group]:
        if rows not in self._groups:
            tied: list[tuple[set[str], list[int]]] = []
            for row in rows:
                names = {self.values[place].parameter for place in np.flatnonzero(self.matrix[row])}
                joined = [(names, [row]), *(each for each in tied if each[0] & names)]
                tied = [each for each in tied if not each[0] & names]
                tied.append(({n for x, _ in joined for n in x}, [r for _, x in joined for r in x]))
            self._groups[rows] = [self._group(names, sorted(own)) for names, own in tied]
        return self._groups[rows]

    def _group(self, names: set[str], rows: list[int]) -> Group:
        places = [place for place, value in enumerate(self.values) if value.parameter in names]
        values = [self.values[place] for place in places]
        limits = [(*self.matrix[row, places], self.bounds[row]) for row in rows]
        for simplex in dict.fromkeys(value.parameter for value in values if value.share):
            total = [*(float(value.parameter == simplex) for value in values), 1.0]
            limits += [tuple(total), tuple(-x for x in total)]
        return Group(places, _polytope(tuple(limits), tuple(value.span for value in values)))

    def _refuse_impossible(self, rows: tuple[int, ...]) -> None:
        if self._is_possible(rows):
            return
        for written in dict.fromkeys(self.texts):  # leave only those that the conflict needs
            others = tuple(row for row in rows if self.texts[row] != written)
            rows = rows if self._is_possible(others) else others
        culprits = " and ".join(dict.fromkeys(repr(self.texts[row]) for row in rows))
        raise TunerError(
            f"No parameters within their bounds and on their steps meet {culprits}. "
            "Loosen a constraint, or widen a parameter."
        )

    def _is_possible(self, rows: tuple[int, ...]) -> bool:
        try:
            self._grouped(rows)
        except EmptyError:
            return False
        return True


@lru_cache(maxsize=256)  # a space is built anew for each change in a study's journal
def _polytope(limits: tuple[tuple[float, ...], ...], spans: tuple[Span, ...]) -> Polytope:
    rows = np.array(limits)
    return Polytope(rows[:, :-1], rows[:, -1], *np.array(spans, dtype=float).T)


def _values(name: str, axis: Axis) -> Iterable[tuple[str, Value]]:
    if isinstance(axis, RangeAxis):
        return [(name, Value(name, None, Span(axis.low, axis.top, axis.step or 0)))]
    if isinstance(axis, SimplexAxis):
        return [(f"{name}.{x}", Value(name, x, span)) for x, span in axis.spans().items()]
    return []


def _parsed(
    written: str, known: Mapping[str, Value], axes: Mapping[str, Axis], when: Conditions
) -> list[Limit]:
    try:
        limits = parse_limits(written, {**axes, **known})
        for name in (name for limit in limits for name in limit.factors):
            if name not in known and isinstance(axes[name], ChoiceAxis):
                raise TunerError(f"{name!r} is a Choice; make it an Int or a Float, or use `when`.")
            if name not in known:
                raise TunerError(f"{name!r} is a Simplex; name one share, as in '{name}.share'.")
            if name in when.children:
                raise TunerError(f"{name!r} is a parent in a `when`, so it cannot be constrained.")
    except TunerError as error:
        raise TunerError(f"The constraint {written[:200]!r}: {error}") from None
    return limits


def _bound(limit: Limit, known: Mapping[str, Value]) -> float:
    """A strict limit is drawn in by the least amount by which its two sides can differ."""
    terms = [(factor, known[name].span) for name, factor in limit.factors.items()]
    if not limit.strict:
        return float(limit.bound)
    margin = 1e-12 * sum(abs(f) * max(abs(span.low), abs(span.high)) for f, span in terms)
    if all(span.step for _, span in terms):
        parts = [f * Fraction(repr(x)) for f, span in terms for x in (span.low, span.step)]
        margin = max(margin, 1 / math.lcm(*(x.denominator for x in (*parts, limit.bound))))
    return float(limit.bound - margin)
