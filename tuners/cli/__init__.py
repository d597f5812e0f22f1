"""The `tuners` command. Each command imports what it needs as it runs, so help is instant."""

import atexit
import gc
import os
import re
import sys
from urllib.parse import unquote

import typer

from tuners.cli import daily, setup, status, transfer
from tuners.cli.allocate import allocate
from tuners.cli.compare import compare
from tuners.cli.demo import demo
from tuners.cli.explain import explain
from tuners.cli.offline import offline
from tuners.cli.plan import plan
from tuners.cli.report import report
from tuners.cli.shared import printable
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
app.command()(daily.ask)
app.command()(tell)
app.command()(status.status)
app.command()(daily.recommend)
app.command()(report)
app.command()(allocate)
app.command()(offline)
app.command()(daily.fail)
app.command()(daily.abandon)
app.command()(daily.retract)
app.command()(setup.update)
app.command()(transfer.export)
app.command("import")(transfer.import_)
app.command()(compare)
app.command()(explain)
app.command()(tutorial)


def _without_password(argument: str) -> str:
    """Move a URL's password to where the driver also looks, so that no message can echo it."""
    for pattern in (r"(://[^:/@]*):(.*)(?=@)", r"([?&\s])password=([^&\s]*)&?"):
        if found := re.search(pattern, argument, re.IGNORECASE):
            os.environ["PGPASSWORD"] = unquote(found[2])
            argument = argument.replace(found[0], found[1], 1)
    return argument


def run(arguments: list[str]) -> int:
    """The exit status: 2 for bad input, which gets a message and no traceback."""
    try:
        app([_without_password(argument) for argument in arguments], prog_name="tuners")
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
    sys.exit(run(sys.argv[1:]))
