"""`tuners init` and `tuners update`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from tuners.cli.shared import Name, StudyPath, command_for, open_study, say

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
        say(f"Next: {command_for('ask', path, name)} -n 4 --label day-1")


def update(file: StudyFile, path: StudyPath, name: Name = None, prior: Prior = None) -> None:
    """Change a study to match an edited TOML file, keeping its history."""
    settings, previously = _read(file, prior)
    study = open_study(path, name)
    before = study.history.definition
    study.update(**{"guardrails": [], "method": "auto"} | settings, previously=previously)
    changes = before.differences(study.history.definition)
    say("\n".join(f"Changed {change}" for change in changes) or "Nothing to change.")


def _read(file: Path, prior: Path | None) -> tuple[dict[str, Any], dict[str, Any]]:
    from tuners.cli.transfer import read_json
    from tuners.core.study_file import read_study_file

    settings, previously = read_study_file(file)
    return settings | ({"prior": read_json(prior)} if prior else {}), previously
