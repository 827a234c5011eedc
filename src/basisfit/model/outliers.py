"""What a fit does about rows that lie far from it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from basisfit.arrays import Floats
from basisfit.likelihoods.additive import Shape
from basisfit.likelihoods.noise_function import relative_noise
from basisfit.model.solution import Estimate
from basisfit.passes.data import Data
from basisfit.passes.jobs import Job
from basisfit.passes.sums import Rows
from basisfit.spaces.block import Block, total

_ROBUST_CUT = 5.0  # in robust standard deviations


def outliers_share(everything: Data, screened: Data, blocks: list[Block]) -> Job[Block]:
    """The constant that keeps the fit a mean: the outliers' residuals, spread over all the rows."""
    constant = [Block.constant(0).space]
    whole = (yield from replace(everything.minus(blocks), copies=1.0, factors=()).sums(constant))[0]
    clean = (yield from replace(screened.minus(blocks), copies=1.0, factors=()).sums(constant))[0]
    weight = float(whole.gram[0, 0])
    shift, squares = float(whole.cross[0] - clean.cross[0]), max(whole.squares - clean.squares, 0)
    return Block.constant(shift / weight, squares**0.5 / weight)


def trimmed(data: Data, estimate_on: Callable[[Data], tuple[Estimate, list[Block]]]) -> Data:
    """The data without the rows that lie far from a fit on the others. `estimate_on` gives all that fit's blocks."""
    rows = data.sample
    sizes = np.abs(rows.y - np.median(rows.y))
    # Where most rows share one value, as with counts, only the others can show the scale of the noise.
    telling = sizes > 0 if 0.4 < np.mean(sizes == 0) < 1 else np.ones(len(rows), bool)
    kept = sizes <= 4 * _ROBUST_CUT * np.quantile(sizes[telling], 0.75)
    for _ in range(5):
        estimate, blocks = estimate_on(data.only(rows[kept]))
        sizes = _misfit(blocks, estimate.shape, rows)
        cut = max(_ROBUST_CUT * 1.4826 * float(np.median(sizes[telling])), 1e-6)
        if np.array_equal(sizes <= cut, kept):
            break
        kept = sizes <= cut
    return data.then(partial(_within, blocks, estimate.shape, cut))


def _misfit(blocks: list[Block], shape: Shape | None, rows: Rows) -> Floats:
    return np.asarray(np.abs(rows.y - total(blocks, rows.x)) * np.sqrt(rows.weights) / relative_noise(shape, rows.x))


def _within(blocks: list[Block], shape: Shape | None, cut: float, rows: Rows) -> Rows:
    return rows[_misfit(blocks, shape, rows) <= cut]
