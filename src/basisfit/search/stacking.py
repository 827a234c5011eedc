"""Stacking: the convex combination of candidates that has the least held-out loss."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from basisfit.arrays import Floats
from basisfit.model.solution import MOST_LEVERAGE, Solution, affordable_rows
from basisfit.passes.data import Data
from basisfit.posterior.curve_prior import CurvePrior
from basisfit.search.budget import Budget
from basisfit.search.candidate import Candidate
from basisfit.spaces.block import Block
from basisfit.tuning import TUNING

_FULL_LEVERAGE = 0.999
_FULL = 0.7  # of its functions: an effective dimension beyond it shows that a space is too small
_CHEAP_REFIT = 260  # functions: a curve with more has so many features that no one of them decides a fold
_SMALL_SPACE = 60  # functions: one that is so small has been pruned to size
_LARGEST_ERROR = 1.5  # of a row that is left out, over the largest residual of any fit


@dataclass(frozen=True)
class Stack:
    """Candidates with their shares, the largest first."""

    candidates: Sequence[Candidate]
    shares: Floats

    @classmethod
    def of(cls, candidates: Sequence[Candidate], data: Data, budget: Budget) -> "Stack":
        shares: Floats = np.ones(1)
        if len(candidates) > 1:
            products = error_products([(one, data) for one in candidates], candidates)
            best = candidates[int(products.diagonal().argmin())].posterior
            shares = convex_shares(products, budget.members, budget.member_cost * best.dimension * best.noise_variance)
        return cls.ordered(candidates, shares)

    @classmethod
    def ordered(cls, candidates: Sequence[Candidate], shares: Floats) -> "Stack":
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
        full = leader.saturated or leader.posterior.dimension > _FULL * max(len(leader.space), _SMALL_SPACE)
        curved = any(isinstance(term.prior, CurvePrior) for term in leader.terms)
        return Solution(
            tuple(one.member(share, shifts[k] if shifts else 0.0) for k, (one, share) in enumerate(pairs)),
            tuple(one.inverse_precision for one in self.candidates),
            sum(share * one.posterior.noise_variance for one, share in pairs),
            dimension,
            "terms" if full else "noise",
            chosen=sum(
                share * (one.chosen_parameters + TUNING.score_optimism * one.searched_share * one.posterior.dimension)
                for one, share in pairs
            ),
            refit=leader.mean_given if curved and len(leader.space) < _CHEAP_REFIT else None,
            priors=tuple(term.prior for term in leader.terms),
        )


def folded(versions: Sequence[Candidate], leaders: Sequence[Candidate], shares: Floats) -> Solution:
    """Versions that have one leader share its space, so they fold into one member, which has the leader's errors."""
    totals: dict[Candidate, float] = defaultdict(float)
    shifts: dict[Candidate, Floats] = defaultdict(lambda: np.zeros(1))
    for version, leader, share in zip(versions, leaders, shares.tolist(), strict=True):
        totals[leader] += share
        shifts[leader] = shifts[leader] + share * (version.posterior.mean - leader.posterior.mean)
    stack = Stack.ordered(list(totals), np.array(list(totals.values())))
    return stack.solution([shifts[one] / totals[one] for one in stack.candidates])


