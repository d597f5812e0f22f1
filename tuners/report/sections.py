"""Which parts the page has below its opening, and those that every kind of study shares."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import starmap

from tuners import analysis, plots
from tuners.advice import allocation
from tuners.advice.frontier import SAFE
from tuners.advice.listings import rounded
from tuners.advice.wording import Listing, counted, estimate, estimate_in_full
from tuners.errors import TunerError
from tuners.models.kind import has_listed_arms
from tuners.models.measure import Measure
from tuners.plots.insight import draw_effect, leading_effects
from tuners.report import campaign, training
from tuners.report.arms import arms, fitted, stacked
from tuners.report.pictures import panel, picture
from tuners.report.section import Section
from tuners.space import flatten
from tuners.study import Study

MOST_FRONTIERS = 3
WEAK = 0.2  # of the variance, explained by the model

Builder = Callable[[Study], Section | None]


def builders(study: Study) -> list[Builder]:
    """A bandit learns each arm on its own, so it has no effects to draw and no GP to check."""
    history = study.history
    story: list[Builder] = [campaign.segments, campaign.buckets, campaign.launches, training.front]
    if history.noisy and has_listed_arms(history):
        return [traffic, *story, progress, cost, arms, trade_offs]
    insight: list[Builder] = [partial(effects, metric=goal) for goal in history.goals.separate]
    insight = insight or [effects]
    if history.space.control:
        return [*story, progress, cost, arms, *insight, trade_offs, model_check]
    trials: list[Builder] = [progress, training.curves, arms]
    return [*story, *trials, *insight, training.together, trade_offs, model_check]


def progress(study: Study) -> Section | None:
    found = analysis.progress(study)
    if not len(found.steps):
        return None
    best = (
        "The line is the best reading so far"
        if not study.history.noisy
        else "The line and its 90% band are today's estimate for the best values tried up to then"
    )
    within = ", among those likely to hold the guardrails" * bool(study.history.goals.guardrails)
    if goals := list(study.history.goals.separate):
        pictures = [
            picture(plots.plot_progress(study, goal, axes=panel()), f"{goal} over time")
            for goal in goals
        ]
        return Section("Progress", f"Each dot is one reading. {best}{within}.", pictures)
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


def traffic(study: Study) -> Section:
    table, note = allocation.listing(allocation.standings(study.history))
    text = f"Each arm's chance of being best, and the share of traffic to give it next. {note}"
    return Section("Which arm is best", text, tables=[("", table)])


def effects(study: Study, metric: str | None = None) -> Section | None:
    shown = leading_effects(study, metric)
    if not shown:
        return None
    goal = Measure.of(study.history, metric)
    control = " Dotted lines mark the control's values." * bool(study.history.space.control)
    text = (
        f"Importance is each parameter's share of how much {goal.name} varies over the range "
        "tried. Each small plot moves one parameter and holds the others as recommended (dashed "
        f"lines), with a 90% band.{control} Grey means that noise alone could explain the effect. "
        "Dots are the trials, whose other parameters differ; triangles lie beyond the scale."
    )
    if any(trial.state in ("stopped", "failed") for trial in study.history.trials):
        text += " Strokes at the foot are trials that were stopped (grey) or failed (red)."
    if metric not in (None, study.history.goals.leading):
        text = "These plots read as those above."
    if any(effect.breaks.any() for effect in shown):
        text += " Orange marks show where a guardrail probably breaks."
    if len(shown) < len(analysis.effects(study, metric)):
        text += f" The {len(shown)} most important are drawn."
    thumbnails = [
        picture(draw_effect(study, metric, effect, shown, None), f"The effect of {effect.name}")
        for effect in shown
    ]
    ranking = picture(plots.plot_importance(study, metric), "The importance of each parameter")
    title = "What each parameter does" + f" to {goal.name}" * bool(metric)
    return Section(title, text, [ranking], thumbnails)


def trade_offs(study: Study) -> Section | None:
    space, goals = study.history.space, study.history.goals
    others = [each for each in Measure.all(study.history)[1:] if each.metric not in goals.separate]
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
        names = header[3:]  # after the goal, the metric and the trial
        numbered = []
        for number, (row, point) in enumerate(zip(rows, frontier, strict=True), 1):
            figures = map(estimate, (point.goal, point.metric), frontier.in_percent)
            params = flatten(rounded(space, point.params))
            cells = [*starmap(stacked, figures), row[2], *(params.get(name, "") for name in names)]
            numbered.append([number, *cells])
        table = fitted(Listing(["point", *header], numbered), slice(4, 4 + len(names)))
        tables.append((f"Parameters along {caption}", table))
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
