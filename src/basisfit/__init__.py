"""Nonparametric regression on orthonormal bases, with nothing to tune."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from basisfit.bases import (
        Basis,
        BSpline,
        Cosine,
        Hermite,
        IntervalBasis,
        Laguerre,
        Legendre,
        ScaledBasis,
        Trigonometric,
        register_basis,
    )
    from basisfit.errors import BasisfitError, StabilityWarning
    from basisfit.estimators.classifier import BasisClassifier
    from basisfit.estimators.on_files import predict_files
    from basisfit.estimators.regressors import BasisRegressor, ProjectionRegressor
    from basisfit.estimators.result import Result, load
    from basisfit.estimators.updates import Statistics, load_statistics
    from basisfit.spaces.optimal import optimal_design

__version__ = "0.1.0"

__all__ = [
    "BSpline",
    "Basis",
    "BasisClassifier",
    "BasisRegressor",
    "BasisfitError",
    "Cosine",
    "Hermite",
    "IntervalBasis",
    "Laguerre",
    "Legendre",
    "ProjectionRegressor",
    "Result",
    "ScaledBasis",
    "StabilityWarning",
    "Statistics",
    "Trigonometric",
    "load",
    "load_statistics",
    "optimal_design",
    "predict_files",
    "register_basis",
]


def __getattr__(name: str) -> Any:
    """Public names load on first use, so that only the estimators pay for importing scikit-learn."""
    if name in ("theory", "studies"):
        return import_module(f"basisfit.{name}")
    homes = (
        "errors",
        "bases",
        "spaces.optimal",
        *(f"estimators.{last}" for last in ("result", "on_files", "updates", "regressors", "classifier")),
    )
    for module in homes if name in __all__ else ():
        if (found := getattr(import_module(f"basisfit.{module}"), name, None)) is not None:
            globals()[name] = found
            return found
    raise AttributeError(f"module 'basisfit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
