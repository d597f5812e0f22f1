"""`tuners demo`."""

from pathlib import Path
from typing import Annotated

import typer

from tuners.cli.daily import print_recommendation
from tuners.cli.report import Page, write_report
from tuners.cli.shared import say


def demo(
    days: Annotated[int, typer.Option(min=1, max=100, help="The most days to run.")] = 21,
    buckets: Annotated[int, typer.Option(min=1, max=100, help="Besides the control.")] = 8,
    seed: Annotated[int, typer.Option(min=0, help="Which simulated feed.")] = 0,
    output: Page = Path("demo-report.html"),
) -> None:
    """Tune a simulated feed until it ships, then see the truth beside it, and its report."""
    from tuners.benchmarks.feed import Feed
    from tuners.study import Study

    feed = Feed(seed)
    study = Study(**feed.definition, buckets=[f"b{i + 1}" for i in range(buckets)], seed=seed)
    platform = feed.platform()
    say(f"A simulated feed ranks by p_click * prod(p_task ^ w), with {len(feed.space)} weights.")
    say(f"Goal: more {feed.goal}, while {' and '.join(feed.guardrails)}.")
    say(f"{buckets} buckets run beside the control. Their users stay put, like anything new for")
    say("a few days and act differently at weekends, and shares are reported a day late.\n")
    say("day  true lift served  best candidate: lift [90% interval]  verdict")
    for day in range(1, days + 1):
        trials = platform.play(study)
        best = study.recommend()
        served = sum(feed.lifts(trial.params)[feed.goal] for trial in trials) / buckets
        estimate = "{:+.2f}% [{:+.2f}%, {:+.2f}%]".format(*best.lifts[feed.goal])
        say(f"{day:3}  {served:+15.2f}%  {estimate:>35}  {best.verdict}")
        if best.verdict in ("ship", "keep control"):
            break
    say()
    print_recommendation(study.history, best)
    truth = ", ".join(f"{metric} {lift:+.2f}%" for metric, lift in feed.lifts(best.params).items())
    say(f"\nThe simulator's truth for these weights: {truth}.")
    say(f"The best that any weights can do within the guardrails: {feed.optimum:+.2f}%.\n")
    write_report(study, output, "A simulated short-video feed")
