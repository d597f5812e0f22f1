"""Bayesian optimisation of a known curve, step by step from a single observation."""

import math
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np
from matplotlib.animation import PillowWriter
from matplotlib.figure import Figure

from tuners.advice.wording import counted
from tuners.benchmarks.functions import Function, function
from tuners.checking import whole
from tuners.core.history import Trial
from tuners.errors import TunerError
from tuners.files import replacing
from tuners.methods import resolve
from tuners.methods.model_based import ModelBased
from tuners.plots.acquisition import draw_decision, stacked
from tuners.plots.axis import legend_below
from tuners.plots.decision import Decision, decision
from tuners.plots.style import check_suffix, new_figure
from tuners.space import Params
from tuners.space.parameters import Float
from tuners.study import Study

ACQUISITIONS = ("ei", "ucb", "thompson")
MOST_STEPS = 30
GOAL = "f(x)"


class Walk:
    """A real study that maximises a one-dimensional test function turned upside down."""

    def __init__(self, curve: str | Function, method: Any, initial: int, seed: int) -> None:
        self.curve = curve if isinstance(curve, Function) else function(curve)
        if len(self.curve.bounds) != 1 or self.curve.margin:
            raise TunerError(
                f"{self.curve.name} is not a plain curve of one parameter; use forrester, "
                "ackley-1, levy-1 or rastrigin-1. For two parameters, use cem, ga or pso."
            )
        chooser = resolve(method)
        if not isinstance(chooser, ModelBased):
            raise TunerError(
                f"{type(chooser).__name__} has no acquisition; use ei, ucb, thompson or ids."
            )
        chooser = replace(chooser, initial=whole(initial, "initial", 1, 100), plain=True)
        space = {"x": Float(*self.curve.bounds[0])}
        self.study = Study(space, maximize=GOAL, method=chooser, seed=seed)
        self._rng = np.random.default_rng(seed)
        # Not the centre: it is the peak of several curves, and leaves the next step a coin toss.
        first = self.study.history.space.decode([self._rng.uniform(0.1, 0.9)])
        self._run(self.study.add(first))
        for _ in range(initial - 1):
            self._run(self.study.ask())

    def truth(self, params: Params) -> float:
        return -float(self.curve.formula(np.array([params["x"]])))

    def decisions(self, steps: int) -> list[Decision]:
        found = []
        for _ in range(whole(steps, "steps", 1, MOST_STEPS)):
            found.append(decision(self.study))
            self._run(self.study.ask())
        return found

    def _run(self, trial: Trial) -> None:
        value, error = self.truth(trial.params), self.curve.noise
        self.study.tell(trial.id, (self._rng.normal(value, error), error) if error else value)


def plot_steps(
    curve: str | Function = "forrester",
    method: Any = "ei",
    *,
    steps: int = 6,
    initial: int = 1,
    seed: int = 0,
) -> Figure:
    """A grid of one method's first steps, with a plain GP.

    Args:
        curve: A test function of one parameter, or its name.
        method: How to search, as for `Study`.
        steps: How many steps to draw.
        initial: How many observations come before the first step.
        seed: Makes the search repeatable.
    """
    walk = Walk(curve, method, initial, seed)
    return _grid(walk, walk.decisions(steps), 3)


def plot_acquisitions(
    curve: str | Function = "forrester",
    methods: Sequence[Any] = ACQUISITIONS,
    *,
    steps: int = 4,
    initial: int = 1,
    seed: int = 0,
) -> Figure:
    """A column for each method and a row for each step, all from the same first observations.

    Args:
        curve: A test function of one parameter, or its name.
        methods: The methods to draw, each as for `Study`.
        steps: How many steps to draw.
        initial: How many observations come before the first step.
        seed: Makes the search repeatable.
    """
    walks = _walks(curve, methods, initial, seed)
    rows = zip(*(walk.decisions(steps) for walk in walks), strict=True)
    return _grid(walks[0], [found for row in rows for found in row], len(walks))


def animate_steps(
    path: str | PathLike[str],
    curve: str | Function = "forrester",
    methods: Sequence[Any] = ("ei",),
    *,
    steps: int = 10,
    initial: int = 1,
    seed: int = 0,
) -> None:
    """Write a GIF with a frame for each step, and the methods side by side.

    Args:
        path: The file to write.
        curve: A test function of one parameter, or its name.
        methods: The methods to draw, each as for `Study`.
        steps: How many steps to draw.
        initial: How many observations come before the first step.
        seed: Makes the search repeatable.
    """
    check_suffix(path, ["gif"])
    walks = _walks(curve, methods, initial, seed)
    figure, writer = new_figure(max(6.4, 3.6 * len(walks)), 4.2), PillowWriter(fps=1)
    frames = list(zip(*(walk.decisions(steps) for walk in walks), strict=True))
    with replacing(path) as draft, writer.saving(figure, draft, dpi=80):
        for frame in frames:
            figure.clear()
            _grid(walks[0], frame, len(walks), figure)
            writer.grab_frame()


def _walks(curve: str | Function, methods: Sequence[Any], initial: int, seed: int) -> list[Walk]:
    methods = [methods] if isinstance(methods, str) else methods
    whole(len(methods), "The number of methods", 1, 6)
    return [Walk(curve, method, initial, seed) for method in methods]


def _grid(
    walk: Walk, decisions: Sequence[Decision], columns: int, figure: Figure | None = None
) -> Figure:
    columns = min(columns, len(decisions))
    rows = math.ceil(len(decisions) / columns)
    figure = figure or new_figure(max(6.4, 3.6 * columns), 3 * rows + 0.5)
    cells = figure.add_gridspec(rows, columns)
    for place, found in enumerate(decisions):
        upper, lower = draw_decision(found, walk.truth, *stacked(figure, cells[place]))
        title = f"{type(found.method).__name__}, {counted(found.observed.shape[1], 'observation')}"
        upper.set_title(title, fontsize="medium")
        if place + columns < len(decisions):
            lower.set_xlabel("")
        if place % columns:
            upper.set_ylabel("")
    return legend_below(figure)
