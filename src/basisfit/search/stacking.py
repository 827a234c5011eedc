"""Stacking: the convex combination of candidates that has the least held-out loss."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from basisfit.arrays import Floats
from basisfit.model.solution import MOST_LEVERAGE, Solution, affordable_rows
from basisfit.passes.data import Data
from basisfit.search.budget import Budget
from basisfit.search.candidate import Candidate
from basisfit.spaces.block import Block
from basisfit.tuning import TUNING

_LARGEST_ERROR = 1.5  # of a row that is left out, over the largest residual of any fit


@dataclass(frozen=True)
class Stack:
    """Candidates with their shares, the largest first."""

    candidates: Sequence[Candidate]
    shares: Floats

    @classmethod
    def of(cls, candidates: Sequence[Candidate], data: Data, budget: Budget) -> "Stack":
        shares = np.ones(1)
        if len(candidates) > 1:
            products = error_products([(one, data) for one in candidates], candidates)
            best = candidates[int(products.diagonal().argmin())].posterior
            shares = convex_shares(products, budget.members, budget.member_cost * best.dimension * best.noise_variance)
        order = np.argsort(-shares.round(9), kind="stable")[: np.count_nonzero(shares)]
        return cls([candidates[k] for k in order], shares[order])

    @property
    def means(self) -> list[Block]:
        """Blocks that add up to the stacked fit."""
        return [
            Block(one.space, share * one.posterior.mean)
            for one, share in zip(self.candidates, self.shares, strict=True)
        ]

    def solution(self, shifts: Sequence[Floats] | None = None) -> Solution:
        """`shifts` move each candidate's coefficients."""
        pairs, leader = list(zip(self.candidates, self.shares.tolist(), strict=True)), self.candidates[0]
        dimension = sum(share * one.posterior.dimension for one, share in pairs)
        full = leader.saturated or (not leader.products and dimension > 0.7 * len(leader.space))
        return Solution(
            tuple(one.member(share, shifts[k] if shifts else 0.0) for k, (one, share) in enumerate(pairs)),
            tuple(one.inverse_precision for one in self.candidates),
            sum(share * one.posterior.noise_variance for one, share in pairs),
            dimension,
            "terms" if full else "noise",
        )


def error_products(
    fits: Sequence[tuple[Candidate, Data]], plain: Sequence[Candidate], noise: Floats | None = None
) -> Floats:
    """The inner products of the fits' errors on new rows, summed over as many rows as there are.

    Each fit comes with the data whose weights it used. Errors are weighed as in the first's data, on which `plain`
    holds a candidate with the same space as each fit. A fit's loss is its residual sum of squares over all the rows,
    plus an optimism that the sample shows: by leaving each row out, or by Mallows' rule from each sampled row's
    `noise` variance. The distances between fits then give the products.
    """
    data = fits[0][1]
    independent = data.serial is None and not data.factors
    count = len(data.sample) if noise is not None or not independent else affordable_rows([one.space for one in plain])
    parts = [replace(own, sample=own.sample.thinned(count)) for _, own in fits]
    rows, scale = parts[0].sample, data.effective_count / len(parts[0].sample)
    errors = np.array([parts[0].residuals([one.mean]).y for one, _ in fits])
    losses = np.array([same.sums.minus(one.posterior.mean).squares for (one, _), same in zip(fits, plain, strict=True)])
    if independent:
        variances = [one.inverse_precision.variance(rows.x) for one, _ in fits]
        leverages = np.minimum(
            variances * np.array([part.sample.weights for part in parts]), MOST_LEVERAGE if noise is not None else 0.999
        )
        if noise is None:
            losses -= scale * errors**2 @ rows.weights
            # The formula is for linear fits. Beside a step that moves with one row, it would overshoot any real error.
            largest = _LARGEST_ERROR * np.abs(errors).max()
            errors = np.clip(errors / (1 - leverages), -largest, largest)
            losses += scale * errors**2 @ rows.weights
            # The row that is left out still had its say in which products were chosen.
            chosen = TUNING.selection_optimism * np.array([one.searched_share for one, _ in fits])
            losses += scale * chosen * (leverages @ (rows.weights * np.median(errors**2, axis=0)))
        else:  # the square allows for new rows falling between the old
            losses += scale * (2 * leverages + leverages**2) @ noise
    else:  # no row can be left out alone, so this is generalised cross-validation
        losses /= (1 - np.minimum([one.posterior.dimension / one.sums.count for one, _ in fits], MOST_LEVERAGE)) ** 2
    changes = errors - errors[0]
    products = scale * changes @ np.array([data.scores(replace(rows, y=change)) for change in changes]).T
    halves = (losses - products.diagonal()) / 2
    unit = max(losses.min(), 1e-300) / data.effective_count
    hidden = unit * np.diag([one.hidden_parameters for one, _ in fits])
    # Losses that differ by less than their sampling error say little, so a ridge of that size draws the shares together.
    first, second = errors[np.argsort(losses)[:2]]
    ridge = TUNING.share_ridge * np.std(rows.weights * (first**2 - second**2)) * data.effective_count**0.5 / 2
    return np.asarray(products + halves + halves[:, None] + hidden + ridge * np.eye(len(fits)))


def convex_shares(products: Floats, most: int, cost: float = 0.0) -> Floats:
    """The shares of at most `most` fits whose errors have these inner products. Each that is used adds `cost`."""
    unit = products.diagonal().max()
    least, best = np.inf, np.eye(len(products))[products.diagonal().argmin()]
    for size in range(1, most + 1):
        for chosen in map(list, combinations(range(len(products)), size)):
            shares = np.linalg.lstsq(products[np.ix_(chosen, chosen)] / unit, np.ones(size))[0]
            if (
                shares.min() > TUNING.least_share * shares.sum() > 0
                and (loss := unit / shares.sum() + size * cost) < least
            ):
                least, best = loss, shares / shares.sum() @ np.eye(len(products))[chosen]
    return best
