"""What a study is after: a goal to improve and guardrails to hold."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from tuners.checking import finite, text
from tuners.errors import TunerError

MOST_METRICS = 200
_BOUND = re.compile(r"([+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?) ?(%?)", re.ASCII)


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

    def allows(self, value: float) -> bool:
        return self.sign * (value - self.bound) >= 0

    def __str__(self) -> str:
        relation, bound = ">=" if self.sign > 0 else "<=", repr(self.bound).removesuffix(".0")
        return f"{self.metric} {relation} {bound}{'%' * self.relative}"


@dataclass(frozen=True)
class Goals:
    """`weights` are signed so that their sum is maximised: the one place that flips direction.

    With a control they weigh percent lifts, and without one the readings themselves.
    """

    weights: dict[str, float]
    guardrails: tuple[Guardrail, ...] = ()

    @classmethod
    def parse(cls, maximize: Any = None, minimize: Any = None, guardrails: Any = ()) -> Self:
        if (maximize is None) == (minimize is None):
            raise TunerError("Name the goal with either maximize or minimize, such as 'loss'.")
        what, goal, sign = (
            ("minimize", minimize, -1) if maximize is None else ("maximize", maximize, 1)
        )
        given = goal if isinstance(goal, Mapping) else {text(goal, f"The metric in {what}"): 1}
        weights = {
            text(metric, f"The metric in {what}"): sign * finite(weight, f"{what}[{metric!r}]")
            for metric, weight in given.items()
        }
        if not weights or not all(weights.values()):
            raise TunerError(f"{what} needs metrics with weights other than 0, not {goal!r}.")
        if isinstance(guardrails, str | Mapping) or not isinstance(guardrails, Iterable):
            guardrails = [] if guardrails is None else [guardrails]
        goals = cls(weights, tuple(dict.fromkeys(map(Guardrail.parse, guardrails))))
        if len(weights) + len(goals.guardrails) > MOST_METRICS:
            raise TunerError(f"The limit is {MOST_METRICS} goals and guardrails; keep fewer.")
        return goals

    @cached_property
    def metrics(self) -> list[str]:
        """The goal's metrics, then the guardrails'."""
        return list(dict.fromkeys([*self.weights, *(rail.metric for rail in self.guardrails)]))

    @cached_property
    def sole(self) -> str | None:
        """The goal's metric, unless it is a sum of several."""
        return self.metrics[0] if len(self.weights) == 1 else None

    def direction(self, metric: str) -> int:
        """+1 where more of the metric is better, -1 where less is."""
        if metric in self.weights:
            return 1 if self.weights[metric] > 0 else -1
        return next((rail.sign for rail in self.guardrails if rail.metric == metric), 1)

    def to_json(self) -> dict[str, Any]:
        return {"maximize": self.weights, "guardrails": [str(rail) for rail in self.guardrails]}

    def __str__(self) -> str:
        if self.sole:
            return f"{'maximize' if self.direction(self.sole) > 0 else 'minimize'} {self.sole}"
        terms = " ".join(f"{weight:+g} {metric}" for metric, weight in self.weights.items())
        return f"maximize {terms.removeprefix('+')}"
