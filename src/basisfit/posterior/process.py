"""An exact Gaussian process on a few rows, with the kernel Πₐ (1 + θₐ kₐ) for kernels kₐ that are centred.

Small θ make it additive, and θ near 1 give the usual product kernel, so the evidence can choose between them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from basisfit.arrays import Floats
from basisfit.posterior.dense import lapack

Profile = Literal["gaussian", "matern"]

LEAST_NUGGET = 1e-11  # of the variance, which keeps the factor accurate
_LENGTHS, _WEIGHTS = (2.0, 1.5), (3.0, 1.5)  # prior standard deviations of their logs: of the mean, and about it
_MIDDLES = (np.arange(24) + 0.5) / 24  # over which a kernel is centred
_STEPS = 40


@dataclass(frozen=True)
class Kernel:
    """For inputs that run from 0 to 1."""

    profile: Profile
    log_lengths: Floats
    log_weights: Floats
    log_nugget: float = -np.inf

    def along(self, column: int, points: Floats) -> tuple[Floats, Floats]:
        """θₐ kₐ between the points, and its derivative in the log length."""
        every, count = np.append(points, _MIDDLES), len(points)
        distances = np.abs(every[:, None] - every) / np.exp(self.log_lengths[column])
        if self.profile == "gaussian":
            values = np.expm1(-(distances**2) / 2)  # centring removes the 1, which would cost digits
            pair = np.array([values, (1 + values) * distances**2])
        else:  # of smoothness 5/2
            decay = np.exp(-(distances := 5**0.5 * distances))
            pair = np.array([1 + distances + distances**2 / 3, distances**2 * (1 + distances) / 3]) * decay
        pair = pair[:, :count] - pair[:, count:].mean(axis=1, keepdims=True)
        pair = (pair[..., :count] - pair[..., count:].mean(axis=2, keepdims=True)) * np.exp(self.log_weights[column])
        return pair[0], pair[1]


class Conditioned:
    """A covariance, beside a flat constant and with its scale profiled out, given y."""

    def __init__(self, covariance: Floats, y: Floats) -> None:
        factor, failed = lapack().dpotrf(covariance, lower=1)
        inverse = lapack().dpotrs(factor, np.eye(len(y)), lower=1)[0] if not failed else np.eye(len(y))
        totals = inverse.sum(axis=0)
        self.precision: Floats = inverse - np.outer(totals, totals) / totals.sum()
        self.solved: Floats = self.precision @ y
        self.scale = max(float(self.solved @ y) / (len(y) - 1), 1e-300)
        logs = 2 * np.log(np.abs(factor.diagonal()) + 1e-300).sum() + np.log(abs(totals.sum()))
        self.evidence = -1e10 if failed else float(-(logs + (len(y) - 1) * np.log(self.scale)) / 2)

    @property
    def left_out(self) -> Floats:
        """Each row's error, if it had been left out."""
        return self.solved / self.precision.diagonal()


def tuned(start: Kernel, x: Floats, y: Floats) -> tuple[Kernel, float, float]:
    """The kernel of highest evidence near `start`, that evidence, and the noise variance. No nugget stays none."""
    from scipy.optimize import minimize

    count, noisy, found = len(x), np.isfinite(start.log_nugget), []

    def loss(values: Floats) -> tuple[float, Floats]:
        kernel = replace(start, log_lengths=values[:count], log_weights=values[count:-1])
        kernel = replace(kernel, log_nugget=float(values[-1])) if noisy else kernel
        parts, slopes = zip(*(kernel.along(a, points) for a, points in enumerate(x)), strict=True)
        covariance, nugget = np.prod(1 + np.array(parts), axis=0), np.exp(kernel.log_nugget)
        floor = LEAST_NUGGET * covariance.diagonal().mean()
        given = Conditioned(covariance + (nugget + floor) * np.eye(len(y)), y)
        change = (given.precision - np.outer(given.solved, given.solved) / given.scale) / 2
        others = [change * covariance / (1 + part) for part in parts]
        pulls = np.append(_pull(values[:count], *_LENGTHS), _pull(values[count:-1], *_WEIGHTS))
        gradient = [np.vdot(own, one) for some in (slopes, parts) for own, one in zip(others, some, strict=True)]
        found.append((kernel, given.evidence - float(values[:-1] @ pulls) / 2, float(given.scale * nugget)))
        return -found[-1][1], np.append(gradient + pulls, np.trace(change) * nugget)

    first = np.concatenate([start.log_lengths, start.log_weights, [start.log_nugget if noisy else 0]])
    bounds: Sequence[tuple[float, float]] = [(-4, 4)] * count + [(-12, 6)] * count + [(-20, 4)]
    minimize(loss, first, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxfun": _STEPS, "ftol": 1e-5})
    return max(found, key=lambda tried: tried[1])


def _pull(logs: Floats, of_mean: float, about_mean: float) -> Floats:
    """The precision of their prior, times them."""
    return np.asarray((logs - logs.mean()) / about_mean**2 + logs.mean() / of_mean**2 / len(logs))
