"""How fast the error grows away from the data, along each column."""

from collections.abc import Sequence

import numpy as np

from basisfit.model.continuation import without_cycles
from basisfit.passes.data import Data
from basisfit.spaces.block import Block, total
from basisfit.tuning import TUNING

_ROWS = 128


def drift_of(blocks: Sequence[Block], data: Data, hidden: float) -> tuple[float, ...]:
    """Beyond the data, the function may change as much as it does along that input within them.

    Along a number it may also change by as much as could be `hidden` there. A new label differs only as the old do.
    """
    variables, generator = data.variables, np.random.default_rng(0)
    trends = [without_cycles(part) for block in blocks for part in block.parts]  # cycles carry on
    x = data.sample.thinned(_ROWS if len(variables.used) > 1 else 8 * _ROWS).x.copy()
    involved = np.any([block.space.involves(len(x)).any(axis=0) for block in blocks], axis=0)
    values, others, spreads = total(blocks, x), generator.permutation(x.shape[1]), np.zeros(len(variables.sources))
    for column in np.flatnonzero(involved[: len(spreads)]):
        own = trends if column in variables.dates else blocks
        kept, before = x[column].copy(), values if own is blocks else total(own, x)
        x[column] = kept[others]
        spreads[column], x[column] = np.std(total(own, x) - before) / 2**0.5, kept
    floors = [
        hidden if column in variables.marginals else hidden / data.effective_count**0.5
        for column in range(len(spreads))
    ]
    return tuple((TUNING.drift * np.maximum(spreads, floors)).tolist())
