"""Signs that an experiment, and not its weights, is what the numbers show."""

from collections import defaultdict
from collections.abc import Iterator

from tuners.advice.finding import UNLIKELY, Finding
from tuners.advice.scatter import Scatter, pooled
from tuners.advice.split import split_mismatch
from tuners.core.goals import Guardrail
from tuners.core.history import CONTROL, History
from tuners.core.periods import Noisy, Period, stored_periods

STOP_SIGMAS = 3.0  # past the guardrail's bound


def check(history: History) -> list[Finding]:
    """What is wrong with the rounds told so far, the most urgent first. It fits no model."""
    periods = stored_periods(history)
    found = [*_breaches(history, periods)]
    for period in reversed(periods):
        found += split_mismatch(period, history.definition.split)
        found += _missing_control(history, period)
    found += _implausible_errors(history, periods)
    return sorted(found, key=lambda each: ("stop", "broken", "warning").index(each.severity))


def _missing_control(history: History, period: Period) -> Iterator[Finding]:
    told = {metric for _, metric in period.cells()} - period.readings.get(CONTROL, {}).keys()
    missing = [metric for metric in history.goals.metrics if metric in told]
    if missing and history.space.control:
        message = (
            f"There is no control reading of {', '.join(missing)} in {period}, so its buckets "
            "are compared only with each other. Tell the control's under the same label."
        )
        yield Finding("control", "warning", message, period.label)


def _breaches(history: History, periods: list[Period]) -> Iterator[Finding]:
    """Among the trials of the latest round, which may still be serving."""
    for trial in periods[-1].readings if periods else ():
        if trial == CONTROL or history.trial(trial).state in ("failed", "abandoned"):
            continue
        for rail in history.goals.guardrails:
            seen = _evidence(rail, trial, periods)
            if seen and rail.sign * (rail.bound - seen.mean) > STOP_SIGMAS * seen.error:
                value = (
                    f"{seen.mean:+.2f}% +/- {seen.error:.2f}% against the control"
                    if rail.relative
                    else f"{seen.mean:.4g} +/- {seen.error:.2g}"
                )
                message = (
                    f"Stop trial {trial} today: its {rail.metric} is {value}, "
                    f"clearly breaking '{rail}'."
                )
                yield Finding("guardrail", "stop", message, periods[-1].label, trial)


def _evidence(rail: Guardrail, trial: int, periods: list[Period]) -> Noisy | None:
    """Lifts are pooled over rounds. A metric's own level drifts, so only today's counts."""
    if not rail.relative:
        return periods[-1].noisy(trial, rail.metric)
    lifts = [lift for period in periods if (lift := period.lift(trial, rail.metric))]
    return pooled(lifts) if lifts else None


def _implausible_errors(history: History, periods: list[Period]) -> Iterator[Finding]:
    for metric in history.goals.metrics:
        # Different weights can only add scatter, so too little of it convicts the errors.
        among = Scatter.within([p.noisy(b, metric) for b in p.readings] for p in periods)
        if among.ratio < 1 / 3 and among.chance < UNLIKELY:
            times = f"{1 / among.ratio:,.0f} times less" if among.ratio > 1e-9 else "far less"
            yield Finding(
                "errors",
                "warning",
                f"The standard errors of {metric} look too large: buckets differ {times} than "
                "they imply. Was a standard deviation given as a standard error? If so, tell the "
                "rounds again as sd and count, with replace=True (--replace).",
            )
            continue
        lifts: dict[object, list[Noisy | None]] = defaultdict(list)
        for period in periods:
            for trial in period.readings.keys() - {CONTROL}:
                lifts[history.space.key(history.params(trial))].append(period.lift(trial, metric))
        across = Scatter.within(lifts.values())
        if across.ratio > 2 and across.chance < UNLIKELY:
            yield Finding(
                "errors",
                "warning",
                f"The standard errors of {metric} look too small: the lift of the same weights "
                f"moves {across.ratio:,.1f} times more between rounds than they imply. Compute "
                "them over users, not impressions; or the effect itself is changing.",
            )
