"""The dense solver: a Cholesky factor for each value of the prior's parameters, and Newton steps between them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from basisfit.arrays import Floats
from basisfit.passes.sums import Sums
from basisfit.posterior.evidence import NEGLIGIBLE_LOG, Dispersion
from basisfit.posterior.prior import Normal
from basisfit.tuning import TUNING

_CONDITION = 3e11  # of the precision, up to which its factor is accurate
_ROUNDING = 1e-14  # the share of the sum of squares that cannot be resolved
_LONGEST_STEP = 6.0  # in a log variance: the evidence is far from quadratic beyond
_SMALL_GAIN = 0.3  # twice the rise in log evidence at which Newton's method stops
_BACKTRACKS = 4


def lapack() -> Any:
    from scipy.linalg import lapack  # slow to import, and a lone curve does without it

    return lapack


@dataclass(frozen=True)
class Centred:
    """Sums whose first function is the constant, with that function integrated out."""

    gram: Floats
    cross: Floats
    squares: float
    dispersion: Dispersion
    weight: float
    means: Floats
    level: float

    @classmethod
    def of(cls, sums: Sums) -> "Centred":
        weight, totals = float(sums.gram[0, 0]), sums.gram[0, 1:]
        level, means = float(sums.cross[0]) / weight, totals / weight
        gram, cross = sums.gram[1:, 1:] - np.outer(totals, means), sums.cross[1:] - level * totals
        squares = max(sums.squares - weight * level**2, 1e-200)
        return cls(gram, cross, squares, Dispersion.of(sums), weight, means, level)


class Dense:
    """The posterior in units where each coefficient's prior is standard normal, and the noise variance is 1.

    `loadings` is the change in each log variance for one hyperprior standard deviation of each integrated parameter.
    """

    def __init__(self, sums: Centred, log_variances: Floats, loadings: Floats) -> None:
        self.sums, self.loadings = sums, loadings
        condition, failed = _CONDITION, True
        while failed:  # rounding can leave a nearly singular Gram matrix indefinite, which a narrower prior mends
            if condition < 1:
                raise np.linalg.LinAlgError("the sums of squares are not those of any rows")
            largest = np.log(condition / np.maximum(sums.gram.diagonal(), sums.weight))
            self.scales = np.exp(np.clip(log_variances, NEGLIGIBLE_LOG, largest) / 2)
            precision = sums.gram * self.scales
            precision *= self.scales[:, None]
            precision.flat[:: len(precision) + 1] += 1
            self.factor, failed = lapack().dpotrf(precision.T, lower=1, overwrite_a=1)
            condition /= 30
        self.standard = lapack().dpotrs(self.factor, sums.cross * self.scales, lower=1)[0]
        self.residual = max(sums.squares - self.standard @ (sums.cross * self.scales), _ROUNDING * sums.squares)
        self.noise_variance = float(sums.dispersion.variance(self.residual))
        self.log_determinant = 2 * float(np.log(self.factor.diagonal()).sum())

    @cached_property
    def inverse_factor(self) -> Floats:
        return np.asarray(lapack().dtrtri(self.factor, lower=1)[0])

    @cached_property
    def covariance(self) -> Floats:
        lower = lapack().dlauum(self.inverse_factor, lower=1)[0]
        whole = lower + lower.T  # the factor's other triangle is zero
        np.fill_diagonal(whole, lower.diagonal())
        return np.asarray(whole)

    @cached_property
    def determined(self) -> Floats:
        """How far the data settle each coefficient, from 0 to 1. The sum is the effective dimension."""
        return np.asarray(1 - np.einsum("ij,ij->j", self.inverse_factor, self.inverse_factor))

    @cached_property
    def _parameter_factor(self) -> Floats:
        """The Cholesky factor of the parameters' precision, with each coefficient's information counted apart."""
        root = self.loadings * self.determined[:, None]
        return np.linalg.cholesky(root.T @ root / 2 + np.eye(root.shape[1]))

    @property
    def parameter_log_determinant(self) -> float:
        """What the evidence loses, twice over, when the parameters are integrated out by Laplace's method."""
        return 2 * float(np.log(self._parameter_factor.diagonal()).sum()) if self.loadings.size else 0.0

    @cached_property
    def log_variance_root(self) -> Floats:
        """(coefficients, parameters): a root of the posterior covariance of the log variances."""
        if not self.loadings.size:
            return self.loadings
        return np.asarray(lapack().dtrtrs(self._parameter_factor, self.loadings.T, lower=1)[0].T)

    def mean(self) -> Floats:
        """In the units of the sums, with the constant first."""
        mean = self._with_constant(self.standard * self.scales)
        mean[0] += self.sums.level
        return mean

    def root(self) -> Floats:
        """An upper triangular root of the inverse precision."""
        root = np.zeros((len(self.scales) + 1,) * 2)
        root[:, 1:], root[0, 0] = (
            self._with_constant(self.inverse_factor.T * self.scales[:, None]),
            self.sums.weight**-0.5,
        )
        return root

    def parameter_root(self) -> Floats:
        """A root of the further error: the mean moves with the prior's parameters, which are uncertain."""
        moves = self.inverse_factor.T @ (self.inverse_factor @ (self.log_variance_root * self.standard[:, None]))
        return self._with_constant(moves * self.scales[:, None])

    def _with_constant(self, slopes: Floats) -> Floats:
        return np.concatenate([(-self.sums.means @ slopes)[None], slopes])


