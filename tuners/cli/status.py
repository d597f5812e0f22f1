"""`tuners status`."""

import time
from collections import Counter
from datetime import timedelta

from tuners.cli.daily import next_step, print_recommendation
from tuners.cli.shared import (
    AsJson,
    Name,
    StudyPath,
    command_for,
    open_study,
    print_json,
    print_table,
    say,
)
from tuners.errors import TunerError

MOST_SHOWN = 20


def status(path: StudyPath, as_json: AsJson = False, name: Name = None) -> None:
    """Show where a study stands, what is pending, and anything wrong with its data."""
    from tuners.ab import findings
    from tuners.advice import listings, wording

    study = open_study(path, name)
    history = study.history
    states = Counter(trial.state for trial in history.trials)
    rounds = history.rounds_read()
    pending = [
        {
            "trial": trial.id,
            "label": trial.label,
            "age_seconds": round(time.time() - trial.asked_at),
        }
        for trial in history.pending.values()
    ]
    failed = [{"trial": t.id, "reason": t.note} for t in history.trials if t.state == "failed"]
    found = findings(study)
    try:
        best = study.recommend()
    except TunerError:  # nothing has been read yet
        best = None
    if as_json:
        summary = {"goal": str(history.goals), "trials": states, "rounds": rounds}
        details = {"pending": pending, "failed": failed, "checks": [*map(str, found)]}
        print_json(summary | details | {"recommendation": best and best.to_json()})
        return

    say(f"Goal: {', '.join(map(str, [history.goals, *history.goals.guardrails]))}")
    tally = ", ".join(f"{count} {state}" for state, count in states.items()) or "none"
    told = f" Rounds: {rounds}." * bool(rounds or history.space.control)
    say(f"Trials: {tally}.{told} Method: {history.definition.method['name']}.\n")
    if pending:
        ages = [
            [trial.id, trial.label or "", timedelta(seconds=round(time.time() - trial.asked_at))]
            for trial in history.pending.values()
        ]
        print_table(["pending trial", "label", "age"], ages[:MOST_SHOWN])
        say(f"and {len(ages) - MOST_SHOWN} more\n" if len(ages) > MOST_SHOWN else "")
    if failed:
        print_table(
            ["failed trial", "reason"], [list(row.values()) for row in failed[-MOST_SHOWN:]]
        )
        say()
    if history.launches:
        from tuners.analysis.outcomes import launch_listing

        print_table(*launch_listing(study))
        say()
    if best:
        print_recommendation(history, best)
        say()
    else:
        for line in wording.finding_lines(found, listings.MOST_ROWS):
            say(f"{line}\n")
    step = next_step(history, best, path, name)
    if pending and not (best and best.verdict == "ship"):
        say(f"Next: {command_for('tell', path, name)} results.csv")
        say(f"  or, for a trial that will never report: {command_for('abandon', path, name)} TRIAL")
    elif step:
        say(f"Next: {step}")
