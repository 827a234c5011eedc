"""Partial dependence."""

import numpy as np

from basisfit.answers.draws import Draws
from basisfit.arrays import Floats


def partial_dependence(draws: Draws, background: Floats, columns: list[int], grid: Floats) -> Floats:
    """(size, points): the mean change over the `background` when `columns` are set to each grid point."""
    others = [column for column in range(len(background)) if column not in columns]
    rows = background[:, : max(8, 6000 // grid.shape[1]) if draws.joins(columns, others) else 1]
    # The background's own values follow the grid, and their mean effect is the zero of the curve.
    strata = np.lexsort(background[columns])[(np.arange(1, 200, 2) * background.shape[1]) // 200]
    points = np.concatenate([grid, background[columns][:, strata]], axis=1)
    x = np.tile(rows[:, None], (1, points.shape[1], 1))
    x[columns] = points[:, :, None]
    means = draws.part(columns)(x.reshape(len(x), -1)).reshape(draws.size, *x.shape[1:]).mean(axis=2)
    curve, own = np.split(means, [grid.shape[1]], axis=1)
    return np.asarray(curve - own.mean(axis=1, keepdims=True))