def maximise_evidence(sums: Centred, prior: Normal, steps: int) -> tuple[Dense, Floats, float]:
    """The posterior after at most `steps` Newton steps, with the parameters and the penalised log evidence."""
    features, values, (means, spreads) = prior.features, prior.parameters, prior.hyperprior
    # With few rows for its parameters a prior could explain noise, so complexity costs more than its Occam factor.
    parsimony = 1 + TUNING.parsimony * prior.scarcity
    loadings = features * spreads * np.reshape(prior.integrated, (-1, 1))
    loadings = loadings[:, loadings.any(axis=0)]

    def at(values: Floats) -> tuple[Dense, float]:
        posterior = Dense(sums, log_variances := prior.offsets + features @ values, loadings)
        if (cuts := _cuts(posterior, prior)).any():
            posterior = Dense(sums, log_variances - cuts, loadings * (cuts == 0)[:, None])
        complexity = parsimony * posterior.log_determinant + posterior.parameter_log_determinant + np.log(sums.weight)
        penalty = np.sum(((values - means) / spreads) ** 2) / 2
        return posterior, float(sums.dispersion.log_evidence(complexity, posterior.residual) - penalty)

    posterior, evidence = at(values)
    for _ in range(steps if len(values) else 0):
        free = 2 * np.log(posterior.scales) > prior.offsets + features @ values - 1e-6  # of any ceiling
        gradient, information = _score(posterior, features * free[:, None], parsimony)
        gradient -= (values - means) / spreads**2
        step = np.linalg.solve(information + np.diag(spreads**-2), gradient)
        step *= min(1.0, _LONGEST_STEP / np.abs(features @ step)[posterior.determined > 0.01].max(initial=1e-9))
        if step @ gradient < _SMALL_GAIN:
            break
        for _ in range(_BACKTRACKS):
            trial, reached = at(values + step)
            if reached > evidence:
                break
            step /= 3
        else:
            break
        values, posterior, evidence = values + step, trial, reached
    return posterior, values, evidence


def _cuts(posterior: Dense, prior: Normal) -> Floats:
    """What to take off each log variance, so that the largest bounded ones are level and all fit under their ceiling.

    Without it, rows that keep to a small part of the space can call for a prior that is wild in the rest.
    """
    variances = posterior.scales**2 * prior.bounded * (posterior.noise_variance / TUNING.interaction_variance)
    if variances.sum() <= 1:
        return np.zeros(len(variances))
    ordered = np.sort(variances)
    left = 1 - np.append(0, np.cumsum(ordered[:-1]))  # subtracting a huge variance again would lose the rest
    levels = left / np.arange(len(ordered), 0, -1)  # if all from here on were level
    return np.asarray(np.log(np.maximum(variances / levels[np.argmax(levels < ordered)], 1)))


def _score(posterior: Dense, features: Floats, parsimony: float) -> tuple[Floats, Floats]:
    """The evidence's gradient in the parameters, and the mean of their expected and average information."""
    determined, standard = posterior.determined, posterior.standard / posterior.noise_variance**0.5
    # The second part is the slope of `parameter_log_determinant`.
    cost = parsimony + np.sum(posterior.log_variance_root**2, axis=1) * determined * (1 - determined)
    hat = -posterior.covariance
    hat.flat[:: len(hat) + 1] += 1
    information = np.outer(standard, standard)
    information += hat
    information *= hat
    return features.T @ (standard**2 - cost * determined) / 2, features.T @ (information @ features) / 4
