"""`tuners run`."""

import os
import re
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tuners.cli.setup import StudyFile
from tuners.cli.shared import USERS_SETTINGS, Name, StudyPath, command_for, print_table, say, show
from tuners.errors import TunerError

if TYPE_CHECKING:
    from tuners import Study, Trial

COMMAND = "After --. In it, {NAME} stands for a parameter's value and {trial} for the trial's id."


def run(
    file: StudyFile,
    path: StudyPath,
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...", help=COMMAND)],
    count: Annotated[
        int | None, typer.Option("--count", "-n", min=0, help="How many more trials to run.")
    ] = None,
    workers: Annotated[int, typer.Option(min=1, max=1000, help="How many run at once.")] = 1,
    timeout: Annotated[float | None, typer.Option(help="Seconds until one trial fails.")] = None,
    max_seconds: Annotated[
        float | None, typer.Option(help="Seconds after which no trial is started.")
    ] = None,
    logs: Annotated[
        Path | None, typer.Option(help="A folder for each trial's output; by default STUDY.logs.")
    ] = None,
    name: Name = None,
) -> None:
    """Tune any command, which prints its result as a number or a JSON object.

    The study is created, or resumed if it is there. The command is run without a shell.
    """
    from concurrent.futures import ThreadPoolExecutor

    from tuners.checking import finite
    from tuners.core.study_file import read_study_file
    from tuners.parallel.commands import Command, Template
    from tuners.parallel.interrupts import Terminated
    from tuners.space import Space
    from tuners.study import Study
    from tuners.study.optimizing import LONGEST_TIMEOUT

    if count is None and max_seconds is None:
        raise TunerError("Say when the run ends, with -n or --max-seconds.")
    if timeout is not None:
        finite(timeout, "--timeout", 1e-3, LONGEST_TIMEOUT)
    settings, _ = read_study_file(file)
    template = Template(command, Space(settings["space"]).flat_names)
    study, folder = Study(**settings, path=path, name=name), logs or _folder(path, name)
    folder.mkdir(parents=True, exist_ok=True)
    if template.unused:
        say(f"Only $TUNERS_PARAMS gives the command {', '.join(template.unused)}.")
    environment = {k: x for k, x in (dict(os.environ) | USERS_SETTINGS).items() if x is not None}
    objective = Command(
        template, folder, environment, timeout, bool(study.history.definition.steps)
    )
    try:
        with ThreadPoolExecutor(workers) as threads, closing(objective):
            study.optimize(
                objective, count, max_seconds=max_seconds, executor=threads, callbacks=[_announce]
            )
    except KeyboardInterrupt as interrupt:
        say("Interrupted. The finished trials are stored, and the same command resumes the study.")
        raise typer.Exit(143 if isinstance(interrupt, Terminated) else 130) from None
    _summarise(study)
    say(f"Each trial's output is in {folder}. More: {command_for('status', path, name)}")


def _folder(path: str, name: str | None) -> Path:
    from tuners.storage.engines import is_url

    folder = Path("tuners.logs" if is_url(path) else f"{path}.logs").expanduser()
    return folder / re.sub(r"[^\w-]", "_", name) if name else folder


def _announce(study: "Study", trial: "Trial") -> None:
    if trial.state != "failed":  # the log has those
        found = _listing(trial.readings) if trial.state == "done" else f"stopped, {trial.note}"
        say(f"Trial {trial.id} ({_listing(trial.params)}): {found}")


def _summarise(study: "Study") -> None:
    from tuners.advice.wording import tally
    from tuners.space import tabulate

    say(f"\nThe study has {tally(study.history)}.")
    if goals := study.history.goals.separate:
        front = study.pareto_trials
        header, rows = tabulate(trial.params for trial in front)
        results = ([trial.id, *(trial.readings[m] for m in goals)] for trial in front)
        print_table(["trial", *goals, *header], map(list.__add__, results, rows))
    elif best := study.best_trial:
        say(f"Best: trial {best.id}, with {_listing(best.readings)}")
        say("  " + " ".join(f"{name}={value}" for name, value in best.params.items()))


def _listing(values: dict[str, Any]) -> str:
    return ", ".join(f"{name}={show(value)}" for name, value in values.items())
