"""What the buckets' users gained or lost while the search ran: measured, not modelled."""

from dataclasses import dataclass

import numpy as np

from bayesopt.numerics import numerics
from tuners.advice.prediction import Interval
from tuners.core.flat import round_name
from tuners.core.history import CONTROL
from tuners.core.readings import Z90
from tuners.errors import TunerError
from tuners.models.measure import Measure
from tuners.study import Study


@dataclass(frozen=True)
class Cost:
    """Differences from control, so a loss is negative. Without told errors, the ends are NaN.

    Attributes:
        measure: The metric, and whether it is shown in percent.
        rounds: The average bucket, in each round that read the control.
        overall: The average bucket over all those rounds.
        buckets: How many readings lie behind it, besides the control's.
        users: The users of those readings in all, if they were told.
    """

    measure: Measure
    rounds: list[tuple[str, Interval]]
    overall: Interval
    buckets: int
    users: float | None

    @property
    def worst_round(self) -> tuple[str, Interval]:
        """The round in which the average bucket did worst."""
        return min(self.rounds, key=lambda each: self.measure.sign * each[1].mean)


@numerics()
def traffic_cost(study: Study, metric: str | None = None) -> Cost:
    """With w the buckets' shares of a round's users, and y their readings,

        cost = sum(w y) - y_control,      variance = sum(w^2 error^2) + error_control^2

    since every bucket is compared with the same control. Rounds add as independent.

    Args:
        study: The study.
        metric: Any metric with readings. By default it is the goal.
    """
    history = study.history
    measure, table = Measure.of(history, metric), history.table()
    means, errors, _ = measure.readings(table)
    read = np.flatnonzero(np.isfinite(means))
    read = read[np.argsort(table.rounds[read], kind="stable")]
    names, buckets, users = [], [], []
    for rows in np.split(read, np.flatnonzero(np.diff(table.rounds[read])) + 1):
        control, served = rows[table.trials[rows] == CONTROL], rows[table.trials[rows] > CONTROL]
        if len(control) and len(served):
            index = int(table.rounds[control[0]])
            told = history.rounds[index].users if index >= 0 else {}
            names.append(str(round_name(history, index) or "no round"))
            buckets.append((control[0], served))
            users.append(np.array([told.get(i) or np.nan for i in table.trials[served].tolist()]))
    if not buckets:
        raise TunerError(
            f"The cost in traffic needs a round with readings of {measure.name} from the control "
            "and from a trial."
        )

    total = float(np.concatenate(users).sum())
    weights = [np.ones(len(each)) for each in users] if np.isnan(total) else users
    costs, variances = np.zeros((2, len(buckets)))
    for i, ((control, served), weight) in enumerate(zip(buckets, weights, strict=True)):
        shares = weight / weight.sum()
        costs[i] = shares @ means[served] - means[control]
        variances[i] = shares**2 @ errors[served] ** 2 + errors[control] ** 2
    shares = np.array([weight.sum() for weight in weights]) / sum(map(np.sum, weights))
    return Cost(
        measure,
        list(zip(names, map(_interval, costs, variances), strict=True)),
        _interval(shares @ costs, shares**2 @ variances),
        sum(map(len, users)),
        None if np.isnan(total) else total,
    )


def _interval(mean: float, variance: float) -> Interval:
    reach = Z90 * float(variance) ** 0.5
    return Interval(float(mean), float(mean) - reach, float(mean) + reach)
