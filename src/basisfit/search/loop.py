"""The search: carry a pilot's useful candidates over to more and more rows, and let the proposers add theirs."""

from dataclasses import replace

import numpy as np

from basisfit.passes.data import Data
from basisfit.passes.jobs import Job
from basisfit.posterior.prior import Unpenalised
from basisfit.search.budget import Budget
from basisfit.search.candidate import Candidate
from basisfit.search.pilot import Pilot
from basisfit.search.proposers import PROPOSERS, Context
from basisfit.search.proposers.curves import curve
from basisfit.search.proposers.products import grown
from basisfit.search.proposers.pruning import pruned, without_faint_products
from basisfit.search.stacking import Stack
from basisfit.search.starts import lone_column
from basisfit.terms.term import Term, space_of

_ROUNDS = 3  # of growth on the search rows
_CONTENDER = 8.0  # of log evidence behind the best, within which more rows may reverse the order
_TURNED_LEAD = 20.0  # of log evidence, for turned margins to be worth giving up local moments
_FAR_LESS_NOISE = 0.85  # of another candidate's noise variance
_HARDLY_MORE = 0.003  # parameters for each row: too few to lower the noise variance by overfitting
_MINOR = 0.4  # of the largest share: a start that suits the data so badly would want the most functions, to no end
_ROOM = 50  # functions that a budget must add, for another round to be worth while


def search(pilot: Pilot, all_rows: Data) -> Job[Stack]:
    """Terms are chosen on the search rows, which are all of them where sums are cheap, and then fitted to all."""
    structure, budget = pilot.structure, Budget.of(all_rows, pilot.structure)
    search_rows = all_rows
    if pilot.data.count == all_rows.count:
        stack = Stack.of(pilot.candidates, all_rows, budget)
    elif (column := lone_column(all_rows, structure, budget)) is not None:
        term, search_rows = yield from curve(all_rows, column, budget.knots, coarse=budget.coarse_knots)
        stack = Stack.of([(yield from Candidate.fitted([term], search_rows))], all_rows, budget)
    else:
        stack = _contenders(pilot, all_rows, budget)
        gridded = yield from all_rows.gridded_for([one.space for one in stack.candidates])
        search_rows = gridded if gridded.in_hand else all_rows.thinned(budget.search_rows)
        stack = yield from _on_more_rows(stack, search_rows, budget, budget.pilot_functions, _ROUNDS)
    stack = yield from _with_proposals(stack, Context(search_rows, all_rows, structure, budget))
    stack = yield from _with_full_budget(stack, search_rows, budget)  # only now, as a proposal may spare the work
    if search_rows.count < all_rows.count:
        stack = yield from _on_more_rows(_lean(stack), all_rows, budget, budget.functions, 1)
    return _lean(stack)


def _lean(stack: Stack) -> Stack:
    return replace(stack, candidates=[without_faint_products(one) for one in stack.candidates])


def _contenders(pilot: Pilot, all_rows: Data, budget: Budget) -> Stack:
    """The pilot's stack, with the leader's share for each candidate that more rows could put in the lead."""
    candidates = pilot.candidates
    aligned = [one for one in candidates if one.space.separable]
    near = any(one.evidence > pilot.best.evidence - _TURNED_LEAD for one in aligned)
    if near and all_rows.worth_gridding([one.space for one in aligned]):
        candidates = aligned
    stack, best = Stack.of(candidates, pilot.data, budget), max(one.evidence for one in candidates)
    shares = dict(zip(stack.candidates, stack.shares.tolist(), strict=True))
    shares |= {one: stack.shares[0] for one in candidates if one.evidence > best - _CONTENDER}
    return Stack(list(shares), np.array(list(shares.values())) / sum(shares.values()))


def _on_more_rows(stack: Stack, data: Data, budget: Budget, most: int, rounds: int) -> Job[Stack]:
    """Each candidate fitted to these rows, with its products grown to at most `most` functions."""
    candidates = []
    for candidate, share in zip(stack.candidates, stack.shares, strict=True):
        if share < _MINOR * stack.shares[0]:
            candidates.append((yield from grown(candidate, data, budget.pilot_functions, 1)))
        else:
            candidates.append((yield from grown(candidate, data, most, rounds)))
    return Stack.of(candidates, data, budget)


def _with_full_budget(stack: Stack, data: Data, budget: Budget) -> Job[Stack]:
    """On the same rows, with more products for each major candidate that ran out of them."""
    candidates = list(stack.candidates)
    for place, (one, share) in enumerate(zip(stack.candidates, stack.shares, strict=True)):
        cramped = one.saturated and one.products and budget.functions > len(one.space) + _ROOM
        if cramped and share >= _MINOR * stack.shares[0]:
            candidates[place] = yield from grown(one, data, budget.functions, _ROUNDS, same_rows=True)
    return stack if candidates == stack.candidates else Stack.of(candidates, data, budget)


def _with_proposals(stack: Stack, context: Context) -> Job[Stack]:
    """Each proposer in turn sees the stack. Its proposals get a formula's given term, and are fitted and stacked."""
    given = [term for term in stack.candidates[0].terms if not _is_penalised(term)]
    for proposer in PROPOSERS:
        candidates, data = list(stack.candidates), context.data
        for proposal in (yield from proposer(stack.candidates, context)):
            terms = [*proposal, *given] if all(map(_is_penalised, proposal)) else proposal
            data = data if data.moments is None else (yield from data.gridded_for([space_of(terms)]))
            candidate = pruned((yield from Candidate.fitted(terms, data)))
            candidates = [*(one for one in candidates if not _dominates(candidate, one)), candidate]
        stack = stack if candidates == stack.candidates else Stack.of(candidates, data, context.budget)
    return stack


def _is_penalised(term: Term) -> bool:
    return not isinstance(term.prior, Unpenalised)


def _dominates(first: Candidate, second: Candidate) -> bool:
    """Whether it leaves far less noise with hardly more parameters. Stacking the two could only follow luck."""
    one, other = first.posterior, second.posterior
    as_simple = one.dimension < other.dimension + _HARDLY_MORE * first.sums.freedom
    return as_simple and one.noise_variance < _FAR_LESS_NOISE * other.noise_variance
