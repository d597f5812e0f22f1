"""What the tests of campaigns share: a small world on a simulated platform."""

from dataclasses import replace

from tuners import Float, Study
from tuners.benchmarks.platform import CALM, Habits, Platform

CONTROL = {"a": 1.0, "b": 1.0}
BUCKETS = ["b1", "b2", "b3", "b4"]


def hill(params, top=(2.0, 1.0)):
    """The goal gains up to 3%, and likes fall 0.5% at a = 1.8."""
    far, near = ((p["a"] - top[0]) ** 2 + (p["b"] - top[1]) ** 2 for p in (CONTROL, params))
    return [3 * (far - near), -0.625 * (params["a"] - 1)]


def flat(params):
    return [0.0, 0.0]


def campaign(lifts=hill, seed=0, error=0.2, habits=None, hours=24, **definition):
    """A study with four buckets, and the platform that serves it."""
    defaults = {"maximize": "gain", "guardrails": ["likes >= -0.5%"], "buckets": BUCKETS}
    space = definition.pop("space", dict.fromkeys(CONTROL, Float(0, 3)))
    study = Study(space, control=CONTROL, seed=seed, **defaults | definition)
    levels = {"gain": 100.0, "likes": 5.0}
    return study, Platform(
        lifts, CONTROL, levels, [error] * 2, 3.0, habits or Habits(), seed, hours
    )


def calm(**habits):
    return replace(CALM, **habits)


def verdicts(study, platform, days, until="ship"):
    """Each day's recommendation, up to the first with this verdict."""
    advice = []
    while len(advice) < days and not (advice and advice[-1].verdict == until):
        platform.play(study, len(BUCKETS))
        advice.append(study.recommend())
    return advice
