"""What a table is refused for, or warned about, once its rounds have been read."""

from collections.abc import Iterator

from tuners.ab import totals
from tuners.ab.names import Names, Slot
from tuners.advice.finding import Finding
from tuners.advice.split import split_mismatch
from tuners.core.history import CONTROL, History
from tuners.core.periods import Period, bucket_name
from tuners.errors import TunerError
from tuners.tables import Table, key

LOOK_BACK = 30  # rounds, when asking whether they are running totals

_OVERRIDE = "To use it anyway, pass force=True (--force)."
_SAY_WHICH = (
    "Say what the rows are, once: --cumulative latest (each user counts once since the start, so "
    "the last row stands for all), --cumulative subtract (running totals of separate events or "
    "user-days) or --cumulative no (each round has only its own data). In Python: cumulative=."
)


def require_known_metric(table: Table, history: History, periods: list[Period]) -> None:
    found = dict.fromkeys(metric for period in periods for _, metric in period.cells())
    if not found:
        raise TunerError(f"{table.name} has only empty results. Check the export that made it.")
    if not found.keys() & {*history.goals.metrics, *history.metrics}:
        goal = history.goals.metrics
        raise TunerError(
            f"{table.name} has readings of {', '.join(list(found)[:10])}, but the study needs "
            f"{', '.join(goal)}. Map the names: --column {goal[0]}=NAME (columns=)."
        )


def refuse_reused_name(table: Table, period: Period, namesake: Period | None) -> None:
    """A file that is written anew each day must not pass for a correction of the day before."""
    if namesake and set(period.cells()) & set(namesake.cells()):
        raise TunerError(
            f"{table.name} has no column 'round', so it is named after the file, and the study "
            f"has other readings for {period}. For a new round pass --label NAME (label=); to "
            "correct that one, --replace (replace=True)."
        )


def require_totals_declared(
    table: Table, names: Names, history: History, periods: list[Period], stored: list[Period]
) -> None:
    """Stop at what looks like running totals, until the user has said what they are."""
    if names.cumulative is None:
        for title in table.header:
            if "cumul" in key(title) or "since_start" in key(title):
                raise TunerError(f"The column {title!r} suggests cumulative rows. {_SAY_WHICH}")
        known = {period.label for period in stored}
        sequence = stored + [period for period in periods if period.label not in known]
        for end in range(len(stored) + 1, len(sequence) + 1):
            if run := totals.suspect_run(sequence[max(end - LOOK_BACK, 0) : end]):
                raise TunerError(
                    f"The data from {run[0]} to {run[-1]} only ever grows, as in cumulative rows, "
                    f"which would count the same users again each day. {_SAY_WHICH}"
                )
    elif names.cumulative != "no" and "cumulative" not in history.definition.columns:
        counted_again = totals.growing_run(stored)[1:]
        if counted_again:
            raise TunerError(
                f"The rounds {', '.join(str(period.label) for period in counted_again)} were told "
                "as separate days, but seem to be running totals too. Retract them first "
                "(tuners retract), or if they were separate pass force=True (--force)."
            )


def refuse_broken(news: list[Period], stored: list[Period], history: History) -> None:
    seen = {period.fingerprint(): period for period in stored}
    for period in news:
        for finding in split_mismatch(period, history.definition.split):
            if finding.severity == "broken":
                raise TunerError(f"{finding} {_OVERRIDE}")
        readings = [period.readings[bucket][metric] for bucket, metric in period.cells()]
        precise = [r for r in readings if isinstance(r, tuple) or getattr(r, "successes", 0) > 1000]
        original = seen.setdefault(period.fingerprint(), period)
        if len(precise) > 1 and original.label != period.label:
            raise TunerError(
                f"Every reading in {period} equals that in {original}, as when an export is "
                f"stale or its dates are respelt, and it would count twice. {_OVERRIDE}"
            )


def refuse_renumbered(table: Table, names: Names, history: History, news: list[Period]) -> None:
    """Platforms count variations from 1 in each experiment, so those need not be our trials."""
    column = key(names.slots(table.header)[Slot("trial")])
    if column.startswith(("variation", "variant")) and (
        doubt := _renumbering(table, history, news)
    ):
        raise TunerError(f"{doubt} If they are the earlier trials, pass force=True (--force).")


def doubts(names: Names, news: list[Period], stored: list[Period]) -> Iterator[Finding]:
    """Totals that grow slowly take some rounds to be sure of, and must not pass in silence."""
    rounds = list({period.label: period for period in stored + news}.values())
    if not news or names.cumulative is not None:
        return
    if all(each.users for each in rounds) and 1 < len(rounds) == len(totals.growing_run(rounds)):
        sign = "The users have only ever grown from round to round"
    elif totals.too_alike(rounds[-LOOK_BACK:]):
        sign = "The lifts move less from round to round than their errors imply"
    else:
        return
    yield _warning(
        f"{sign}, and each round was counted as a separate day. If that is right, pass "
        "--cumulative no next time; if these are running totals, retract all but the first and "
        "tell them with --cumulative latest or subtract."
    )


def omissions(
    table: Table, names: Names, history: History, news: list[Period]
) -> Iterator[Finding]:
    """What the table leaves out, perhaps by mistake."""
    gaps, bare = [], set()
    for period in news:
        index = history.round_labels.get(period.label or "", len(history.rounds))
        for bucket, row in period.readings.items():
            bare |= {metric for metric in history.goals.metrics if type(row.get(metric)) is float}
            for metric in history.goals.metrics:
                if metric not in row and metric not in history.readings(bucket, index):
                    gaps.append(f"{metric} for {bucket_name(bucket)} in {period}")
    if gaps:
        more = f", and lacks {len(gaps) - 1} more" if len(gaps) > 1 else ""
        yield _warning(f"{table.name} has no reading of {gaps[0]}{more}.")
    if bare and history.space.control:
        used = {*names.slots(table.header).values(), *history.space.parameters, ""}
        unused = ", ".join([title for title in table.header if title not in used][:10])
        hint = f" If one of {unused} holds it, pass --column se=NAME." if unused else ""
        listed = ", ".join(sorted(bare))
        yield _warning(f"Some readings of {listed} have no error, so it will be learned.{hint}")
    if doubt := _renumbering(table, history, news):
        yield _warning(f"{doubt} Retract the round first.")


def _renumbering(table: Table, history: History, news: list[Period]) -> str | None:
    trials = sorted({bucket for period in news for bucket in period.readings} - {CONTROL})
    waiting = sorted(history.pending)
    if not trials or trials != list(range(1, len(waiting) + 1)) or waiting[0] <= trials[-1]:
        return None
    options = " ".join(f"--column {trial}={number}" for number, trial in enumerate(waiting, 1))
    return (
        f"{table.name} names trials 1 to {trials[-1]}, while those waiting for results start at "
        f"{waiting[0]}. If it numbers its variations afresh, tell it with {options} (columns=)."
    )


def _warning(message: str) -> Finding:
    return Finding("table", "warning", message)
