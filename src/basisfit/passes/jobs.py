"""Jobs that ask for passes over the rows, and the driver that lets all outputs share each pass."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from basisfit.arrays import Flags, Floats
from basisfit.passes.runner import Runner, one_blas_thread
from basisfit.passes.sums import Rows
from basisfit.tables.encoding import Encoding, Input, as_numbers, response_numbers, without_codes
from basisfit.tables.table import Batch, Part

Step = Callable[[Rows], Rows]


@dataclass(frozen=True)
class Layout:
    """How a batch becomes the matrix of inputs, with any times and the group's codes as last rows, and the weights."""

    encoding: Encoding
    group: Input | None = None
    weight: str | None = None
    mean_weight: float = 1.0
    exposure: str | None = None
    time: str | None = None

    def read(self, batch: Batch) -> tuple[Floats, Floats]:
        # The profile has checked the rows that count, and the others may hold anything.
        x = self.encoding.encode(batch, keep_missing=True, keep_infinite=True)
        if self.time is not None:
            x = np.vstack([x, as_numbers(batch.columns[self.time], self.time)])
        if self.group is not None:
            x = np.concatenate([x, Encoding((self.group,)).encode(batch, keep_missing=True)])
        if self.weight is None:
            return x, np.ones(len(batch))
        return x, as_numbers(batch.columns[self.weight], self.weight) / self.mean_weight


@dataclass(frozen=True)
class Response:
    """One output, standardised, and the steps that its rows go through before they are summed.

    With a `label`, the output is 1 where the column has that label, and 0 elsewhere.
    """

    name: str
    centre: float = 0.0
    scale: float = 1.0
    missing_codes: tuple[float, ...] = ()
    exposure: str | None = None
    label: str | None = None
    steps: tuple[Step, ...] = ()

    def usable(self, batch: Batch, x: Floats, weights: Floats) -> tuple[Rows, Flags]:
        """The rows that have this output, and a positive weight and exposure, and which those are."""
        y = without_codes(response_numbers(batch.columns[self.name], self.name, self.label), self.missing_codes)
        used, exposure = (weights > 0) & (y == y), None
        if self.exposure is not None:
            exposure = as_numbers(batch.columns[self.exposure], self.exposure)
            used &= exposure > 0
            y = y / np.where(used, exposure, 1)
        y = y - self.centre
        y *= 1 / self.scale
        rows = Rows(x, y, weights, exposure)
        return (rows if used.all() else rows[used]), used

    def rows(self, batch: Batch, x: Floats, weights: Floats) -> Rows:
        rows = self.usable(batch, x, weights)[0]
        for step in self.steps:
            rows = step(rows)
        return rows

    def then(self, step: Step) -> "Response":
        return replace(self, steps=(*self.steps, step))


@dataclass(frozen=True)
class Request:
    """Sums wanted from all rows. Each tally adds rows to its total so far, and totals merge with +."""

    response: Response
    tallies: Sequence[Callable[[Rows, Any], Any]]


Answer = TypeVar("Answer")
# A job yields a request whenever it needs a pass, and is sent the totals.
Job = Generator[Request, list[Any], Answer]


def finish(job: Job[Answer]) -> Answer:
    """The answer of a job whose rows are all in its sample."""
    try:
        next(job)
    except StopIteration as stop:
        answer: Answer = stop.value
        return answer
    raise AssertionError("a job on a complete sample asked for a pass")


def run_together(jobs: Sequence[Job[Answer]], parts: Sequence[Part], layout: Layout, runner: Runner) -> list[Answer]:
    """Run the jobs in step, so that one pass over the rows answers a request from each."""
    answers: dict[int, Answer] = {}
    replies: dict[int, Any] = dict.fromkeys(range(len(jobs)))
    while True:
        requests = {}
        for index, reply in replies.items():
            try:
                requests[index] = jobs[index].send(reply)
            except StopIteration as stop:
                answers[index] = stop.value
        if not requests:
            return [answers[index] for index in range(len(jobs))]
        totals = runner(parts, partial(_tally_part, layout, list(requests.values())), _merge)
        replies = dict(zip(requests, totals, strict=True))


def _tally_part(layout: Layout, requests: list[Request], part: Part, index: int) -> list[list[Any]]:
    totals: list[list[Any]] = [[None] * len(request.tallies) for request in requests]
    with one_blas_thread():
        for batch in part():
            x, weights = layout.read(batch)
            for request, sums in zip(requests, totals, strict=True):
                if len(rows := request.response.rows(batch, x, weights)):
                    sums[:] = [tally(rows, total) for tally, total in zip(request.tallies, sums, strict=True)]
    return totals


def _merge(first: list[list[Any]], second: list[list[Any]]) -> list[list[Any]]:
    return [[plus(a, b) for a, b in zip(*pair, strict=True)] for pair in zip(first, second, strict=True)]


def plus(first: Any, second: Any) -> Any:
    """The sum of two totals, where None stands for no rows."""
    return second if first is None else first if second is None else first + second
