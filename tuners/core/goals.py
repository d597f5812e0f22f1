"""What a study is after: a goal to improve and guardrails to hold."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self, TypeVar

from bayesopt.arrays import Array
from tuners.checking import finite, text
from tuners.errors import TunerError

Values = TypeVar("Values", float, Array)

MOST_METRICS = 200
MOST_SEGMENTED = 5000  # metrics, with each segment counted as one
MOST_GOALS = 4
_BOUND = re.compile(r"([+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?) ?(%?)", re.ASCII)


def wildcard(metric: str) -> str:
    """ "retention[*]" for a segment's metric such as "retention[new]"; any other as it is."""
    base, bracket, _ = metric.partition("[")
    return f"{base}[*]" if bracket and metric.endswith("]") else metric


def is_wildcard(metric: str) -> bool:
    return metric.endswith("[*]")


@dataclass(frozen=True)
class Guardrail:
    metric: str
    sign: int  # +1 for "at least", -1 for "at most"
    bound: float
    relative: bool  # the bound is a lift over control, in percent

    @classmethod
    def parse(cls, source: object) -> Self:
        written = " ".join(text(source, "A guardrail").split())
        written = written.translate({0x2265: ">=", 0x2264: "<=", 0x2212: "-"})
        metric, *rest = (part.strip() for part in re.split(r"([<>])=?", written))
        bound = _BOUND.fullmatch(rest[1]) if metric and len(rest) == 2 else None
        if not bound or metric.endswith("="):
            raise TunerError(
                f"Cannot read the guardrail {source!r}. Write a metric, >= or <=, and a number: "
                "'latency_ms <= 120', or 'likes >= -0.5%' for a lift over control."
            )
        value = finite(float(bound[1]), f"The bound in {source!r}")
        return cls(metric, 1 if rest[0] == ">" else -1, value, bool(bound[2]))

    def slack(self, values: Values, bound: float | None = None) -> Values:
        """How far values lie on the allowed side of the bound, or of one in other units."""
        return self.sign * (values - (self.bound if bound is None else bound))

    def allows(self, value: float) -> bool:
        return self.slack(value) >= 0

    def __str__(self) -> str:
        relation, bound = ">=" if self.sign > 0 else "<=", repr(self.bound).removesuffix(".0")
        return f"{self.metric} {relation} {bound}{'%' * self.relative}"


@dataclass(frozen=True)
class Goals:
    """`weights` are signed so that their sum is maximised: the one place that flips direction.

    With a control they weigh percent lifts, and without one the readings themselves.

    With several goals, `separate` has each one's metric and sign, in the order in which they were
    written, and `weights` has the same. With one goal it is empty.
    """

    weights: dict[str, float]
    guardrails: tuple[Guardrail, ...] = ()
    separate: dict[str, int] = field(default_factory=dict)

    @classmethod
    def parse(
        cls,
        maximize: Any = None,
        minimize: Any = None,
        guardrails: Any = (),
        order: Iterable[str] = (),
    ) -> Self:
        """From a user's values. `order` has the keywords as they were written."""
        given = {"maximize": maximize, "minimize": minimize}
        each = [
            _weights(goal, what)
            for what in dict.fromkeys([*order, *given])
            if (listed := given.get(what)) is not None
            for goal in (listed if isinstance(listed, list | tuple) else [listed])
        ]
        if not each:
            raise TunerError("Name the goal with either maximize or minimize, such as 'loss'.")
        separate = _separate(each) if len(each) > 1 else {}
        weights = {metric: float(sign) for metric, sign in separate.items()} or each[0]
        if isinstance(guardrails, str | Mapping) or not isinstance(guardrails, Iterable):
            guardrails = [] if guardrails is None else [guardrails]
        goals = cls(weights, tuple(dict.fromkeys(map(Guardrail.parse, guardrails))), separate)
        if len(weights) + len(goals.guardrails) > MOST_METRICS:
            raise TunerError(f"The limit is {MOST_METRICS} goals and guardrails; keep fewer.")
        return goals

    @cached_property
    def metrics(self) -> list[str]:
        """The goal's metrics, then the guardrails'."""
        return list(dict.fromkeys([*self.weights, *(rail.metric for rail in self.guardrails)]))

    @cached_property
    def sole(self) -> str | None:
        """The goal's metric, unless it is a sum, or there are several goals."""
        return self.metrics[0] if len(self.weights) == 1 else None

    @cached_property
    def leading(self) -> str | None:
        """The metric that stands for the goal: the only one, or the first of several goals."""
        return self.metrics[0] if self.separate else self.sole

    def direction(self, metric: str) -> int:
        """+1 where more of the metric is better, -1 where less is."""
        if metric in self.weights:
            return 1 if self.weights[metric] > 0 else -1
        return next(
            (rail.sign for rail in self.guardrails if rail.metric in (metric, wildcard(metric))), 1
        )

    def to_json(self) -> dict[str, Any]:
        goal = [{metric: sign} for metric, sign in self.separate.items()] or self.weights
        return {"maximize": goal, "guardrails": [str(rail) for rail in self.guardrails]}

    def __str__(self) -> str:
        if self.sole or self.separate:
            verbs = {1: "maximize", -1: "minimize"}
            return " and ".join(f"{verbs[self.direction(m)]} {m}" for m in self.weights)
        terms = " ".join(f"{weight:+g} {metric}" for metric, weight in self.weights.items())
        return f"maximize {terms.removeprefix('+')}"


def _weights(goal: object, what: str) -> dict[str, float]:
    """One goal of the keyword `what`, signed so that more is better."""
    sign = 1 if what == "maximize" else -1
    given = goal if isinstance(goal, Mapping) else {text(goal, f"The metric in {what}"): 1}
    weights = {
        text(metric, f"The metric in {what}"): sign * finite(weight, f"{what}[{metric!r}]")
        for metric, weight in given.items()
    }
    if not weights or not all(weights.values()):
        raise TunerError(f"{what} needs metrics with weights other than 0, not {goal!r}.")
    return weights


def _separate(goals: list[dict[str, float]]) -> dict[str, int]:
    if len(goals) > MOST_GOALS:
        raise TunerError(f"The limit is {MOST_GOALS} separate goals; make the others guardrails.")
    if any(len(goal) > 1 for goal in goals):
        raise TunerError("Each of several goals must be one metric. Report a sum as one metric.")
    signs = {metric: 1 if weight > 0 else -1 for goal in goals for metric, weight in goal.items()}
    if len(signs) < len(goals):
        raise TunerError("A metric is named twice among the goals; name each one once.")
    return signs
