"""Which statistic a metric's figures give. It is settled once for the table, never row by row."""

import math
from collections.abc import Mapping
from enum import Enum, auto

from tuners.ab import estimators
from tuners.ab.figures import Buckets, Figures
from tuners.ab.lifts import lift_field
from tuners.ab.names import SPREADS, Standing
from tuners.core.history import CONTROL
from tuners.errors import TunerError

AGREEMENT = 0.02  # how far, relatively, a rounded figure may be from the one that it repeats
MOST_OBSERVATIONS = 1e9  # behind one reading

_RATIO = {"denominator_sum", "denominator_sum_squares", "main_denominator_sum_product"}


class Form(Enum):
    """docs/tables.md lists the columns of each."""

    MEAN = auto()
    RATE = auto()
    RATIO = auto()
    CUPED = auto()
    QUANTILE = auto()
    LIFT = auto()


def form_of(rounds: list[Buckets], was_ratio: bool) -> Form:
    """The form of one metric's rows.

    Columns that it shares with ratios are empty for a mean, but so are a ratio's on a bad day.
    `was_ratio` tells the two apart.
    """
    rows = [row for buckets in rounds for row in buckets.values()]
    given = {field for row in rows for field in row.values}
    nonzero = {field for row in rows for field, value in row.values.items() if value}
    block = rows[0].block
    own = set() if block.is_shared else block.columns.keys()
    if "quantile_n" in {*nonzero, *own} or ("quantile" in nonzero and "mean" not in given):
        return Form.QUANTILE
    if "denominator_sum" in nonzero or _RATIO.issubset(own):
        return Form.RATIO
    if was_ratio and "sum" in given and not given & {"mean", "lift", "lift_percent"}:
        return Form.RATIO
    if "covariate_sum" in nonzero:
        return Form.CUPED
    has_lifts = bool(given & {"lift", "lift_percent"})
    has_counts = "successes" in given and any(estimators.total_field(row) in row for row in rows)
    if has_counts and rows[0].standing("successes") == Standing.MAPPED:
        return Form.RATE
    if has_lifts and not all(map(_stands_alone, rows)):
        is_rate = has_counts and _counts_win(rows[0], lift_field(rows[0]), _lifts_agree(rounds))
        return Form.RATE if is_rate else Form.LIFT
    if not given & {"mean", "sum"}:
        return Form.RATE if "successes" in given else Form.MEAN
    if has_counts and not given & {*SPREADS, "sum_squares", "lift_low"}:
        field = "mean" if "mean" in given else "sum"
        return (
            Form.RATE if _counts_win(rows[0], field, all(map(_repeats_rate, rows))) else Form.MEAN
        )
    return Form.MEAN


def require_means(buckets: Buckets, sizes: Mapping[int, float]) -> None:
    """Refuse one round's means unless they are surely per user, and all in one unit."""
    rows = {bucket: row for bucket, row in buckets.items() if "mean" in row}
    _refuse_totals({b: row for b, row in rows.items() if not row.standing("mean")}, sizes)
    percent = next((row["mean"] for row in rows.values() if "mean" in row.percents), None)
    for row in rows.values():
        value = abs(row["mean"])
        if percent and "mean" not in row.percents and value > 10 * abs(percent):
            raise row.error("mean", "has no % sign, while another bucket's has. Use one unit.")
        spread = next((field for field in ("se", "sd", "variance") if field in row), None)
        if spread and row[spread] and value and not _in_one_unit(row, spread):
            raise row.error(
                spread,
                f"and the {row.table.text(row.row, row.title('mean'))!r} beside it may be in "
                "different units. Write both with a % sign, or both without.",
            )
        has_sums = not spread and "sum" in row and "sum_squares" in row
        if has_sums and not _agree(row["mean"], row["sum"] / row.count):
            raise row.error("mean", "is not the sum over the count. Remove one of the two.")


def _stands_alone(row: Figures) -> bool:
    """Whether a row has a mean and an error of its own, whatever lift is beside them."""
    spreads = {field for field in (*SPREADS, "sum_squares") if row.values.get(field)}
    if "mean" not in row.percents:
        spreads -= row.percents
    return bool({"mean", "sum"} & row.values.keys() and spreads)


def _counts_win(row: Figures, field: str, agree: bool) -> bool:
    """Between successes and another result. They say more, if both are the same metric."""
    if agree or row.standing(field) == Standing.MAPPED:
        return agree
    raise TunerError(
        f"In {row.table.name}, {row.title(field)!r} and {row.title('successes')!r} give different "
        f"results. Say which is the metric, once: --column {row.ours(field)}={row.title(field)} or "
        f"--column {row.ours('successes')}={row.title('successes')} (columns=)."
    )


def _share(row: Figures) -> float:
    total = row.values.get(estimators.total_field(row))
    return row["successes"] / total if total and "successes" in row else math.nan


def _repeats_rate(row: Figures) -> bool:
    if not {"mean", "sum"} & row.values.keys():
        return True
    return any(_agree(estimators.level(row), unit * _share(row)) for unit in (1, 100))


def _lifts_agree(rounds: list[Buckets]) -> bool:
    for buckets in rounds:
        control = _share(buckets[CONTROL]) if CONTROL in buckets else math.nan
        for row in buckets.values():
            if (lift := row.values.get(lift_field(row))) is not None and control:
                counted = _share(row) / control - 1
                if not any(abs(lift / unit - counted) < AGREEMENT / 4 for unit in (1, 100)):
                    return False
    return True


def _agree(shown: float, exact: float) -> bool:
    """Whether one figure is the other, rounded."""
    rounded = (round(exact, digits) for digits in range(1, 7))
    return math.isclose(shown, exact, rel_tol=AGREEMENT) or shown in rounded


def _in_one_unit(row: Figures, spread: str) -> bool:
    """A bare error beside `4.21%` is a fraction only if as percentage points it cannot be true."""
    if ("mean" in row.percents) == (spread in row.percents):
        return True
    share, points = row["mean"], row[spread] / 100
    if spread != "se" or "se" in row.percents or not 0 < share < 1:
        return False
    count = row.values.get("trials", row.known_count)
    return share * (1 - share) > points * points * (100 * count if count else MOST_OBSERVATIONS)


def _refuse_totals(rows: Buckets, sizes: Mapping[int, float]) -> None:
    """A title such as `orders` or `value` does not say whether the figure is per user.

    It matters when buckets differ in size. Totals are whole numbers, or follow the sizes.
    """
    if len({sizes[bucket] for bucket in rows}) < 2 or not any(r["mean"] for r in rows.values()):
        return
    first = next(iter(rows.values()))
    is_bare = not first.values.keys() & {*SPREADS, "lift_low"}
    is_counted = first.users is not None or "trials" in first
    are_whole = all(row["mean"].is_integer() and not row.percents for row in rows.values())
    logs = [(math.log(abs(r["mean"])), math.log(sizes[b])) for b, r in rows.items() if r["mean"]]
    of_values, of_sizes, per_user = (
        max(each) - min(each) for each in zip(*((v, s, v - s) for v, s in logs), strict=True)
    )
    follow = of_sizes > 0.1 and per_user < of_values * (2 if is_bare else 1 / 3)
    if follow or (is_bare and is_counted and are_whole):
        title = first.title("mean")
        raise first.error(
            "mean",
            "may be a total, and the buckets differ in size. Say what the column holds, once: "
            + ", ".join(f"--column {first.ours(f)}={title}" for f in ("sum", "successes"))
            + f" or --column {first.ours('mean')}={title} (columns=).",
        )
