"""Something wrong with an experiment, as the checks report it."""

from dataclasses import dataclass
from typing import Literal

UNLIKELY = 1e-3  # the chance below which a check warns


@dataclass(frozen=True)
class Finding:
    """`severity` is "stop" for what needs action today, and "broken" for a round past trusting."""

    kind: Literal["guardrail", "split", "control", "errors", "shift", "table"]
    severity: Literal["stop", "broken", "warning"]
    message: str
    round: str | None = None
    trial: int | None = None

    def __str__(self) -> str:
        return self.message