def error_products(
    fits: Sequence[tuple[Candidate, Data]], plain: Sequence[Candidate], noise: Floats | None = None
) -> Floats:
    """The inner products of the fits' errors on new rows, summed over as many rows as there are.

    Each fit comes with the data whose weights it used. Errors are weighed as in the first's data, on which `plain`
    holds a candidate with the same space as each fit. A fit's loss is its residual sum of squares over all the rows,
    plus an optimism that the sample shows. `noise` is each sampled row's variance, if it is known apart from any fit.
    """
    data, candidates = fits[0][1], [one for one, _ in fits]
    independent = data.serial is None and not data.factors
    count = affordable_rows([one.space for one in plain]) if independent and noise is None else len(data.sample)
    parts = [replace(own, sample=own.sample.thinned(count)) for _, own in fits]
    rows, scale = parts[0].sample, data.effective_count / len(parts[0].sample)
    errors = np.array([parts[0].residuals([one.mean]).y for one in candidates])
    losses = np.array(
        [same.sums.minus(one.posterior.mean).squares for one, same in zip(candidates, plain, strict=True)]
    )
    if independent:
        pairs = zip(candidates, parts, strict=True)
        leverages = np.array([one.inverse_precision.variance(rows.x) * part.sample.weights for one, part in pairs])
        if noise is None:
            errors, optimism = _leave_one_out(candidates, errors, leverages, rows.weights)
        else:
            optimism = _mallows(leverages, noise)
        losses += scale * optimism
    else:  # no row can be left out alone
        losses *= _inflation([one.posterior.dimension for one in candidates], data)
    losses *= _inflation([one.chosen_parameters for one in candidates], data)

    # ⟨eₖ, eₗ⟩ = (Lₖ + Lₗ − ‖eₖ − eₗ‖²) / 2, where the distances come from the sample.
    changes = errors - errors[0]
    products = scale * changes @ np.array([data.scores(replace(rows, y=change)) for change in changes]).T
    halves = (losses - products.diagonal()) / 2
    hidden = [one.hidden_parameters + TUNING.hidden_in_weights * (own is not data) for one, own in fits]
    # Losses that differ by less than their sampling error say little, so a ridge draws the shares together.
    first, second = errors[np.argsort(losses)[:2]]
    ridge = TUNING.share_ridge * np.std(rows.weights * (first**2 - second**2)) * data.effective_count**0.5 / 2
    diagonal = max(losses.min(), 1e-300) / data.effective_count * np.array(hidden) + ridge
    return np.asarray(products + halves + halves[:, None] + np.diag(diagonal))


def deviance_products(
    candidates: Sequence[Candidate], left_out: Floats, deviances: Callable[[Floats], Floats], noise: float
) -> Floats:
    """`error_products` for a likelihood: the quadratic form that is exact for each fit, and halfway between any two.

    `left_out` are the fits' predictors at each row, without it. `deviances` are in the units of `noise`, a variance.
    """
    halfway = np.array([[deviances((first + second) / 2).sum() for first in left_out] for second in left_out])
    unseen = [
        TUNING.chosen_in_deviance * one.chosen_parameters
        + TUNING.selection_optimism * one.searched_share * one.posterior.dimension
        for one in candidates
    ]
    halves = (noise * np.array(unseen) - halfway.diagonal()) / 2
    products = 2 * halfway + halves + halves[:, None]
    first, second = map(deviances, left_out[np.argsort(products.diagonal())[:2]])
    ridge = TUNING.deviance_ridge * np.std(first - second) * len(first) ** 0.5 / 2
    return np.asarray(products + np.diag([noise * one.hidden_parameters + ridge for one in candidates]))


def _leave_one_out(
    candidates: Sequence[Candidate], residuals: Floats, leverages: Floats, weights: Floats
) -> tuple[Floats, Floats]:
    """Each row's error if it had been left out, and what that adds to each candidate's sum of squares."""
    leverages = np.minimum(leverages, _FULL_LEVERAGE)
    # The formula is for linear fits. Beside a step that moves with one row, it would overshoot any real error.
    largest = _LARGEST_ERROR * np.abs(residuals).max()
    errors = np.clip(residuals / (1 - leverages), -largest, largest)
    # The row that is left out still had its say in which products were chosen.
    selection = TUNING.selection_optimism * np.array([one.searched_share for one in candidates])
    return errors, (errors**2 - residuals**2) @ weights + selection * (
        leverages @ (weights * np.median(errors**2, axis=0))
    )


def _mallows(leverages: Floats, noise: Floats) -> Floats:
    """Mallows' optimism. The square allows for new rows falling between the old."""
    leverages = np.minimum(leverages, MOST_LEVERAGE)
    return np.asarray((2 * leverages + leverages**2) @ noise)


def _inflation(parameters: Sequence[float], data: Data) -> Floats:
    """The factor of generalised cross-validation."""
    return np.asarray((1 - np.minimum(np.array(parameters) / data.effective_count, MOST_LEVERAGE)) ** -2)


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
    return np.asarray(best)
