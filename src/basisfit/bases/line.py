"""The linear trend."""

from dataclasses import dataclass

import numpy as np

from basisfit.arrays import Floats
from basisfit.bases.base import Basis, register_basis


@register_basis
@dataclass(frozen=True)
class Line(Basis):
    """The single function t."""

    name = "line"
    orthonormal = False

    def evaluate(self, t: Floats, size: int, order: int) -> Floats:
        return np.full((1, len(t)), t if order == 0 else float(order == 1))
