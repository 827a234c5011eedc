"""The posterior of a tensor space, with its prior's parameters tuned by Newton steps on the evidence."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from basisfit.arrays import Flags, Floats, Integers
from basisfit.passes.statistics import Statistics
from basisfit.search.tensor_prior import TensorPrior, hyperprior
from basisfit.spaces.block import Block
from basisfit.spaces.space import Space

_FINE_ROWS = 2500


def _lapack() -> Any:
    from scipy.linalg import lapack  # slow to import, and a curve does without it

    return lapack


@dataclass(frozen=True)
class Centred:
    """Statistics whose first term is the constant, with that term taken out."""

    gram: Floats
    cross: Floats
    squares: float
    freedom: float
    weight: float
    means: Floats
    level: float

    @classmethod
    def of(cls, statistics: Statistics) -> "Centred":
        weight, sums = float(statistics.gram[0, 0]), statistics.gram[0, 1:]
        level = float(statistics.cross[0]) / weight
        gram = statistics.gram[1:, 1:] - np.outer(sums, sums / weight)
        squares = max(statistics.squares - weight * level**2, 1e-200)
        return cls(
            gram,
            statistics.cross[1:] - level * sums,
            squares,
            max(statistics.count - 1, 1),
            weight,
            sums / weight,
            level,
        )

    def of_terms(self, chosen: Flags) -> "Centred":
        return replace(self, gram=self.gram[chosen][:, chosen], cross=self.cross[chosen], means=self.means[chosen])


class Posterior:
    """In units where each term's prior is standard normal. `valid` is false if the factorisation failed."""

    def __init__(self, data: Centred, log_variances: Floats, levers: Floats, widening: float) -> None:
        """`levers` is the change in each log variance for one prior standard deviation of each parameter.

        `widening` multiplies the covariance, since the terms were chosen on the same rows.
        """
        self.data, self.levers, self.widening = data, levers, widening
        largest = np.log(3e11 / np.maximum(data.gram.diagonal(), data.weight))  # keeps the factor accurate
        self.scales = np.exp(np.clip(log_variances, -60, largest) / 2)
        precision = data.gram * self.scales
        precision *= self.scales[:, None]
        precision.flat[:: len(precision) + 1] += 1
        self.factor, failed = _lapack().dpotrf(precision.T, lower=1, overwrite_a=1)
        self.valid = not failed
        self.standard = _lapack().dpotrs(self.factor, data.cross * self.scales, lower=1)[0]
        self.residual = max(data.squares - self.standard @ (data.cross * self.scales), 1e-14 * data.squares)
        self.noise_variance = float(self.residual / data.freedom)
        self.occam = -float(np.log(self.factor.diagonal()).sum()) if self.valid else -np.inf
        self.fit = -data.freedom / 2 * float(np.log(self.residual)) - float(np.log(data.weight)) / 2

    @cached_property
    def covariance(self) -> Floats:
        lower = _lapack().dpotri(self.factor, lower=1)[0]
        whole = lower + lower.T  # the factor's other triangle is zero
        np.fill_diagonal(whole, lower.diagonal())
        return np.asarray(whole)

    @property
    def determined(self) -> Floats:
        """How far the data settle each term, from 0 to 1. The sum is the effective dimension."""
        return 1 - self.covariance.diagonal()

    @cached_property
    def _parameter_factor(self) -> Floats:
        """The Cholesky factor of the parameters' precision, with each term's information counted apart."""
        root = self.levers * self.determined[:, None]
        precision = root.T @ root / 2
        precision.flat[:: len(precision) + 1] += 1
        return np.asarray(_lapack().dpotrf(precision.T, lower=1, overwrite_a=1)[0])

    @property
    def parameter_occam(self) -> float:
        """What the evidence loses when the parameters are integrated out, by Laplace's method, and not maximised."""
        return -float(np.log(self._parameter_factor.diagonal()).sum())

    @cached_property
    def wobble(self) -> Floats:
        """(terms, parameters): a root of the covariance of the log variances."""
        return np.asarray(_lapack().dtrtrs(self._parameter_factor, self.levers.T, lower=1)[0].T)

    @property
    def coefficients(self) -> Floats:
        """With the constant first."""
        slopes = self.standard * self.scales
        return np.append(self.data.level - slopes @ self.data.means, slopes)

    def block(self, space: Space, share: float = 1.0) -> Block:
        """The terms in reverse order, in which the inverse factor is a lower triangular root."""
        root = np.zeros((len(space), len(space)))
        root[1:, 1:] = _lapack().dtrtri(self.factor, lower=1)[0].T * self.scales[:, None]
        root[0] = np.append(self.data.weight**-0.5, -self.data.means @ root[1:, 1:])
        root = (root[::-1, ::-1] * (share * self.widening * self.noise_variance) ** 0.5).astype(np.float32)
        return Block(space.subspace(np.arange(len(space))[::-1]), share * self.coefficients[::-1], root)

    def doubt(self, share: float = 1.0) -> Floats:
        """A root of the further error of `block`: the fit moves with the prior's parameters, which are in doubt."""
        moves = self.covariance @ (self.wobble * self.standard[:, None]) * self.scales[:, None] * share**0.5
        return np.vstack([-self.data.means @ moves, moves])[::-1]


