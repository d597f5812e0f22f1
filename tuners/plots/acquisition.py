"""One decision of Bayesian optimisation: the model above, and its acquisition below."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.gridspec import SubplotSpec

from bayesopt.arrays import Array
from tuners.errors import TunerError
from tuners.methods import EI, UCB
from tuners.plots.axis import label, legend_below, log_scale, title_axis
from tuners.plots.decision import Decision, decision
from tuners.plots.style import BLACK, BLUE, GREEN, GREY, ORANGE, VERMILION, new_figure, tidy
from tuners.space import Params, flatten
from tuners.study import Study

Truth: TypeAlias = Callable[[Params], float]

BINS = 40
SCORES = {EI: "expected\nimprovement", UCB: "confidence\nbound"}
CHANCE = "chance of\nbeing best"


def plot_acquisition(
    study: Study,
    name: str | None = None,
    *,
    method: Any = None,
    truth: Truth | None = None,
    axes: Sequence[Axes] | None = None,
) -> tuple[Axes, Axes]:
    """Why the study's next trial lies where it does, along one parameter.

    Args:
        study: The study.
        name: A Float or Int parameter.
        method: Another method, to show what that would choose instead.
        truth: A function of the parameters, which is drawn dashed. With a control, it gives percent
            over the control.
        axes: The upper and the lower axes to draw on. By default a new figure is made.
    """
    if axes is not None and np.shape(np.array(axes)) != (2,):
        raise TunerError("axes must be two: one for the model, and one for the acquisition.")
    found = decision(study, name, method)
    if axes is not None:
        return draw_decision(found, truth, *axes)
    figure = new_figure(6.4, 4.6)
    upper, lower = draw_decision(found, truth, *stacked(figure, figure.add_gridspec(1, 1)[0]))
    held = [f"{key} {_brief(at)}" for key, at in flatten(found.next).items() if key != found.name]
    title = type(found.method).__name__ + f", at {', '.join(held)}" * bool(held)
    upper.set_title(label(title, 90), fontsize="small")
    legend_below(figure)
    return upper, lower


def draw_decision(
    found: Decision, truth: Truth | None, upper: Axes, lower: Axes
) -> tuple[Axes, Axes]:
    _draw_model(found, truth, tidy(upper))
    _draw_score(found, tidy(lower))
    name = "next trial" if found.by_acquisition else "next trial (already planned)"
    for axes in (upper, lower):
        axes.axvline(found.next[found.name], color=VERMILION, linewidth=1.4, label=name)
        if getattr(found.measure.history.space.parameters[found.name], "log", False):
            log_scale(axes, "x")
        axes.margins(x=0.02)
    upper.tick_params(labelbottom=False)
    return upper, lower


def stacked(figure: Figure, cell: SubplotSpec) -> tuple[Axes, Axes]:
    """A tall axes over a short one."""
    rows = cell.subgridspec(2, 1, height_ratios=[2.6, 1], hspace=0)
    return figure.add_subplot(rows[0]), figure.add_subplot(rows[1])


def _draw_model(found: Decision, truth: Truth | None, axes: Axes) -> None:
    mean, low, high = found.interval
    x, y, distance = found.observed
    in_view = [mean, y]
    if truth:
        in_view.append(np.array([truth(found.next | {found.name: at}) for at in found.x.tolist()]))
        axes.plot(found.x, in_view[-1], "--", color=BLACK, linewidth=1.2, label="true function")
    axes.plot(found.x, mean, color=BLUE, linewidth=2, label="posterior mean")
    axes.fill_between(found.x, low, high, color=BLUE, alpha=0.15, linewidth=0, label="90% band")
    axes.plot(
        found.x, found.draws.T, color=ORANGE, linewidth=0.8, zorder=1.5, label="posterior draws"
    )
    name = "observations (faint if far)" if distance.any() else "observations"
    axes.plot([], [], "o", color=BLACK, markersize=5, label=name)
    nearness = np.exp(-0.5 * (distance / (np.median(distance) or 1)) ** 2)
    axes.scatter(x, y, 26, BLACK, alpha=0.08 + 0.92 * nearness, linewidths=0, zorder=3)
    # A warped band may be vast on the worse side, and must not set the scale.
    hoped = np.median(high if found.measure.sign > 0 else low)
    bottom, top = np.quantile(np.hstack(in_view if truth else [*in_view, hoped]), [0, 1])
    if room := 0.1 * (top - bottom):
        hope = found.measure.sign * room  # more of it on the better side
        axes.set_ylim(bottom - 2 * room + hope, top + 2 * room + hope)
    title_axis(axes.yaxis, found.measure)


def _draw_score(found: Decision, axes: Axes) -> None:
    x, score = found.x, found.score
    name = next((text for kind, text in SCORES.items() if isinstance(found.method, kind)), CHANCE)
    if name == CHANCE:
        score = _binned(score)
    # A guardrail's penalty has no bottom, and would flatten the rest.
    base = max(score.min(), 7 * np.median(score) - 6 * score.max())
    base = base if isinstance(found.method, UCB) else 0
    step: Any = "mid" if name == CHANCE or len(x) < BINS else None
    axes.fill_between(x, base, score, color=GREEN, alpha=0.45, linewidth=0, step=step)
    axes.plot(x, score, color=GREEN, linewidth=1, drawstyle="steps-mid" if step else "default")
    axes.set_ylim(base, base + 1.1 * (score.max() - base or 1))
    if not found.allowed.all():
        shade: dict[str, Any] = {"color": GREY, "alpha": 0.15, "linewidth": 0}
        height = axes.get_xaxis_transform()
        axes.fill_between(x, 0, 1, ~found.allowed, transform=height, label="not searched", **shade)
    axes.set(xlabel=label(found.name, 40), yticks=[])
    axes.set_ylabel(name, fontsize="small")


def _brief(value: Any) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def _binned(shares: Array) -> Array:
    """Each share replaced by the mean of its bin, as in a histogram."""
    bins = np.arange(len(shares)) * min(BINS, len(shares)) // len(shares)
    return np.asarray((np.bincount(bins, shares) / np.bincount(bins))[bins])
