"""The commands of the daily loop, besides `tell`."""

import json
from typing import TYPE_CHECKING, Annotated, Any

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
from tuners.errors import TunerError

if TYPE_CHECKING:
    from tuners.advice.verdict import Recommendation
    from tuners.core.history import History, Trial
    from tuners.space import Params

TrialId = Annotated[int, typer.Argument(metavar="TRIAL", help="The trial's id.")]
VALUES = "Such as w_like=1.2 or mix.a=0.7. A parameter left out keeps the control's value."


def ask(
    path: StudyPath,
    count: Annotated[
        int | None,
        typer.Option(
            "--count", "-n", help="How many trials. By default 1, or one for each bucket."
        ),
    ] = None,
    label: Annotated[
        str | None, typer.Option(help="Such as the date. Asking again gives the same trials.")
    ] = None,
    split: Annotated[
        str | None,
        typer.Option(help="Planned shares from this round on, such as control=0.5,bucket=0.1."),
    ] = None,
    format: Annotated[Format, typer.Option(help="csv and json are for programs.")] = Format.table,
    as_json: AsJson = False,
    name: Name = None,
) -> None:
    """Get the parameters to serve next."""
    from tuners.space import flatten

    study = open_study(path, name)
    definition = study.history.definition
    count = len(definition.buckets) or 1 if count is None else count
    shares = (
        None if split is None else {n: _value(x) for n, x in pairs_of(split.split(",")).items()}
    )
    trials = study.ask(count, label=label, split=shares)
    control, named = study.history.space.control, bool(definition.bucket_names)
    entries = _configuration(study.history, trials)
    if as_json or format == Format.json:
        print_json(entries if named else entries[bool(control) :])
        return
    extra = ["bucket", "role", "share"] if named else []
    names = study.history.space.flat_names  # all of them, so that every ask has the same columns
    header = ["trial", *extra, *names]
    rows = [
        [entry["id"], *(entry[key] for key in extra), *(flat.get(n, "") for n in names)]
        for entry in entries
        for flat in [flatten(entry["params"])]
    ]
    if format == Format.csv:
        write_csv(header, rows if named else rows[bool(control) :])
        return
    for row in rows:
        row[: len(extra) + 1] = ["" if cell is None else cell for cell in row[: len(extra) + 1]]
    print_table(header, rows)
    for trial in trials:
        if trial.note:
            say(f"Trial {trial.id} is {trial.note}.")
    say(f"\nNext: run these{' beside the control' if control else ''}, then")
    say(f"  {command_for('tell', path, name)} results.csv   (round,trial,metric,mean,se)")


def add(
    path: StudyPath,
    values: Annotated[list[str], typer.Argument(metavar="NAME=VALUE...", help=VALUES)],
    bucket: Annotated[str | None, typer.Option(help="The bucket that serves them.")] = None,
    label: Annotated[str | None, typer.Option(help="The first round in which it does.")] = None,
    name: Name = None,
) -> None:
    """Add a trial with parameters of your own choosing."""
    study = open_study(path, name)
    trial = study.add(_params(study.history, values), bucket=bucket, label=label)
    say(f"Trial {trial.id}{f' in bucket {bucket}' if bucket else ''}: {_listing(trial.params)}.")


def promote(
    path: StudyPath,
    values: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME=VALUE...]", help=VALUES)
    ] = None,
    name: Name = None,
) -> None:
    """Make the shipped parameters, or those named, the control."""
    study = open_study(path, name)
    launches = len(study.history.launches)
    control = study.promote(_params(study.history, values) if values else None)
    changed = len(study.history.launches) > launches
    say(f"The control is {'now' if changed else 'already'} {_listing(control)}.")


