"""Families of functions of one variable."""

from basisfit.bases.base import Basis, IntervalBasis, ScaledBasis, register_basis
from basisfit.bases.bspline import BSpline, Spline
from basisfit.bases.cosine import Cosine
from basisfit.bases.hermite import Hermite
from basisfit.bases.indicators import Indicators
from basisfit.bases.laguerre import Laguerre
from basisfit.bases.legendre import Legendre
from basisfit.bases.line import Line
from basisfit.bases.trigonometric import Trigonometric

__all__ = [
    "BSpline",
    "Basis",
    "Cosine",
    "Hermite",
    "Indicators",
    "IntervalBasis",
    "Laguerre",
    "Legendre",
    "Line",
    "ScaledBasis",
    "Spline",
    "Trigonometric",
    "register_basis",
]
