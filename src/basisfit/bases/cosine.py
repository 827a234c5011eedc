"""Cosines, on an interval."""

import math

import numpy as np

from basisfit.arrays import Floats
from basisfit.bases.base import IntervalBasis, register_basis
from basisfit.bases.recurrence import three_term


@register_basis
class Cosine(IntervalBasis):
    """1/√π, then √(2/π) cos(kt), with [low, high] mapped onto [0, π]."""

    name = "cosine"
    window = (0.0, math.pi)

    def evaluate(self, t: Floats, size: int, order: int) -> Floats:
        k = np.arange(size, dtype=float)
        if order:
            return math.sqrt(2 / math.pi) * k[:, None] ** order * np.cos(np.outer(k, t) + order * math.pi / 2)
        values = three_term(np.cos(t), np.minimum(k + 1, 2), 0, 1, math.log(2 / math.pi) / 2)
        values[0] = 1 / math.sqrt(math.pi)
        return values

    def sup_norms(self, size: int) -> Floats:
        return (2 * np.arange(1, size + 1) - 1) / math.pi
