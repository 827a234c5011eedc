"""Local moments in the cells of a grid over one or two inputs.

They are a quadrature rule, exact for piecewise polynomials of degree 7. One pass over the rows therefore
gives the statistics of every space that the cells resolve, at a cost that does not depend on its size.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from basisfit import kernels
from basisfit.arrays import Floats, Integers, packed
from basisfit.bases.cells import Cells
from basisfit.kernels import MOMENTS
from basisfit.passes.sums import Rows, Sums, spline_sums
from basisfit.spaces.space import Space
from basisfit.spaces.tensor import TensorSpace

_NODES = np.polynomial.legendre.leggauss(MOMENTS)[0]
_TO_WEIGHTS = np.linalg.inv(np.vander(_NODES, increasing=True))  # moments @ this = weights at the nodes
_PROBES = np.array([-0.99999, 0.0, 0.99999])
_TO_PROBES = np.vander(_PROBES, MOMENTS, increasing=True) @ _TO_WEIGHTS


@dataclass(frozen=True)
class Grid:
    """Cells along each of one or two columns."""

    columns: tuple[int, ...]
    cells: tuple[Cells, ...]

    def add(self, rows: Rows, total: "Moments | None") -> "Moments":
        """Add the rows to `total`, in place."""
        if total is None:
            sums = np.zeros((np.prod([*map(len, self.cells)]), 2, MOMENTS ** len(self.cells)))
            total = Moments(self, sums, np.zeros(len(sums) if len(self.cells) == 1 else 1))
        y, weights = packed(rows.y), packed(rows.weights)
        cell, u = self.cells[0].locate(rows.x[self.columns[0]])
        if len(self.cells) == 1:
            kernels.line_moments(cell, u, y, weights, total.squares, total.powers.reshape(-1, 2 * MOMENTS))
        else:
            other, v = self.cells[1].locate(rows.x[self.columns[1]])
            kernels.plane_moments(cell * len(self.cells[1]) + other, u, v, y, weights, total.powers)
            total.squares += (weights * y) @ y
        total.count += len(rows)
        return total

    def points(self, side: int, local: Floats) -> Floats:
        """Inputs at the same local positions in every cell along one side."""
        edges = self.cells[side].edges
        values = (edges[:-1, None] + np.diff(edges)[:, None] * (1 + local) / 2).ravel()
        return np.broadcast_to(values, (max(self.columns) + 1, len(values)))


@dataclass
class Moments:
    grid: Grid
    powers: Floats  # (cells, 2, moments): the sums of the weights, and of the weighted y, times each power
    squares: Floats  # of y: in each cell along one input, and otherwise in all
    count: int = 0

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(self.grid, self.powers + other.powers, self.squares + other.squares, self.count + other.count)

    @cached_property
    def _weights(self) -> Floats:
        """The rule's weights for 1 and for y: (2, nodes) or (2, nodes, nodes)."""
        shape = [len(cells) for cells in self.grid.cells]
        if len(shape) == 1:
            return packed((self.powers @ _TO_WEIGHTS).transpose(1, 0, 2)).reshape(2, -1)
        weights = self.powers.reshape(-1, MOMENTS**2) @ np.kron(_TO_WEIGHTS, _TO_WEIGHTS)
        weights = weights.reshape(*shape, 2, MOMENTS, MOMENTS).transpose(2, 0, 3, 1, 4)
        return packed(weights).reshape(2, shape[0] * MOMENTS, -1)

    def masses(self, side: int) -> Floats:
        """The weight of rows in each cell along one side."""
        return np.asarray(self.powers[:, 0, 0].reshape(len(self.grid.cells[0]), -1).sum(axis=1 - side))

    def quadrature(self) -> tuple[Floats, Floats, Floats, Floats]:
        """For one input: the nodes, their weights for 1 and for y, and their shares of their cell's y²."""
        return (
            self.grid.points(0, _NODES),
            self._weights[0],
            self._weights[1],
            np.repeat(self.squares / MOMENTS, MOMENTS),
        )

    def sums(self, space: Space, tolerance: float) -> Sums | None:
        """None if the cells do not resolve the space to that relative error."""
        if not (isinstance(space, TensorSpace) and space.separable) or any(
            axis.coordinate.columns[0] not in self.grid.columns for axis in space.axes
        ):
            return None
        (weights, weighted), squares = self._weights, float(self.squares.sum())
        if len(self.grid.cells) == 1:
            # A spline is only ever asked for on a subset of the edges, where the rule is exact.
            sums = spline_sums(space, *self.quadrature()[:3])
            if sums is not None:
                return Sums(self.count, *sums, squares)
        sides = [self._side(space, side, tolerance < 1e-8) for side in range(len(self.grid.cells))]
        if max(error for _, _, error in sides) > tolerance:
            return None
        first, rows, _ = sides[0]
        if len(sides) == 1:
            sums = (first * weights) @ first.T, first @ weighted
            return Sums(self.count, *sums, squares).of_functions(rows)
        second, columns, _ = sides[1]
        # A curve has many factors, and no part in interactions. The pairs of all factors would waste most of the work.
        gram, alone = np.empty((len(space), len(space))), np.zeros(len(space), bool)
        for (values, own), (others, theirs), masses in (
            (sides[0][:2], sides[1][:2], weights),
            (sides[1][:2], sides[0][:2], weights.T),
        ):
            mains = np.flatnonzero((others == 1).all(axis=1)[theirs] & ~alone)
            gram[mains] = values[own[mains]] @ (values[own] * (others @ masses.T)[theirs]).T
            gram[:, mains], alone[mains] = gram[mains].T, True
        (across, row_pairs), (down, column_pairs) = _pairs(first, rows[~alone]), _pairs(second, columns[~alone])
        gram[np.ix_(~alone, ~alone)] = np.linalg.multi_dot([across, weights, down.T])[row_pairs, column_pairs]
        return Sums(self.count, gram, (first @ weighted @ second.T)[rows, columns], squares)

    def _side(self, space: TensorSpace, side: int, thorough: bool) -> tuple[Floats, Integers, float]:
        """The distinct factors along one side at its nodes, each term's factor, and the rule's error."""
        factors, factor = space.factors(self.grid.columns[side])
        values = factors.design(self.grid.points(side, _NODES))
        # The last function of a nested axis is the hardest to resolve, and a spline's are all alike.
        rough = np.unique(np.append(factors.terms.argmax(axis=0), len(factors) // 2))
        rough = np.arange(len(factors)) if thorough else rough
        exact = factors.subspace(rough).design(self.grid.points(side, _PROBES)) ** 2
        squares = values[rough].reshape(len(rough), -1, MOMENTS) ** 2
        errors = np.abs(squares @ _TO_PROBES.T - exact.reshape(len(rough), -1, len(_PROBES))).max(axis=2)
        mass = self.masses(side)
        return values, factor, float(np.max(errors @ mass / (squares.mean(axis=2) @ mass + 1e-300)))


def _pairs(values: Floats, factor: Integers) -> tuple[Floats, Integers]:
    """The products of all pairs of the factors in use, and which of them each pair of terms needs."""
    used, factor = np.unique(factor, return_inverse=True)
    values = values[used]
    first, second = np.triu_indices(len(values))
    places = np.empty((len(values), len(values)), np.intp)
    places[first, second] = places[second, first] = np.arange(len(first))
    return values[first] * values[second], places[factor][:, factor]
