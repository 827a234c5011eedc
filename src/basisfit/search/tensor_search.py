"""Choosing tensor terms: tune the prior, drop what the data reject, add what it expects to matter, repeat.

Terms are added for their prior variance, not for their fit, since a choice by fit would bias the evidence.
The exception is a term whose correlation with the residuals is beyond what chance gives among all tried.
"""

from dataclasses import dataclass, replace

import numpy as np

from basisfit.arrays import Flags, Floats, Integers
from basisfit.passes.jobs import Job
from basisfit.passes.reader import Reader
from basisfit.search.frames import Frame
from basisfit.search.residual_clues import Clues
from basisfit.search.tensor import Tensor
from basisfit.search.tensor_prior import TensorPrior, group_numbers
from basisfit.spaces.index_sets import along_axes, fingerprints, neighbours, without

_FIRST_TERMS = 130
_SCOUTS = 28
# A term's merit is its prior variance over the variance of its least-squares estimate.
_WORTH_ADDING = 0.015
_WORTH_KEEPING = 0.003


@dataclass(frozen=True)
class Proposal:
    cells: Integers
    prior: TensorPrior
    promise: float = np.inf  # the effective dimension that the new cells are expected to add
    saturated: bool = False


def search(frame: Frame, reader: Reader, budget: int, rounds: int, start: Tensor | None = None) -> Job[Tensor]:
    """At most `rounds` sets of statistics are asked for. `start` is a fit on fewer rows or terms."""
    cheap = reader.complete or reader.moments is not None
    proposal = _first(frame, budget) if start is None else _revised(start, reader, budget)
    best = None
    known: Floats = np.empty((0, 0))
    for done in range(1, rounds + 1):
        cells, (space, owners) = proposal.cells, frame.space(proposal.cells)
        statistics = yield from reader.extended(space, known, 1e-3)
        steps = 8 if done == 1 and len(space) < 500 else 4 if len(space) < 700 else 2
        tensor = Tensor.tuned(frame, proposal.prior, cells, statistics, steps).pruned(statistics)
        gain = np.inf if best is None else tensor.evidence - best.evidence
        if best is None or gain > -3:  # a tie goes to the larger space, which truncates the prior less
            best = replace(tensor, saturated=proposal.saturated)
        if done == rounds or gain < (1 if done < 4 else max(5, 0.01 * min(reader.count, 5000))):
            break
        proposal = _revised(tensor, reader, budget)
        best = replace(best, saturated=proposal.saturated)
        if proposal.promise < (1 if cheap else 3 + 0.15 * tensor.posterior.determined.sum()):
            break
        # The cells that stay come first in a proposal, and keep their order.
        shared = np.intersect1d(fingerprints(tensor.cells), fingerprints(proposal.cells))
        staying = np.isin(fingerprints(cells), shared, kind="sort")  # the other kind overflows in NumPy 2.0
        known = statistics.of_terms(np.flatnonzero(np.append(True, staying[owners]))).gram
    assert best is not None
    return best


def _first(frame: Frame, budget: int) -> Proposal:
    count, prior = len(frame.strands), TensorPrior()
    cells = along_axes(np.minimum(frame.highest, 24 if count == 1 else 12 if count < 4 else 8))
    for _ in range(4 if count < 4 else 1 if count < 16 else 0):
        cells = np.concatenate([cells, neighbours(cells, frame.highest)])
    cells = cells[frame.allowed(cells)]
    room = min(budget, max(_FIRST_TERMS, int(frame.widths.sum()) + 2 * count))
    return Proposal(cells[_best(frame, cells, prior.log_variances(cells), room)], prior)


def _best(frame: Frame, cells: Integers, log_merits: Floats, room: int) -> Flags:
    """The cells of highest merit that fit beside the constant."""
    sizes = frame.sizes(cells)
    merits = np.where(sizes < room, log_merits.round(6), -np.inf)
    order = np.argsort(-merits, kind="stable")
    over = np.flatnonzero(np.cumsum(sizes[order]) >= room)
    # Cells of equal merit go in together or not at all, so that the order of the columns cannot matter.
    chosen = merits > (merits[order[over[0]]] if len(over) else -np.inf)
    if not chosen.any():
        chosen[order[: max(1, over[0] if len(over) else 1)]] = True
    return chosen


def _revised(tensor: Tensor, reader: Reader, budget: int) -> Proposal:
    frame, posterior, prior = tensor.frame, tensor.posterior, tensor.prior.copy()
    growth = reader.effective_count / (posterior.data.freedom + 1)
    rows = posterior.data.weight * growth
    determined = growth * np.bincount(tensor.owners, posterior.determined) / frame.sizes(tensor.cells)
    kept = determined >= min(_WORTH_KEEPING, determined.max())
    held = tensor.cells[kept]

    clues = Clues(tensor, reader)
    seeds = without(clues.seeds(), tensor.cells)
    fresh = neighbours(tensor.cells[determined > 0.05], frame.highest, (1, 2))
    if len(frame.strands) < 4:
        fresh = np.concatenate([fresh, neighbours(fresh, frame.highest, (2, 4))])
    # Main effects may double their resolution at once, which neighbours alone would take many rounds to do.
    tops = np.minimum(2 * held[np.count_nonzero(held, axis=1) == 1].max(axis=0, initial=0), frame.highest)
    fresh = without(np.concatenate([seeds, fresh, along_axes(tops)]), tensor.cells)
    seeded = np.arange(len(fresh)) < len(seeds)
    possible = frame.allowed(fresh) & (frame.sizes(fresh) < budget)
    fresh, seeded = fresh[possible], seeded[possible]
    merits = np.exp(prior.log_variances(fresh)) * rows
    wanted = clues.merits(fresh, np.where(seeded, np.inf, merits))
    if growth > 2:
        # What a sample rejects, all the rows may support. Passes are costly, so a new group sends one scout first.
        orders, tops = np.count_nonzero(fresh, axis=1), fresh.max(axis=1, initial=0)
        pairs = seeded & (orders == 2) & (tops == 1)
        wanted = np.maximum(wanted, ((orders == 1) & (tops <= 2)) | (pairs & (np.cumsum(pairs) <= _SCOUTS)))
    if not reader.complete and reader.moments is None:
        merits *= np.isin(group_numbers(fresh), group_numbers(held))
    prior.admit(fresh[wanted > 0], np.log(wanted[wanted > 0] / rows))
    merits = np.maximum(merits, wanted)
    worth = merits > _WORTH_ADDING * (1 if reader.complete else 3)
    fresh, merits = fresh[worth], merits[worth]

    size = int(frame.sizes(held).sum())
    room = min(budget, int(max(2.0 * size, size + 80) * growth**0.15) + int(frame.widths.max()))
    staying = prior.log_variances(held) + np.log(1.5 * rows)  # a margin against swapping back and forth
    staying += 100 * (determined[kept] > 0.1)
    pool = np.concatenate([held, fresh])
    chosen = _best(frame, pool, np.append(staying, np.log(merits)), room)
    promises, taken = frame.sizes(fresh) * merits / (1 + merits), chosen[len(held) :]
    saturated = room == budget and promises[~taken].sum() > 0.1 * posterior.determined.sum()
    return Proposal(pool[chosen], prior, float(promises[taken].sum()), bool(saturated))
