"""Showing on a terminal that long work goes on, and how far each pass over the rows has come."""

import multiprocessing
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

Progress = Callable[[int, int], None]

_QUIET_SECONDS = 1.5


@contextmanager
def progress_bar(wanted: bool | Progress) -> Iterator[Progress | None]:
    """A listener for (done, total). True draws long work on standard error, if that is a terminal and no worker's."""
    in_charge = threading.current_thread() is threading.main_thread() and multiprocessing.parent_process() is None
    if callable(wanted) or not (wanted and in_charge and sys.stderr is not None and sys.stderr.isatty()):
        yield wanted if callable(wanted) else None
        return
    bar = _Bar()
    try:
        yield bar.show
    finally:
        bar.close()


class _Bar:
    """It appears after a quiet while. Between passes the work has no known length, so the bar only pulses."""

    def __init__(self) -> None:
        self._passes, self._drawn = 1, list[Any]()
        self._timer = threading.Timer(_QUIET_SECONDS, self._start)
        self._timer.start()

    def _start(self) -> None:
        from rich import console, progress

        columns = progress.TextColumn("{task.description}"), progress.BarColumn(), progress.TimeElapsedColumn()
        bar = progress.Progress(*columns, console=console.Console(stderr=True), transient=True, redirect_stdout=False)
        bar.add_task("Working", total=None)
        bar.start()
        self._drawn.append(bar)

    def show(self, done: int, total: int) -> None:
        for bar in self._drawn:
            [task] = bar.tasks
            task.total, task.completed = (total, done) if done < total else (None, 0)
            task.description = f"Pass {self._passes}" if done < total else "Working"
            bar.refresh()
        self._passes += done == total

    def close(self) -> None:
        self._timer.cancel()
        self._timer.join()
        for bar in self._drawn:
            bar.stop()
