"""The prior under which radial functions are a Gaussian process, seen through its values at the centres."""

import numpy as np

from basisfit.arrays import Floats, Integers, packed
from basisfit.posterior.dense import lapack
from basisfit.posterior.prior import Ridge
from basisfit.spaces.radial import RadialSpace, bumps

_REDUNDANT = 1e-6  # the share of its variance that the others must leave a centre, for the arithmetic to hold


def needed_centres(space: RadialSpace, negligible: float) -> Integers:
    """Those that leave no other more than a negligible share of its variance, by a pivoted Cholesky factor."""
    _, pivots, rank, _ = lapack().dpstrf(_covariance(space), lower=1, tol=max(negligible, _REDUNDANT))
    return np.asarray(pivots[:rank] - 1)


def process_prior(space: RadialSpace, log_scale: float = 0.0) -> Ridge:
    """The coefficients' covariance is the inverse of the centres'."""
    covariance = _covariance(space) + _REDUNDANT / 100 * np.eye(len(space))
    return Ridge(len(space), lapack().dtrtri(np.linalg.cholesky(covariance), lower=1)[0].T, log_scale)


def _covariance(space: RadialSpace) -> Floats:
    centres = packed(space.centres)
    return bumps(centres, centres.T, space.profile)
