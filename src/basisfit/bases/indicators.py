"""The levels of a category."""

from dataclasses import dataclass

import numpy as np

from basisfit.arrays import Floats
from basisfit.bases.base import Basis, register_basis


@register_basis
@dataclass(frozen=True)
class Indicators(Basis):
    """φₖ is 1 at the code k. All vanish at −1, the code of a label that was not seen in training."""

    name = "indicators"
    orthonormal = False

    def evaluate(self, t: Floats, size: int, order: int) -> Floats:
        return self._combine(np.eye(size), order, t)

    def _combine(self, coefficients: Floats, order: int, t: Floats) -> Floats:
        known = (t >= 0) & (t < coefficients.shape[1]) & (order == 0)
        padded = np.column_stack([coefficients, np.zeros(len(coefficients))])
        return np.take(padded, np.where(known, t, -1).astype(np.intp), axis=1)
