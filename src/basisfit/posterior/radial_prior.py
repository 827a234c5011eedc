"""The prior under which radial functions are a Gaussian process, seen through its values at the centres."""

import numpy as np

from basisfit.arrays import Floats, Integers, packed
from basisfit.posterior.dense import lapack
from basisfit.posterior.prior import Ridge
from basisfit.spaces.radial import RadialSpace, bumps

_REDUNDANT = 1e-6  # the share of its variance that the others leave a centre, below which it is not needed


def needed_centres(space: RadialSpace) -> Integers:
    """By a pivoted Cholesky factor."""
    _, pivots, rank, _ = lapack().dpstrf(_covariance(space), lower=1, tol=_REDUNDANT)
    return np.asarray(pivots[:rank] - 1)


def process_prior(space: RadialSpace, log_scale: float = 0.0) -> Ridge:
    """The coefficients' covariance is the inverse of the centres'."""
    covariance = _covariance(space) + _REDUNDANT / 100 * np.eye(len(space))
    return Ridge(len(space), lapack().dtrtri(np.linalg.cholesky(covariance), lower=1)[0].T, log_scale)


def _covariance(space: RadialSpace) -> Floats:
    centres = packed(space.centres)
    return bumps(centres, centres.T, space.profile)
