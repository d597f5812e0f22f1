"""A progress bar for trials, on a terminal only."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def showing(total: int, counts: Callable[[], tuple[int, int]]) -> Iterator[None]:
    """`counts` gives the trials finished and failed. It is polled, so a trial pays nothing."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield
        return
    from rich import progress
    from rich.console import Console, RenderableType
    from rich.live import Live

    console = Console(stderr=True)
    bar = progress.Progress(
        progress.TextColumn("{task.description}"),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
        console=console,
        speed_estimate_period=24 * 3600,  # the default forgets trials that take over 30 s
    )
    task = bar.add_task("Trials", total=total)

    def render() -> RenderableType:
        finished, failed = counts()
        title = f"Trials ({failed} failed)" if failed else "Trials"
        bar.update(task, completed=finished, description=title)
        return bar.get_renderable()

    # What the objective prints goes above the bar, unless it is bound for a file or a pipe.
    on_screen = bool(sys.stdout and sys.stdout.isatty())
    with Live(get_renderable=render, console=console, transient=True, redirect_stdout=on_screen):
        yield
