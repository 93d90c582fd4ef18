"""Progress on stderr: a bar that erases itself on a terminal, and now and then a line in a log."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn, TimeRemainingColumn

from ..units import format_seconds
from .output import complain, is_root

LOG_INTERVAL_SECONDS = 30.0


@contextlib.contextmanager
def progress_bar() -> Iterator[Callable[[float], None]]:
    """Gives the function for the option ``progress``."""
    if not (sys.stderr.isatty() and is_root()):
        yield _log_lines()
        return
    columns = ("{task.description}", BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), TimeRemainingColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=4) as bar:
        task = bar.add_task("preparing", total=None)
        yield lambda fraction: bar.update(task, description="contracting", total=1.0, completed=fraction)


def _log_lines() -> Callable[[float], None]:
    started = last = time.monotonic()

    def log(fraction: float) -> None:
        nonlocal last
        if (now := time.monotonic()) - last >= LOG_INTERVAL_SECONDS:
            last = now
            left = f", about {format_seconds((now - started) * (1 / fraction - 1))} left" if 0 < fraction < 1 else ""
            complain(f"{fraction:.0%} done after {format_seconds(now - started)}{left}")

    return log
