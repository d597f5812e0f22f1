"""`tuners demo`."""

from pathlib import Path
from typing import Annotated

import typer

from tuners.cli.daily import print_recommendation
from tuners.cli.report import Page, write_report
from tuners.cli.shared import say


def demo(
    days: Annotated[int, typer.Option(min=1, max=100, help="Days to run.")] = 7,
    buckets: Annotated[int, typer.Option(min=1, max=100, help="Besides the control.")] = 8,
    seed: Annotated[int, typer.Option(min=0, help="Which simulated feed.")] = 0,
    output: Page = Path("demo-report.html"),
) -> None:
    """Tune a simulated feed for a week, then see the verdict beside the truth, and its report."""
    from tuners.benchmarks.feed import Feed
    from tuners.study import Study

    feed = Feed(seed)
    study = Study(**feed.definition, seed=seed)
    say(f"A simulated feed ranks by p_click * prod(p_task ^ w), with {len(feed.space)} weights.")
    say(f"Goal: more {feed.goal}, while {' and '.join(feed.guardrails)}.")
    say(f"{buckets} buckets a day run beside the control, with noise and daily drift.\n")
    say("day  true lift served  best candidate: lift [90% interval]  verdict")
    for day in range(1, days + 1):
        trials = study.ask(buckets, label=f"day-{day}")
        study.tell_round(feed.run_day(day, trials), label=f"day-{day}")
        best = study.recommend()
        served = sum(feed.lifts(trial.params)[feed.goal] for trial in trials) / buckets
        estimate = "{:+.2f}% [{:+.2f}%, {:+.2f}%]".format(*best.lifts[feed.goal])
        say(f"{day:3}  {served:+15.2f}%  {estimate:>35}  {best.verdict}")
    say()
    print_recommendation(study.history, best)
    truth = ", ".join(f"{metric} {lift:+.2f}%" for metric, lift in feed.lifts(best.params).items())
    say(f"\nThe simulator's truth for these weights: {truth}.")
    say(f"The best that any weights can do within the guardrails: {feed.optimum:+.2f}%.\n")
    write_report(study, output, "A simulated short-video feed")
