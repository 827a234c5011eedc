"""A tuned fit on some cells of a frame, without the groups of terms that the data reject."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from basisfit.arrays import Flags, Floats, Integers
from basisfit.model.solution import Solution
from basisfit.passes.statistics import Statistics
from basisfit.search.frames import Frame
from basisfit.search.tensor_evidence import Centred, Posterior, tune
from basisfit.search.tensor_prior import LARGEST_GROUP, TensorPrior, group_numbers
from basisfit.spaces.block import Block
from basisfit.spaces.space import Space


@dataclass(frozen=True)
class Tensor:
    frame: Frame
    prior: TensorPrior
    cells: Integers
    owners: Integers  # the cell of each term after the constant
    space: Space
    posterior: Posterior
    evidence: float
    saturated: bool = False  # whether the budget kept out terms that matter

    @classmethod
    def tuned(cls, frame: Frame, prior: TensorPrior, cells: Integers, statistics: Statistics, steps: int) -> "Tensor":
        """`statistics` are those of `frame.space(cells)`."""
        space, owners = frame.space(cells)
        prior = prior.copy()
        posterior, evidence = tune(Centred.of(statistics), prior, cells, owners, steps)
        first = np.unique(group_numbers(cells), return_index=True)[1]
        fees = float(_fees(frame, cells[first]).sum())
        return cls(frame, prior, cells, owners, space, posterior, evidence - fees)

    @property
    def score(self) -> float:
        """The evidence, made comparable between frames."""
        return self.evidence - self.frame.tuned

    @cached_property
    def mean(self) -> Block:
        return Block(self.space, self.posterior.coefficients)

    @cached_property
    def solution(self) -> Solution:
        dimension = 1 + float(self.posterior.determined.sum())
        blocks, noise = (self.posterior.block(self.space),), self.posterior.noise_variance
        return Solution(blocks, noise, dimension, "terms" if self.saturated else "noise", self.evidence)

    def pruned(self, statistics: Statistics) -> "Tensor":
        """Without each main effect or interaction whose evidence does not pay its fee."""
        kept = self._supported()
        if kept.all() or not kept.any():
            return self
        terms = np.append(0, 1 + np.flatnonzero(kept[self.owners]))
        prior = replace(self.prior, rejected=self.prior.rejected | set(group_numbers(self.cells[~kept]).tolist()))
        return Tensor.tuned(self.frame, prior, self.cells[kept], statistics.of_terms(terms), 2)

    def trimmed(self) -> "Tensor":
        """Without the terms that the data barely touch, which together hold a hundredth of the dimension."""
        posterior = self.posterior
        determined = np.bincount(self.owners, posterior.determined)
        ordered = np.sort(determined)
        kept = determined >= min(ordered[np.searchsorted(np.cumsum(ordered), 0.01 * ordered.sum())], 0.02) * (1 - 1e-6)
        if kept.mean() > 0.9:
            return self
        terms, (space, owners) = kept[self.owners], self.frame.space(self.cells[kept])
        log_variances, levers = 2 * np.log(posterior.scales[terms]), posterior.levers[terms]
        posterior = Posterior(posterior.data.of_terms(terms), log_variances, levers, posterior.widening)
        return replace(self, cells=self.cells[kept], owners=owners, space=space, posterior=posterior)

    def _supported(self) -> Flags:
        """The weakest group goes first, since correlated groups each look idle beside the other."""
        posterior = self.posterior
        covariance, mean = posterior.covariance, posterior.standard / posterior.noise_variance**0.5
        high = np.count_nonzero(self.cells, axis=1) > LARGEST_GROUP  # these stand or fall together
        _, first, groups = np.unique(group_numbers(self.cells) * ~high, return_index=True, return_inverse=True)
        sizes, by_group = np.bincount(groups[self.owners]), np.argsort(groups[self.owners], kind="stable")
        starts, fees = np.cumsum(sizes) - sizes, _fees(self.frame, self.cells[first]) + 3 * high[first]
        surplus = np.full(len(sizes), np.inf)
        testable = ~high[first] | (
            posterior.determined[high[self.owners]].sum() < 20
        )  # beyond that they plainly matter
        for size in np.unique(sizes[testable]):
            alike = np.flatnonzero(testable & (sizes == size))
            terms = by_group[starts[alike, None] + np.arange(size)]
            surplus[alike] = (
                _log_bayes_factors(covariance[terms[:, :, None], terms[:, None]], mean[terms]) - fees[alike]
            )
        doubtful = np.argsort(surplus)[: np.count_nonzero(surplus < 0)]
        involved = np.concatenate([by_group[:0], *(by_group[starts[g] : starts[g] + sizes[g]] for g in doubtful)])
        covariance, mean = covariance[involved][:, involved], mean[involved]
        kept = np.ones(len(sizes), bool)
        for group in doubtful:
            size = sizes[group]
            block, shared, own = covariance[:size, :size], covariance[:size, size:], mean[:size]
            covariance, mean = covariance[size:, size:], mean[size:]
            if _log_bayes_factors(block, own) < fees[group]:  # condition the others on this group being zero
                kept[group], gain = False, np.linalg.solve(block, shared).T
                covariance, mean = covariance - gain @ shared, mean - gain @ own
        return np.asarray(kept[groups])


def _log_bayes_factors(covariance: Floats, mean: Floats) -> Floats:
    """For keeping terms with this posterior, where the prior is standard normal."""
    energy = np.sum(mean * np.linalg.solve(covariance, mean[..., None])[..., 0], axis=-1)
    return np.asarray(np.asarray(np.linalg.slogdet(covariance)[1] + energy) / 2)


def _fees(frame: Frame, cells: Integers) -> Floats:
    """What each cell's group pays for having been picked among all those of its order."""
    count = len(frame.strands)
    choices = [math.comb(count, order) if order <= LARGEST_GROUP else 1 for order in range(count + 1)]
    return np.asarray(0.5 * np.log(choices)[np.count_nonzero(cells, axis=1)])