def recommend(path: StudyPath, as_json: AsJson = False, name: Name = None) -> None:
    """Show the best candidate, its lifts, and whether to ship it."""
    study = open_study(path, name)
    best = study.recommend()
    if as_json:
        print_json(best.to_json())
        return
    print_recommendation(study.history, best)
    if step := next_step(study.history, best, path, name):
        say(f"\nNext: {step}")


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
    """Give up a pending trial that will never be run, or clear a failure that a bug caused."""
    open_study(path, name).abandon(trial)
    say(f"Trial {trial} is abandoned.")


def retract(
    path: StudyPath, label: Annotated[str, typer.Argument(help="The round's.")], name: Name = None
) -> None:
    """Stop using a round's readings. They stay in the journal."""
    open_study(path, name).retract(label)
    say(f"Round {label!r} is retracted.")


def print_recommendation(history: "History", best: "Recommendation") -> None:
    """The headline and its reason, the parameters, their metrics, and the checks' findings."""
    from tuners.advice import listings, wording

    say(f"{wording.headline(best)}. {best.reason}")
    for part in listings.account(history, best):
        say()
        if isinstance(part, str):
            say(part)
        else:
            print_table(*part)


def next_step(
    history: "History", best: "Recommendation | None", path: str, name: str | None
) -> str | None:
    """The command that carries a study on, if there is a reason to."""
    ask = command_for("ask", path, name)
    if not history.space.control:
        return ask
    if best and best.verdict == "ship":
        return f"launch these values, then {command_for('promote', path, name)}"
    if best and best.verdict == "keep control":
        return None
    return f"{ask}{'' if history.definition.buckets else ' -n BUCKETS'} --label DAY"


def _configuration(history: "History", trials: list["Trial"]) -> list[dict[str, Any]]:
    """What the control, each trial's bucket and the holdback serve in the round of an ask."""
    label, holdback = trials[0].label, history.definition.holdback
    split = history.split_at(label)
    # `add` may have given a bucket another trial since.
    served = [
        history.trial(history.bucket_trial(t.bucket, label)) if t.bucket else t for t in trials
    ]
    served += [history.trial(history.bucket_trial(holdback))] if holdback else []
    entries = [
        {"id": t.id if t.id > 0 else None, "params": t.params, "label": label, "note": t.note}
        | {"bucket": t.bucket, "role": t.role, "share": history.share(split, t.id)}
        for t in served
    ]
    if params := history.controls[history.control_at(label)]:
        control = {"id": "control", "params": params, "label": label, "note": None}
        seat = {"bucket": "control", "role": "control", "share": history.share(split, 0)}
        entries.insert(0, control | seat)
    return entries


def pairs_of(arguments: list[str]) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for argument in arguments:
        name, equals, value = (part.strip() for part in argument.partition("="))
        if not equals or name in pairs:
            raise TunerError(f"Cannot use {argument!r}. Write NAME=VALUE, once for each name.")
        pairs[name] = value
    return pairs


def _value(written: str) -> Any:
    """A number or other JSON, or else the text itself."""
    for read in (json.loads, float):
        try:
            return read(written)
        except (ValueError, RecursionError):
            pass
    return written


def _params(history: "History", arguments: list[str]) -> "Params":
    from tuners.checking import only_keys
    from tuners.space import flatten

    space = history.space
    params = space.copy(space.control) if space.control else {}
    pairs = pairs_of(arguments)
    only_keys(pairs, space.flat_names, "parameter")
    for name, parameter in space.parameters.items():
        if shares := getattr(parameter, "names", None):
            given = {p: _value(pairs[key]) for p in shares if (key := f"{name}.{p}") in pairs}
            params[name] = params.get(name, {}) | given
        elif name in pairs:
            # The space itself reads a choice from its text.
            params[name] = pairs[name] if hasattr(parameter, "choices") else _value(pairs[name])
    if idle := {*pairs} - {*flatten(space.check(params))}:
        raise TunerError(
            f"{min(idle)} is inactive with these parameters; drop it, or set its parent."
        )
    return params


def _listing(params: "Params") -> str:
    from tuners.space import flatten

    return ", ".join(f"{name}={value}" for name, value in flatten(params).items())
