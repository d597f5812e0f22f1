"""Whether each bucket got the users that were planned for it."""

import math
from collections.abc import Iterator, Mapping
from statistics import NormalDist

from tuners.advice.finding import UNLIKELY, Finding
from tuners.core.periods import Period

CERTAIN = 1e-6  # the chance below which a round is broken, if it is also off by MATERIAL
MATERIAL = 0.01  # of a bucket's planned users
ENOUGH = 30  # expected users, for the normal approximation


def split_mismatch(period: Period, split: Mapping[str, float] | None = None) -> Iterator[Finding]:
    """A binomial test of each bucket's users against the plan, with Bonferroni's correction.

    The plan is the round's own, or else `split`. Without one the control may be any size, and
    uneven trials may be meant, so the trials are compared only with each other and the round is
    never called broken.
    """
    split = period.split or split
    if period.absent:
        message = (
            f"Sample-ratio mismatch in {period}: the planned split gives users to "
            f"{', '.join(period.absent)}, and none were told. Check assignment and logging."
        )
        yield Finding("split", "warning", message, period.label)
    planned = {b: share for b in period.users if (share := _share(period, split, b))}
    users = {bucket: period.users[bucket] for bucket in planned}
    total, whole = sum(users.values()), sum(planned.values())
    expected = {bucket: total * share / whole for bucket, share in planned.items()}
    sigmas = {
        bucket: abs(users[bucket] - n) / math.sqrt(n * (1 - n / total))
        for bucket, n in expected.items()
        if min(n, total - n) >= ENOUGH
    }
    if not sigmas:
        return
    worst = max(reversed(sigmas), key=lambda bucket: (not users[bucket], sigmas[bucket]))
    chance = 2 * len(users) * NormalDist().cdf(-sigmas[worst])
    if chance > UNLIKELY:
        return
    off = users[worst] / expected[worst] - 1
    broken = split and chance < CERTAIN and abs(off) > MATERIAL
    plan = "the planned split" if split else "an even split of the trials"
    yield Finding(
        "split",
        "broken" if broken else "warning",
        f"Sample-ratio mismatch in {period}: {period.name(worst)} has {users[worst]:,.0f} users, "
        f"where {plan} gives {expected[worst]:,.0f} ({off:+.1%}, {sigmas[worst]:.0f} standard "
        "deviations). Lost or extra users bias the lifts: check assignment and logging.",
        period.label,
        worst if worst > 0 else None,
    )


def _share(period: Period, split: Mapping[str, float] | None, bucket: int) -> float | None:
    if not split:
        return 1.0 if bucket > 0 else None  # like the control, a holdback may be any size
    name = period.buckets.get(bucket, "bucket") if bucket else "control"
    return split.get(name, split.get("bucket"))
