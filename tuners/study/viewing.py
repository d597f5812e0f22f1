"""The half of `Study` that only reads."""

from collections.abc import Mapping
from copy import deepcopy
from typing import TYPE_CHECKING, Any

from tuners.advice import allocation, prediction, verdict, wording
from tuners.advice.frontier import Frontier, frontier
from tuners.core import flat
from tuners.core.history import History, Trial
from tuners.models.pareto import pareto_ids
from tuners.models.results import best_row
from tuners.space import Params
from tuners.storage.journal import Journal
from tuners.study.handouts import copied

if TYPE_CHECKING:
    import pandas as pd


class StudyView:
    """What a study has found. Each answer takes in what other processes have written."""

    _journal: Journal

    def recommend(self) -> verdict.Recommendation:
        """The best candidate, its lifts, and whether to ship it."""
        with self._journal.lock:
            return verdict.recommend(self.history)

    def predict(self, params: Mapping[str, Any]) -> prediction.Prediction:
        """What would happen if some parameters were shipped.

        Args:
            params: A value for each active parameter. They need not have been tried.
        """
        with self._journal.lock:
            history = self.history
            return prediction.predict(history, history.space.check(params))

    def allocate(self, floor: float | None = None) -> list[tuple[Params, float]]:
        """Each arm's parameters and its share of traffic, by its chance of being best.

        Args:
            floor: The least share of an arm that is not in breach of a guardrail. It is 1% by
                default, and less above 50 arms.
        """
        with self._journal.lock:
            return [(arm.params, arm.share) for arm in allocation.standings(self.history, floor)]

    def frontier(
        self,
        metric: str | None = None,
        *,
        count: int = 9,
        less_is_better: bool | None = None,
        tried_only: bool = False,
    ) -> Frontier:
        """The trade-off between the goal and another metric.

        Args:
            metric: Any metric with readings. By default it is the first guardrail's.
            count: The most points to return.
            less_is_better: The metric's direction. It is needed if no goal or guardrail gives it.
            tried_only: Keep to parameters that have been served.
        """
        with self._journal.lock:
            return frontier(self.history, metric, count, less_is_better, tried_only)

    def to_frame(self) -> "pd.DataFrame":
        """A row for each bucket in each round, with its parameters and readings."""
        with self._journal.lock:
            return flat.to_frame(self.history)

    def __repr__(self) -> str:
        history = self._journal.history
        return f"<Study to {wording.aim(history.goals)}: {wording.tally(history)}>"

    def _repr_html_(self) -> str:
        from tuners.advice.notebook import study_html

        with self._journal.lock:
            return study_html(self.history)

    @property
    def history(self) -> History:
        """The study's present state, for reading only."""
        return self._journal.refresh()

    @property
    def events(self) -> list[dict[str, Any]]:
        """The whole journal, which `from_events` turns back into the study."""
        self._journal.refresh()
        return self._journal.export()

    @property
    def trials(self) -> list[Trial]:
        """Copies of all trials, in the order of their ids."""
        with self._journal.lock:
            history = self.history
            return [copied(history, trial) for trial in history.trials]

    @property
    def best_trial(self) -> Trial | None:
        """The trial with the best reading. Under noise it is also the luckiest: see `recommend`."""
        history = self.history
        row = best_row(history, with_control=False)
        return (
            None if row is None else copied(history, history.trial(history.observations[row].trial))
        )

    @property
    def pareto_trials(self) -> list[Trial]:
        """The trials within the guardrails that no other beats in one goal and matches in the rest.

        The best in the first goal comes first.
        """
        with self._journal.lock:
            history = self.history
            return [copied(history, history.trial(i)) for i in pareto_ids(history)]

    @property
    def columns(self) -> dict[str, Any]:
        """The names that your tables give to our columns."""
        return deepcopy(self.history.definition.columns)

    @property
    def split(self) -> dict[str, float] | None:
        """The planned shares of traffic."""
        return deepcopy(self.history.definition.split)
