"""A progress bar, on a terminal only."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

Job = TypeVar("Job")


def tracked(jobs: Sequence[Job], title: str) -> Iterator[Job]:
    """The jobs, each counted as finished when the next is taken."""
    finished = 0
    with showing(len(jobs), lambda: (finished, 0), title):
        for job in jobs:
            yield job
            finished += 1


@contextmanager
def showing(
    total: int | None, counts: Callable[[], tuple[int, int]], title: str = "Trials"
) -> Iterator[None]:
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
    task = bar.add_task(title, total=total)

    def render() -> RenderableType:
        finished, failed = counts()
        text = f"{title} ({failed} failed)" if failed else title
        bar.update(task, completed=finished, description=text)
        return bar.get_renderable()

    # What the objective prints goes above the bar, unless it is bound for a file or a pipe.
    on_screen = bool(sys.stdout and sys.stdout.isatty())
    with Live(get_renderable=render, console=console, transient=True, redirect_stdout=on_screen):
        yield
