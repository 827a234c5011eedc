"""The search: carry a pilot's useful candidates over to more and more rows, and let the proposers add theirs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from basisfit.passes.data import Data
from basisfit.passes.jobs import Job
from basisfit.search.budget import Budget
from basisfit.search.candidate import Candidate
from basisfit.search.pilot import Pilot
from basisfit.search.proposers import PROPOSERS, Context
from basisfit.search.proposers.curves import curve
from basisfit.search.proposers.products import grown
from basisfit.search.proposers.pruning import pruned, trimmed
from basisfit.search.stacking import Stack
from basisfit.search.starts import lone_column
from basisfit.terms.term import space_of

_LATER_ROUNDS = 3
_CONTENDER = 8.0  # of log evidence behind the best, within which more rows may reverse the order
_TURNED_LEAD = 20.0  # of log evidence, for turned margins to be worth giving up local moments
_FAR_LESS = 0.85
_MINOR = 0.4  # of the largest share: a start that suits the data so badly would want the most functions, to no end


def search(first: Pilot, data: Data) -> Job[Stack]:
    pilot, structure = first.data, first.structure
    budget, same_rows = Budget.of(data, structure), pilot.count == data.count
    if (column := lone_column(data, structure, budget)) is not None:
        if same_rows:
            return Stack.of(first.candidates, data, budget)
        term, data = yield from curve(data, column, budget.knots, coarse=budget.coarse_knots)
        return Stack.of([(yield from Candidate.fitted([term], data))], data, budget)
    stack = (
        Stack.of(first.candidates, pilot, budget) if same_rows else _contenders(first.candidates, pilot, data, budget)
    )
    data = yield from data.gridded_for([one.space for one in stack.candidates])
    some = data if data.in_hand else data.thinned(budget.search_rows)
    if not same_rows:
        stack = yield from _carried(
            stack, some, replace(budget, functions=budget.pilot_functions), _LATER_ROUNDS, False
        )
    stack = yield from _with_proposals(stack, Context(some, data, structure, budget))
    # Only now do products that still matter get the full budget, as a proposal may have spared them the work.
    stack = yield from _carried(stack, some, budget, _LATER_ROUNDS, True)
    if some is not data:
        stack = yield from _carried(_trimmed(stack), data, budget, 1, False)
    return _trimmed(stack)


def _trimmed(stack: Stack) -> Stack:
    return replace(stack, candidates=[trimmed(one) for one in stack.candidates])


def _contenders(candidates: Sequence[Candidate], pilot: Data, data: Data, budget: Budget) -> Stack:
    """The pilot's stack, with equal shares for the candidates that more rows could put in the lead."""
    best = max(one.evidence for one in candidates)
    aligned = [one for one in candidates if one.space.separable]
    if (
        data.worth_gridding([one.space for one in aligned])
        and max(one.evidence for one in aligned) > best - _TURNED_LEAD
    ):
        candidates, best = aligned, max(one.evidence for one in aligned)
    stack = Stack.of(candidates, pilot, budget)
    shares = dict(zip(stack.candidates, stack.shares.tolist(), strict=True))
    shares |= {one: stack.shares[0] for one in candidates if one.evidence > best - _CONTENDER}
    return Stack(list(shares), np.array(list(shares.values())) / sum(shares.values()))


def _carried(stack: Stack, data: Data, budget: Budget, rounds: int, same_rows: bool) -> Job[Stack]:
    """The stack after its candidates have grown, on more rows or with the full budget."""
    candidates = []
    for candidate, share in zip(stack.candidates, stack.shares, strict=True):
        minor = share < _MINOR * stack.shares[0]
        if same_rows and (minor or not candidate.saturated or budget.functions < len(candidate.space) + 50):
            candidates.append(candidate)
        elif candidate.products is None:
            candidates.append((yield from Candidate.fitted(candidate.terms, data)))
        else:
            most, own_rounds = (budget.pilot_functions, 1) if minor else (budget.functions, rounds)
            candidates.append((yield from grown(candidate, data, most, own_rounds, same_rows)))
    return stack if candidates == stack.candidates else Stack.of(candidates, data, budget)


def _with_proposals(stack: Stack, context: Context) -> Job[Stack]:
    """The stack with a further candidate from each proposer that has one."""
    for proposer in PROPOSERS:
        candidates, data = list(stack.candidates), context.data
        for terms in (yield from proposer(stack.candidates, context)):
            data = data if data.moments is None else (yield from data.gridded_for([space_of(terms)]))
            candidate = pruned((yield from Candidate.fitted(terms, data)))
            candidates = [*(one for one in candidates if not _dominates(candidate, one)), candidate]
        stack = stack if candidates == stack.candidates else Stack.of(candidates, data, context.budget)
    return stack


def _dominates(first: Candidate, second: Candidate) -> bool:
    """Whether it leaves far less noise with fewer parameters. Stacking the two could then only follow luck."""
    one, other = first.posterior, second.posterior
    return one.dimension < other.dimension and one.noise_variance < _FAR_LESS * other.noise_variance
