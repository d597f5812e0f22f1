"""What an A/B campaign of a given size can find, by running real studies on made-up feeds."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from tuners.benchmarks.platform import Habits, Platform
from tuners.checking import finite, whole
from tuners.errors import TunerError
from tuners.progress import tracked
from tuners.space import Params
from tuners.space.parameters import Float
from tuners.study import Study

HABITS = Habits(stated=1.0)  # the errors follow from the user's own figures
DISTANCE = 0.35  # from the control to the best weights, per weight, in their square roots
PRICE = 1.0  # of the goal, for each unit of the guardrails' metrics that is given up
POWER_Z = 1.960 + 0.842  # two-sided at 5%, with 80% power
DEFAULT_LIFTS = (1.5, 4, 12)  # in standard errors of one bucket on one day
MOST_READINGS = 2000  # of one campaign
MOST_CAMPAIGNS = 10_000


@dataclass(frozen=True)
class Setting:
    """What is known before a campaign starts.

    Args:
        weights: How many weights are tuned.
        users: Users a day, in the whole experiment.
        noise: The metric's standard deviation over its mean, for one user on one day.
        guardrails: How many other metrics must hold.
        tolerance: The percent that each of those may fall.
        control_share: The control's fraction of the users. By default it is the same as a bucket's.
    """

    weights: int
    users: float
    noise: float
    guardrails: int = 1
    tolerance: float = 0.5
    control_share: float | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "weights", whole(self.weights, "weights", 1, 100))
        object.__setattr__(self, "guardrails", whole(self.guardrails, "guardrails", 0, 10))
        finite(self.users, "users", 1, 1e12)
        finite(self.noise, "noise", 1e-6, 1e6)
        finite(self.tolerance, "tolerance", 0, 100)
        if self.control_share is not None:
            finite(self.control_share, "control_share (a fraction)", 0.001, 0.999)

    def errors(self, buckets: int) -> tuple[float, float]:
        """One day's standard error of the control and of each bucket, in percent.

        Args:
            buckets: How many there are besides the control.
        """
        control = self.control_share or 1 / (buckets + 1)
        whole_error = 100 * self.noise / math.sqrt(self.users)
        return whole_error / math.sqrt(control), whole_error / math.sqrt((1 - control) / buckets)

    def detectable(self, days: int) -> float:
        """The least lift, in percent, that a plain A/B test of one known candidate would detect.

        Args:
            days: The length of the test.
        """
        return POWER_Z * 100 * self.noise * math.sqrt(4 / (self.users * days))

    def assumptions(self) -> list[str]:
        """What the simulation takes for granted, in sentences."""
        guardrails = (
            f"Each guardrail's metric ({self.guardrails} here) is as noisy as the goal and may "
            f"fall {self.tolerance:g}% at most. The best weights use up all that room."
        )
        return [
            "The goal is one smooth hill, of random shape. The lift available is its best within "
            "the guardrails, where a typical weight is about half or twice the control's.",
            "Each weight may go from 0 to 3 times the control's.",
            *[guardrails] * bool(self.guardrails),
            f"Users stay in their buckets, and bring {HABITS.sticky:.0%} of the noise with them. "
            "They like a change for a few days, and act differently at weekends. The last "
            "guardrail's readings come a day late.",
        ]


class Outlook(NamedTuple):
    """How campaigns of one size ended. Lifts are the true ones, in percent.

    Attributes:
        available: The most that any weights could give.
        buckets: How many there were besides the control.
        days: The length of the campaigns.
        found: The median lift of the recommended weights.
        low: A tenth of the campaigns found less than this.
        high: A tenth found more than this.
        shipped: The share of campaigns whose verdict was "ship" on that day.
        breached: The share whose recommended weights truly break a guardrail.
    """

    available: float
    buckets: int
    days: int
    found: float
    low: float
    high: float
    shipped: float
    breached: float


def plan(
    setting: Setting,
    *,
    buckets: Sequence[int] = (8,),
    days: Sequence[int] = (14,),
    lifts: Sequence[float] = (),
    runs: int = 10,
    seed: int = 0,
) -> list[Outlook]:
    """An outlook for each lift available, number of buckets and number of days.

    Every size of campaign meets the same hills, so that sizes compare fairly.

    Args:
        setting: The traffic and the noise.
        buckets: The numbers of buckets to compare, besides the control.
        days: The lengths to compare.
        lifts: The percents that the best weights might gain. By default they run from hard to easy
            for this traffic.
        runs: The simulated campaigns behind each outlook.
        seed: Makes the simulation repeatable.
    """
    buckets, days = _counts(buckets, "buckets"), _counts(days, "days")
    runs, seed = whole(runs, "runs", 1, MOST_CAMPAIGNS), whole(seed, "seed", 0)
    error = setting.errors(buckets[-1])[1]
    if error > 10:
        raise TunerError(
            f"With {buckets[-1]} buckets, each would be read to only {error:.0f}% a day, which is "
            "too rough to tune on. Give more users or fewer buckets, and check that noise is a "
            "ratio (1.5), not a percentage (150)."
        )
    lifts = sorted({finite(lift, "A lift", 0, 100) for lift in lifts})
    lifts = lifts or sorted({min(50.0, float(f"{times * error:.1g}")) for times in DEFAULT_LIFTS})
    if buckets[-1] * days[-1] > MOST_READINGS or len(lifts) * len(buckets) * runs > MOST_CAMPAIGNS:
        raise TunerError(
            f"The limits are {MOST_READINGS:,} for buckets times days, and {MOST_CAMPAIGNS:,} "
            "campaigns in all; plan fewer."
        )

    endings: dict[tuple[float, int, int], list[tuple[float, bool, bool]]] = {}
    for lift, count, run in tracked(list(product(lifts, buckets, range(runs))), "Campaigns"):
        rng = np.random.default_rng([seed, run])
        campaign = _campaign(setting, Hill(setting, lift, rng), count, days, rng)
        for day, ending in zip(days, campaign, strict=True):
            endings.setdefault((lift, count, day), []).append(ending)
    outlooks = []
    for size, each in endings.items():
        found, shipped, breached = np.array(each).T
        median, low, high = np.quantile(found, [0.5, 0.1, 0.9]).tolist()
        outlooks.append(
            Outlook(*size, median, low, high, float(shipped.mean()), float(breached.mean()))
        )
    return outlooks


class Hill:
    """With x = sqrt(weights) - 1, so that the control is at 0, and the best weights at x*:

        guardrail_k = top * b_k . x / |x*| - tolerance * x* . x / |x*|^2
        goal = (top - price * tolerance) (1 - |A (x - x*)|^2 / |A x*|^2) - price * mean(guardrail)

    A is a random rotation with curvatures ten times apart, and each b_k a unit vector normal to
    x*. At x* every guardrail is at its bound and the KKT conditions hold, so `top` is the most.
    """

    def __init__(self, setting: Setting, top: float, rng: np.random.Generator) -> None:
        size, tolerance = setting.weights, setting.tolerance
        direction = rng.normal(size=size)
        best = np.clip(DISTANCE * direction / np.sqrt(np.mean(direction**2)), -0.9, 0.7)
        rotation = np.linalg.qr(rng.normal(size=(size, size))).Q
        shape = np.geomspace(1, 0.1, size)[:, None] ** 0.5 * rotation
        normals = rng.normal(size=(setting.guardrails, size))
        normals -= np.outer(normals @ best, best) / (best @ best)
        lengths = np.linalg.norm(normals, axis=1, keepdims=True)  # 0 in one dimension
        normals /= np.maximum(lengths, 1e-3)
        self._best, self._shape = best, shape / np.linalg.norm(shape @ best)
        self._slopes = top * normals / np.linalg.norm(best) - tolerance * best / (best @ best)
        price = min(PRICE, top / (2 * tolerance + 1e-12)) if setting.guardrails else 0.0
        self._height, self._price = top - price * tolerance, price / max(1, setting.guardrails)
        self.top = top
        self.control = {f"w{i}": 1.0 for i in range(size)}
        self.best = dict(zip(self.control, ((1 + best) ** 2).tolist(), strict=True))
        self.metrics = ["goal", *(f"guardrail{i}" for i in range(setting.guardrails))]

    def lifts(self, params: Params) -> list[float]:
        """Of each metric, in percent."""
        x = np.sqrt([params[name] for name in self.control]) - 1
        guarded = self._slopes @ x
        bowl = 1 - np.sum((self._shape @ (x - self._best)) ** 2)
        goal = self._height * bowl - self._price * guarded.sum()
        return list(np.maximum(np.r_[goal, guarded], -90).tolist())


def _campaign(
    setting: Setting, hill: Hill, buckets: int, days: Sequence[int], rng: np.random.Generator
) -> Iterable[tuple[float, bool, bool]]:
    """On each of the days: the true lift found, whether it ships, and whether it breaches."""
    study = Study(
        dict.fromkeys(hill.control, Float(0, 3)),
        maximize="goal",
        guardrails=[f"{metric} >= {-setting.tolerance}%" for metric in hill.metrics[1:]],
        control=hill.control,
        buckets=[f"b{i + 1}" for i in range(buckets)],
        seed=(seed := int(rng.integers(2**32))),
    )
    control_error, error = setting.errors(buckets)
    platform = Platform(
        hill.lifts,
        hill.control,
        dict.fromkeys(hill.metrics, 100.0),
        [error] * len(hill.metrics),
        hill.top,
        HABITS,
        seed,
        control_size=(error / control_error) ** 2,
    )
    for day in range(1, days[-1] + 1):
        platform.play(study)
        if day in days:
            best = study.recommend()
            goal, *guarded = hill.lifts(best.params)
            yield goal, best.verdict == "ship", min(guarded, default=0) < -setting.tolerance


def _counts(values: Sequence[int] | int, what: str) -> list[int]:
    counts = sorted({whole(value, what, 1, 1000) for value in np.atleast_1d(values).tolist()})
    if not counts:
        raise TunerError(f"{what} is empty; give at least one number.")
    return counts
