"""The one ask and tell."""

import os
import secrets
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from functools import cached_property, wraps
from typing import TYPE_CHECKING, Any, Self, TypeAlias, TypeVar, cast, overload

from tuners import methods
from tuners.checking import whole
from tuners.core.definition import KEYWORDS, Definition
from tuners.core.events import serialise
from tuners.core.goals import Goals
from tuners.core.history import Trial
from tuners.core.readings import Round
from tuners.errors import TunerError
from tuners.methods import Method
from tuners.parallel.jobs import Objective
from tuners.space import Params, Space
from tuners.space.parameters import Parameter
from tuners.storage.journal import Journal, StoredJournal, creation
from tuners.study import asking, optimizing, queueing, telling, updating
from tuners.study.handouts import Handouts, ask_ids
from tuners.study.rounds import retract, tell_rounds
from tuners.study.running import Callback, Run, Stop
from tuners.study.viewing import StudyView
from tuners.study.warm_start import warm_starts

if TYPE_CHECKING:
    from tuners.storage.database import Database
    from tuners.tables import Source

Location: TypeAlias = str | os.PathLike[str]
Goal: TypeAlias = str | Mapping[str, float] | Sequence[str]
Shares: TypeAlias = Mapping[str, float]
Init = TypeVar("Init", bound=Callable[..., None])


def _noting_order(init: Init) -> Init:
    """Goals count in the order in which they were written, which named arguments do not show."""

    @wraps(init)
    def noting(study: "Study", /, *arguments: Any, **keywords: Any) -> None:
        study._written = tuple(keywords)
        init(study, *arguments, **keywords)

    return cast(Init, noting)


