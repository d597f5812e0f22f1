"""The commands of the daily loop, besides `tell`."""

from typing import TYPE_CHECKING, Annotated

import typer

from tuners.cli.shared import (
    AsJson,
    Format,
    Name,
    StudyPath,
    command_for,
    open_study,
    print_json,
    print_table,
    say,
    write_csv,
)

if TYPE_CHECKING:
    from tuners.advice.verdict import Recommendation
    from tuners.core.history import History

TrialId = Annotated[int, typer.Argument(metavar="TRIAL", help="The trial's id.")]


def ask(
    path: StudyPath,
    count: Annotated[int, typer.Option("--count", "-n", help="How many buckets.")] = 1,
    label: Annotated[
        str | None, typer.Option(help="Such as the date. Asking again gives the same trials.")
    ] = None,
    format: Annotated[Format, typer.Option(help="csv and json are for programs.")] = Format.table,
    as_json: AsJson = False,
    name: Name = None,
) -> None:
    """Get the parameters to serve next."""
    from tuners.space import flatten

    study = open_study(path, name)
    trials = study.ask(count, label=label)
    if as_json or format == Format.json:
        print_json(
            [{"id": t.id, "params": t.params, "label": t.label, "note": t.note} for t in trials]
        )
        return
    header = ["trial", *flatten(trials[0].params)]
    rows = [[trial.id, *flatten(trial.params).values()] for trial in trials]
    if format == Format.csv:
        write_csv(header, rows)
        return
    control = study.history.space.control
    print_table(header, [["control", *flatten(control).values()], *rows] if control else rows)
    for trial in trials:
        if trial.note:
            say(f"Trial {trial.id} is {trial.note}.")
    say(f"\nNext: run these{' beside the control' if control else ''}, then")
    say(f"  {command_for('tell', path, name)} results.csv   (round,trial,metric,mean,se)")


def recommend(path: StudyPath, as_json: AsJson = False, name: Name = None) -> None:
    """Show the best candidate, its lifts, and whether to ship it."""
    study = open_study(path, name)
    best = study.recommend()
    if as_json:
        print_json(best.to_json())
        return
    print_recommendation(study.history, best)
    if best.verdict in ("confirm", "continue"):
        say(f"\nNext: {command_for('ask', path, name)} -n BUCKETS --label DAY")


def fail(
    path: StudyPath,
    trial: TrialId,
    reason: Annotated[str, typer.Argument(help="What went wrong.")] = "failed",
    replace: Annotated[bool, typer.Option("--replace", help="Even if it has a result.")] = False,
    name: Name = None,
) -> None:
    """Record that a trial's parameters do not work, so that the search stays away."""
    open_study(path, name).fail(trial, reason, replace=replace)
    say(f"Trial {trial} is recorded as failed.")


def abandon(path: StudyPath, trial: TrialId, name: Name = None) -> None:
    """Give up a pending trial that will never be run."""
    open_study(path, name).abandon(trial)
    say(f"Trial {trial} is abandoned.")


def retract(
    path: StudyPath, label: Annotated[str, typer.Argument(help="The round's.")], name: Name = None
) -> None:
    """Stop using a round's readings. They stay in the journal."""
    open_study(path, name).retract(label)
    say(f"Round {label!r} is retracted.")


def print_recommendation(history: "History", best: "Recommendation") -> None:
    from tuners.advice.wording import metric_listing, parameter_listing

    say(f"Verdict: {best.verdict}. {best.reason}\n")
    print_table(*parameter_listing({"recommended": best.params, "control": history.space.control}))
    say()
    print_table(*metric_listing(best, history.goals))
