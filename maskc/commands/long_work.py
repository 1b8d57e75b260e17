"""The flags that say where long work runs, and its progress on stderr."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from maskc.commands.common import note

if TYPE_CHECKING:
    from maskc.core.support.run import Progress

Jobs = Annotated[int | None, typer.Option("--jobs", metavar="N", help="Processes. By default, one a core.")]
Cluster = Annotated[
    str | None, typer.Option("--cluster", metavar="ADDRESS", help="Run on the Dask scheduler there.")
]

_SECONDS_BETWEEN_NOTES = 2


class ProgressNotes:
    """A line now and then. A quick run stays silent."""

    def __init__(self) -> None:
        self._latest = time.monotonic()

    def __call__(self, step: str, done: int, total: int) -> None:
        if time.monotonic() - self._latest >= _SECONDS_BETWEEN_NOTES:
            self._latest = time.monotonic()
            note(f"{step}: {done:,} of {total:,}")


@contextmanager
def shown_progress() -> Iterator["Progress"]:
    """A bar on a terminal, and lines in a log."""
    from rich import progress as bars
    from rich.console import Console

    console = Console(stderr=True)
    if not console.is_terminal:
        yield ProgressNotes()
        return
    name = bars.TextColumn("{task.description}", markup=False)
    columns = name, bars.BarColumn(), bars.MofNCompleteColumn(), bars.TimeRemainingColumn()
    with bars.Progress(*columns, console=console, transient=True, redirect_stdout=False) as display:
        tasks: dict[str, bars.TaskID] = {}

        def advance(step: str, done: int, total: int) -> None:
            if step not in tasks:
                tasks[step] = display.add_task(step, completed=done)
            display.update(tasks[step], completed=done, total=total)

        yield advance