class Study(StudyView):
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
        warm_start: Earlier studies, or their paths, whose results guide the search as far as they
            prove right. They are read once, when the study is created.
        buckets: The names of the fixed groups of users, besides the control's.
        holdback: The name of one more group, which stays on the first control for good.
        period: How long a round lasts, such as "1h" or "7d".
        proof_days: For how long a candidate is held for its proof. With 0, none is held.
        confidence: The chance of beating the control that a verdict of ship needs.
        safety: The chance of holding that it needs for each guardrail.
        steps: The length of one training, such as its epochs. Trials may then `report` their
            progress, and poor ones are stopped early.

    A keyword left at None takes the stored study's value, or else the default that the manual's
    page on the study gives.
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
        steps: int | None = None,
        warm_start: "Sequence[Study | Location] | None" = None,
    ) -> None:
        given = {key: value for key, value in locals().items() if key in ("prior", *KEYWORDS)}
        unsaid = [key for key, value in given.items() if value is None]
        self._method: Method | None = methods.resolve(method)
        given["method"] = methods.describe(self._method)
        given["seed"] = secrets.randbits(32) if seed is None else seed
        goals = Goals.parse(maximize, minimize, guardrails, self._written)
        checked = Space(space, control, constraints)
        if warm_start is not None:
            given["warm_start"] = warm_starts(warm_start, checked, goals, path, name)
        definition = Definition.checked(checked, goals, **given)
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
        """A stored study.

        Args:
            path: Its SQLite file or PostgreSQL URL.
            name: Which study, in a database that holds several.
            method: Needed only if the study searches with a method of your own.
        """
        from tuners.storage.database import Database

        return cls._on(StoredJournal(Database(path, name, create=False)), method)

    @classmethod
    def from_events(
        cls,
        events: Sequence[Mapping[str, Any]],
        path: Location | None = None,
        name: str | None = None,
    ) -> Self:
        """The study that some events describe.

        Args:
            events: The `events` of another study.
            path: A SQLite file or a PostgreSQL URL to store it at. Without it, it lives in memory.
            name: Its name there, which no other study may have.
        """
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
        """The parameters to try next.

        Args:
            count: How many trials. With `buckets`, it is the number of buckets.
            label: The round that they are for, such as its date. The same label gives the same
                trials.
            split: The planned shares of traffic, from this round on.

        Returns:
            One trial, or a list if `count` is given. With `buckets`, it is in their order.
        """
        wanted = 1 if count is None else whole(count, "count", 1, asking.MOST_AT_ONCE)
        ids = ask_ids(self._journal, lambda: self.method, wanted, telling.check_label(label), split)
        trials = [self._handouts.hand_out(trial_id) for trial_id in ids]
        return trials[0] if count is None else trials

    def enqueue(self, params: Mapping[str, Any]) -> None:
        """Have the next ask start from values of your own.

        Args:
            params: Some or all of the parameters. The search fills in the rest.
        """
        self._journal.commit(lambda history: queueing.enqueue(history, params))

    def report(self, trial: int, value: Any, step: int | None = None) -> bool:
        """Record a trial's progress, and say whether it should go on. It needs `steps`.

        Args:
            trial: Its id.
            value: The goal's reading, or a dict of readings by metric.
            step: From 1 to `steps`, in rising order; by default the next. Any may be left out.

        Returns:
            False if the trial has been stopped, for lagging or for a value that is not finite.
            The report of the last step makes it done, with the best value of its curve.
        """
        return self._handouts.report(trial, value, step)

    def annotate(self, trial: int, attrs: Mapping[str, Any]) -> None:
        """Add to the `attrs` of a trial, in whatever state it is.

        Args:
            trial: Its id.
            attrs: Values by name. What JSON cannot hold is stored as text.
        """
        self._journal.commit(lambda history: telling.annotate(history, trial, attrs))

    def tell(self, trial: int | str, result: Any, *, replace: bool = False) -> None:
        """Record a trial's result. Telling the same result again changes nothing.

        Args:
            trial: Its id, or "control".
            result: A reading of the goal, one of each goal in order, or a dict of readings by
                metric. A reading is a number, a (mean, standard error) or a `Rate`.
            replace: Correct readings that were told before.
        """
        self._handouts.commit(lambda history: telling.tell(history, trial, result, replace))

    def tell_many(self, results: Mapping[Any, Any], *, replace: bool = False) -> None:
        """Record several results in one write: all of them, or none.

        Args:
            results: By trial id, each as for `tell`.
            replace: Correct readings that were told before.
        """
        self._handouts.commit(lambda history: telling.tell_many(history, results, replace))

    def tell_round(
        self,
        readings: Mapping[Any, Any],
        label: object = None,
        *,
        replace: bool = False,
        force: bool = False,
        through: object = None,
    ) -> None:
        """Record results that were measured over the same period.

        Args:
            readings: By "control", bucket name or trial id, each a result as for `tell`.
            label: The round's date, time or name. A known label adds to its round.
            replace: Correct readings that were told before.
            force: Accept a round that lacks the control's reading.
            through: For running totals, the label of their last period, or the number of periods.
        """
        told = Round(readings, telling.check_label(label), through=through)
        self.tell_rounds([told], replace=replace, force=force)

    def tell_rounds(
        self, rounds: Iterable[Round], *, replace: bool = False, force: bool = False
    ) -> None:
        """Record several rounds in one write: all of them, or none.

        Args:
            rounds: Each with its readings and label, as for `tell_round`.
            replace: Correct readings that were told before.
            force: Accept a round that lacks the control's reading.
        """
        self._journal.commit(lambda history: tell_rounds(history, rounds, replace, force))

    def add(
        self,
        params: Mapping[str, Any],
        result: Any = None,
        *,
        bucket: str | None = None,
        label: object = None,
    ) -> Trial:
        """Add a trial of your own choosing, and return it.

        Args:
            params: Its parameters.
            result: Its result, as for `tell`. Without one, the trial is pending.
            bucket: The bucket that serves it from now on.
            label: The first round in which the bucket serves it, if that is not now.
        """
        start = telling.check_label(label)
        with self._journal.lock:
            self._journal.commit(
                lambda history: telling.add(history, params, result, bucket, start)
            )
            return self._handouts.hand_out(len(self._journal.history.trials))

    def add_table(
        self, table: "Source", columns: Mapping[str, str] | None = None
    ) -> dict[str, int]:
        """Add earlier trials, as Optuna, scikit-learn or Weights & Biases export them: all or none.

        Args:
            table: A file or a DataFrame, with a row for each trial.
            columns: The title of a parameter's or a metric's column, where it is not found by
                itself. A minus sign before a title turns the sign of its values.

        Returns:
            How many rows came to each end, such as {"done": 40, "failed": 2}.
        """
        from tuners.study.importing import Earlier  # Arrow takes long to import

        earlier = Earlier(self.history, table, columns or {})
        self._journal.commit(earlier.events)
        return dict(earlier.tally)

    def promote(self, params: Mapping[str, Any] | None = None) -> Params:
        """Make launched parameters the control, and return them.

        All history is kept, and running it twice changes nothing.

        Args:
            params: By default the shipped ones, in which case the verdict must be ship.
        """
        with self._journal.lock:
            self._journal.commit(lambda history: updating.promote(history, params))
            history = self._journal.history
            return history.space.copy(history.controls[-1])

    def fail(self, trial: int, reason: str = "failed", *, replace: bool = False) -> None:
        """Record that a trial's parameters do not work, so that the search stays away.

        Args:
            trial: Its id.
            reason: What went wrong. It becomes the trial's note.
            replace: Fail it even if it has a result.
        """
        self._handouts.commit(lambda history: telling.fail(history, trial, reason, replace))

    def abandon(self, trial: int) -> None:
        """Give up a trial that will not run, or clear a failure that a bug caused.

        Args:
            trial: Its id.
        """
        self._handouts.commit(lambda history: telling.abandon(history, trial))

    def retract(self, label: object) -> None:
        """Stop using a round's readings. They stay in the journal.

        Args:
            label: The round's label.
        """
        self._journal.commit(lambda history: retract(history, label))

    def update(self, *, previously: Mapping[str, Any] | None = None, **changes: Any) -> None:
        """Change any part of the definition, and keep the history.

        Args:
            previously: The value that each new parameter had in the earlier trials.
            **changes: `Study`'s own keywords, such as `space` or `guardrails`.
        """
        method = methods.resolve(changes["method"]) if "method" in changes else self._method
        if method and "method" in changes:
            changes["method"] = methods.describe(method)
        self._journal.commit(lambda history: updating.update(history, changes, previously or {}))
        self._method = method

    def optimize(
        self,
        objective: Objective,
        n_trials: int | None = None,
        *,
        max_seconds: float | None = None,
        workers: int | None = None,
        executor: Executor | None = None,
        timeout: float | None = None,
        patience: int | None = None,
        until_converged: bool = False,
        callbacks: Iterable[Callback] | None = None,
    ) -> Stop:
        """Run the objective on more trials, and say what ended the run.

        A trial that raises, gives NaN, dies or times out fails alone. Ctrl-C and SIGTERM abandon
        the trials under way, and raise `KeyboardInterrupt`.

        Args:
            objective: Takes the parameters, and the `Trial` if it has a second required argument.
                It returns a result as for `tell`, or nothing if it reports a curve.
            n_trials: How many more trials to run.
            max_seconds: After this long no trial is started. Those under way finish.
            workers: How many trials run at once, in processes or on `executor`.
            executor: A `concurrent.futures` executor or a Dask client.
            timeout: The seconds after which one trial fails.
            patience: End after this many trials with no new best.
            until_converged: End once a population method has converged.
            callbacks: Each is called here as `callback(study, trial)` when a trial has ended.
        """
        run = Run(self, self._journal, n_trials, max_seconds, patience, until_converged, callbacks)
        return optimizing.optimize(run, objective, workers, executor, timeout)

    def stop(self) -> None:
        """From a callback: let `optimize` finish the trials under way, and start no more."""
        optimizing.stop_runs(self)

    @property
    def exhausted(self) -> bool:
        """Whether every point of a finite space has been tried, with no sign of noise."""
        history = self.history
        # Size first: reading a study must not need a method of the user's own.
        return history.space.size < float("inf") and asking.untried(history, self.method) <= 0

    @property
    def method(self) -> Method:
        """The method that proposes trials."""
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

    @classmethod
    def _on(cls, journal: Journal, method: Method | None) -> Self:
        study = cls.__new__(cls)
        study._journal, study._method = journal, method
        return study

    @cached_property
    def _handouts(self) -> Handouts:
        return Handouts(self._journal)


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
