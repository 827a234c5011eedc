"""The evidence for a Gaussian prior: the restricted likelihood, with the noise variance known or profiled out."""

from typing import Any, NamedTuple

import numpy as np

from basisfit.arrays import Floats
from basisfit.passes.sums import Sums

NEGLIGIBLE_LOG = -60.0  # exp of anything lower is lost beside 1, and is slow to compute


class Dispersion(NamedTuple):
    """How the noise variance is found: it is `known`, or else a residual over its degrees of freedom.

    A `residual` is a penalised sum of squares, and a `log_determinant` that of posterior over prior precision.
    """

    freedom: float
    known: float | None = None

    @classmethod
    def of(cls, sums: Sums) -> "Dispersion":
        return cls(sums.freedom, sums.noise)

    def variance(self, residual: Any) -> Any:
        return residual / self.freedom if self.known is None else np.full_like(residual, self.known)

    def log_evidence(self, log_determinant: Any, residual: Any) -> Any:
        misfit = self.freedom * np.log(residual) if self.known is None else residual / self.known
        return -(log_determinant + misfit) / 2


def log_sum(logs: Floats) -> float:
    top = logs.max()
    return float(top + np.log(np.exp(np.maximum(logs - top, NEGLIGIBLE_LOG)).sum()))


class ScalePath(NamedTuple):
    """A prior at each of several scales, in the directions along which both it and the data are diagonal."""

    kept: Floats  # (scales, directions): the share of each least-squares coefficient that shrinkage keeps
    log_determinant: Floats
    explained: Floats  # the fall in the penalised sum of squares

    @classmethod
    def of(cls, spectrum: Floats, scores: Floats, scales: Floats) -> "ScalePath":
        """`spectrum` is the data's precision along each direction, and `scores` are y's orthonormal coordinates."""
        ratios = scales[:, None] * spectrum
        kept = ratios / (1 + ratios)
        return cls(kept, np.log1p(ratios).sum(axis=1), kept @ scores**2)
