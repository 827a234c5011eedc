"""Legendre polynomials, on an interval."""

import math

import numpy as np

from basisfit.arrays import Floats
from basisfit.bases.base import IntervalBasis, register_basis
from basisfit.bases.recurrence import three_term


@register_basis
class Legendre(IntervalBasis):
    """φₖ(t) = √(k + ½) Pₖ(t), with [low, high] mapped onto [−1, 1]."""

    name = "legendre"
    window = (-1.0, 1.0)

    def evaluate(self, t: Floats, size: int, order: int) -> Floats:
        reach = math.cosh(min(300 / size, 100))  # held from here on, where the top degree nears 1e130
        k = np.arange(size, dtype=float)
        a = np.sqrt((2 * k + 1) * (2 * k + 3)) / (k + 1)
        c = k / (k + 1) * np.sqrt((2 * k + 3) / np.abs(2 * k - 1))
        values = three_term(np.clip(t, -reach, reach), a, 0, c, -math.log(2) / 2)
        roots = np.sqrt(2 * k + 1)[:, None]
        for _ in range(order):  # Pₖ′ = Σ (2j + 1) Pⱼ over j = k − 1, k − 3, ...
            terms, values = (roots * values)[:-1], np.zeros_like(values)
            values[1::2], values[2::2] = np.cumsum(terms[::2], axis=0), np.cumsum(terms[1::2], axis=0)
            values *= roots
        return values

    def sup_norms(self, size: int) -> Floats:
        return np.arange(1, size + 1) ** 2 / 2
