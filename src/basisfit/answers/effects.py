"""The part of a fitted function that depends on some columns, with draws of its error."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from basisfit.arrays import Flags, Floats
from basisfit.model.model import Model


class Ensemble:
    """A model less its centre, in units of its scale, then `draws` seeded versions that it could have been.

    Unlike `Model.error_draws`, a draw stays the same function when only some of its terms are evaluated.
    """

    def __init__(self, model: Model, columns: int, draws: int = 0) -> None:
        generator, self.size = np.random.default_rng(0), 1 + draws
        self._parts = []
        for block in model.blocks:
            coefficients = np.tile(block.coefficients, (self.size, 1))
            if block.root is not None and draws:
                normal = generator.standard_normal((draws, block.root.shape[-1]))
                coefficients[1:] += normal * block.root if block.root.ndim == 1 else normal @ block.root.T
            involves = block.space.involves(columns) & np.reshape(coefficients.any(axis=0), (-1, 1))
            self._parts.append((block.space, coefficients, involves))

    def _chosen(self, involves: Flags, groups: Sequence[Sequence[int]]) -> Flags:
        every = range(involves.shape[1])
        return np.asarray(np.all([involves[:, group].any(axis=1) for group in groups or [every]], axis=0))

    def joins(self, *groups: Sequence[int]) -> bool:
        """Whether some term depends on every one of these sets of columns."""
        return any(self._chosen(involves, groups).any() for _, _, involves in self._parts)

    def part(self, *groups: Sequence[int]) -> Callable[[Floats], Floats]:
        """x ↦ (size, rows) sums of the terms that are not constant and depend on every one of these sets."""
        pieces: list[Callable[[Floats], Floats]] = []
        for space, coefficients, involves in self._parts:
            if not (chosen := self._chosen(involves, groups)).any():
                continue
            space, coefficients = space.subspace(chosen), coefficients[:, chosen]
            if len(space.axes) == 1:  # folded, since thousands of levels could not afford a design
                mixing = np.zeros((self.size, len(space.axes[0])))
                np.add.at(mixing.T, space.terms[:, 0] - 1, coefficients.T)
                pieces.append(space.axes[0].combined(mixing))
            else:
                if self.size == 1:
                    sums, space, weights = space.folded(coefficients[0])
                    pieces += sums
                    coefficients = weights[None]
                pieces.append(partial(space.combine, coefficients=coefficients))
        return lambda x: sum((piece(x) for piece in pieces), np.zeros((self.size, x.shape[1])))


def partial_dependence(ensemble: Ensemble, background: Floats, columns: list[int], grid: Floats) -> Floats:
    """(size, points): the mean change over the `background` when `columns` are set to each grid point."""
    others = [column for column in range(len(background)) if column not in columns]
    rows = background[:, : max(8, 6000 // grid.shape[1]) if ensemble.joins(columns, others) else 1]
    # The background's own values follow the grid, and their mean effect is the zero of the curve.
    strata = np.lexsort(background[columns])[(np.arange(1, 200, 2) * background.shape[1]) // 200]
    points = np.concatenate([grid, background[columns][:, strata]], axis=1)
    x = np.tile(rows[:, None], (1, points.shape[1], 1))
    x[columns] = points[:, :, None]
    means = ensemble.part(columns)(x.reshape(len(x), -1)).reshape(ensemble.size, *x.shape[1:]).mean(axis=2)
    curve, own = np.split(means, [grid.shape[1]], axis=1)
    return np.asarray(curve - own.mean(axis=1, keepdims=True))
