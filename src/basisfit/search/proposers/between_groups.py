"""Inputs that move a group's curve in the way that groups differ anyway, as a diet makes some animals grow faster.

Only as many rows as groups bear on such an effect. A prior that it shared with better known terms would erase it.
"""

from collections.abc import Sequence

import numpy as np

from basisfit.passes.data import Data
from basisfit.passes.jobs import Job
from basisfit.posterior.prior import Ridge
from basisfit.search.candidate import Candidate
from basisfit.search.proposers.base import Context, Proposal
from basisfit.search.proposers.margins import coded_margins
from basisfit.spaces.joined import side_by_side
from basisfit.spaces.tensor import TensorSpace
from basisfit.terms.term import Term

_CURVES, _INPUTS = 2, 10


def between_groups(candidates: Sequence[Candidate], context: Context) -> Job[list[Proposal]]:
    yield from ()
    leader, spaces = candidates[0], curve_products(context.data)
    if not spaces or not context.structure.interacts or leader.products is None:
        return []
    return [[*leader.terms, *(Term(space, Ridge(len(space))) for space in spaces)]]


def curve_products(data: Data) -> list[TensorSpace]:
    """Each main component of the groups' curves, at its typical size, times each input's line or labels."""
    curves = sorted((factor for factor in data.factors if factor.group and factor.along), key=lambda one: one.ratio)
    axes = [margin.axis for margin in coded_margins(data)]
    axes += [data.variables.marginals[column].line() for column in data.variables.smooth]
    found = []
    for factor in curves[:_CURVES]:
        assert factor.along is not None
        along = factor.along.combined(np.full((1, 1), factor.ratio**-0.5))
        others = [axis for axis in axes if axis.coordinate.columns != along.coordinate.columns][:_INPUTS]
        spaces = [
            TensorSpace((along, axis), np.pad(TensorSpace.of(axis).terms, ((0, 0), (1, 0)), constant_values=1))
            for axis in others
        ]
        found += [side_by_side(spaces)] if spaces else []
    return found
