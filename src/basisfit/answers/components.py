"""A fitted function split into its trend and its cycles."""

import numpy as np

from basisfit.arrays import Floats
from basisfit.model.model import Model
from basisfit.spaces.block import Block, total
from basisfit.spaces.tensor import TensorSpace
from basisfit.tables.encoding import Encoding


def cycle_blocks(model: Model) -> dict[tuple[int, float], list[Block]]:
    """The terms of each (column, period). A term with two cycles goes to the first."""
    cycles: dict[tuple[int, float], list[Block]] = {}
    for block in (part for whole in model.blocks for part in whole.parts):
        if not isinstance(block.space, TensorSpace):
            continue
        free = block.coefficients != 0
        for axis, indices in zip(block.space.axes, block.space.terms.T, strict=True):
            if axis.period and (chosen := free & (indices > (axis.mixing is None))).any():
                key = (axis.coordinate.columns[0], axis.period)
                cycles.setdefault(key, []).append(Block(block.space.subspace(chosen), block.coefficients[chosen]))
                free &= ~chosen
    return cycles


def components(model: Model, encoding: Encoding, x: Floats) -> dict[str, Floats]:
    """Parts that add up to the prediction. "trend" is all that does not repeat, and each cycle is what it adds."""
    cycles = cycle_blocks(model)
    effects = np.reshape([model.scale * total(blocks, x) for blocks in cycles.values()], (len(cycles), x.shape[1]))
    means = model.likelihood.link.mean(np.cumsum([model(x) - effects.sum(axis=0), *effects], axis=0))
    names = [f"{encoding.inputs[column].name}: period {period:.6g}" for column, period in cycles]
    return {"trend": means[0], **dict(zip(names, np.diff(means, axis=0), strict=True))}
