"""The one ask and tell."""

import os
import secrets
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from copy import deepcopy
from functools import wraps
from typing import TYPE_CHECKING, Any, Self, TypeAlias, TypeVar, cast, overload

from tuners import methods
from tuners.advice import allocation, prediction, verdict, wording
from tuners.advice.frontier import Frontier, frontier
from tuners.checking import whole
from tuners.core import flat
from tuners.core.definition import KEYWORDS, Definition
from tuners.core.events import serialise
from tuners.core.goals import Goals
from tuners.core.history import History, Trial
from tuners.core.readings import Round
from tuners.errors import TunerError
from tuners.methods import Method
from tuners.models.pareto import pareto_ids
from tuners.models.results import best_row
from tuners.parallel.jobs import Objective
from tuners.space import Params, Space
from tuners.space.parameters import Parameter
from tuners.storage.journal import Journal, StoredJournal, creation
from tuners.study import asking, optimizing, telling, updating
from tuners.study.rounds import retract, tell_rounds

if TYPE_CHECKING:
    import pandas as pd

    from tuners.storage.database import Database

Location: TypeAlias = str | os.PathLike[str]
Goal: TypeAlias = str | Mapping[str, float] | Sequence[str]
Shares: TypeAlias = Mapping[str, float]
Init = TypeVar("Init", bound=Callable[..., None])

ASK_ATTEMPTS = 2  # then an outdated proposal is mended, so that a slow ask cannot starve


def _noting_order(init: Init) -> Init:
    """Goals count in the order in which they were written, which named arguments do not show."""

    @wraps(init)
    def noting(study: "Study", /, *arguments: Any, **keywords: Any) -> None:
        study._written = tuple(keywords)
        init(study, *arguments, **keywords)

    return cast(Init, noting)


