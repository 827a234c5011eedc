"""Out-of-sample error, in closed form from the fit."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from basisfit.arrays import Floats, Integers
from basisfit.model.level_effects import level_leverages
from basisfit.model.model import Quality
from basisfit.model.solution import MOST_LEVERAGE, Estimate, Solution
from basisfit.passes.data import Data
from basisfit.passes.jobs import finish
from basisfit.spaces.block import Block

_FOLDS = 10


def validate(
    estimate: Estimate, levels: Sequence[Block], left_out: Floats, weights: Floats, time: int | None
) -> Quality:
    """`left_out` are the sample's leave-one-out residuals, and `weights` the user's. Groups and time use folds."""
    data, solution = estimate.data, estimate.solution
    rows, scheme = data.sample, "leave-one-out"
    group = next((factor for factor in data.factors if factor.group), None)
    if not data.complete:
        scheme = "a sample of the rows"
    elif group is not None:
        scheme = "folds of whole groups"
        left_out = _fold_residuals(
            solution, levels, data, np.unique(rows.x[group.column], return_inverse=True)[1] % _FOLDS
        )
    elif time is not None and len(rows) >= 2 * _FOLDS:
        scheme = "blocks of time"
        ranks = np.searchsorted(np.sort(rows.x[time]), rows.x[time])
        left_out = _fold_residuals(solution, levels, data, ranks * _FOLDS // len(rows))
    optimism = (1 - min(solution.chosen / data.effective_count, MOST_LEVERAGE)) ** -2
    error = optimism * float(np.average(left_out**2, weights=weights))
    variance = float(np.average((rows.y - np.average(rows.y, weights=weights)) ** 2, weights=weights))
    return Quality(scheme, data.response.scale * error**0.5, 1 - error / variance if variance > 1e-300 else 0.0)


def _fold_residuals(solution: Solution, levels: Sequence[Block], data: Data, folds: Integers) -> Floats:
    """Taking a fold's statistics out of the posterior precision gives the fit without it."""
    block = solution.inverse_precisions[0]
    assert block.root is not None
    root = block.root
    predicted = replace(data, factors=tuple(factor for factor in data.factors if not factor.group))
    residuals = predicted.residuals(solution.blocks)
    errors = residuals.y / (1 - level_leverages(levels, solution.noise_variance, residuals))
    whole = finish(data.only(residuals).sums([block.space]))[0] if data.serial else None
    unpooled = tuple(replace(factor, group=True) for factor in data.factors)  # a fold cannot see other folds' levels
    for fold in np.unique(folds):
        inside = folds == fold
        held = replace(data.only(residuals[inside]), factors=unpooled)
        if whole is None:
            sums = finish(held.sums([block.space]))[0].mixed(root.T)
        else:  # correlated rows do not add: a block holds what the rest lack
            rest = finish(data.only(residuals[~inside]).sums([block.space]))[0]
            sums = replace(whole, gram=whole.gram - rest.gram, cross=whole.cross - rest.cross).mixed(root.T)
        leverages, directions = np.linalg.eigh(sums.gram)
        shift = root @ directions @ (sums.cross @ directions / np.maximum(1 - leverages, 0.15))
        errors[inside] += block.space.combine(held.sample.x, shift[None])[0]
    return errors
