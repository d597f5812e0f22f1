"""How a population moves across two parameters."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tuners.benchmarks.functions import Function, function
from tuners.checking import whole
from tuners.errors import TunerError
from tuners.methods import resolve
from tuners.methods.population import Population
from tuners.plots.axis import label, legend_below, log_scale, numeric
from tuners.plots.style import BLACK, BLUE, GREY, STAR, axes_or_new, new_figure
from tuners.space.axes import RangeAxis
from tuners.study import Study

POPULATIONS = ("cem", "ga", "pso")
SIZE = 20  # the same for every method, so that a column stands for the same number of trials
GRID = 90


def plot_population(
    study: Study,
    names: Sequence[str] | None = None,
    *,
    generation: int | None = None,
    axes: Axes | None = None,
) -> Axes:
    """One generation, with the earlier trials and the path of their means.

    Args:
        study: A study that searches with CEM, GA or PSO.
        names: Two Float or Int parameters, by default the first two.
        generation: Which one, counted from 1. By default it is the last.
        axes: The axes to draw on. By default a new figure is made.
    """
    history, method = study.history, study.method
    names = numeric(history.space, names, 2)
    size = method.generation_size(history) if isinstance(method, Population) else SIZE
    points = np.array([[t.params.get(name, np.nan) for name in names] for t in history.trials])
    if not len(points):
        raise TunerError("The study has no trials yet; ask for some first.")
    generations = np.split(points, range(size, len(points), size))
    if generation is not None:
        generations = generations[: whole(generation, "generation", 1, len(generations))]

    axes = axes_or_new(axes, 4.6, 4.2)
    earlier = points[: size * (len(generations) - 1)]
    axes.plot(*earlier.T, ".", color=GREY, markersize=3, alpha=0.6, label="earlier trials")
    path = np.array(
        [np.ma.masked_invalid(each).mean(axis=0).filled(np.nan) for each in generations]
    )
    axes.plot(*path.T, color=BLACK, linewidth=1, label="path of the mean")
    style: dict[str, Any] = {"color": BLUE, "markeredgecolor": "white", "markeredgewidth": 0.5}
    axes.plot(
        *generations[-1].T, "o", markersize=5, label="this generation", clip_on=False, **style
    )
    for side, name in zip("xy", names, strict=True):
        axis = history.space.axes[name]
        assert isinstance(axis, RangeAxis)
        log_scale(axes, side * axis.log)
        axes.set(**{f"{side}label": label(name, 30), f"{side}lim": (axis.low, axis.top)})
    axes.set_title(f"{type(method).__name__}, generation {len(generations)}", fontsize="medium")
    return axes


def plot_populations(
    surface: str | Function = "gramacy",
    methods: Sequence[Any] = POPULATIONS,
    *,
    generations: Sequence[int] = (1, 3, 6, 12),
    seed: int = 0,
) -> Figure:
    """A row for each method and a column for each generation, on a test function's contours.

    Args:
        surface: A test function of two parameters, or its name.
        methods: The methods to draw, each as for `Study`.
        generations: Which ones to draw, counted from 1.
        seed: Makes the search repeatable.
    """
    surface = surface if isinstance(surface, Function) else function(surface)
    if len(surface.bounds) != 2:
        raise TunerError(f"{surface.name} is not a surface; use one such as branin or ackley-2.")
    rows = whole(len(methods), "The number of methods", 1, 6)
    columns = whole(len(generations), "The number of generations", 1, 10)
    last = max(whole(generation, "A generation", 1, 1000) for generation in generations)
    figure = new_figure(max(6.4, 2.6 * columns), 2.5 * rows + 0.4)
    grid = figure.subplots(rows, columns, squeeze=False)
    for row, method in zip(grid, map(resolve, methods), strict=True):
        if not isinstance(method, Population):
            raise TunerError(f"{type(method).__name__} has no population; use cem, ga or pso.")
        size = method.size or SIZE
        study = Study(**surface.definition, method=replace(method, size=size), seed=seed)
        study.optimize(partial(surface.measure, rng=np.random.default_rng(seed)), last * size)
        for axes, generation in zip(row, generations, strict=True):
            _draw_surface(surface, axes)
            plot_population(study, generation=generation, axes=axes).label_outer()
    return legend_below(figure)


def _draw_surface(surface: Function, axes: Axes) -> None:
    x, y = np.meshgrid(*(np.linspace(low, high, GRID) for low, high in surface.bounds))
    values = np.apply_along_axis(surface.formula, 2, np.dstack([x, y]))
    levels = np.unique(np.quantile(values, [0.01, 0.04, 0.1, 0.2, 0.35, 0.55, 0.8]))
    axes.contour(x, y, values, levels, colors="0.8", linewidths=0.6, linestyles="solid")
    if surface.margin:
        margins = np.apply_along_axis(surface.margin, 2, np.dstack([x, y]))
        axes.contourf(x, y, margins, [-np.inf, 0], colors="0.92", zorder=0)
        axes.fill([], [], color="0.92", label="infeasible")
    if surface.argmin is not None:
        axes.plot(*surface.argmin, zorder=3, label="minimum", **STAR)
