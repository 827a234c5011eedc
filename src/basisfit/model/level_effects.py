"""The effects of a category's levels, as blocks of a model."""

import numpy as np

from basisfit.accumulate.levels import Factor, LevelSums
from basisfit.bases import Indicators
from basisfit.spaces.block import Block
from basisfit.spaces.coordinate import Coordinate
from basisfit.spaces.space import Axis, Space


def level_blocks(residuals: LevelSums, factors: tuple[Factor, ...], noise: float) -> tuple[list[Block], float]:
    """A block for each factor that is not a group, and the effective dimension that they add."""
    blocks, dimension = [], 0.0
    for factor, (effects, mass) in zip(factors, residuals.effects(factors), strict=True):
        if not factor.group:
            space = Space.of(Axis(Coordinate((factor.column,)), Indicators(), factor.levels))
            blocks.append(Block(space, effects, np.sqrt(noise / (mass + factor.ratio)).astype(np.float32)))
            dimension += float(np.sum(mass / (mass + factor.ratio)))
    return blocks, dimension
