"""What a table is refused for, or warned about, once its rounds have been read."""

from collections.abc import Iterator

from tuners.ab import growth
from tuners.ab.names import split_segment
from tuners.ab.reading import awaited
from tuners.ab.rows import Sheet
from tuners.advice.finding import Finding
from tuners.advice.split import split_mismatch
from tuners.core.periods import Period
from tuners.errors import TunerError
from tuners.tables import key

LOOK_BACK = 30  # rounds, when asking whether they are running totals

_OVERRIDE = "To use it anyway, pass force=True (--force)."
_SAY_WHICH = (
    "Say what the rows are, once: --cumulative latest (each user counts once since the start, so "
    "the last row stands for all), --cumulative subtract (running totals of separate events or "
    "user-days) or --cumulative no (each round has only its own data). In Python: cumulative=."
)


def require_readings(sheet: Sheet, periods: list[Period]) -> None:
    """Refuse a table of which all was left out, or which has none of the study's metrics."""
    name, history = sheet.table.name, sheet.history
    found = dict.fromkeys(metric for period in periods for _, metric in period.cells())
    if not found:
        reasons = " ".join(map(str, sheet.ledger.findings())) or "Check the export that made it."
        raise TunerError(f"{name} has only empty results, or none that can be used. {reasons}")
    goals = history.goals.metrics
    known = {*goals, *history.metrics}
    if not any({metric, f"{split_segment(metric)[0]}[*]"} & known for metric in found):
        remedy = f"Map the names: --column {goals[0]}=NAME (columns=)."
        if (column := sheet.layout.segment) and any(split_segment(m)[1] for m in found):
            remedy = (
                f"Add rows for all users, or choose one segment: --where {column}=NAME (where=)."
            )
        raise TunerError(
            f"{name} has readings of {', '.join(list(found)[:10])}, but the study needs "
            f"{', '.join(goals)}. {remedy}"
        )


def refuse_reused_name(sheet: Sheet, period: Period, namesake: Period | None) -> None:
    """A file that is written anew each day must not pass for a correction of the day before."""
    if namesake and set(period.cells()) & set(namesake.cells()):
        raise TunerError(
            f"{sheet.table.name} has no column 'round', so it is named after the file, and the "
            f"study has other readings for {period}. For a new round pass --label NAME (label=); "
            "to correct that one, --replace (replace=True)."
        )


def require_totals_declared(sheet: Sheet, periods: list[Period], stored: list[Period]) -> None:
    """Stop at what looks like running totals, until the user has said what they are."""
    mode, remembered = sheet.names.cumulative, sheet.history.definition.columns.get("cumulative")
    if mode is None:
        for title in sheet.table.header:
            if "cumul" in key(title) or "since_start" in key(title):
                raise TunerError(f"The column {title!r} suggests cumulative rows. {_SAY_WHICH}")
        known, recent = {period.label for period in stored}, stored[-LOOK_BACK:]
        sequence = recent + [period for period in periods if period.label not in known]
        if run := growth.suspect_run(growth.by_seat(sequence), len(recent)):
            raise TunerError(
                f"The data from {run[0]} to {run[-1]} only ever grows, as in cumulative rows, "
                f"which would count the same users again each day. {_SAY_WHICH}"
            )
        return
    counted_again = []
    if mode != "no" and remembered is None:
        counted_again = growth.growing_run(growth.by_seat(stored))[1:]
    elif mode == "latest" and remembered in ("subtract", "no", False):
        counted_again = [period for period in stored if period.served == periods[0].served][1:]
    if counted_again:
        raise TunerError(
            f"The rounds {', '.join(str(period.label) for period in counted_again)} were told "
            "as separate days, but seem to be part of these totals. Retract them first "
            "(tuners retract), or if they were separate pass force=True (--force)."
        )


def refuse_mismatch(periods: list[Period]) -> None:
    """Refuse a round whose users are surely not split as planned."""
    for period in periods:
        for finding in split_mismatch(period):
            if finding.severity == "broken":
                raise TunerError(f"{finding} {_OVERRIDE}")


def refuse_stale(news: list[Period], stored: list[Period]) -> None:
    """Refuse a round that repeats another too exactly to be chance."""
    seen = {period.fingerprint(): period for period in stored}
    for period in news:
        readings = [period.readings[bucket][metric] for bucket, metric in period.cells()]
        precise = [r for r in readings if isinstance(r, tuple) or getattr(r, "successes", 0) > 1000]
        original = seen.setdefault(period.fingerprint(), period)
        if len(precise) > 1 and original.label != period.label:
            raise TunerError(
                f"Every reading in {period} equals that in {original}, as when an export is "
                f"stale or its dates are respelt, and it would count twice. {_OVERRIDE}"
            )


def doubts(sheet: Sheet, news: list[Period], stored: list[Period]) -> Iterator[Finding]:
    """Totals that grow slowly take some rounds to be sure of, and must not pass in silence."""
    if not news or sheet.names.cumulative is not None:
        return
    rounds = list({period.label: period for period in stored + news}.values())[-LOOK_BACK:]
    seated = growth.by_seat(rounds)
    if all(each.users for each in rounds) and 1 < len(rounds) == len(growth.growing_run(seated)):
        sign = "The users have only ever grown from round to round"
    elif growth.too_alike(rounds):
        sign = "The lifts move less from round to round than their errors imply"
    else:
        return
    yield warning(
        f"{sign}, and each round was counted as a separate day. If that is right, pass "
        "--cumulative no next time; if these are running totals, retract all but the first and "
        "tell them with --cumulative latest or subtract."
    )


def omissions(sheet: Sheet, news: list[Period], stored: list[Period]) -> Iterator[Finding]:
    """What the table lacks, perhaps by mistake."""
    table, history = sheet.table, sheet.history
    metrics = [metric for metric in history.goals.metrics if split_segment(metric)[1] != "*"]
    late, gaps, bare = awaited(sheet, stored), [], set()
    for period in news:
        index = history.round_labels.get(period.label or "", len(history.rounds))
        to_come = late - {metric for _, metric in period.cells()}
        for bucket, row in period.readings.items():
            bare |= {metric for metric in metrics if type(row.get(metric)) is float}
            known = {*row, *history.readings(bucket, index), *to_come}
            for metric in metrics:
                if metric not in known and not sheet.ledger.has(period, bucket, metric):
                    gaps.append(f"{metric} for {period.name(bucket)} in {period}")
    if gaps:
        more = f", and lacks {len(gaps) - 1} more" if len(gaps) > 1 else ""
        yield warning(f"{table.name} has no reading of {gaps[0]}{more}.")
    if bare and history.space.control:
        used = {*sheet.layout.used(), *history.space.parameters, ""}
        unused = ", ".join([title for title in table.header if title not in used][:10])
        hint = f" If one of {unused} holds it, pass --column se=NAME." if unused else ""
        listed = ", ".join(sorted(bare))
        yield warning(f"Some readings of {listed} have no error, so it will be learned.{hint}")


def warning(message: str) -> Finding:
    """A warning about the table itself."""
    return Finding("table", "warning", message)
