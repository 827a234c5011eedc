"""The effects of a category's levels, as blocks of a model."""

from collections.abc import Sequence

import numpy as np

from basisfit.arrays import Floats
from basisfit.bases import Indicators
from basisfit.passes.levels import Factor, LevelSums
from basisfit.passes.sums import Rows
from basisfit.spaces.axis import Axis
from basisfit.spaces.block import Block
from basisfit.spaces.coordinate import Coordinate
from basisfit.spaces.tensor import TensorSpace


def level_blocks(residuals: LevelSums, factors: tuple[Factor, ...], noise: float) -> tuple[list[Block], float]:
    """A block for each factor that is not a group, and the effective dimension that they add."""
    blocks, dimension = [], 0.0
    for factor, (effects, mass) in zip(factors, residuals.effects(factors), strict=True):
        if not factor.group:
            space = TensorSpace.of(Axis(Coordinate((factor.column,)), Indicators(), factor.levels))
            if factor.along is not None:
                space = TensorSpace(
                    (*space.axes, factor.along), np.pad(space.terms, ((0, 0), (0, 1)), constant_values=1)
                )
            blocks.append(Block(space, effects, None, np.sqrt(noise / (mass + factor.ratio)).astype(np.float32)))
            dimension += float(np.sum(mass / (mass + factor.ratio)))
    return blocks, dimension


def level_leverages(levels: Sequence[Block], noise: float, rows: Rows) -> Floats:
    """The weight that each row has in the effects of its own levels."""
    kept = np.ones(len(rows))
    for block in levels:
        kept *= 1 - rows.weights * block.variance(rows.x) / max(noise, 1e-300)
    return np.asarray(1 - np.maximum(kept, 1e-6))
