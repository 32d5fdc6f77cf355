"""A progress bar on a terminal, which appears only once the work has taken a while."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ptformat.errors import printable

PATIENCE = 0.5


@contextmanager
def progress(description: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Gives a function to call with each amount done. With no `total`, the bar only shows that work goes on."""
    if not sys.stderr.isatty():
        yield lambda amount: None
        return
    from rich import progress as bars
    from rich.console import Console

    label = bars.TextColumn("{task.description}", markup=False)
    figures = [bars.TaskProgressColumn(), bars.TimeRemainingColumn()] if total else [bars.TimeElapsedColumn()]
    bar = bars.Progress(label, bars.BarColumn(), *figures, console=Console(stderr=True), transient=True)
    task = bar.add_task(printable(description), total=total)
    timer = threading.Timer(PATIENCE, bar.start)
    timer.start()
    try:
        yield lambda amount: bar.advance(task, amount)
    finally:
        timer.cancel()
        timer.join()
        if bar.live.is_started:
            bar.stop()
