"""`tuners plan`."""

from textwrap import fill
from typing import Annotated

from typer import Option

from tuners.cli.shared import AsJson, print_json, print_table, say


def plan(
    weights: Annotated[int, Option(help="How many weights are tuned.")],
    users: Annotated[float, Option(help="Users a day in the experiment, the control's included.")],
    noise: Annotated[
        float, Option(help="The metric's standard deviation over its mean, per user and day.")
    ],
    buckets: Annotated[
        list[int] | None, Option(help="Besides the control; 8 by default. Repeat to compare.")
    ] = None,
    days: Annotated[list[int] | None, Option(help="14 by default. Repeat to compare.")] = None,
    lift: Annotated[
        list[float] | None,
        Option(help="The percent that the best weights might gain. Repeat to compare."),
    ] = None,
    guardrails: Annotated[int, Option(help="How many other metrics must hold.")] = 1,
    tolerance: Annotated[float, Option(help="The percent that each may fall.")] = 0.5,
    control_share: Annotated[
        float | None, Option(help="Of the users, as a fraction. By default, a bucket's.")
    ] = None,
    runs: Annotated[int, Option(help="Simulated campaigns behind each row.")] = 10,
    seed: int = 0,
    as_json: AsJson = False,
) -> None:
    """Simulate what lift a number of buckets and days can find, before spending any traffic."""
    from tuners.advice.wording import counted, estimate
    from tuners.benchmarks import plan as planning

    setting = planning.Setting(weights, users, noise, guardrails, tolerance, control_share)
    outlooks = planning.plan(
        setting, buckets=buckets or [8], days=days or [14], lifts=lift or [], runs=runs, seed=seed
    )
    if as_json:
        rows = [outlook._asdict() for outlook in outlooks]
        print_json({"outlooks": rows, "runs": runs, "assumptions": setting.assumptions()})
        return

    for count in sorted({outlook.buckets for outlook in outlooks}):
        error = setting.errors(count)[1]
        say(f"With {counted(count, 'bucket')}, each has a standard error of {error:.2g}% a day.")
    longest = outlooks[-1].days
    least = setting.detectable(longest)
    say(f"A plain A/B test of one known candidate would detect {least:.2g}% by day {longest}.\n")
    header = ["available", "buckets", "days", "lift found", "8 in 10 found", "ships", "breaches"]
    table = [
        [
            f"{each.available:+g}%",
            each.buckets,
            each.days,
            *estimate((each.found, each.low, each.high), percent=True),
            *(f"{round(share * runs)} of {runs}" for share in (each.shipped, each.breached)),
        ]
        for each in outlooks
    ]
    print_table(header, table)
    say("\nThe lift found is the median true lift of the recommendation, whatever the verdict.")
    say("A breach is a recommendation, shipped or not, that truly breaks a guardrail.")
    say("Raise --runs for steadier figures. The simulation assumes:")
    for assumption in setting.assumptions():
        say(fill(assumption, 88, initial_indent="- ", subsequent_indent="  "))
