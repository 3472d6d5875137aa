"""A progress bar on standard error, drawn only on a terminal."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import TypeAlias

Update: TypeAlias = Callable[[str, float, float | None], None]


@contextlib.contextmanager
def progress_bar(hidden: bool = False) -> Iterator[Update]:
    """Yields `update(text, completed, total)`. Without a total, the bar only pulses."""
    if hidden or not sys.stderr.isatty():
        yield lambda text, completed, total: None
        return
    from rich import progress
    from rich.console import Console

    with progress.Progress(
        progress.BarColumn(bar_width=24),
        progress.TextColumn("{task.description}", markup=False),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    ) as bar:
        task = bar.add_task("Starting", total=None)
        yield lambda text, completed, total: bar.update(
            task, description=text, completed=completed, total=total
        )
