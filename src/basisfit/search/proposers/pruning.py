"""Dropping the products that the data reject or barely touch."""

from dataclasses import replace

import numpy as np

from basisfit.arrays import Flags, Floats
from basisfit.posterior.product_prior import LARGEST_GROUP, groups_of
from basisfit.posterior.solve import Joint
from basisfit.search.candidate import Candidate
from basisfit.terms.products import Products

_HIGH_ORDER_LOG_ODDS = -3.0  # of having any interaction above LARGEST_GROUP; these stand or fall together
_PLAINLY_NEEDED = 20  # effective dimensions of them, beyond which they are not tested
_TRIMMED_SHARE, _FAINT = 0.01, 0.02  # of the effective dimension in all, and for one index


def determined_by_index(candidate: Candidate) -> Floats:
    """The effective dimension of each index of its products."""
    assert candidate.products is not None
    owners = candidate.products.prior.owners
    return np.asarray(np.bincount(owners, candidate.posterior.determined[1 : 1 + len(owners)]), float)


def pruned(candidate: Candidate) -> Candidate:
    """Without each main effect or interaction whose Bayes factor does not make up for its prior odds."""
    term, posterior = candidate.products, candidate.posterior
    if term is None or not isinstance(posterior, Joint):
        return candidate
    kept = _supported(term, posterior)
    if kept.all() or not (kept.any() or candidate.terms[1:]):
        return candidate
    prior = replace(term.prior, rejected=term.prior.rejected | set(groups_of(term.indices[~kept]).tolist()))
    products = [term.basis.term(term.indices[kept], prior)] if kept.any() else []
    return candidate.restricted([*products, *candidate.terms[1:]], 2)


def without_faint_products(candidate: Candidate) -> Candidate:
    """Without the faintest products, which together hold a hundredth of the dimension."""
    if (term := candidate.products) is None:
        return candidate
    determined = np.maximum(determined_by_index(candidate), 0)
    ordered = np.sort(determined)
    faint = min(ordered[np.searchsorted(np.cumsum(ordered), _TRIMMED_SHARE * ordered.sum())], _FAINT)
    kept = determined >= faint * (1 - 1e-6)
    if kept.mean() > 0.9:  # not worth a factorisation
        return candidate
    return candidate.restricted([term.basis.term(term.indices[kept], term.prior), *candidate.terms[1:]], 0)


def _supported(term: Products, posterior: Joint) -> Flags:
    """The weakest group goes first, since correlated groups each look idle beside the other."""
    dense, indices, owners = posterior.dense, term.indices, term.prior.owners
    covariance, mean = dense.covariance, dense.standard / dense.noise_variance**0.5
    high = np.count_nonzero(indices, axis=1) > LARGEST_GROUP
    _, first, groups = np.unique(groups_of(indices) * ~high, return_index=True, return_inverse=True)
    sizes, by_group = np.bincount(groups[owners]), np.argsort(groups[owners], kind="stable")
    starts = np.cumsum(sizes) - sizes
    log_odds = term.basis.group_log_odds(indices[first]) + _HIGH_ORDER_LOG_ODDS * high[first]
    testable = ~high[first] | (dense.determined[: len(owners)][high[owners]].sum() < _PLAINLY_NEEDED)
    testable &= np.bincount(groups, term.basis.among(indices, term.basis.named)) == 0
    surplus = np.full(len(sizes), np.inf)
    for size in np.unique(sizes[testable]):
        alike = np.flatnonzero(testable & (sizes == size))
        own = by_group[starts[alike, None] + np.arange(size)]
        surplus[alike] = _log_bayes_factors(covariance[own[:, :, None], own[:, None]], mean[own]) + log_odds[alike]
    doubtful = np.argsort(surplus)[: np.count_nonzero(surplus < 0)]
    involved = np.concatenate([by_group[:0], *(by_group[starts[g] : starts[g] + sizes[g]] for g in doubtful)])
    covariance, mean = covariance[involved][:, involved], mean[involved]
    kept = np.ones(len(sizes), bool)
    for group in doubtful:
        size = sizes[group]
        block, shared, own_mean = covariance[:size, :size], covariance[:size, size:], mean[:size]
        covariance, mean = covariance[size:, size:], mean[size:]
        if _log_bayes_factors(block, own_mean) + log_odds[group] < 0:  # condition the others on this group being zero
            kept[group], gain = False, _solved(block, shared).T
            covariance, mean = covariance - gain @ shared, mean - gain @ own_mean
    return np.asarray(kept[groups])


def _solved(covariance: Floats, values: Floats) -> Floats:
    """Conditioning on other groups can leave a covariance singular to rounding, which the jitter lifts."""
    return np.linalg.solve(covariance + 1e-13 * np.eye(covariance.shape[-1]), values)


def _log_bayes_factors(covariance: Floats, mean: Floats) -> Floats:
    """For keeping coefficients with this posterior, where the prior is standard normal: the Savage-Dickey ratio."""
    energy = np.sum(mean * _solved(covariance, mean[..., None])[..., 0], axis=-1)
    return np.asarray(np.asarray(np.linalg.slogdet(covariance)[1] + energy) / 2)
