"""The Fourier basis, on one period."""

import math

import numpy as np

from basisfit.arrays import Floats
from basisfit.bases.base import IntervalBasis, register_basis


@register_basis
class Trigonometric(IntervalBasis):
    """1/√(2π), cos(t)/√π, sin(t)/√π, cos(2t)/√π, ..., with the period [low, high] mapped onto [−π, π]."""

    name = "trigonometric"
    window = (-math.pi, math.pi)
    periodic = True

    def evaluate(self, t: Floats, size: int, order: int) -> Floats:
        values = np.empty((size // 2 * 2 + 1, len(t)))
        values[0] = 0 if order else 1 / math.sqrt(2 * math.pi)
        turn = np.exp(1j * t)
        wave = np.full(len(t), 1j**order / math.sqrt(math.pi))
        for k in range(1, size // 2 + 1):
            wave *= turn
            values[2 * k - 1], values[2 * k] = k**order * wave.real, k**order * wave.imag
        return values[:size]

    def sup_norms(self, size: int) -> Floats:
        return (np.arange(1, size + 1) // 2 * 2 + 1) / (2 * math.pi)
