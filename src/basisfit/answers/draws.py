"""Joint draws from a model's posterior, which bands, effects and Sobol intervals all use."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from basisfit.arrays import Flags, Floats
from basisfit.model.model import Model
from basisfit.spaces.block import Block
from basisfit.spaces.joined import joined
from basisfit.spaces.space import Space


class Draws:
    """A model less its centre, in units of its scale, then `count` seeded versions that it could have been.

    A draw is one function: the same at any rows, and when only some of its terms are evaluated.
    """

    def __init__(self, model: Model, columns: int, count: int = 0, seed: int | np.random.Generator = 0) -> None:
        generator, self.size, self.model = np.random.default_rng(seed), 1 + count, model
        self._parts = []
        for block in model.error_blocks:
            coefficients = block.coefficients + np.pad(block.coefficient_errors(generator, count), ((1, 0), (0, 0)))
            involves = block.space.involves(columns) & np.reshape(coefficients.any(axis=0), (-1, 1))
            self._parts.append((block.space, coefficients, involves))

    def errors(self, x: Floats, column: int = 0, order: int = 0) -> Floats:
        """(count, rows): how far each draw, or its derivative, lies from the model, on the scale of the predictor."""
        errors = np.zeros((self.size - 1, x.shape[1]))
        for space, coefficients, involves in self._parts:
            if (changes := coefficients[1:] - coefficients[0]).any() and (not order or involves[:, column].any()):
                errors += space.combine(x, changes, column, order)
        return self.model.scale * errors

    def whole(self) -> tuple[Space, Floats]:
        """One space for all its terms, and (size, functions) coefficients."""
        spaces = [part for space, _, _ in self._parts for _, part in space.parts]
        return joined(spaces), np.hstack([coefficients for _, coefficients, _ in self._parts])

    def predictors(self, x: Floats) -> Floats:
        """(size, rows)."""
        return self.model(x) + np.pad(self.errors(x), ((1, 0), (0, 0)))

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
            if (chosen := self._chosen(involves, groups)).any():
                own, weights = space.subspace(chosen), coefficients[:, chosen]
                pieces.append(Block(own, weights[0]) if self.size == 1 else partial(own.combine, coefficients=weights))
        return lambda x: sum((piece(x) for piece in pieces), np.zeros((self.size, x.shape[1])))
