"""Carrying tensors over to rows so many that each pass counts."""

import numpy as np

from basisfit.bases.cells import Cells
from basisfit.bases.quadrature import graded
from basisfit.passes.jobs import Job
from basisfit.passes.moments import Grid
from basisfit.passes.reader import Reader, Variables
from basisfit.search.tensor import Tensor
from basisfit.search.tensor_search import search
from basisfit.spaces.space import Axis

MANY_ROWS = 100_000
_MARGIN = 8.0  # of log evidence in a pilot, beyond which a frame is ruled out


def best_on_many(tensors: list[Tensor], reader: Reader, terms: int) -> Job[Tensor]:
    """The best of the frames that a pilot has not ruled out."""
    plane = len(reader.variables.used) == 2
    # Turned axes cannot use local moments, so in a plane they must be clearly better.
    scores = np.array([tensor.score - 20 * (plane and tensor.space.rotated) for tensor in tensors])
    contenders = [tensor for tensor, score in zip(tensors, scores, strict=True) if score > scores.max() - _MARGIN]
    if not tensors[int(scores.argmax())].space.rotated:
        aligned = [tensor for tensor in contenders if not tensor.space.rotated]
        if (reader := (yield from gridded(aligned, reader))).moments is not None:
            return (yield from _contest(aligned, reader, terms, 3))
    # A pass costs the square of its terms for each row, so frames and terms are tried on a part of the rows.
    leader = yield from _contest(contenders, reader.thinned(), terms, 2)
    terms = min(terms, 4 * round(leader.solution.dimension) + 2 * int(leader.frame.widths.sum()))  # more would be idle
    return (yield from search(leader.frame, reader, terms, 1, leader.trimmed()))


def _contest(tensors: list[Tensor], reader: Reader, terms: int, rounds: int) -> Job[Tensor]:
    rivals = []
    for tensor in tensors:
        rivals.append((yield from search(tensor.frame, reader, terms, rounds, tensor)))
    return max(rivals, key=lambda tensor: tensor.score)


def gridded(tensors: list[Tensor], reader: Reader) -> Job[Reader]:
    """The reader with local moments, where one pass of those is cheaper than a pass of the tensors' terms."""
    columns = reader.variables.used
    flat = len(columns) == 2 and not any(tensor.space.rotated for tensor in tensors)
    if not (flat and reader.count > MANY_ROWS and reader.count * sum(len(t.space) for t in tensors) > 40 * MANY_ROWS):
        return reader
    axes = [strand.axis for tensor in tensors for strand in tensor.frame.strands]
    return (yield from reader.gridded(Grid(columns, tuple(_cells(axes, c, reader.variables) for c in columns))))


def _cells(axes: list[Axis], column: int, variables: Variables) -> Cells:
    """Cells along a column on which splines, or the indicators of codes, are polynomials."""
    if column not in variables.smooth:
        return Cells(np.arange(variables.categories.get(column, 1) + 1.0))
    marginal = variables.marginals[column]
    breaks = (axis.basis.breaks(axis.size) for axis in axes if axis.coordinate.columns == (column,))
    knots = np.concatenate([np.empty(0), *breaks])
    return Cells(np.unique(marginal.unscaled(knots) if len(knots) else graded(*marginal.ends, 56)))
