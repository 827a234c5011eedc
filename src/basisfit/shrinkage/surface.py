"""The default fit for several inputs: a search in each of a few frames, stacked by leave-one-out error."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from basisfit.accumulate.moments import Grid
from basisfit.accumulate.passes import Job, finish
from basisfit.accumulate.reader import Reader
from basisfit.arrays import Floats
from basisfit.bases.cells import Cells
from basisfit.bases.quadrature import graded
from basisfit.limits import MAX_TERMS
from basisfit.model.solution import Solution
from basisfit.shrinkage.frames import Frame, Structure, Style, aligned_frame, rotated_frame
from basisfit.shrinkage.tensor import Tensor
from basisfit.shrinkage.tensor_search import search

_FIRST_BUDGET = 450


@dataclass(frozen=True)
class Stack:
    tensors: list[Tensor]
    shares: Floats

    def solution(self) -> Solution:
        pairs = list(zip(self.tensors, self.shares, strict=True))
        leader = self.tensors[int(self.shares.argmax())].solution
        if len(pairs) == 1:
            return leader
        return replace(
            leader,
            blocks=tuple(tensor.posterior.block(tensor.space, share) for tensor, share in pairs),
            shares=tuple(self.shares.tolist()),
            noise_variance=sum(share * tensor.solution.noise_variance for tensor, share in pairs),
            dimension=sum(share * tensor.solution.dimension for tensor, share in pairs),
        )


def retuned(stack: Stack, reader: Reader) -> Stack:
    """The same terms and shares, for other weights on the same complete rows."""
    sums = finish(reader.statistics([tensor.space for tensor in stack.tensors]))
    pairs = zip(stack.tensors, sums, strict=True)
    tensors = [Tensor.tuned(tensor.frame, tensor.prior, tensor.cells, statistics, 3) for tensor, statistics in pairs]
    return Stack(tensors, stack.shares)


def _budget(reader: Reader, structure: Structure, most: float) -> int:
    """The terms allowed in one frame: about `most`, but enough for every main effect."""
    needed = sum(reader.variables.categories.values()) + 3 * len(reader.variables.used)
    levels = sum(factor.levels for factor in reader.factors)  # each has a row of sums as long as the space
    return int(min(structure.max_terms or max(_FIRST_BUDGET, most, needed), MAX_TERMS, 2e7 / (levels + 1)))


def explore(reader: Reader, structure: Structure, wide: Reader) -> Stack:
    """Search each frame on a complete reader. The frames suit `wide`, which will refine the result."""
    first = _budget(reader, structure, 0)

    def aligned(style: Style) -> Tensor:
        return finish(search(aligned_frame(wide, structure, style), reader, first, 8))

    marginals = [reader.variables.marginals[c] for c in reader.variables.smooth if c not in structure.coordinates]
    tensors, even = [aligned("even")], all(marginal.even for marginal in marginals)
    if marginals and not structure.cycles:
        if not even or reader.count < 300:  # ranks add nothing to a design that is known to be even
            tensors.append(aligned("ranked"))
        # Polynomials need a smooth function, and no corner far from the data.
        if even and not tensors[0].saturated:
            tensors.append(aligned("polynomial"))
    leader = max(tensors, key=lambda tensor: tensor.evidence)
    joint = np.count_nonzero(leader.space.terms[1:], axis=1) > 1
    interacts = leader.posterior.determined[joint].sum() > 2  # a ridge shows as interactions along the axes
    if interacts and (frame := rotated_frame(wide, structure, leader.mean)) is not None:
        tensors.append(finish(search(frame, reader, first, 8)))
    return _stacked(tensors, reader, structure)


def refine(stack: Stack, reader: Reader, structure: Structure, changed: bool) -> Job[Stack]:
    """Carry a stack over to all the rows, or to new weights if `changed`, with the full budget."""
    tensors, shares = stack.tensors, stack.shares
    if reader.count > 100_000:  # at this size the gain from stacking is not worth a further pass
        tensors, shares = [tensors[int(shares.argmax())]], np.ones(1)
        columns, space = reader.variables.smooth, tensors[0].space
        if len(columns) == len(reader.variables.used) == 2 and not space.rotated and len(space) > 40:
            reader = yield from reader.gridded(
                Grid(columns, tuple(_cells(tensors[0].frame, c, reader) for c in columns))
            )
    terms = _budget(reader, structure, min(reader.effective_count / 2, 1400 if reader.count < 2e5 else 900))
    refined = []
    for tensor, share in zip(tensors, shares, strict=True):
        if changed or (tensor.saturated and share >= 0.7 * shares.max() and terms > len(tensor.space) + 50):
            tensor = yield from search(
                tensor.frame, reader, terms, 3 if tensor.saturated or not reader.complete else 2, tensor
            )
        refined.append(tensor)
    if reader.complete and any(new is not old for new, old in zip(refined, tensors, strict=True)):
        return _stacked(refined, reader, structure)
    return Stack(refined, shares)


def _cells(frame: Frame, column: int, reader: Reader) -> Cells:
    """Cells on which the frame's splines along a column are polynomials."""
    marginal = reader.variables.marginals[column]
    axes = [strand.axis for strand in frame.strands if strand.axis.coordinate.columns == (column,)]
    knots = np.concatenate([np.empty(0), *(axis.basis.breaks(axis.size) for axis in axes)])
    return Cells(np.unique(marginal.unscaled(knots) if len(knots) else graded(*marginal.ends, 56)))


def _stacked(tensors: list[Tensor], reader: Reader, structure: Structure) -> Stack:
    """The convex combination of least leave-one-out error, without the fits that add little."""
    if len(tensors) == 1 or reader.serial or reader.factors:  # leaving one row out needs independent rows
        return Stack([max(tensors, key=lambda tensor: tensor.evidence - tensor.frame.tuned)], np.ones(1))
    part = reader.sampled(3000)
    errors = np.array([tensor.solution.left_out(part) for tensor in tensors]) * np.sqrt(part.sample.weights)
    products = errors @ errors.T
    unit = max(products.diagonal().min(), 1e-300) / reader.count
    # A little ridge steadies the shares, and each number fitted in a frame's axes costs one more parameter.
    products = products + unit * np.diag([3 + tensor.frame.tuned for tensor in tensors])
    best: tuple[float, tuple[int, ...], Floats] = (np.inf, (), np.ones(1))
    for size in range(1, 2 if structure.max_terms else len(tensors) + 1):
        for chosen in combinations(range(len(tensors)), size):
            shares = np.linalg.solve(products[np.ix_(chosen, chosen)], np.ones(size))
            if shares.min() > 0.08 * shares.sum() > 0 and 1 / shares.sum() < best[0]:
                best = (1 / shares.sum(), chosen, shares / shares.sum())
    return Stack([tensors[index] for index in best[1]], best[2])
