"""The parts of the page below the verdict. One that cannot apply raises, or is None."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from markupsafe import Markup

from tuners import analysis, plots
from tuners.advice import allocation
from tuners.advice.frontier import SAFE
from tuners.advice.wording import Listing, counted, estimate, estimate_in_full
from tuners.analysis.arms import BREAKS
from tuners.analysis.effects import recommended
from tuners.errors import TunerError
from tuners.models.kind import has_listed_arms
from tuners.models.measure import Measure
from tuners.plots.insight import draw_effect, leading_effects
from tuners.report.pictures import Picture, panel, picture
from tuners.space import flatten
from tuners.study import Study

MOST_ARMS = 2000
MOST_CELLS = 100_000
MOST_FRONTIERS = 3
MOST_MEASURES = 8  # each is a column of the arms' table
WEAK = 0.2  # of the variance, explained by the model


class Section(NamedTuple):
    title: str
    text: str
    pictures: Sequence[Picture] = ()
    thumbnails: Sequence[Picture] = ()
    tables: Sequence[tuple[str, Listing]] = ()  # under their captions
    beside: Listing | None = None  # a small table, next to the picture


def builders(study: Study) -> list[Callable[[Study], Section | None]]:
    """A bandit learns each arm on its own, so it has no effects to draw and no GP to check."""
    if study.history.noisy and has_listed_arms(study.history):
        return [traffic, progress, cost, arms, trade_offs]
    return [progress, cost, arms, effects, trade_offs, model_check]


def progress(study: Study) -> Section | None:
    found = analysis.progress(study)
    if not len(found.steps):
        return None
    best = (
        "The line is the best reading so far"
        if not study.history.noisy
        else "The line and its 90% band are today's estimate for the best arm tried up to then"
    )
    within = ", among those likely to hold the guardrails" * bool(study.history.goals.guardrails)
    text = f"Each dot is one reading of {found.goal.name}. {best}{within}."
    axes = plots.plot_progress(study, axes=panel())
    rows = [
        [found.rounds[step] if found.rounds else step, estimate_in_full(best, found.goal.percent)]
        for step, best in found.improvements()[-8:]
    ]
    gains = Listing(["round" if found.rounds else "trial", "new best"], rows)
    return Section(
        "Progress", text, [picture(axes, "The goal over time")], beside=gains if rows else None
    )


def cost(study: Study) -> Section:
    goal, rows = analysis.traffic_cost(study), []
    for measure in Measure.all(study.history):
        with suppress(TunerError):
            each = analysis.traffic_cost(study, measure.metric)
            worst_round = estimate(each.worst_round[1], measure.percent)[0]
            rows.append(
                [measure.name, estimate_in_full(each.overall, measure.percent), worst_round]
            )
    users = f", with {goal.users:,.0f} users in all" if goal.users else ""
    text = (
        "What the users in the trial buckets saw while the search ran, measured against each "
        f"round's control: {counted(goal.buckets, 'bucket reading')} in "
        f"{counted(len(goal.rounds), 'round')}{users}. On average their {goal.measure.name} "
        f"differed by {estimate_in_full(goal.overall, goal.measure.percent)}."
    )
    drawn = picture(plots.plot_cost(study, axes=panel()), "The average bucket in each round")
    listing = Listing(["metric", "average bucket", "worst round"], rows)
    return Section("Cost in traffic", text, [drawn], beside=listing)


def arms(study: Study) -> Section | None:
    history, found = study.history, analysis.arms(study)
    if not history.trials:
        return None
    measures, best = [], None
    with suppress(TunerError):
        measures = Measure.all(history)[:MOST_MEASURES]
        best = recommended(study)
    modelled = bool(measures) and history.noisy
    header = ["trial", "status", *(measure.name for measure in measures)]
    header += ["measured", "readings"] * modelled
    names = history.space.flat_names
    found.sort(key=lambda arm: arm.params != best)
    shown = found[: min(MOST_ARMS, MOST_CELLS // (len(header) + len(names)))]
    rows = []
    for arm in shown:
        row: list[Any] = [
            _trial_ids(arm),
            _status(arm, arm.params == best, history.definition.safety),
        ]
        for measure in measures:
            interval = arm.estimates.get(measure.name)
            row.append(estimate_in_full(interval, measure.percent) if interval else "")
        if modelled:
            measured = estimate([arm.measured] * 3, measures[0].percent)[0]
            row += [measured, arm.readings] if arm.readings else ["", ""]
        params = flatten(arm.params)
        rows.append([*row, *(params.get(name, "") for name in names)])
    text = f"{counted(len(found), 'distinct set')} of parameters{', best first' * bool(measures)}."
    if modelled:
        text += (
            " Estimates and their 90% intervals are the model's, which also learns from the other "
            "arms. The measured goal is the arm's own average, in which luck plays a larger part."
        )
    if any(arm.safety < history.definition.safety for arm in shown):
        text += " An arm in breach probably breaks a guardrail; one in doubt may."
    if len(shown) < len(found):
        text += f" The first {len(shown):,} are shown; tuners export writes them all."
    return Section("Every arm", text, tables=[("", Listing(header + names, rows))])


def traffic(study: Study) -> Section:
    table, note = allocation.listing(allocation.standings(study.history))
    text = f"Each arm's chance of being best, and the share of traffic to give it next. {note}"
    return Section("Which arm is best", text, tables=[("", table)])


def effects(study: Study) -> Section | None:
    shown = leading_effects(study)
    if not shown:
        return None
    goal = Measure.of(study.history)
    control = " Dotted lines mark the control's values." * bool(study.history.space.control)
    text = (
        f"Importance is each parameter's share of how much {goal.name} varies over the range "
        "tried. Each small plot moves one parameter and holds the others as recommended (dashed "
        f"lines), with a 90% band.{control} Grey means that noise alone could explain the effect."
    )
    if any(effect.breaks.any() for effect in shown):
        text += " Orange marks show where a guardrail probably breaks."
    if len(shown) < len(analysis.effects(study)):
        text += f" The {len(shown)} most important are drawn."
    thumbnails = [
        picture(draw_effect(study, None, effect, shown, None), f"The effect of {effect.name}")
        for effect in shown
    ]
    ranking = picture(plots.plot_importance(study), "The importance of each parameter")
    return Section("What each parameter does", text, [ranking], thumbnails)


def trade_offs(study: Study) -> Section | None:
    others = Measure.all(study.history)[1:]
    frontiers = [
        each for other in others[:MOST_FRONTIERS] if (each := study.frontier(other.metric))
    ]
    if not frontiers:
        return None
    text = f"The best that {frontiers[0].goal} can do at each level of another metric"
    if len({rail.metric for rail in study.history.goals.guardrails}) > 1:
        text += f", while the other guardrails are at least {SAFE:.0%} likely to hold"
    text += ". Crosses are 90% intervals. These are predictions: try a point before shipping it."
    if any(len(frontier) == 1 for frontier in frontiers):
        text += " A single point means that the readings show no trade-off so far."
    pictures, tables = [], []
    for frontier in frontiers:
        caption = f"{frontier.goal} against {frontier.metric}"
        pictures.append(picture(plots.plot_frontier(study, frontier, axes=panel()), caption))
        header, rows = frontier.listing()
        numbered = [[number, *row] for number, row in enumerate(rows, 1)]
        tables.append((f"Parameters along {caption}", Listing(["point", *header], numbered)))
    return Section("Trade-offs", text, pictures, tables=tables)


def model_check(study: Study) -> Section:
    drawn = picture(plots.plot_leave_one_out(study, axes=panel()), "Predicted against measured")
    rows = []
    for measure in Measure.all(study.history):
        with suppress(TunerError):
            check = analysis.leave_one_out(study, measure.metric)
            judged = "little signal" if check.explained < WEAK else "sound"
            judged = "too sure" if check.overconfident else judged
            shares = f"{check.coverage:.0%}", f"{max(check.explained, 0):.0%}"
            rows.append([measure.name, *shares, judged])
    text = (
        "Each reading is left out in turn and predicted from the others. About 90% should fall "
        "inside their intervals; if far fewer do, the intervals on this page are too narrow. "
        "Where the model explains little of the variance, noise still hides the parameters' effect."
    )
    listing = Listing(["metric", "inside", "explained", "model"], rows)
    return Section("Check of the model", text, [drawn], beside=listing)


def _trial_ids(arm: analysis.Arm) -> str:
    ids = [str(trial.id) for trial in arm.trials]
    return ", ".join(ids if len(ids) < 5 else [*ids[:2], "…", ids[-1]]) or "control"


def _status(arm: analysis.Arm, is_recommended: bool, safety: float) -> str:
    if is_recommended:
        return Markup("<b>recommended</b>")
    if not arm.trials:
        return ""
    if arm.readings:
        return "" if arm.safety >= safety else "in doubt" if arm.safety >= BREAKS else "breach"
    trial = arm.trials[-1]
    return f"failed: {trial.note:.200}" if trial.state == "failed" else trial.state
