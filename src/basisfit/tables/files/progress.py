"""A progress bar for passes over the rows."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

Progress = Callable[[int, int], None]

_QUIET_SECONDS = 0.5


@contextmanager
def progress_bar(wanted: bool | Progress) -> Iterator[Progress | None]:
    """A listener for (done, total). True draws long work on standard error, if that is a terminal."""
    if callable(wanted) or not (wanted and sys.stderr.isatty()):
        yield wanted if callable(wanted) else None
        return
    start, passes = time.monotonic(), 1
    bar: Any = None

    def show(done: int, total: int) -> None:
        nonlocal bar, passes
        if bar is None and done < total and time.monotonic() - start > _QUIET_SECONDS:
            from rich.console import Console
            from rich.progress import Progress as Bar

            bar = stack.enter_context(Bar(console=Console(stderr=True), transient=True, redirect_stdout=False))
            bar.add_task("")
        if bar is not None:
            bar.update(bar.task_ids[0], completed=done, total=total, description=f"Pass {passes}")
            if done == total:
                bar.reset(bar.task_ids[0], description="Working")
        passes += done == total

    with ExitStack() as stack:
        yield show
