"""A command as an objective. docs/training.md says what it may print."""

import json
import re
import shutil
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, Any

from tuners.core.records import Trial
from tuners.errors import TunerError, unknown
from tuners.parallel.jobs import Failure
from tuners.space import Params, flatten

KEEPER = (sys.executable, "-P", str(Path(__file__).with_name("keeper.py")))
LONGEST_LINE = 2**20  # bytes; a longer one is kept, but not read
TAIL = 600  # bytes of output in the reason for a failure


class Template:
    """A command's arguments, in which `{name}` stands for a parameter and `{trial}` for the id."""

    def __init__(self, arguments: Sequence[str], names: Sequence[str]) -> None:
        self._arguments, self._names = arguments, [*names, "trial"]
        known = "|".join(map(re.escape, self._names))
        # `{{name}}` is plain text, as is a shell's `${NAME}`, unless it names a parameter.
        self._field = re.compile(rf"\{{(\{{\w+\}})\}}|\{{({known})\}}|(?<!\$)\{{([^\W\d]\w*)\}}")
        fields = [found for each in arguments for found in self._field.findall(each)]
        for _, _, stray in fields:
            if stray:
                error = unknown("parameter in the command", stray, self._names)
                raise TunerError(f"{error} For the plain text, write {{{{{stray}}}}}.")
        self.unused = [name for name in names if name not in {field[1] for field in fields}]
        if not self._field.search(arguments[0]) and not shutil.which(arguments[0]):
            raise TunerError(
                f"Cannot run {arguments[0]!r}. Check its path, and that it is executable. Give "
                "each argument separately, since no shell splits them."
            )

    def filled(self, params: Params, trial_id: int) -> list[str]:
        """An inactive parameter's argument is left out, and so is the option that it belongs to."""
        values = {"trial": trial_id} | flatten(params)

        def text(found: re.Match[str]) -> str:
            value = found[1] or values.get(found[2], "")
            return json.dumps(value) if isinstance(value, tuple) else str(value)

        filled: list[str] = []
        for before, argument in zip(["", *self._arguments], self._arguments, strict=False):
            lone = re.fullmatch(r"(?:[-+\w.]+=)?\{([^{}]+)\}", argument)
            if not lone or lone[1] in values or lone[1] not in self._names:
                filled.append(self._field.sub(text, argument))
            elif argument.startswith("{") and re.fullmatch(r"--?[^\W\d][-\w.]*", before):
                filled.pop()
        return filled


class Command:
    """Runs a trial, with its output in `folder`. Trials may run on several threads at once."""

    def __init__(
        self,
        template: Template,
        folder: Path,
        environment: Mapping[str, str],
        timeout: float | None,
        reports: bool,
    ) -> None:
        self._template, self._folder, self._timeout = template, folder, timeout
        self._environment, self._reports = environment, reports
        self._running: set[subprocess.Popen[bytes]] = set()
        self._closed = False

    def __call__(self, params: Params, trial: Trial) -> Any:
        path = self._folder / f"{trial.id}.log"
        trial.attrs["output"] = str(path)
        ours = {"TUNERS_TRIAL": str(trial.id), "TUNERS_PARAMS": json.dumps(params)}
        with path.open("ab", buffering=0) as log:
            start = log.tell()
            process = subprocess.Popen(
                [*KEEPER, *self._template.filled(params, trial.id)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env={"PYTHONUNBUFFERED": "1", **self._environment, **ours},  # for timely reports
                start_new_session=True,  # Ctrl-C is ours to handle
            )
            self._running.add(process)
            overdue = threading.Event()
            timer = threading.Timer(self._timeout or 0, _expire, [process, overdue])
            if self._timeout:
                timer.start()
            with process:
                try:
                    if self._closed:
                        _end(process)
                    result = self._follow(process, log, trial)
                    process.wait()
                except TunerError as error:
                    result = Failure(str(error))
                finally:
                    timer.cancel()
                    _end(process)
                    self._running.discard(process)
        if overdue.is_set():
            reason = Failure.timed_out(self._timeout or 0).reason
        elif isinstance(result, Failure):
            reason = result.reason
        elif process.returncode:
            reason = f"the command ended with status {process.returncode}"
        elif result is None:
            reason = "the command printed no line that is a number or a JSON object"
        else:
            return result
        return Failure(f"{reason}. Its output, in {path}, ends: {_tail(path, start) or '(empty)'}")

    def close(self) -> None:
        """End the commands that are running."""
        self._closed = True
        for process in list(self._running):
            _end(process)

    def _follow(self, process: "subprocess.Popen[bytes]", log: IO[bytes], trial: Trial) -> Any:
        """Keep the output, pass on the reports, and give the last result."""
        assert process.stdout
        result, listening = None, True
        for line in iter(partial(process.stdout.readline, LONGEST_LINE), b""):
            log.write(line)
            if not listening or len(line) == LONGEST_LINE or (found := _parsed(line)) is None:
                continue
            result = found
            step = found.pop("step", None) if isinstance(found, dict) else None
            if self._reports and step is not None and not trial.report(found, step):
                listening = False
                _end(process)
        return result


def _parsed(line: bytes) -> float | dict[str, Any] | None:
    """A number, or the numbers in a JSON object. A progress bar may have begun the line."""
    text = line.decode("utf-8-sig", errors="replace").strip().rpartition("\r")[2].strip()
    with suppress(ValueError, RecursionError):
        if not text.startswith("{"):
            return float(text)
        return {k: x for k, x in json.loads(text).items() if _is_reading(x)} or None
    return None


def _is_reading(value: Any) -> bool:
    parts = value if isinstance(value, list) and len(value) == 2 else [value]
    return all(type(part) in (int, float) for part in parts)


def _end(process: "subprocess.Popen[bytes]") -> None:
    assert process.stdin
    process.stdin.close()  # which is the keeper's cue


def _expire(process: "subprocess.Popen[bytes]", overdue: threading.Event) -> None:
    overdue.set()
    _end(process)


def _tail(path: Path, start: int) -> str:
    with path.open("rb") as log:
        log.seek(max(start, path.stat().st_size - TAIL))
        return " | ".join(log.read().decode(errors="replace").strip().splitlines())
