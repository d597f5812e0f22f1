"""The parts of the page that only a campaign has."""

from tuners import analysis, plots
from tuners.advice.wording import segment_listing
from tuners.analysis.outcomes import launch_listing
from tuners.models.measure import Measure
from tuners.plots.campaign import MOST_LIFTS
from tuners.plots.service import MOST_ROUNDS, MOST_WRITTEN
from tuners.report.pictures import picture
from tuners.report.section import Section
from tuners.study import Study


def buckets(study: Study) -> Section:
    """The campaign as buckets by days."""
    found, goal = analysis.service(study), Measure.of(study.history)
    text = "What each bucket served, round by round."
    if goal.percent and len(found.rounds) <= MOST_WRITTEN:
        text += f" A number is that round's measured lift of {goal.name}, in percent."
    if any(cell.part in ("proof", "proved") for cell in found.cells.values()):
        text += " In the outlined cells a candidate was held unchanged, to be proved."
    if not study.history.definition.buckets:
        text += " The buckets have no names, so the rows are each round's trials in order."
    if len(found.rounds) > MOST_ROUNDS:
        text += f" The latest {MOST_ROUNDS} rounds are drawn."
    return Section(
        "The campaign", text, wide=picture(plots.plot_buckets(study), "Buckets by rounds")
    )


def segments(study: Study) -> Section | None:
    """The recommended parameters in each segment."""
    best = study.recommend()
    listing = segment_listing(best, study.history.goals)
    if not listing.rows:
        return None
    text = "What the model expects of the recommended values in each segment."
    if not any(row[0] in best.lifts for row in listing.rows):
        return Section("By segment", text, tables=[("", listing)])
    text += f" The {MOST_LIFTS} worst are drawn." * (len(listing.rows) > MOST_LIFTS)
    drawn = picture(plots.plot_lifts(study, by_segment=True), "The lift in each segment")
    return Section("By segment", text, [drawn], beside=listing)


def launches(study: Study) -> Section | None:
    """Every promotion, and what the holdback says of their sum."""
    if not study.history.launches:
        return None
    text = "Each launch's lift in its test was measured against the control that it replaced."
    if study.history.definition.holdback:
        text += (
            " The holdback stayed on the first control, so the lift over it is the measured sum "
            "of all launches up to that one, with a 90% interval."
        )
    return Section("Launches", text, tables=[("", launch_listing(study))])
