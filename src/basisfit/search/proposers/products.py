"""Choosing products: tune the prior, drop what the data reject, add what it expects to matter, and repeat.

Functions are added for their prior variance, not for their fit, since a choice by fit would bias the evidence.
The exception is one whose score test against the residuals is beyond what chance gives among all that are tried.

A function's *merit* is its prior variance over the variance of its least-squares coefficient. A squared score
estimates the same. With merit m, the data would *determine* about m / (1 + m) of it, which it adds to the dimension.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from basisfit.arrays import Flags, Floats, Integers
from basisfit.errors import BasisfitError
from basisfit.passes.data import Data
from basisfit.passes.jobs import Job
from basisfit.passes.sample import SAMPLE_ROWS
from basisfit.posterior.product_prior import ProductPrior, groups_of
from basisfit.search.candidate import Candidate
from basisfit.search.proposers.pruning import determined_by_index, pruned
from basisfit.search.proposers.score_tests import ScoreTests
from basisfit.spaces.index_sets import along_axes, box, fingerprints, neighbours, parents, without
from basisfit.terms.given import given_terms
from basisfit.terms.products import ProductBasis, Products
from basisfit.terms.structure import Structure
from basisfit.terms.term import Term
from basisfit.tuning import TUNING

_FIRST_FUNCTIONS = 130
_NAMED_LEVELS = {2: 4, 3: 2}  # along each margin, by the order of the interaction
_FEW_MARGINS, _MANY_MARGINS = 4, 16  # below the first, whole boxes of indices are affordable; from the second, no pairs
_ACTIVE, _SETTLED = 0.05, 0.1  # an index that is so far determined has its neighbours tried, or is never swapped out
_NEVER_SWAPPED = 100.0  # added to a log merit
_RETRIED_PAIRS, _MANY_MORE = 28, 2  # once the rows have grown so many times over
_LEAST_ROOM, _ROOM_POWER = 80, 0.15  # a round may double the functions or add so many, times this power of the growth
_PASS_PROMISE = (3, 0.15)  # the dimension that a further pass must promise: a few, plus this share of the present one
_SHUT_OUT = 0.1  # of the dimension: if the functions that find no room promise more, the budget is saturated
_EXTENDED_MARGINS = 64  # along which neighbours are tried; score tests reach the others
_INCUMBENCY = 1.5  # times the merit of an index that is in, against swapping back and forth
_TIE = 3.0  # of log evidence, within which the larger space wins, as it truncates the prior less
_COSTLY_PASSES = 3.0  # the most by which the merit to add rises, as each function must be summed over more rows


@dataclass(frozen=True)
class _Revision:
    term: Products
    promise: float = np.inf  # the effective dimension that the new functions are expected to add
    saturated: bool = False


def first_terms(basis: ProductBasis, most: int, data: Data, structure: Structure) -> list[Term]:
    """The products that the hyperprior favours, if any are allowed, and then what a formula gives."""
    given = given_terms(data, structure)
    return [*_first_products(basis, most), *given] if basis.margins else given


def _first_products(basis: ProductBasis, most: int) -> list[Products]:
    count, prior = len(basis.margins), ProductPrior.initial(basis.highest)
    indices = along_axes(np.minimum(basis.highest, 24 if count == 1 else 12 if count < _FEW_MARGINS else 8))
    for _ in range(4 if count < _FEW_MARGINS else 1 if count < _MANY_MARGINS else 0):
        indices = np.concatenate([indices, neighbours(indices, basis.highest)])
    named = _lowest_named(basis)
    indices = np.concatenate([named, without(indices, named)])
    if not len(indices := indices[basis.allowed(indices)]):
        return []
    room = min(most, max(_FIRST_FUNCTIONS, int(basis.widths.sum()) + 2 * count) + int(basis.sizes(named).sum()))
    merits = prior.log_variances(indices) + _NEVER_SWAPPED * np.isin(fingerprints(indices), fingerprints(named))
    return [basis.term(indices[_best(basis, indices, merits, room)])]


def _lowest_named(basis: ProductBasis) -> Integers:
    """The first few indices of each interaction that the user named, which no neighbour may lead to."""
    found = [np.zeros((0, len(basis.margins)), np.int16)]
    for own in (own for own in basis.named if len(own) > 1):
        choices = ([a for a, m in enumerate(basis.margins) if m.source == source and m.interacts] for source in own)
        for margins in map(list, product(*choices)):
            levels = 1 + box(np.minimum(basis.highest[margins], _NAMED_LEVELS.get(len(own), 1)).tolist())
            found.append(np.zeros((len(levels), len(basis.margins)), np.int16))
            found[-1][:, margins] = levels
    return without(np.concatenate(found), found[0])


def grown(
    start: Candidate | Sequence[Term], data: Data, most: int, rounds: int, same_rows: bool = False
) -> Job[Candidate]:
    """At most `rounds` sets of sums are asked for. A candidate may have been fitted to fewer rows, or to the same."""
    terms = start.terms if isinstance(start, Candidate) else start
    if not terms or not isinstance(terms[0], Products):
        return (yield from Candidate.fitted(terms, data))
    revision, others = _revised(start, data, most) if isinstance(start, Candidate) else _Revision(terms[0]), terms[1:]
    best = before = start if same_rows and isinstance(start, Candidate) else None
    for done in range(1, rounds + 1):
        before = yield from Candidate.fitted(
            [revision.term, *others], data, before, None if done == 1 else _steps(revision)
        )
        candidate = pruned(before)
        gain = np.inf if best is None else candidate.evidence - best.evidence
        if best is None or gain > -_TIE:
            best = replace(candidate, saturated=revision.saturated)
        if done == rounds or candidate.products is None or gain < _worthwhile_gain(done, data):
            break
        revision, others = _revised(candidate, data, most), candidate.terms[1:]
        best = replace(best, saturated=revision.saturated)
        if revision.promise < (
            1 if data.in_hand else _PASS_PROMISE[0] + _PASS_PROMISE[1] * candidate.posterior.dimension
        ):
            break
    assert best is not None
    return best


def _steps(revision: _Revision) -> int | None:
    """After the first round the prior is nearly tuned."""
    return 4 if len(revision.term.space) < 500 else None


def _worthwhile_gain(rounds: int, data: Data) -> float:
    """In log evidence. After the first few rounds, only clear progress earns another."""
    return 1.0 if rounds < 4 else float(np.clip(0.01 * data.count, 5, 50))


def _best(basis: ProductBasis, indices: Integers, log_merits: Floats, room: int) -> Flags:
    """The indices of highest merit that fit beside the constant."""
    sizes = basis.sizes(indices)
    merits = np.where(sizes < room, log_merits.round(6), -np.inf)
    order = np.argsort(-merits, kind="stable")
    over = np.flatnonzero(np.cumsum(sizes[order]) >= room)
    # Those of equal merit go in together or not at all, so that the order of the columns cannot matter.
    chosen = merits > (merits[order[over[0]]] if len(over) else -np.inf)
    if not chosen.any():
        chosen[order[: max(1, over[0] if len(over) else 1)]] = True
        if sizes[chosen].sum() >= room:
            raise BasisfitError(f"max_terms leaves no room for any input: raise it to {sizes.min() + 1} or more")
    return chosen


def _revised(candidate: Candidate, data: Data, most: int) -> _Revision:
    """The products for the next round, on rows that may be more than those of the candidate."""
    term = candidate.products
    assert term is not None
    basis, growth = term.basis, data.effective_count / candidate.sums.count
    weight = float(candidate.sums.gram[0, 0]) * growth
    determined = growth * determined_by_index(candidate) / basis.sizes(term.indices)
    kept = determined >= min(TUNING.merit_to_keep, determined.max())
    held = term.indices[kept]
    fresh, merits, prior = _additions(candidate, held, term.indices[determined > _ACTIVE], data, growth, most)

    size = int(basis.sizes(held).sum())
    room = min(most, int(max(2 * size, size + _LEAST_ROOM) * growth**_ROOM_POWER) + int(basis.widths.max()))
    staying = prior.log_variances(held) + np.log(_INCUMBENCY * weight) + _NEVER_SWAPPED * (determined[kept] > _SETTLED)
    pool = np.concatenate([held, fresh])
    chosen = _best(basis, pool, np.append(staying, np.log(merits)), room)
    promises, taken = basis.sizes(fresh) * merits / (1 + merits), chosen[len(held) :]
    saturated = room == most and promises[~taken].sum() > _SHUT_OUT * candidate.posterior.dimension
    return _Revision(basis.term(pool[chosen], prior), float(promises[taken].sum()), bool(saturated))


def _additions(
    candidate: Candidate, held: Integers, active: Integers, data: Data, growth: float, most: int
) -> tuple[Integers, Floats, ProductPrior]:
    """The indices that are worth adding, their merits, and the prior with their groups admitted."""
    term, tests = candidate.products, ScoreTests(candidate, data)
    assert term is not None
    basis, weight = term.basis, float(candidate.sums.gram[0, 0]) * growth
    simple = without(tests.simple_indices(), term.indices)
    below = parents(active)
    fresh = without(np.concatenate([simple, below, _frontier(basis, held, active)]), term.indices)
    possible = basis.allowed(fresh) & (basis.sizes(fresh) < most)
    fresh, is_simple = fresh[possible], (np.arange(len(fresh)) < len(simple))[possible]
    merits = np.exp(term.prior.log_variances(fresh)) * weight
    wanted = tests.merits(fresh, np.where(is_simple, np.inf, merits))
    orders, tops = np.count_nonzero(fresh, axis=1), fresh.max(axis=1, initial=0)
    if (
        growth > _MANY_MORE
    ):  # what few rows reject, many may support, so the simplest function of each likely group is retried
        pairs = is_simple & (orders == 2) & (tops == 1)
        likely = (pairs & (np.cumsum(pairs) <= _RETRIED_PAIRS)) | np.isin(groups_of(fresh), groups_of(below))
        wanted = np.maximum(wanted, ((orders == 1) & (tops <= 2)) | (likely & (tops == 1)))
    if not data.in_hand:  # passes are costly, so a new group must earn its place before it grows
        merits *= np.isin(groups_of(fresh), groups_of(held)) | (tops == 1)
    prior = term.prior.admitting(fresh[wanted > 0], np.log(wanted[wanted > 0] / weight))
    merits = np.maximum(merits, wanted)
    worth = merits > TUNING.merit_to_add * np.clip(data.count / SAMPLE_ROWS, 1, _COSTLY_PASSES)
    return fresh[worth], merits[worth], prior


def _frontier(basis: ProductBasis, held: Integers, active: Integers) -> Integers:
    """The indices next to the active ones, and main effects up to twice their resolution."""
    busiest = np.argsort(-np.count_nonzero(active, axis=0), kind="stable")[:_EXTENDED_MARGINS]
    near = neighbours(active, basis.highest, (1, 2), busiest)
    if len(basis.margins) < _FEW_MARGINS:
        near = np.concatenate([near, neighbours(near, basis.highest, (2, 4))])
    tops = np.minimum(2 * held[np.count_nonzero(held, axis=1) == 1].max(axis=0, initial=0), basis.highest)
    return np.concatenate([near, along_axes(tops)])
