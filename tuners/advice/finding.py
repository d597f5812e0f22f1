"""Something wrong with an experiment, as the checks report it."""

from dataclasses import dataclass
from typing import Literal

UNLIKELY = 1e-3  # the chance below which a check warns


@dataclass(frozen=True)
class Finding:
    """Something wrong with an experiment or its data.

    Attributes:
        kind: The check that found it.
        severity: "stop" needs action today, "broken" is a round past trusting, and the rest are
            warnings.
        message: What is wrong and what to do, in plain words.
        round: The label of the round that it concerns, if any.
        trial: The id of the trial that it concerns, if any.
    """

    kind: Literal["guardrail", "split", "control", "errors", "shift", "table"]
    severity: Literal["stop", "broken", "warning"]
    message: str
    round: str | None = None
    trial: int | None = None

    def __str__(self) -> str:
        return self.message
