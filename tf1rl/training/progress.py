"""Progress on standard error: a bar on a terminal, and a few plain lines anywhere else."""

import contextlib
import datetime
import sys
import time
from collections.abc import Callable, Iterator

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

Show = Callable[[int, float | None], None]
"""Takes the steps so far and the recent return."""

_PLAIN_LINES = 10


@contextlib.contextmanager
def progress_display(first: int, last: int, quiet: bool) -> Iterator[Show]:
    started = time.monotonic()

    def status(steps: int, recent_return: float | None) -> str:
        speed = (steps - first) / max(time.monotonic() - started, 1e-9)
        score = "-" if recent_return is None else f"{recent_return:.1f}"
        left = datetime.timedelta(seconds=round(max(last - steps, 0) / speed)) if speed else "-"
        return f"{steps:,}/{last:,}  return {score}  {speed:,.0f} steps/s  {left} left"

    if quiet:
        yield lambda steps, recent_return: None
    elif sys.stderr.isatty():
        columns = BarColumn(bar_width=None), TextColumn("{task.description}")
        with Progress(*columns, console=Console(stderr=True), auto_refresh=False, redirect_stdout=False) as bar:
            task = bar.add_task("", total=last, completed=first)
            yield lambda steps, score: bar.update(task, completed=steps, description=status(steps, score), refresh=True)
    else:
        lines_shown = 0

        def show_line(steps: int, recent_return: float | None) -> None:
            nonlocal lines_shown
            if (lines_due := _PLAIN_LINES * (steps - first) // max(last - first, 1)) > lines_shown:
                lines_shown = lines_due
                print(status(steps, recent_return), file=sys.stderr, flush=True)

        yield show_line
