"""How results are put into words, once, for the terminal, a notebook and the report."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from tuners.core.goals import Goals, Guardrail, is_wildcard, wildcard
from tuners.core.history import History
from tuners.space import Params, Space, flatten
from tuners.space.parameters import Choice, Parameter, Simplex

if TYPE_CHECKING:
    from tuners.advice.finding import Finding
    from tuners.advice.prediction import Prediction
    from tuners.advice.verdict import Recommendation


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
    own = getattr(prediction, "measured", {})
    rows = []
    for metric in dict.fromkeys([*overall_metrics(prediction, goals), *roles]):
        percent = metric in prediction.lifts
        mean = [estimate([own[metric]] * 3, percent)[0] if metric in own else ""] * bool(own)
        parts = [*roles.get(metric, ()), *["worst segment"] * is_wildcard(metric)]
        rows.append([metric, *_figures(prediction, metric), *mean, ", ".join(parts)])
    figure = "lift" if prediction.lifts else "estimate"
    return Listing(["metric", figure, "90% interval", *["measured"] * bool(own), "role"], rows)


def overall_metrics(prediction: "Prediction", goals: Goals | None = None) -> list[str]:
    """All but those of single segments, unless a goal or a guardrail names one."""
    named = {Guardrail.parse(rail).metric for rail in prediction.guardrails}
    named |= set(goals.weights if goals else ())
    return [m for m in prediction.estimates if wildcard(m) == m or m in named]


def segments(prediction: "Prediction", goals: Goals | None = None) -> list[str]:
    """The metrics of single segments, such as "retention[new]". The worst lift comes first."""

    def merit(metric: str) -> float:
        overall = metric.partition("[")[0]
        named = overall if goals and wildcard(metric) not in goals.metrics else metric
        sign = goals.direction(named) if goals else 1
        return sign * prediction.lifts[metric].mean if metric in prediction.lifts else math.inf

    return sorted((m for m in prediction.estimates if wildcard(m) != m), key=merit)


def segment_listing(prediction: "Prediction", goals: Goals | None = None) -> Listing:
    """The lift in each segment, the worst first."""
    rows = [[metric, *_figures(prediction, metric)] for metric in segments(prediction, goals)]
    figure = "lift" if prediction.lifts else "estimate"
    return Listing(["segment, worst first", figure, "90% interval"], rows)


def verdict(best: "Recommendation") -> str | None:
    """None in a search, where there is no control to beat and nothing to ship."""
    return best.verdict if best.chance_better is not None or best.lifts else None


def headline(best: "Recommendation") -> str:
    """What goes before the reason."""
    return f"Verdict: {best.verdict}" if verdict(best) else "Search result"


def proof_line(best: "Recommendation") -> str:
    """How far a proof has come, and whose figures are whose. The reason says what it awaits."""
    proof = best.proof
    if not (proof and proof.days_needed):
        return ""
    stage = f"The proof has had {duration(proof.days)}, and needs at least {proof.days_needed:g}."
    whose = (
        " Each lift is the model's lasting effect, which draws on every bucket. Beside it is the "
        "plain mean that these values measured, luck and novelty included."
    )
    return stage + whose * bool(proof.days)


def finding_lines(findings: Sequence["Finding"], most: int) -> list[str]:
    """The `most` urgent ones, and a count of the rest."""
    rest = len(findings) - most
    more = [f"The report lists {counted(rest, 'more finding')}."] * (rest > 0)
    return [f"Check: {finding}" for finding in findings[:most]] + more


def summary(prediction: Any) -> str:
    """A prediction or a recommendation in a few lines of plain text."""
    title, findings = type(prediction).__name__, getattr(prediction, "findings", ())
    if hasattr(prediction, "verdict"):
        title += f": {prediction.verdict}." if verdict(prediction) else ":"
        title += f" {prediction.reason}"
    lines = [title, f"  params: {prediction.params}"]
    for metric, mean, ends, *own, role in metric_listing(prediction).rows:
        mean = f"estimated {mean}" if ends and not prediction.lifts else mean
        notes = [f"{mean} ({ends})" if ends else mean, *(f"measured {x}" for x in own if x), role]
        lines.append(f"  {metric}: {', '.join(filter(None, notes))}")
    return "\n".join([*lines, *(f"  {line}" for line in finding_lines(findings, 3))])


def _figures(prediction: "Prediction", metric: str) -> tuple[str, str]:
    interval = prediction.lifts.get(metric) or prediction.estimates.get(metric)
    return estimate(interval, metric in prediction.lifts) if interval else ("no readings", "")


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
        digits = max(digits, len(f"{abs(mean):.0f}")) if abs(mean) < 1e9 else digits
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
