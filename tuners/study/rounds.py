"""From the rounds that a user tells to the events that record them."""

from collections.abc import Iterable

from tuners.checking import finite, mapping, whole
from tuners.core.events import Event, Retract, TellRound
from tuners.core.goals import wildcard
from tuners.core.history import CONTROL, History
from tuners.core.labels import identity, is_ambiguous, moment
from tuners.core.readings import Readings, Round, readings_to_stored
from tuners.errors import TunerError
from tuners.study import telling


def tell_rounds(
    history: History, rounds: Iterable[Round], replace: bool, force: bool
) -> list[Event]:
    events: list[TellRound] = []
    seen: set[object] = set()
    for given in rounds:
        told = Round(*given)
        label = telling.check_label(told.label)
        if label is not None:
            label = history.spelling(label)
            key = label if label in history.round_labels else identity(label)
            if key in seen:
                raise TunerError(f"Round {label!r} is given twice; merge the two or rename one.")
            seen.add(key)
        events += _round(history, told._replace(label=label), replace, force)
    _require_order(history, [e.label for e in events if e.label not in history.round_labels])
    telling.limit_metrics(history, (row for e in events for row in e.readings.values()))
    return [*events]


def retract(history: History, given: object) -> list[Event]:
    label = history.spelling(telling.check_label(given) or "")
    if label not in history.round_labels:
        known = ", ".join(history.round_labels) or "none has a label"
        raise TunerError(f"There is no round {given!r}. The rounds: {known}.")
    return [Retract(label)]


def _round(history: History, told: Round, replace: bool, force: bool) -> list[TellRound]:
    label, record = told.label, history.round(told.label)
    buckets, unread = _buckets(history, told)
    if label is None and _already_told(history, buckets):
        return []
    if label is not None and not (record or replace) and _was_retracted(history, label, buckets):
        return []
    index = history.round_labels.get(label or "", len(history.rounds))
    if history.space.control and not force:
        _require_control(history, label, index, buckets)
    if CONTROL in buckets and not force:
        telling.require_percentages(history, buckets[CONTROL])
    users = {
        telling.bucket_id(history, bucket, label): finite(count, f"The users of bucket {bucket}", 0)
        for bucket, count in (told.users or {}).items()
    }
    news = {
        trial_id: readings_to_stored(new)
        for trial_id, readings in buckets.items()
        if (new := telling.news(history, trial_id, index, readings, replace))
    }
    through = _through(told)
    if record:
        unread = {i: reason for i, reason in unread.items() if i not in record.unread}
        if through == record.through or not (replace or record.through is None):
            through = None
    if not (news or unread or through):
        return []
    return [TellRound(label, news, users, unread, through, replace)]


def _through(told: Round) -> str | int | None:
    if isinstance(told.through, int | float) or hasattr(told.through, "__index__"):
        return whole(told.through, "through, as a number of periods,", 1, 10**9)
    through = telling.check_label(told.through)
    first, last = moment(told.label), moment(through)
    if is_ambiguous(through) and first:
        raise _ambiguous(through)
    if first and last and last.instant < first.instant:
        raise TunerError(f"Round {told.label!r} cannot run through {through!r}, which is earlier.")
    return None if through == told.label else through


def _buckets(history: History, told: Round) -> tuple[dict[int, Readings], dict[int, str]]:
    """The readings by trial, and what was wrong with each goal that could not be read."""
    buckets: dict[int, Readings] = {}
    unread: dict[int, str] = {}
    record = history.round(told.label)
    seated = dict(record.buckets) if record else {}
    for bucket, result in mapping(told.readings, "A round", "{'control': ..., 1: ...}").items():
        trial_id = telling.bucket_id(history, bucket, told.label)
        if trial_id in buckets:
            raise TunerError(f"The round lists {telling.name(history, trial_id)} twice; keep one.")
        name = history.trial(trial_id).bucket if trial_id else None
        if name and seated.setdefault(name, trial_id) != trial_id:
            raise TunerError(
                f"Bucket {name!r} has one reading per round, and this round already has it with "
                f"another trial than {trial_id}. Tell each period under its own label."
            )
        readings, failure = telling.usable(history, trial_id, result)
        if failure:
            unread[trial_id] = failure
        # Metrics may arrive apart, but an unknown name in place of the goal is a misspelling.
        absent = [metric for metric in history.goals.weights if metric not in readings]
        strange = readings.keys() - history.goals.metrics - history.metrics.keys()
        strange = {name for name in strange if wildcard(name) not in history.goals.metrics}
        if absent and strange and not failure:
            raise telling.no_goal(history, trial_id, absent[0], readings)
        buckets[trial_id] = readings
    if not unread and not any(buckets.values()):
        raise TunerError("The round has no readings; give some for each bucket that ran.")
    return dict(sorted(buckets.items(), key=lambda row: (row[0] < 0, abs(row[0])))), unread


def _already_told(history: History, buckets: dict[int, Readings]) -> bool:
    if max(buckets) in history.pending:
        return False
    return any(
        all(history.readings(trial_id, index) == row for trial_id, row in buckets.items())
        for index in range(len(history.rounds))
    )


def _was_retracted(history: History, label: str, buckets: dict[int, Readings]) -> bool:
    cells = history.retracted.get(identity(label))
    return cells is not None and all(
        ((trial_id and history.trial(trial_id).bucket) or trial_id, *cell) in cells
        for trial_id, readings in buckets.items()
        for cell in readings.items()
    )


def _require_order(history: History, labels: list[str | None]) -> None:
    """Refuse new labels that would leave the rounds without an order in time."""
    if not labels or any(record.unchecked for record in history.rounds):
        return
    for label in filter(is_ambiguous, labels):
        raise _ambiguous(label)
    kinds = {bool(moment(label)): label for label in (*(r.label for r in history.rounds), *labels)}
    if history.space.control and len(kinds) > 1:
        other = "a round without a label" if kinds[False] is None else repr(kinds[False])
        raise TunerError(
            f"The rounds cannot be put in order: {kinds[True]!r} is a date, and {other} is not. "
            "Label every round with its date, or none of them."
        )


def _ambiguous(label: str | None) -> TunerError:
    return TunerError(
        f"The day and month of {label!r} could be either way round, so the rounds cannot be put "
        "in order. Write dates as year-month-day, such as 2027-01-31."
    )


def _require_control(
    history: History, label: str | None, index: int, buckets: dict[int, Readings]
) -> None:
    control = history.readings(CONTROL, index) | buckets.get(CONTROL, {})
    for metric in history.goals.metrics:
        if metric not in control and any(metric in row for row in buckets.values()):
            raise TunerError(
                f"{f'Round {label!r}' if label else 'The round'} has no control reading of "
                f"{metric}, so a good day would pass for good weights. Add it, or pass force=True "
                "(--force) to compare these buckets only with each other."
            )
