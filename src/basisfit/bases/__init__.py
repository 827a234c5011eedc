"""Families of functions of one variable."""

from importlib import import_module
from pkgutil import iter_modules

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

for _module in iter_modules(__path__):  # so that a new file is enough to register its basis
    import_module(f"{__name__}.{_module.name}")
