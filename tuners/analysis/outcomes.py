"""The launches of a study as a table, for the terminal and the report."""

from tuners.advice.listings import rounded
from tuners.advice.wording import Listing, estimate_in_full
from tuners.analysis.launches import launches
from tuners.space import flatten
from tuners.study import Study


def launch_listing(study: Study) -> Listing:
    """Each launch's measured lift of the goal, and the sum so far that the holdback measured."""
    history, rows = study.history, []
    summed = bool(history.definition.holdback)
    for number, launch in enumerate(launches(study), 1):
        params = flatten(rounded(history.space, launch.params))
        row = [number, f"{launch.at:%Y-%m-%d}", ", ".join(f"{n}={x}" for n, x in params.items())]
        for metric in history.goals.weights:
            own, in_all = launch.measured.get(metric), launch.in_all.get(metric)
            row.append("not read" if own is None else estimate_in_full([own] * 3, True))
            row += [estimate_in_full(in_all, True) if in_all else "not read"] * summed
        rows.append(row)
    kinds = ["{} in its test", *["{} over the holdback"] * summed]
    columns = [kind.format(metric) for metric in history.goals.weights for kind in kinds]
    return Listing(["launch", "promoted on", "parameters", *columns], rows)
