"""Signs that an experiment, and not its weights, is what the numbers show."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from statistics import NormalDist
from typing import TYPE_CHECKING, Literal

from tuners.ab.periods import Noisy, Period, bucket_name, stored_periods
from tuners.ab.scatter import Scatter, pooled
from tuners.goals import Guardrail
from tuners.history import CONTROL, History

if TYPE_CHECKING:
    from tuners.study import Study

STOP_SIGMAS = 3.0  # past the guardrail's bound
UNLIKELY = 1e-3  # the chance below which we warn
CERTAIN = 1e-6  # and below which a round is broken, if it is also off by MATERIAL
MATERIAL = 0.01  # of a bucket's planned users


@dataclass(frozen=True)
class Finding:
    """`severity` is "stop" for what needs action today, and "broken" for a round past trusting."""

    kind: Literal["guardrail", "split", "control", "errors", "table"]
    severity: Literal["stop", "broken", "warning"]
    message: str
    round: str | None = None
    trial: int | None = None

    def __str__(self) -> str:
        return self.message


def findings(study: "Study") -> list[Finding]:
    """What is wrong with the rounds told so far, the most urgent first. It fits no model."""
    history = study.history
    periods = stored_periods(history)
    found = [*_breaches(history, periods)]
    for period in reversed(periods):
        found += split_mismatch(period, history.definition.split)
        found += _missing_control(history, period)
    found += _implausible_errors(history, periods)
    return sorted(found, key=lambda each: ("stop", "broken", "warning").index(each.severity))


def split_mismatch(period: Period, split: Mapping[str, float] | None) -> Iterator[Finding]:
    """A binomial test of each bucket's users against the plan, with Bonferroni's correction.

    Without a plan the control may be any size, and uneven trials may be meant, so the trials are
    compared only with each other and the round is never called broken.
    """
    users = {bucket: count for bucket, count in period.users.items() if bucket or split}
    planned = {b: split["bucket" if b else "control"] if split else 1.0 for b in users}
    total, whole = sum(users.values()), sum(planned.values())
    if len(users) < 2 or total < 30 * whole / min(planned.values()):  # too few for a normal test
        return
    expected = {bucket: total * share / whole for bucket, share in planned.items()}
    sigmas = {b: abs(users[b] - n) / math.sqrt(n * (1 - n / total)) for b, n in expected.items()}
    worst = max(reversed(sigmas), key=sigmas.__getitem__)
    chance = 2 * len(users) * NormalDist().cdf(-sigmas[worst])
    if chance > UNLIKELY:
        return
    off = users[worst] / expected[worst] - 1
    broken = split and chance < CERTAIN and abs(off) > MATERIAL
    plan = "the planned split" if split else "an even split of the trials"
    yield Finding(
        "split",
        "broken" if broken else "warning",
        f"Sample-ratio mismatch in {period}: {bucket_name(worst)} has {users[worst]:,.0f} users, "
        f"where {plan} gives {expected[worst]:,.0f} ({off:+.1%}, {sigmas[worst]:.0f} standard "
        "deviations). Lost or extra users bias the lifts: check assignment and logging.",
        period.label,
        worst or None,
    )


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
