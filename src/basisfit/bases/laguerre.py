"""Laguerre functions, on a half-line."""

import math

import numpy as np

from basisfit.arrays import Floats
from basisfit.bases.base import ScaledBasis, register_basis
from basisfit.bases.recurrence import three_term


@register_basis
class Laguerre(ScaledBasis):
    """φₖ(t) = √2 Lₖ(2t) exp(−t) for t = (x − loc) / scale ≥ 0, and zero below."""

    name = "laguerre"
    window = (0.0, math.inf)

    def evaluate(self, t: Floats, size: int, order: int) -> Floats:
        inside = np.clip(t, 0, 1e8)
        k = np.arange(size, dtype=float)
        log_first = np.where(t < 0, -np.inf, math.log(2) / 2 - inside)
        values = three_term(inside, -2 / (k + 1), (2 * k + 1) / (k + 1), k / (k + 1), log_first)
        for _ in range(order):  # φₖ′ = −φₖ − 2 Σ_{j<k} φⱼ
            values = values - 2 * np.cumsum(values, axis=0)
        return values

    def extent(self, size: int) -> tuple[float, float]:
        return 0.0, 2 * size + 20 * size ** (1 / 3) + 20

    def sup_norms(self, size: int) -> Floats:
        return 2.0 * np.arange(1, size + 1)
