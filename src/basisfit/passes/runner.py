"""Who runs the map and the merge of a pass: threads here, or a cluster."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, reduce
from typing import Any, Protocol, TypeVar

import numpy as np

from basisfit.tables.table import Part

Item = TypeVar("Item")
Total = TypeVar("Total")

_WARM_BYTES = 16 << 20


class Runner(Protocol):
    def __call__(
        self,
        parts: Sequence[Part],
        tally: Callable[[Part, int], Total],
        merge: Callable[[Total, Total], Total],
    ) -> Total:
        """Merge `tally(part, its index)` over the parts, in an order that does not depend on timing."""


def thread_count() -> int:
    """One thread inside a thread pool or a worker; otherwise OMP_NUM_THREADS, which joblib and Dask set."""
    if threading.current_thread() is not threading.main_thread():
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(cores, int(limit))) if limit.isdigit() else cores


def threaded_map(function: Callable[[Item], Total], items: Sequence[Item]) -> Iterator[Total]:
    """Results in order, with few enough in flight that memory stays bounded."""
    threads = min(len(items), thread_count()) if len(items) > 1 else 1
    # Once glibc has freed a block this large, it reuses smaller ones rather than fault fresh pages for each batch.
    np.empty(_WARM_BYTES, np.uint8)
    if threads == 1:
        yield from map(function, items)
        return
    pending: deque[Future[Total]] = deque()
    with one_blas_thread(), ThreadPoolExecutor(threads) as pool:
        try:
            for item in items:
                pending.append(pool.submit(function, item))
                if len(pending) > threads + 1:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


class Threads:
    """Runs passes in this process. `progress` hears the parts done and their total."""

    def __init__(self, progress: Callable[[int, int], None] | None = None) -> None:
        self.progress = progress

    def __call__(
        self,
        parts: Sequence[Part],
        tally: Callable[[Part, int], Total],
        merge: Callable[[Total, Total], Total],
    ) -> Total:
        def totals() -> Iterator[Total]:
            for done, total in enumerate(threaded_map(lambda i: tally(parts[i], i), range(len(parts))), 1):
                if self.progress:
                    self.progress(done, len(parts))
                yield total

        return reduce(merge, totals())


@cache
def _blas(with_scipy: bool) -> Any:
    """The search for libraries is slow. It is made again once SciPy has loaded a BLAS of its own."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


_lock = threading.Lock()
_holders: list[Any] = []


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Threads run over batches instead. The limit is process-wide, so the last caller to leave lifts it."""
    with _lock:
        _holders.append(None if _holders else _blas("scipy.linalg" in sys.modules).limit(limits=1))
    try:
        yield
    finally:
        with _lock:
            if limit := _holders.pop():
                limit.restore_original_limits()
