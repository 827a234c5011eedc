"""The evidence for a Gaussian prior: the restricted likelihood, with the noise variance profiled out."""

from typing import Any, NamedTuple

import numpy as np

from basisfit.arrays import Floats

NEGLIGIBLE_LOG = -60.0  # exp of anything lower is lost beside 1, and is slow to compute


def log_evidence(log_determinant: Any, residual: Any, freedom: float) -> Any:
    """`log_determinant` is that of posterior over prior precision, and `residual` the penalised sum of squares."""
    return -(log_determinant + freedom * np.log(residual)) / 2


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
