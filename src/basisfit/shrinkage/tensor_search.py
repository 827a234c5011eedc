"""Choosing tensor terms: tune the prior, drop what the data reject, add what it expects to matter, repeat.

Terms are added for their prior variance, not for their fit, since a choice by fit would bias the evidence.
The exception is a term whose correlation with the residuals is beyond what chance gives among all tried.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from basisfit.accumulate.passes import Job
from basisfit.accumulate.reader import Reader
from basisfit.arrays import Flags, Floats, Integers
from basisfit.model.solution import Solution
from basisfit.shrinkage.frames import Frame
from basisfit.shrinkage.tensor_evidence import Centred, Posterior, tune
from basisfit.shrinkage.tensor_prior import TensorPrior
from basisfit.spaces.block import Block
from basisfit.spaces.index_sets import neighbours, without
from basisfit.spaces.space import Space
from basisfit.tuning import T

_FIRST_TERMS = 130
_WORTH_ADDING = 0.015  # a term's prior variance over that of its least-squares estimate
_SCREENING_WORK = 6e6  # rows × terms tried against the residuals in one round


@dataclass(frozen=True)
class Tensor:
    """A tuned fit on some cells of a frame."""

    frame: Frame
    prior: TensorPrior
    cells: Integers
    owners: Integers
    space: Space
    posterior: Posterior
    evidence: float
    saturated: bool = False  # whether the budget kept out terms that matter

    @cached_property
    def mean(self) -> Block:
        return Block(self.space, self.posterior.coefficients)

    @cached_property
    def solution(self) -> Solution:
        dimension = 1 + float(self.posterior.determined.sum())
        blocks, noise = (self.posterior.block(self.space),), self.posterior.noise_variance
        return Solution(blocks, noise, dimension, "terms" if self.saturated else "noise", self.evidence)


def search(
    frame: Frame, reader: Reader, budget: int, rounds: int, start: Tensor | None = None
) -> Job[Tensor]:
    """At most `rounds` sets of statistics are asked for. `start` is a fit on fewer rows or terms."""
    cheap = reader.complete or reader.moments is not None
    if start is None:
        prior = TensorPrior()
        cells = _first_cells(frame, prior, budget)
    else:
        prior = start.prior.copy()
        cells = _revise(start, prior, reader, budget)[0]
    before = -np.inf
    for done in range(1, rounds + 1):
        space, owners = frame.space(cells)
        data = Centred.of((yield from reader.statistics([space], 1e-3))[0])
        steps = 8 if done == 1 and len(space) < 500 else 4 if len(space) < 700 else 2
        tensor = Tensor(frame, prior, cells, owners, space, *tune(data, prior, cells, owners, steps))
        gain, before = tensor.evidence - before, tensor.evidence
        cells, promise, saturated = _revise(tensor, prior, reader, budget)
        dimension = tensor.posterior.determined.sum()
        settled = gain < (1 if done < T("minr", 4) else max(10, 0.02 * min(reader.count, 5000)))
        if settled or (not cheap and promise < 3 + 0.15 * dimension):
            break
    return Tensor(frame, prior, tensor.cells, owners, space, tensor.posterior, tensor.evidence, saturated)


def _first_cells(frame: Frame, prior: TensorPrior, budget: int) -> Integers:
    count = len(frame.strands)
    cells = np.concatenate(
        [
            level * np.eye(count, dtype=np.int16)
            for level in range(1, 25 if count == 1 else 13 if count < 4 else 9)
        ]
    )
    cells = cells[frame.allowed(cells)]
    for _ in range(4 if count < 4 else 1 if count < 16 else 0):
        cells = np.concatenate([cells, neighbours(cells, frame.highest)])
    cells = cells[frame.allowed(cells)]
    mains = int(frame.widths.sum())
    return _best(frame, cells, prior.log_variances(cells), min(budget, max(_FIRST_TERMS, mains + 2 * count)))[
        0
    ]


def _best(frame: Frame, cells: Integers, merits: Floats, budget: int) -> tuple[Integers, Flags]:
    """The cells of highest merit that fit in the budget beside the constant, and which those are."""
    sizes = frame.sizes(cells)
    merits = np.where(sizes < budget, merits.round(6), -np.inf)
    order = np.argsort(-merits, kind="stable")
    over = np.flatnonzero(np.cumsum(sizes[order]) >= budget)
    # Cells of equal merit go in together or not at all, so that the order of the columns cannot matter.
    chosen = merits > (merits[order[over[0]]] if len(over) else -np.inf)
    if not chosen.any():
        chosen[order[: max(1, over[0] if len(over) else 1)]] = True
    return cells[chosen], chosen


def _revise(tensor: Tensor, prior: TensorPrior, reader: Reader, budget: int) -> tuple[Integers, float, bool]:
    """The next cells, the effective dimension that the new ones promise, and whether the budget binds."""
    frame, cells, posterior = tensor.frame, tensor.cells, tensor.posterior
    growth = reader.effective_count / (posterior.data.freedom + 1)
    determined = np.bincount(tensor.owners, posterior.determined) / frame.sizes(cells)
    supported = _supported(tensor, prior)
    kept = supported & (determined * growth > 0.003)
    active = cells[supported & (determined * growth > 0.05)]
    fresh = neighbours(active, frame.highest, (1, 2))
    if len(frame.strands) < 4:
        fresh = np.concatenate([fresh, neighbours(fresh, frame.highest, (2, 4))])
    seeds = _seeds(tensor, reader)
    fresh = without(np.concatenate([seeds, fresh]), cells)
    fresh = fresh[frame.allowed(fresh) & (frame.sizes(fresh) < budget // 2)]
    rows = posterior.data.weight * growth
    merits = np.exp(prior.log_variances(fresh)) * rows
    if len(fresh):
        merits = _screened(tensor, prior, reader, fresh, merits, len(without(seeds, cells)))
    held = np.exp(prior.log_variances(cells[kept])) * rows * 1.5  # a margin against swapping back and forth
    pool, merits = np.concatenate([cells[kept], fresh]), np.concatenate([held, merits])
    worth = np.append(
        np.ones(len(held), bool), merits[len(held) :] > _WORTH_ADDING * (1 if reader.complete else 3)
    )
    if growth > 2:  # what a sample rejects, all the rows may support
        retried = seeds[np.count_nonzero(seeds, axis=1) == 1]
        retried = without(retried[frame.allowed(retried)], pool[worth])
        for axes in {tuple(np.flatnonzero(cell).tolist()) for cell in retried} - _groups(cells[kept]).keys():
            prior.values[prior.group_parameter(axes)] = -2.0
        pool, merits = np.concatenate([pool[worth], retried]), np.append(merits[worth], np.ones(len(retried)))
        worth = np.ones(len(pool), bool)
    if not worth.any():
        return cells[[int(determined.argmax())]], 0.0, False
    pool, merits = pool[worth], merits[worth]
    size = int(frame.sizes(cells[kept]).sum())
    room = min(budget, int(max(1.8 * size, size + 60) * growth**0.15) + int(frame.widths.max()))
    chosen, taken = _best(frame, pool, np.log(merits), room)
    promises = (frame.sizes(pool) * merits / (1 + merits))[len(held) :]
    taken = taken[len(held) :]
    return (
        chosen,
        float(promises[taken].sum()),
        room == budget and promises[~taken].sum() > 0.1 * determined.sum(),
    )


def _groups(cells: Integers) -> dict[tuple[int, ...], list[int]]:
    groups: dict[tuple[int, ...], list[int]] = {}
    for index, cell in enumerate(cells):
        groups.setdefault(tuple(cell.nonzero()[0].tolist()), []).append(index)
    return groups


def _supported(tensor: Tensor, prior: TensorPrior) -> Flags:
    """False for the cells of each main effect or interaction whose evidence does not pay for its search."""
    supported, count = np.ones(len(tensor.cells), bool), len(tensor.frame.strands)
    starts = np.searchsorted(tensor.owners, np.arange(len(tensor.cells) + 1))
    for axes, members in _groups(tensor.cells).items():
        if len(axes) <= 3:
            terms = np.array([term for cell in members for term in range(starts[cell], starts[cell + 1])])
            if tensor.posterior.support(terms) < T("drop", 0.45) * math.log(math.comb(count, len(axes))):
                supported[members] = False
                prior.values[prior.group_parameter(axes)] = -8.0
    return supported


def _seeds(tensor: Tensor, reader: Reader) -> Integers:
    """Simple cells that need no neighbour to be tried: main effects, and the pairs and triples that look best."""
    frame = tensor.frame
    count = len(frame.strands)
    unit = np.eye(count, dtype=np.int16)
    low = np.concatenate([unit, 2 * unit[frame.highest > 1]])
    if count < 2 or frame.max_interaction == 1:
        return low
    space, owners = frame.space(low)
    residuals = reader.residuals([tensor.mean]).thinned(max(2000, int(4e8 / len(space) ** 2)))
    values = space.design(residuals.x)[1:]
    squares = values**2
    strengths = ((values * (residuals.weights * residuals.y)) @ values.T) ** 2 / (
        squares * residuals.weights @ squares.T + 1e-9
    )
    axis_of = low.argmax(axis=1)[owners]
    strengths[axis_of[:, None] >= axis_of] = -1
    best = np.argsort(-strengths, axis=None)[: min(60, np.count_nonzero(strengths >= 0))]
    first, second = np.unravel_index(best, strengths.shape)
    triples = [unit[list(axes)].sum(axis=0) for axes in combinations(range(count if count <= 10 else 0), 3)]
    return np.concatenate(
        [low, low[owners[first]] + low[owners[second]], np.array(triples, np.int16).reshape(-1, count)]
    )


def _screened(
    tensor: Tensor, prior: TensorPrior, reader: Reader, fresh: Integers, merits: Floats, seeds: int
) -> Floats:
    """The merits, raised for cells that the residuals plainly call for. The first `seeds` are always tried."""
    residuals = reader.residuals([tensor.mean])
    scores = reader.scores(residuals)
    noise = float(scores @ residuals.y) / len(residuals) + 1e-300
    order = np.argsort(-np.where(np.arange(len(fresh)) < seeds, np.inf, merits), kind="stable")
    tried = order[
        np.cumsum(tensor.frame.sizes(fresh[order])) <= max(T("scr", _SCREENING_WORK) / len(residuals), 400)
    ]
    if not len(tried):
        return merits
    space, owners = tensor.frame.space(fresh[tried])
    cross, squares = np.zeros(len(space)), np.zeros(len(space))
    roots = np.sqrt(residuals.weights)
    for run, design in space.designs(residuals.x, roots):
        cross += design @ (scores[run] / roots[run])
        squares += np.einsum("ij,ij->i", design, design)
    sizes = np.bincount(owners)
    statistics = np.bincount(owners, (cross**2 / (squares + 1e-9) / noise)[1:])
    chance = math.log(len(tried) + 4 * len(tensor.frame.strands) ** 2)
    called = statistics > sizes - 1 + 2 * np.sqrt((sizes - 1) * chance) + 2 * chance
    wanted = (statistics / sizes * reader.effective_count / len(residuals))[called]
    present = _groups(tensor.cells)
    for axes, members in _groups(fresh[tried[called]]).items():
        if axes not in present:  # start the new group where its strongest term would be fitted
            number = prior.group_parameter(axes)
            boost = np.log(wanted[members] / merits[tried[called]][members]).min()
            prior.values[number] = min(prior.values.get(number, 0.0) + max(float(boost), 0.0), 6.0)
    merits = merits.copy()
    merits[tried[called]] = np.maximum(merits[tried[called]], wanted)
    return merits
