"""The effects of a category's levels, as blocks of a model."""

import numpy as np

from basisfit.arrays import Floats
from basisfit.bases import Indicators
from basisfit.passes.data import Data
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
            blocks.append(Block(space, effects, None, np.sqrt(noise / (mass + factor.ratio)).astype(np.float32)))
            dimension += float(np.sum(mass / (mass + factor.ratio)))
    return blocks, dimension


def level_leverages(data: Data, rows: Rows) -> Floats:
    """The weight that each of some sampled rows has in the effects of its own levels, as the sample gives them."""
    kept = np.ones(len(rows))
    for factor in (factor for factor in data.factors if not factor.group):
        mass = np.bincount(data.sample.x[factor.column].astype(int), data.sample.weights, factor.levels)
        kept *= 1 - rows.weights / (mass[rows.x[factor.column].astype(int)] + factor.ratio)
    return np.asarray(1 - np.maximum(kept, 1e-9))
