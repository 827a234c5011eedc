"""Running passes on a Dask cluster. Dask itself loads only when one is used."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

from basisfit.errors import BasisfitError
from basisfit.passes.runner import Total
from basisfit.tables.files.progress import Progress
from basisfit.tables.lazy import Partition, opaque
from basisfit.tables.table import Part

_FAN_IN = 8
_PATIENCE = 20  # seconds


@dataclass(frozen=True)
class Cluster:
    """Runs passes as Dask graphs: on `client`, or else wherever Dask computes by default."""

    client: Any = None
    progress: Progress | None = None  # needs a client

    def __call__(
        self,
        parts: Sequence[Part],
        tally: Callable[[Part, int], Total],
        merge: Callable[[Total, Total], Total],
    ) -> Total:
        from dask.delayed import delayed

        shared = opaque(partial(_tally, tally))  # one copy in the graph, however many parts there are
        level = leaves = [
            delayed(_call)(shared, *(part.task if isinstance(part, Partition) else [opaque(part)]), index)
            for index, part in enumerate(parts)
        ]
        while len(level) > 1:
            level = [delayed(reduce)(merge, level[i : i + _FAN_IN]) for i in range(0, len(level), _FAN_IN)]
        total: Total
        if self.client is None or self.progress is None:
            total = level[0].compute(scheduler=self.client)
            return total
        from distributed import as_completed

        # Waiting on the leaves themselves would keep all their sums in memory.
        root, *marks = self.client.compute([level[0], *map(delayed(id), leaves)])
        for done, mark in enumerate(as_completed(marks, loop=self.client.loop), 1):
            if mark.status != "finished":
                break
            self.progress(done, len(parts))
        total = root.result()
        return total


def _call(function: Callable[..., Total], *arguments: Any) -> Total:
    return function(*arguments)


def _tally(tally: Callable[[Part, int], Total], read: Callable[..., Any], *arguments: Any) -> Total:
    *pieces, index = arguments
    return tally(partial(read, *pieces), index)


@contextmanager
def connected(address: str, progress: Progress | None = None) -> Iterator[Cluster]:
    """The runner for the scheduler at an address such as tcp://host:8786."""
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise BasisfitError("a scheduler needs Dask: install basisfit[dask]") from None
    try:
        client = Client(address, timeout=_PATIENCE, set_as_default=False)
    except (OSError, ValueError) as error:
        raise BasisfitError(f"no Dask scheduler answers at {address}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_PATIENCE)
        except TimeoutError:
            raise BasisfitError(f"the scheduler has no workers: run `dask worker {address}`") from None
        try:
            yield Cluster(client, progress)
        except KilledWorker:
            raise BasisfitError(f"the workers of {address} keep dying: see their logs") from None
