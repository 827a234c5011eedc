"""A partition of the line into cells of any widths, with a fast search."""

import numpy as np

from basisfit import kernels
from basisfit.arrays import Floats, Integers, packed


class Cells:
    """The intervals between increasing `edges`."""

    def __init__(self, edges: Floats) -> None:
        self.edges = edges = packed(edges)
        count = len(edges) - 1
        self._bounds = np.column_stack([edges[:-1], 2 / np.diff(edges), np.append(edges[1:-1], np.nan)])
        self._centre = float(edges[count // 2])
        self._spread = float(edges[count - count // 4] - edges[count // 4])
        u = np.linspace(-1, 1, 16 * count + 1) - 1e-9  # just early, so that rounding never skips a cell
        starts = self._centre + self._spread * u / np.maximum(1 - np.abs(u), 1e-30)
        self._guesses = np.searchsorted(edges[1:-1], starts, side="left").astype(np.int32)

    def __len__(self) -> int:
        return len(self.edges) - 1

    def locate(self, x: Floats) -> tuple[Integers, Floats]:
        """The cell of each x, and its position in that cell from −1 to 1."""
        cell, local = np.empty(len(x), np.int32), np.empty(len(x))
        kernels.locate(packed(x), self._bounds, self._guesses, self._centre, self._spread, cell, local)
        return cell, local


def polynomials(cell: Integers, position: Floats, pieces: Floats) -> Floats:
    """(functions, rows) values from (functions, cells, rising powers) coefficients."""
    values = np.empty((len(pieces), len(cell)))
    kernels.piecewise(cell, position, pieces, values)
    return values
