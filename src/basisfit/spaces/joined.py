"""Several spaces side by side."""

from collections.abc import Sequence

import numpy as np

from basisfit.spaces.space import Space, TensorSpace


def joined(spaces: Sequence[Space]) -> Space:
    """The functions of each space in turn."""
    axes = tuple(axis for space in spaces for axis in space.axes)
    terms, row, column = np.zeros((sum(map(len, spaces)), len(axes)), np.int64), 0, 0
    for space in spaces:
        terms[row : row + len(space), column : column + len(space.axes)] = space.terms
        row, column = row + len(space), column + len(space.axes)
    return TensorSpace(axes, terms)
