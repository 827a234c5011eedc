"""Hermite functions, on the whole line."""

import math
from functools import lru_cache

import numpy as np

from basisfit.arrays import Floats
from basisfit.bases.base import ScaledBasis, register_basis
from basisfit.bases.recurrence import three_term


@register_basis
class Hermite(ScaledBasis):
    """φₖ(t) = Hₖ(t) exp(−t²/2) / √(2ᵏ k! √π), with t = (x − loc) / scale."""

    name = "hermite"

    def evaluate(self, t: Floats, size: int, order: int) -> Floats:
        t = np.clip(t, -1e4, 1e4)  # every function is exactly zero long before
        k = np.arange(size + order, dtype=float)
        values = three_term(t, np.sqrt(2 / (k + 1)), 0, np.sqrt(k / (k + 1)), -t * t / 2 - math.log(math.pi) / 4)
        for _ in range(order):  # φₖ′ = √(k/2) φₖ₋₁ − √((k+1)/2) φₖ₊₁
            roots = np.sqrt(k[1 : len(values), None] / 2)
            slopes = -roots * values[1:]
            slopes[1:] += roots[:-1] * values[:-2]
            values = slopes
        return values

    def extent(self, size: int) -> tuple[float, float]:
        reach = math.sqrt(2 * size + 1) + 8
        return -reach, reach

    def sup_norms(self, size: int) -> Floats:
        return _sup_norms(size).copy()


@lru_cache(maxsize=32)
def _sup_norms(size: int) -> Floats:
    """The sum's slope is −√(2m) φₘ φₘ₋₁, so it peaks at the root of φₘ that is nearest to zero."""
    m = np.arange(1, size + 1)
    t = np.where(m % 2, 0.0, np.pi / 2 / np.sqrt(2 * m + 1))
    for _ in range(5):
        values = Hermite().evaluate(t, size + 1, 0)
        t = t - values[m, m - 1] / (np.sqrt(2 * m) * values[m - 1, m - 1] - t * values[m, m - 1])
    sums: Floats = np.triu(values[:-1] ** 2).sum(axis=0)
    return sums
