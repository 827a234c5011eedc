"""Axes as tables of polynomials, which are interpolated from them and reach as far as they are free of bends."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from basisfit import kernels
from basisfit.arrays import Floats, packed
from basisfit.bases import Indicators
from basisfit.bases.cells import Cells, polynomials
from basisfit.bases.quadrature import graded
from basisfit.model.model import Model
from basisfit.spaces.axis import Axis
from basisfit.spaces.block import Block
from basisfit.tables.encoding import Input

_NODES = np.polynomial.chebyshev.chebpts1(kernels.MOMENTS)
_TO_POWERS = np.linalg.inv(np.vander(_NODES))
_PROBES = np.array([-1.0, 0.0, 1.0])  # a jump fails at an edge, where rounding could pick the other side
TOLERANCE = 1e-11  # as a share of the spread of y


def table_of(axis: Axis, inputs: Sequence[Input], tolerance: float) -> tuple[Floats, Floats] | None:
    """The edges of cells in the projected input, and (cells, powers from the highest down, functions)."""
    coordinate = axis.coordinate
    ends = np.array([(inputs[column].low, inputs[column].high) for column in coordinate.columns]).T
    low, high = np.sort((ends - coordinate.centres) * coordinate.weights, axis=0).sum(axis=1)
    for bend in coordinate.bends:
        low, high = max(low, bend.low), min(high, bend.high)
    loc, scale = axis.basis.placement
    breaks = np.clip(loc + scale * axis.basis.breaks(axis.size), low, high)
    for cells in (1, 64, 256, 1024) if low < high else ():
        edges = np.unique(np.clip([low, high, *graded(low, high, cells), *breaks], low, high))
        if len(edges) * len(axis) > 50_000:
            break
        z = edges[:-1, None] + np.diff(edges)[:, None] * (1 + np.append(_NODES, _PROBES)) / 2
        values = axis.along(z.ravel()).T.reshape(*z.shape, -1)
        pieces = _TO_POWERS @ values[:, : len(_NODES)]
        errors = np.abs(np.vander(_PROBES, len(_NODES)) @ pieces - values[:, len(_NODES) :])
        if (errors <= tolerance * np.maximum(1, np.abs(values).max(axis=1, keepdims=True))).all():
            return edges, pieces
    return None


class Tabulated:
    """A model's function for many rows. A long series along one axis is read from a table, and not summed."""

    def __init__(self, model: Model, inputs: Sequence[Input]) -> None:
        self._level = model.centre
        self._parts: list[Callable[[Floats], Floats]] = []
        tolerance = min(TOLERANCE, 1e-3 * model.noise.level)  # a fit to exact data keeps all its digits
        for block in model.blocks:
            sums, rest, joint = block.folded
            if rest.axes:
                self._parts.append(Block(rest, model.scale * joint))
            else:
                self._level += model.scale * float(joint.sum())
            for axis in sums:
                series = axis.basis.nested and axis.size > 8 and not isinstance(axis.basis, Indicators)
                table = table_of(axis, inputs, tolerance) if series else None
                axis = axis.combined(np.full((1, 1), model.scale))
                if table is None:
                    self._parts.append(axis)
                else:
                    pieces = packed(model.scale * table[1][:, ::-1].transpose(2, 0, 1))
                    self._parts.append(partial(_read, axis, Cells(table[0]), pieces))

    def __call__(self, x: Floats) -> Floats:
        values = np.full(x.shape[1], self._level)
        for part in self._parts:
            values += part(x).ravel()
        return values


def _read(axis: Axis, cells: Cells, pieces: Floats, x: Floats) -> Floats:
    z = axis.coordinate.project(x)
    values = polynomials(*cells.locate(z), pieces)
    if len(beyond := np.flatnonzero((z < cells.edges[0]) | (z > cells.edges[-1]))):
        values[:, beyond] = axis.along(z[beyond])
    return values
