"""Whether each bucket got the users that were planned for it."""

import math
from collections.abc import Iterator, Mapping
from statistics import NormalDist

from tuners.advice.finding import UNLIKELY, Finding
from tuners.core.periods import Period, bucket_name

CERTAIN = 1e-6  # the chance below which a round is broken, if it is also off by MATERIAL
MATERIAL = 0.01  # of a bucket's planned users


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