def tune(data: Centred, prior: TensorPrior, cells: Integers, owners: Integers, steps: int) -> tuple[Posterior, float]:
    """Update `prior`, and return the posterior with its penalised evidence. Term d is of cell `owners[d]`."""
    matrix, numbers, values = prior.linearised(cells)
    matrix = matrix[owners]
    # With few rows for each axis, a prior of so many parameters could explain noise. So complexity costs more
    # than its Occam factor, and the axes are held closer together. The constants are set by simulation.
    scarcity = min(cells.shape[1], 4 * cells.shape[1] ** 0.5) / data.freedom
    parsimony = 1 + 2 * scarcity
    means, spreads = hyperprior(numbers, 1 + 2 * scarcity)
    # Through many weak terms, tuned parameters follow noise, so there they are integrated out. Interactions always
    # have such terms. Main effects have them once many rows have made their axes fine.
    weak = (np.count_nonzero(cells, axis=1) > 1) | (data.freedom > _FINE_ROWS)
    levers = matrix * spreads * weak[owners, None]
    levers = levers[:, levers.any(axis=0) | (numbers == 0)]

    def at(values: Floats) -> tuple[Posterior, float]:
        posterior = Posterior(data, matrix @ values, levers, 1.08 + 0.7 * scarcity)
        if not posterior.valid:
            return posterior, -np.inf
        penalty = np.sum(((values - means) / spreads) ** 2) / 2
        return posterior, parsimony * posterior.occam + posterior.parameter_occam + posterior.fit - penalty

    posterior, evidence = at(values)
    while not posterior.valid:  # rounding in a nearly singular Gram matrix: shrink every term
        values = values - 3.0 * (numbers == 0)
        posterior, evidence = at(values)
    for _ in range(steps):
        determined, standard = posterior.determined, posterior.standard / posterior.noise_variance**0.5
        # The second part is the slope of `parameter_occam`.
        cost = parsimony + np.sum(posterior.wobble**2, axis=1) * determined * (1 - determined)
        gradient = matrix.T @ (standard**2 - cost * determined) / 2 - (values - means) / spreads**2
        # The mean of the expected and the average information: positive, and close to the Hessian.
        hat = -posterior.covariance
        hat.flat[:: len(hat) + 1] += 1
        information = np.outer(standard, standard)
        information += hat
        information *= hat
        step = np.linalg.solve(matrix.T @ (information @ matrix) / 4 + np.diag(spreads**-2), gradient)
        step *= min(1.0, 6 / np.abs(matrix @ step)[determined > 0.01].max(initial=1e-9))
        if step @ gradient < 0.3:
            break
        for _ in range(4):
            trial, reached = at(values + step)
            if reached > evidence:
                break
            step /= 3
        else:
            break
        values, posterior, evidence = values + step, trial, reached
    prior.values.update(zip(numbers.tolist(), values.tolist(), strict=True))
    return posterior, float(evidence)
