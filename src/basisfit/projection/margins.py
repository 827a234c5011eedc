"""How far beyond the data a selected projection is followed before it is held level."""

from dataclasses import replace

import numpy as np

from basisfit.arrays import Floats
from basisfit.passes.data import Data
from basisfit.spaces.coordinate import Bend
from basisfit.spaces.tensor import TensorSpace

_SHARES = 0.99 * 0.6 ** np.arange(12)[::-1]  # of the widest margin


def with_stable_margins(space: TensorSpace, inverse: Floats, data: Data, columns: list[int]) -> TensorSpace:
    """The space with each clamp as wide as stability allows: a parabola goes far, a long series does not.

    `inverse` orthonormalises the space's first terms. The clamps start where the data end, so no fit changes.
    """
    if not columns:
        return space
    x, marginals = data.sample.x, [data.variables.marginals[column] for column in columns]
    clamps = {column: marginal.clamp for column, marginal in zip(columns, marginals, strict=True)}
    ends = np.column_stack([x[columns].argmin(axis=1), x[columns].argmax(axis=1)])
    probes = np.repeat(x[:, ends, None], len(_SHARES), axis=3)
    for place, (column, marginal) in enumerate(zip(columns, marginals, strict=True)):
        clamp, steps = marginal.clamp, np.arctanh(_SHARES)
        probes[column, place] = marginal.unscaled(
            np.array([clamp.low - clamp.below * steps, clamp.high + clamp.above * steps])
        )
    design = _clamped(space, clamps).design(probes.reshape(len(x), -1))[: len(inverse)]
    variances = np.sum((inverse @ design) ** 2, axis=0).reshape(probes.shape[1:])
    stable = np.cumprod(variances <= np.maximum(1.0, 2 * variances[..., :1]), axis=2).sum(axis=2)
    for column, (below, above) in zip(columns, _SHARES[np.maximum(stable - 1, 0)].tolist(), strict=True):
        clamps[column] = replace(clamps[column], below=below * clamps[column].below, above=above * clamps[column].above)
    return _clamped(space, clamps)


def _clamped(space: TensorSpace, clamps: dict[int, Bend]) -> TensorSpace:
    axes = []
    for axis in space.axes:
        coordinate = axis.coordinate
        if coordinate.bends and coordinate.columns[0] in clamps:
            coordinate = replace(coordinate, bends=(clamps[coordinate.columns[0]], *coordinate.bends[1:]))
        axes.append(replace(axis, coordinate=coordinate))
    return TensorSpace(tuple(axes), space.terms)
