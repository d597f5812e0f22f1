"""`tuners init` and `tuners update`."""

from datetime import date
from pathlib import Path
from typing import Annotated, Any

import typer

from tuners.cli.shared import Name, StudyPath, command_for, open_study, say, show

StudyFile = Annotated[Path, typer.Argument(metavar="STUDY.TOML", help="The definition.")]
Prior = Annotated[
    Path | None, typer.Option(help="Offline lifts to start from, as `tuners offline` writes them.")
]


def init(file: StudyFile, path: StudyPath, name: Name = None, prior: Prior = None) -> None:
    """Create a study from a TOML file. An existing study is never overwritten."""
    from tuners.study import Study

    settings, _ = _read(file, prior)
    history = Study(**settings, path=path, name=name).history
    rails = "".join(f", {rail}" for rail in history.goals.guardrails)
    say(f"Ready to {history.goals}{rails}, over {', '.join(history.space.parameters)}.")
    if history.trials:
        say(f"It was already there, with {len(history.trials)} trials, and is unchanged.")
    else:
        count = "" if history.definition.buckets else " -n 4"
        say(f"Next: {command_for('ask', path, name)}{count} --label {date.today()}")


def update(file: StudyFile, path: StudyPath, name: Name = None, prior: Prior = None) -> None:
    """Change a study to match an edited TOML file, keeping its history."""
    from tuners.core.definition import KEYWORDS

    settings, previously = _read(file, prior)
    study = open_study(path, name)
    before = study.history.definition
    # What the file leaves out goes back to its default, unless the study may have chosen it.
    defaults = dict.fromkeys(KEYWORDS.keys() - {"seed", "columns", "split"})
    study.update(
        **defaults | {"guardrails": [], "constraints": [], "method": "auto"} | settings,
        previously=previously,
    )
    after = study.history.definition
    for part, old, new in before.changes(after):
        if part == "maximize":
            say(f"Changed the goal from {before.goals} to {after.goals}.")
        elif part == "prior":
            say(f"Changed the prior, which now has {len(new)} offline results.")
        elif part == "warm_start":
            say(f"Changed the warm start, which now draws on {len(new)} earlier studies.")
        else:
            say(f"Changed {part} from {_in_words(old)} to {_in_words(new)}.")
    if after is before:
        say("Nothing to change.")


def _in_words(value: Any) -> str:
    if isinstance(value, dict):
        said = {k: v for k, v in value.items() if v is not None and v is not False}
        value = [f"{key} {_in_words(each)}" for key, each in said.items()]
        return f"({', '.join(value)})" if value else "none"
    if isinstance(value, list | tuple):
        return ", ".join(map(_in_words, value)) or "none"
    return "none" if value is None else show(value)


def _read(file: Path, prior: Path | None) -> tuple[dict[str, Any], dict[str, Any]]:
    from tuners.cli.transfer import read_json
    from tuners.core.study_file import read_study_file

    settings, previously = read_study_file(file)
    return settings | ({"prior": read_json(prior)} if prior else {}), previously
