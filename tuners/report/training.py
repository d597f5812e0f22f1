"""The parts of the page that show a search's trials."""

from collections import Counter
from contextlib import suppress
from functools import partial
from itertools import combinations

from tuners import plots
from tuners.advice import listings
from tuners.advice.wording import Listing, counted
from tuners.errors import TunerError
from tuners.plots.together import MOST_LINES
from tuners.plots.training import MOST_CURVES
from tuners.report.arms import MOST_ARMS, fitted
from tuners.report.pictures import panel, picture
from tuners.report.section import Section
from tuners.study import Study


def curves(study: Study) -> Section:
    """The learning curves, and the steps that stopping saved."""
    drawn = picture(plots.plot_curves(study, axes=panel()), "The learning curves")
    trials = [trial for trial in study.history.trials if trial.curve]
    counts, steps = Counter(trial.state for trial in trials), Counter[str]()
    for trial in trials:
        steps[trial.state] += max(trial.curve)
    text = "Each line is one trial, and a dot marks where it ended early."
    full = study.history.definition.steps or 0
    if (saved := full * counts["stopped"] - steps["stopped"]) > 0:
        text += f" Stopping saved {saved / (saved + steps.total()):.0%} of the steps."
    if len(trials) > MOST_CURVES:
        text += f" The latest {MOST_CURVES} trials are drawn, and the best."
    rows = [[state, f"{count:,}", f"{steps[state]:,}"] for state, count in counts.items()]
    return Section(
        "Learning curves", text, [drawn], beside=Listing(["state", "trials", "steps"], rows)
    )


def front(study: Study) -> Section | None:
    """The Pareto front, by each pair of goals."""
    history = study.history
    header, rows = listings.front(history, partial(listings.rounded, history.space))
    if not (history.goals.separate and rows):
        return None
    pictures = [
        picture(plots.plot_pareto(study, pair, axes=panel()), " against ".join(pair))
        for pair in combinations(history.goals.separate, 2)
    ]
    within = ", among those that hold the guardrails" * bool(history.goals.guardrails)
    text = (
        f"The front has {counted(len(rows), 'trial')}{within}. Going by their readings, no other "
        "trial is better in one goal without being worse in another."
    )
    if len(pictures) > 1:
        text += " One that looks beaten in a picture owes its place to a goal that is not in it."
    parameters = slice(1 + len(history.goals.separate), len(header))
    table = fitted(Listing(header, rows[:MOST_ARMS]), parameters)
    return Section("The Pareto front", text, pictures, tables=[("", table)])


def together(study: Study) -> Section:
    """Parallel coordinates, and a contour if two numbers were varied together."""
    wide = picture(plots.plot_parallel(study), "Each trial's parameters and result")
    text = "Each line is one trial, from its most important parameters to its result."
    if len(study.history.trials) > MOST_LINES:
        text += f" The latest {MOST_LINES} are drawn."
    pictures = []
    with suppress(TunerError):
        contour = plots.plot_contour(study, axes=panel(3.6))
        pictures.append(picture(contour, "The model over the two most important numbers"))
        text += (
            " The contour is the model's view of the two most important numbers, as far as "
            "finished trials reach, with the other parameters as recommended. Darker is better."
        )
    return Section("The parameters together", text, pictures, wide=wide)
