"""How results are put into words, once, for the terminal, a notebook and the report."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from tuners.core.goals import Goals, Guardrail
from tuners.core.history import History
from tuners.space import Params, Space, flatten
from tuners.space.parameters import Choice, Parameter, Simplex

if TYPE_CHECKING:
    from tuners.advice.prediction import Prediction


class Listing(NamedTuple):
    """A table for people to read. Whatever shows it formats the cells that are still numbers."""

    header: list[str]
    rows: list[list[Any]]


def parameter_listing(sides: Mapping[str, Params | None]) -> Listing:
    """Sets of parameters side by side, under their titles."""
    columns = {title: flatten(params) for title, params in sides.items() if params}
    names = {name: None for side in columns.values() for name in side}
    rows = [[name, *(side.get(name, "") for side in columns.values())] for name in names]
    return Listing(["parameter", *columns], rows)


def space_listing(space: Space) -> Listing:
    rows = [[name, _range(each) + _rules(each)] for name, each in space.parameters.items()]
    rows += [["(constraint)", constraint] for constraint in space.constraints]
    if not space.control:
        return Listing(["parameter", "range"], rows)
    controlled = [[*row, space.control.get(row[0], "")] for row in rows]
    return Listing(["parameter", "range", "control"], controlled)


def metric_listing(prediction: "Prediction", goals: Goals | None = None) -> Listing:
    """Each metric's lift, or else its own value, and the part it plays in the study."""
    roles: dict[str, list[str]] = {metric: ["goal"] for metric in (goals.weights if goals else ())}
    for rail, holds in prediction.guardrails.items():
        likely = "" if holds is None else f" ({chance(holds)} likely)"
        roles.setdefault(Guardrail.parse(rail).metric, []).append(rail + likely)
    rows = []
    for metric in dict.fromkeys([*prediction.estimates, *roles]):
        interval = prediction.lifts.get(metric) or prediction.estimates.get(metric)
        cells = estimate(interval, metric in prediction.lifts) if interval else ("no readings", "")
        rows.append([metric, *cells, ", ".join(roles.get(metric, ()))])
    return Listing(
        ["metric", "lift" if prediction.lifts else "estimate", "90% interval", "role"], rows
    )


def summary(prediction: "Prediction") -> str:
    """A few lines of plain text."""
    title = type(prediction).__name__
    if hasattr(prediction, "verdict"):
        title += ": {verdict}. {reason}".format_map(vars(prediction))
    lines = [title, f"  params: {prediction.params}"]
    for metric, mean, ends, role in metric_listing(prediction).rows:
        lines.append(f"  {metric}: {mean}" + f" ({ends})" * bool(ends) + f", {role}" * bool(role))
    return "\n".join(lines)


def estimate(interval: Iterable[float], percent: bool) -> tuple[str, str]:
    """A mean, and "low to high", with enough digits to tell the ends apart; no ends if exact."""
    mean, low, high = interval
    width = high - low
    if percent:
        decimals = 1 - math.floor(math.log10(width)) if 1e-4 < width < 1 else 2
        written = [f"{value:+z.{decimals}f}%" for value in (mean, low, high)]
    else:
        ratio = abs(mean) / width if 0 < width < math.inf else 0
        digits = min(7, max(5, 2 + math.ceil(math.log10(ratio + 1))))
        written = [f"{value:.{digits}g}" for value in (mean, low, high)]
    return written[0], "{1} to {2}".format(*written) if width > 0 else ""


def estimate_in_full(interval: Iterable[float], percent: bool) -> str:
    mean, ends = estimate(interval, percent)
    return f"{mean} ({ends})" if ends else mean


def chance(probability: float) -> str:
    """No model earns "100%"."""
    if probability > 0.99:
        return "over 99%"
    return "under 1%" if probability < 0.01 else f"{probability:.0%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def duration(days: float) -> str:
    amount, unit = (round(days, 1), "day") if days > 0.999 else (round(24 * days, 1), "hour")
    return f"{amount:g} {unit}{'s' * (amount != 1)}"


def series(items: Sequence[str]) -> str:
    """Such as "a, b and c"."""
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def aim(goals: Goals) -> str:
    guardrails = ", ".join(map(str, goals.guardrails))
    return f"{goals} with {guardrails}" if guardrails else str(goals)


def tally(history: History) -> str:
    """Such as "24 trials (16 done, 8 pending) in 2 rounds"."""
    states = Counter(trial.state for trial in history.trials)
    text = counted(len(history.trials), "trial")
    if states.keys() - {"done"}:
        text += f" ({', '.join(f'{count:,} {state}' for state, count in states.items())})"
    rounds = history.rounds_read()
    return f"{text} in {counted(rounds, 'round')}" if rounds else text


def _rules(parameter: Parameter) -> str:
    if most := getattr(parameter, "max_step", None):
        return f", moving by at most {most:.12g} at a time"
    needs = [f"{n} is {' or '.join(map(str, x))}" for n, x in (parameter.when or {}).items()]
    return f", only if {' and '.join(needs)}" if needs else ""


def _range(parameter: Parameter) -> str:
    if isinstance(parameter, Choice):
        return f"one of {', '.join(map(str, parameter.choices))}"
    if isinstance(parameter, Simplex):
        least = {name: f" (at least {share:g})" for name, share in (parameter.low or {}).items()}
        return f"shares of {', '.join(name + least.get(name, '') for name in parameter.names)}"
    if parameter.low == parameter.high:
        return f"fixed at {parameter.low:.12g}"
    steps = f" in steps of {parameter.step:.12g}" if parameter.step not in (None, 1) else ""
    return f"{parameter.low:.12g} to {parameter.high:.12g}{steps}{', log scale' * parameter.log}"
