"""What the tests of methods, faults and the study share."""

from dataclasses import dataclass

import numpy as np
import pytest

from tuners import Float, Rate, Study
from tuners.methods import METHODS
from tuners.models.results import best_row


@dataclass(frozen=True)
class Climber:
    """A user's own method: steps of shrinking size from the best point so far."""

    def propose(self, history, count, rng, memo):
        best, calls = best_row(history), memo.get("calls", 0)
        centre = 0.5 if best is None else history.table().points[best]
        steps = 0.25 * 0.95**calls * rng.standard_normal((count, history.space.dims))
        return centre + steps, {"calls": calls + 1}


EVERY = [*METHODS, "own"]
CONTINUOUS = [name for name in EVERY if name != "bandit"]
MODELS = ["thompson", "ei", "ucb", "ids"]
POPULATIONS = ["cem", "ga", "pso"]
CONTROL = {"x": 0.3, "y": 0.5}
FORMS = {
    "number": lambda mean, error: mean,
    "pair": lambda mean, error: (mean, error),
    "rate": lambda mean, error: Rate(round(mean * 1e3), 10**6),  # 100 +/- 0.3 per thousand
}

every_method = pytest.mark.parametrize("method", EVERY)
every_form = pytest.mark.parametrize("form", FORMS)


def resolve(method):
    return Climber() if method == "own" else method


def square(method="auto"):
    """The unit square; in steps for a bandit, which needs a finite space."""
    return dict.fromkeys("xy", Float(0, 1, step=0.1 if method == "bandit" else None))


def study_of(method="auto", space=None, **definition):
    goal = {} if {"maximize", "minimize"} & definition.keys() else {"maximize": "gain"}
    return Study(space or square(method), method=resolve(method), **{"seed": 0} | goal | definition)


def hill(params):
    """100 at the control, and 104 at the top, where x is 0.7."""
    return 104 - 25 * (params["x"] - 0.7) ** 2 - 10 * (params["y"] - 0.5) ** 2


def noisy(function, form="pair", error=0.3, seed=0):
    """`function`, which gives a number or a dict of them, read with noise."""
    rng = np.random.default_rng(seed)

    def read(value):
        if isinstance(value, dict):
            return {metric: read(each) for metric, each in value.items()}
        return FORMS[form](rng.normal(value, error), error)

    return lambda params: read(function(params))


def play(study, objective, batches, size=6, *, rounds=True):
    """Ask and tell in batches, which are rounds or else lone results."""
    control = study.history.space.control
    if control and not rounds and not study.history.observations:
        study.tell("control", objective(control))
    for _ in range(batches):
        results = {trial.id: objective(trial.params) for trial in study.ask(size)}
        if rounds:
            results |= {"control": objective(control)} if control else {}
            study.tell_round(results, label=len(study.history.rounds) + 1)
        else:
            study.tell_many(results)
    return study


def points(trials):
    return np.array([list(trial.params.values()) for trial in trials], dtype=float)


def assert_sound(study, trials):
    """Within the space, and really the method's own."""
    for trial in trials:
        assert study.history.space.allows(trial.params), trial
        assert "method failed" not in (trial.note or ""), trial
