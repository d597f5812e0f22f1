"""A study whose trials are stopped early by someone else's rule."""

import math
from collections.abc import Mapping

from tuners.core.events import Event, Report, Stop
from tuners.study import Study


class FollowingStudy(Study):
    """Takes curves as they were, where `Study.report` would judge each step."""

    def record_curve(self, trial: int, curve: Mapping[int, float], stopped: str | None) -> None:
        """Store a trial's values by step, and end it if a reason why it was `stopped` is given."""
        events: list[Event] = [
            Report(trial, step, value if math.isfinite(value) else "nan")
            for step, value in sorted(curve.items())
        ]
        events += [Stop(trial, stopped)] if stopped else []
        self._journal.commit(lambda _: events)