class Study:
    """A search for the parameters that best serve a goal.

    Args:
        space: The parameters to tune, by name.
        maximize: The goal's metric, or a dict of metrics with their weights in a sum. A list of
            two to four metrics gives separate goals, whose trade-off is searched.
        minimize: The same, where less is better. Beside `maximize` it gives separate goals, in
            the order in which the two are written.
        guardrails: Bounds on other metrics, such as "likes >= -0.5%".
        constraints: Linear limits between parameters, such as "w_like + 2 * w_comment <= 5".
        control: The parameters in production, which lifts are measured against.
        method: How to search: a name, a table of settings, or a method of your own.
        path: A SQLite file or a PostgreSQL URL. The study is created there, or resumed if it is
            there with the same definition. Without it, the study lives in memory.
        name: Which study, in a database that holds several.
        seed: Makes the search repeatable.
        columns: The names that your tables give to our columns.
        split: The planned shares of traffic, of "control" and of each "bucket", or by name.
        prior: Offline lifts to start from, as (params, lifts).
        buckets: The names of the fixed groups of users, besides the control's.
        holdback: The name of one more group, which stays on the first control for good.
        period: How long a round lasts, such as "1h" or "7d".
        proof_days: For how long a candidate is held for its proof. With 0, none is held.
        confidence: The chance of beating the control that a verdict of ship needs.
        safety: The chance of holding that it needs for each guardrail.

    A keyword left at None takes the stored study's value, or else its default in `Definition`.
    """

    _described: object = None  # the stored description that `_method` was last matched to
    _written: tuple[str, ...] = ()

    @_noting_order
    def __init__(
        self,
        space: Mapping[str, Parameter],
        *,
        maximize: Goal | None = None,
        minimize: Goal | None = None,
        guardrails: Sequence[str] = (),
        constraints: Sequence[str] = (),
        control: Mapping[str, Any] | None = None,
        method: str | Mapping[str, Any] | Method = "auto",
        path: Location | None = None,
        name: str | None = None,
        seed: int | None = None,
        columns: Mapping[str, Any] | None = None,
        split: Mapping[str, float] | None = None,
        prior: Sequence[Any] | None = None,
        buckets: Sequence[str] | None = None,
        holdback: str | None = None,
        period: str | None = None,
        proof_days: float | None = None,
        confidence: float | None = None,
        safety: float | None = None,
    ) -> None:
        given = {key: value for key, value in locals().items() if key in ("prior", *KEYWORDS)}
        unsaid = [key for key, value in given.items() if value is None]
        self._method: Method | None = methods.resolve(method)
        given["method"] = methods.describe(self._method)
        given["seed"] = secrets.randbits(32) if seed is None else seed
        goals = Goals.parse(maximize, minimize, guardrails, self._written)
        definition = Definition.checked(Space(space, control, constraints), goals, **given)
        if path is None:
            definition.refuse_guarded_parameters()
            self._journal = Journal([creation(definition)])
            return
        database = _database_for(definition, path, name)
        self._journal = StoredJournal(database)
        if differences := updating.departures(self._journal.history, definition, unsaid):
            raise TunerError(
                f"{database.where} holds a study with another definition:\n  "
                + "\n  ".join(differences)
                + "\nOpen it as it is with Study.open, change it with study.update "
                "(`tuners update`), or pick another path."
            )

    @classmethod
    def open(cls, path: Location, name: str | None = None, *, method: Method | None = None) -> Self:
        """A stored study. Pass `method` only if it searches with one of your own."""
        from tuners.storage.database import Database

        return cls._on(StoredJournal(Database(path, name, create=False)), method)

    @classmethod
    def from_events(
        cls,
        events: Sequence[Mapping[str, Any]],
        path: Location | None = None,
        name: str | None = None,
    ) -> Self:
        """The study that `events` describe, in memory or stored at a `path` that holds none."""
        journal = Journal.imported(events)
        if path is None:
            return cls._on(journal, None)
        from tuners.storage.database import Database

        database = Database(path, name, create=True)
        if not database.create([serialise(event) for event in journal.events]):
            raise TunerError(f"{database.where} already holds a study; pick another path or name.")
        return cls._on(StoredJournal(database), None)

    @overload
    def ask(
        self, count: None = None, *, label: object = None, split: Shares | None = None
    ) -> Trial: ...

    @overload
    def ask(
        self, count: int, *, label: object = None, split: Shares | None = None
    ) -> list[Trial]: ...

    def ask(
        self, count: int | None = None, *, label: object = None, split: Shares | None = None
    ) -> Trial | list[Trial]:
        """One trial, or a list of `count`: with `buckets`, one for each, in their order.

        The same `label` again returns the same trials. `split` sets the planned shares of traffic
        from this round on.
        """
        if count is None:
            return self._ask(1, telling.check_label(label), split)[0]
        count = whole(count, "count", 1, asking.MOST_AT_ONCE)
        return self._ask(count, telling.check_label(label), split)

    def tell(self, trial: int | str, result: Any, *, replace: bool = False) -> None:
        """A trial's result: a reading of each goal in order, or a dict of readings by metric."""
        self._journal.commit(lambda history: telling.tell(history, trial, result, replace))

    def tell_many(self, results: Mapping[Any, Any], *, replace: bool = False) -> None:
        """Results by trial id, as for `tell`, in one write: all are recorded, or none."""
        self._journal.commit(lambda history: telling.tell_many(history, results, replace))

    def tell_round(
        self,
        readings: Mapping[Any, Any],
        label: object = None,
        *,
        replace: bool = False,
        force: bool = False,
        through: object = None,
    ) -> None:
        """Results measured over the same period, by "control", bucket name or trial id.

        `replace` corrects earlier readings, and `force` accepts a round without the control. For
        running totals, `through` is the label of their last period, or the number of periods.
        """
        told = Round(readings, telling.check_label(label), through=through)
        self.tell_rounds([told], replace=replace, force=force)

    def tell_rounds(
        self, rounds: Iterable[Round], *, replace: bool = False, force: bool = False
    ) -> None:
        """Several rounds: all are recorded, or none."""
        self._journal.commit(lambda history: tell_rounds(history, rounds, replace, force))

    def add(
        self,
        params: Mapping[str, Any],
        result: Any = None,
        *,
        bucket: str | None = None,
        label: object = None,
    ) -> Trial:
        """A trial of your own choosing, with its result or else pending.

        With `bucket`, that bucket serves it from now on, or from the round `label` on.
        """
        start = telling.check_label(label)
        with self._journal.lock:
            self._journal.commit(
                lambda history: telling.add(history, params, result, bucket, start)
            )
            return self._copy(self._journal.history.trials[-1])

    def promote(self, params: Mapping[str, Any] | None = None) -> Params:
        """Make the shipped parameters, or `params`, the control, and return them.

        All history is kept, and running it twice changes nothing.
        """
        with self._journal.lock:
            self._journal.commit(lambda history: updating.promote(history, params))
            history = self._journal.history
            return history.space.copy(history.controls[-1])

    def fail(self, trial: int, reason: str = "failed", *, replace: bool = False) -> None:
        """These parameters do not work, and the search should stay away from them."""
        self._journal.commit(lambda history: telling.fail(history, trial, reason, replace))

    def abandon(self, trial: int) -> None:
        """This trial will not be run, through no fault of its parameters."""
        self._journal.commit(lambda history: telling.abandon(history, trial))

    def retract(self, label: object) -> None:
        """Stop using a round's readings. They stay in the journal."""
        self._journal.commit(lambda history: retract(history, label))

    def update(self, *, previously: Mapping[str, Any] | None = None, **changes: Any) -> None:
        """Change any part of the definition, by `Study`'s own keywords, and keep the history.

        `previously` gives the value that a new parameter had in the earlier trials.
        """
        method = methods.resolve(changes["method"]) if "method" in changes else self._method
        if method and "method" in changes:
            changes["method"] = methods.describe(method)
        self._journal.commit(lambda history: updating.update(history, changes, previously or {}))
        self._method = method

    def optimize(
        self,
        objective: Objective,
        n_trials: int,
        *,
        workers: int | None = None,
        executor: Executor | None = None,
        timeout: float | None = None,
        patience: int | None = None,
        until_converged: bool = False,
    ) -> optimizing.Stop:
        """Run `objective(params)` on `n_trials` more trials, and say what ended the run.

        `workers` trials run at once, in processes or on `executor`. One that raises, gives NaN,
        dies or takes over `timeout` seconds fails alone. The run ends early after `patience`
        trials with no new best, or with `until_converged` once a population has converged.
        """
        run = optimizing.Run(self, n_trials, patience, until_converged)
        return optimizing.optimize(run, objective, workers, executor, timeout)

    def recommend(self) -> verdict.Recommendation:
        """The best candidate, its lifts, and whether to ship it."""
        with self._journal.lock:
            return verdict.recommend(self.history)

    def predict(self, params: Mapping[str, Any]) -> prediction.Prediction:
        """What would happen if these were shipped."""
        with self._journal.lock:
            history = self.history
            return prediction.predict(history, history.space.check(params))

    def allocate(self, floor: float | None = None) -> list[tuple[Params, float]]:
        """Each arm's share of traffic, at least `floor` (1%) unless it breaks a guardrail."""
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
        """The trade-off between the goal and a metric, by default the first guardrail's."""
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
        return [self._copy(trial) for trial in self.history.trials]

    @property
    def best_trial(self) -> Trial | None:
        """The trial with the best reading. Under noise it is also the luckiest: see `recommend`."""
        history = self.history
        row = best_row(history, with_control=False)
        return None if row is None else self._copy(history.trial(history.observations[row].trial))

    @property
    def pareto_trials(self) -> list[Trial]:
        """The trials within the guardrails that no other beats in one goal and matches in the rest.

        The best in the first goal comes first.
        """
        with self._journal.lock:
            history = self.history
            return [self._copy(history.trial(i)) for i in pareto_ids(history)]

    @property
    def exhausted(self) -> bool:
        """Whether every point of a finite space has been tried, with no sign of noise."""
        history = self.history
        # Size first: reading a study must not need a method of the user's own.
        return history.space.size < float("inf") and asking.untried(history, self.method) <= 0

    @property
    def method(self) -> Method:
        stored = self._journal.history.definition.method
        if stored is not self._described:
            if not stored.get("own"):
                self._method = methods.resolve(stored)
            elif self._method is None or methods.describe(self._method) != stored:
                raise TunerError(
                    f"This study searches with your own {stored['name']}. Pass it to Study.open "
                    "as method=, or choose another with study.update(method=...)."
                )
            self._described = stored
        assert self._method is not None
        return self._method

    @property
    def columns(self) -> dict[str, Any]:
        return deepcopy(self.history.definition.columns)

    @property
    def split(self) -> dict[str, float] | None:
        return deepcopy(self.history.definition.split)

    @classmethod
    def _on(cls, journal: Journal, method: Method | None) -> Self:
        study = cls.__new__(cls)
        study._journal, study._method = journal, method
        return study

    def _ask(self, count: int, label: str | None, split: Shares | None) -> list[Trial]:
        journal = self._journal
        with journal.lock:
            for attempts_left in reversed(range(ASK_ATTEMPTS)):
                history = journal.refresh()
                label = label and history.spelling(label, "ask")
                if label in history.ask_labels:
                    break
                # Proposed outside the write lock, so that no tell waits for a model.
                proposal = asking.Proposal(history, self.method, count, label, split)
                journal.commit(proposal.commit if attempts_left else proposal.insist)
                if proposal.ids:
                    return [self._copy(journal.history.trial(i)) for i in proposal.ids]
            else:
                return self._ask(count, label, split)  # the definition changed meanwhile
            ids = history.ask_labels[label or ""]
            if len(ids) != count:
                raise TunerError(
                    f"The label {label!r} already has {len(ids)} trials, not {count}. "
                    f"Ask for {len(ids)} to see them again, or use a new label for more."
                )
            return [self._copy(history.trial(i)) for i in ids]

    def _copy(self, trial: Trial) -> Trial:
        params: Params = self._journal.history.space.copy(trial.params)
        readings = trial.readings.copy()
        return Trial(
            trial.id,
            params,
            trial.state,
            trial.label,
            trial.asked_at,
            trial.note,
            readings,
            trial.bucket,
            trial.role,
        )


def _database_for(definition: Definition, path: Location, name: str | None) -> "Database":
    """The place of a study, which is created unless it is there."""
    from tuners.storage.database import Database  # SQLAlchemy takes long to import

    try:
        definition.refuse_guarded_parameters()
    except TunerError as refusal:  # it holds for new studies only
        try:
            return Database(path, name, create=False)
        except TunerError:
            raise refusal from None
    database = Database(path, name, create=True)
    database.create([serialise(creation(definition))])
    return database
