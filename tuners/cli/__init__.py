"""The `tuners` command. Each command imports what it needs as it runs, so help is instant."""

import atexit
import gc
import os
import re
import sys

import typer

from tuners.cli import daily, setup, status, transfer
from tuners.cli.allocate import allocate
from tuners.cli.compare import compare
from tuners.cli.demo import demo
from tuners.cli.explain import explain
from tuners.cli.offline import offline
from tuners.cli.plan import plan
from tuners.cli.report import report
from tuners.cli.run import run as run_command
from tuners.cli.shared import USERS_SETTINGS, printable
from tuners.cli.tell import tell
from tuners.cli.tutorial import tutorial
from tuners.errors import TunerError

app = typer.Typer(
    help="Tune fusion weights against A/B metrics. Start with: tuners demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they print local variables, which may hold a password
    rich_markup_mode=None,
)

app.command()(demo)
app.command()(plan)
app.command()(setup.init)
app.command("run")(run_command)
app.command()(daily.ask)
app.command()(tell)
app.command()(status.status)
app.command()(daily.recommend)
app.command()(report)
app.command()(allocate)
app.command()(offline)
app.command()(daily.add)
app.command()(daily.promote)
app.command()(daily.fail)
app.command()(daily.abandon)
app.command()(daily.retract)
app.command()(setup.update)
app.command()(transfer.export)
app.command("import")(transfer.import_)
app.command()(compare)
app.command()(explain)
app.command()(tutorial)


def _masked(argument: str) -> str:
    """With stars for all that may be a password. Too many do no harm: nothing connects by it."""
    argument = re.sub(r"(?is)([?&\s]\w*password\s*=).*", r"\1***", argument)
    return re.sub(r"(?s)^(\s*\S*?://[^:/]*:).*@", r"\1***@", argument)


def run(arguments: list[str]) -> int:
    """The exit status: 2 for bad input, which gets a message and no traceback."""
    # Messages echo misplaced arguments, so only a STUDY is given its password: see `unmasked`.
    ours = arguments[: arguments.index("--")] if "--" in arguments else arguments
    masked = [_masked(argument) for argument in ours]
    originals = dict(zip(masked, ours, strict=True))
    try:
        app([*masked, *arguments[len(ours) :]], prog_name="tuners", obj=originals)
        return 0
    except SystemExit as ending:
        return int(ending.code or 0)
    except TunerError as error:
        problem = str(error)
    except OSError as error:
        problem = f"{error.filename}: {error.strerror}." if error.filename else str(error)
    print(f"Error: {printable(problem)}", file=sys.stderr)
    return 2


def main() -> None:
    # Most of a command's time goes on imports, whose objects the collector would walk in vain.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # We draw only to files. Jupyter exports a backend that, if it is not installed here, stops
    # matplotlib from being imported.
    USERS_SETTINGS["MPLBACKEND"] = os.environ.get("MPLBACKEND")
    os.environ["MPLBACKEND"] = "agg"
    sys.exit(run(sys.argv[1:]))
