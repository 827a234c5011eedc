"""The default fit for several inputs: a search in each of a few frames, stacked by leave-one-out error."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from basisfit.accumulate.moments import Grid
from basisfit.accumulate.passes import Job, finish
from basisfit.accumulate.reader import Reader
from basisfit.arrays import Floats
from basisfit.bases.cells import Cells
from basisfit.limits import MAX_TERMS
from basisfit.model.solution import Solution
from basisfit.shrinkage.frames import Structure, Style, aligned_frame, grid_edges, rotated_frame
from basisfit.shrinkage.tensor import Tensor
from basisfit.shrinkage.tensor_search import search
from basisfit.tuning import T

_FIRST_BUDGET = 450
_SMOOTH_SURROGATE = 3e-3  # below this share of noise, polynomials are tried too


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


def budget(reader: Reader, structure: Structure) -> int:
    """The most terms in one frame."""
    needed = sum(reader.variables.categories.values()) + 3 * len(reader.variables.used)
    affordable = max(
        _FIRST_BUDGET, min(reader.effective_count / 2, T("big", 1400) if reader.count < 2e5 else 900), needed
    )
    levels = sum(factor.levels for factor in reader.factors)
    return int(min(structure.max_terms or affordable, MAX_TERMS, 2e7 / (levels + 1)))


def explore(reader: Reader, structure: Structure, wide: Reader) -> Stack:
    """Search each frame on a complete reader. `wide`, which will refine the result, sets the frames' resolution."""
    needed = sum(reader.variables.categories.values()) + 3 * len(reader.variables.used)
    first = min(budget(reader, structure), max(_FIRST_BUDGET, needed))

    def aligned(style: Style) -> Tensor:
        return finish(search(aligned_frame(wide, structure, style), reader, first, T('rounds',8)))

    variables = reader.variables
    free = [column for column in variables.smooth if column not in structure.coordinates]
    styles: list[Style] = T("styles", ["ranked", "even"]) if free and not structure.cycles else ["even"]
    tensors = [aligned(style) for style in styles]
    if (
        variables.smooth
        and min(t.posterior.noise_variance for t in tensors) < T("poly", _SMOOTH_SURROGATE)
        and not structure.cycles
    ):
        tensors.append(aligned("polynomial"))
    leader = max(tensors, key=lambda tensor: tensor.evidence)
    if T("rot", 1) and (frame := rotated_frame(wide, structure, leader.mean)) is not None:
        tensors.append(finish(search(frame, reader, first, T('rounds',8))))
    return _stacked(tensors, reader, structure)


def refine(stack: Stack, reader: Reader, structure: Structure, changed: bool) -> Job[Stack]:
    """Carry a stack over to all the rows, or to new weights if `changed`, with the full budget."""
    tensors, shares = stack.tensors, stack.shares
    if reader.count > 100_000:  # at this size the gain from stacking is not worth a further pass
        tensors, shares = [tensors[int(shares.argmax())]], np.ones(1)
    columns = reader.variables.used
    if (
        len(tensors) == 1
        and len(columns) == 2
        and columns == reader.variables.smooth
        and reader.count > 100_000
    ):
        edges = grid_edges(tensors[0].frame, columns, reader)
        if edges is not None and len(tensors[0].space) > T("gridfrom", 60):
            reader = yield from reader.gridded(Grid(columns, tuple(map(Cells, edges))))
    terms, refined = budget(reader, structure), []
    for tensor, share in zip(tensors, shares, strict=True):
        if changed or (tensor.saturated and share >= T('lead',0.7) * shares.max() and terms > len(tensor.space) + 50):
            tensor = yield from search(
                tensor.frame, reader, terms, T('rr',3) if tensor.saturated or not reader.complete else 2, tensor
            )
        refined.append(tensor)
    if reader.complete and any(new is not old for new, old in zip(refined, tensors, strict=True)):
        return _stacked(refined, reader, structure)
    return Stack(refined, shares)


def _stacked(tensors: list[Tensor], reader: Reader, structure: Structure) -> Stack:
    """The convex combination of least leave-one-out error, without the fits that add little."""
    if len(tensors) == 1 or reader.serial or reader.factors:  # leaving one row out needs independent rows
        return Stack([max(tensors, key=lambda tensor: tensor.evidence - tensor.frame.tuned)], np.ones(1))
    part = reader.sampled(T('loo',3000))
    errors = np.array([tensor.solution.left_out(part) for tensor in tensors]) * np.sqrt(part.sample.weights)
    products = errors @ errors.T
    unit = max(products.diagonal().min(), 1e-300) / reader.count
    products = products + unit * np.diag([3 + T("rpen", 1.0) * tensor.frame.tuned for tensor in tensors])
    best: tuple[float, tuple[int, ...], Floats] = (np.inf, (), np.ones(1))
    for size in range(1, 2 if structure.max_terms else T("stack", 9)):
        for chosen in combinations(range(len(tensors)), size):
            shares = np.linalg.solve(products[np.ix_(chosen, chosen)], np.ones(size))
            if shares.min() > 0.08 * shares.sum() > 0 and 1 / shares.sum() < best[0]:
                best = (1 / shares.sum(), chosen, shares / shares.sum())
    return Stack([tensors[index] for index in best[1]], best[2])
