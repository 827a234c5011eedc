"""Ridge regression: a line in every input under one prior, for many weak effects of which none would pass a test."""

from collections.abc import Sequence

import numpy as np

from basisfit.passes.jobs import Job
from basisfit.posterior.prior import Ridge
from basisfit.search.candidate import Candidate
from basisfit.search.proposers.base import Context, Proposal
from basisfit.search.proposers.margins import coded_margins
from basisfit.spaces.joined import joined
from basisfit.spaces.tensor import TensorSpace
from basisfit.terms.term import Term

_FEWEST = 5  # functions, for pooling them to pay
_WIDE = 0.01  # functions for each row: with fewer, all that pooling could save is a negligible share of the error


def lines(candidates: Sequence[Candidate], context: Context) -> Job[list[Proposal]]:
    yield from ()
    data, structure = context.data, context.structure
    axes = [margin.axis for margin in coded_margins(data) if margin.source not in structure.plain]
    for column in (column for column in data.variables.smooth if column not in structure.plain):
        line = data.variables.marginals[column].line()
        axes.append(line.combined(1 / np.maximum(line(data.sample.x).std(axis=1, keepdims=True), 1e-12)))
    count = sum(map(len, axes))
    settled = structure.fixed or structure.bases or structure.cycles or structure.coordinates
    if settled or not max(_FEWEST, _WIDE * data.effective_count) <= count < context.budget.functions:
        return []
    return [[Term(joined([TensorSpace.of(axis) for axis in axes]), Ridge(count, log_scale=-np.log(count)))]]
