"""The default fit for several inputs: a search in each of a few frames, stacked by leave-one-out error."""

from dataclasses import dataclass, replace

import numpy as np

from basisfit.accumulate.moments import Grid
from basisfit.accumulate.passes import Job, finish
from basisfit.accumulate.reader import Reader, Variables
from basisfit.arrays import Floats
from basisfit.bases.cells import Cells
from basisfit.bases.quadrature import graded
from basisfit.limits import MAX_TERMS
from basisfit.model.solution import Solution
from basisfit.shrinkage.frames import Structure, Style, aligned_frame, rotated_frame
from basisfit.shrinkage.stacking import convex_shares
from basisfit.shrinkage.tensor import Tensor
from basisfit.shrinkage.tensor_search import search
from basisfit.spaces.space import Axis

_FIRST_BUDGET = 450
_MANY_ROWS = 100_000
_CONTENDING = 0.4  # of the largest share


@dataclass(frozen=True)
class Stack:
    tensors: list[Tensor]
    shares: Floats

    def solution(self) -> Solution:
        pairs = list(zip(self.tensors, self.shares, strict=True))
        leader = self.tensors[int(self.shares.argmax())].solution
        doubts = (tensor.posterior.doubt(tensor.space, share) for tensor, share in pairs)
        leader = replace(leader, doubt=tuple(block for block in doubts if np.any(block.root)))
        if len(pairs) == 1:
            return leader
        return replace(
            leader,
            blocks=tuple(tensor.posterior.block(tensor.space, share) for tensor, share in pairs),
            shares=tuple(self.shares.tolist()),
            noise_variance=sum(share * tensor.solution.noise_variance for tensor, share in pairs),
            dimension=sum(share * tensor.solution.dimension for tensor, share in pairs),
        )

    def reweighed(self, reader: Reader) -> Job["Stack"]:
        """The same terms and shares, for other weights on the same rows."""
        reader = yield from _gridded(self.tensors, reader)
        sums = yield from reader.statistics([tensor.space for tensor in self.tensors], 1e-3)
        pairs = zip(self.tensors, sums, strict=True)
        return Stack([Tensor.tuned(old.frame, old.prior, old.cells, new, 3) for old, new in pairs], self.shares)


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
    """Give a stack the full budget, on rows that have `changed` or not."""
    tensors, shares = stack.tensors, stack.shares
    terms = _budget(reader, structure, min(reader.effective_count / 2, 1400 if reader.count < 2e5 else 900))
    if reader.count > _MANY_ROWS:  # at this size the gain from stacking is not worth a further pass
        return Stack([(yield from _best_on_many(stack, reader, terms)).trimmed()], np.ones(1))
    refined = []
    for tensor, share in zip(tensors, shares, strict=True):
        if changed or (tensor.saturated and share >= 0.7 * shares.max() and terms > len(tensor.space) + 50):
            budget, rounds = terms, 3 if tensor.saturated or not reader.complete else 2
            if share < _CONTENDING * shares.max():  # a frame that suits the data badly wants the most terms
                budget, rounds = _budget(reader, structure, 0), 1
            tensor = yield from search(tensor.frame, reader, budget, rounds, tensor)
        refined.append(tensor)
    restack = reader.complete and any(new is not old for new, old in zip(refined, tensors, strict=True))
    refined = [tensor.trimmed() for tensor in refined]
    return _stacked(refined, reader, structure) if restack else Stack(refined, shares)


def _best_on_many(stack: Stack, reader: Reader, terms: int) -> Job[Tensor]:
    # Turned axes cannot use local moments, so in a plane they must be clearly better.
    slow = [tensor.space.rotated and len(reader.variables.used) == 2 for tensor in stack.tensors]
    shares = stack.shares / np.where(slow, 4, 1)
    pairs = zip(stack.tensors, shares, strict=True)
    contenders = [tensor for tensor, share in pairs if share > _CONTENDING * shares.max()]
    aligned = [tensor for tensor in contenders if not tensor.space.rotated]
    if not slow[int(shares.argmax())]:
        reader = yield from _gridded(aligned, reader)
    if reader.moments is not None:
        return (yield from _contest(aligned, reader, terms, 3))
    # A pass costs the square of its terms for each row, so frames and terms are tried on a part of the rows.
    leader = yield from _contest(contenders, reader.thinned(), terms, 2)
    terms = min(terms, 4 * round(leader.solution.dimension) + 2 * int(leader.frame.widths.sum()))  # more would be idle
    return (yield from search(leader.frame, reader, terms, 1, leader.trimmed()))


def _contest(tensors: list[Tensor], reader: Reader, terms: int, rounds: int) -> Job[Tensor]:
    rivals = []
    for tensor in tensors:
        rivals.append((yield from search(tensor.frame, reader, terms, rounds, tensor)))
    return _likeliest(rivals)


def _likeliest(tensors: list[Tensor]) -> Tensor:
    return max(tensors, key=lambda tensor: tensor.evidence - tensor.frame.tuned)


def _gridded(tensors: list[Tensor], reader: Reader) -> Job[Reader]:
    """The reader with local moments, where one pass of those is cheaper than a pass of the tensors' terms."""
    columns = reader.variables.used
    flat = len(columns) == 2 and not any(tensor.space.rotated for tensor in tensors)
    if not (flat and reader.count > _MANY_ROWS and reader.count * sum(len(t.space) for t in tensors) > 40 * _MANY_ROWS):
        return reader
    axes = [strand.axis for tensor in tensors for strand in tensor.frame.strands]
    return (yield from reader.gridded(Grid(columns, tuple(_cells(axes, c, reader.variables) for c in columns))))


def _cells(axes: list[Axis], column: int, variables: Variables) -> Cells:
    """Cells along a column on which splines, or the indicators of codes, are polynomials."""
    if column not in variables.smooth:
        return Cells(np.arange(variables.categories.get(column, 1) + 1.0))
    marginal = variables.marginals[column]
    breaks = (axis.basis.breaks(axis.size) for axis in axes if axis.coordinate.columns == (column,))
    knots = np.concatenate([np.empty(0), *breaks])
    return Cells(np.unique(marginal.unscaled(knots) if len(knots) else graded(*marginal.ends, 56)))


def _stacked(tensors: list[Tensor], reader: Reader, structure: Structure) -> Stack:
    """The convex combination of least leave-one-out error, without the fits that add little."""
    if len(tensors) == 1 or reader.serial or reader.factors:  # leaving one row out needs independent rows
        return Stack([_likeliest(tensors)], np.ones(1))
    part = reader.sampled(3000)
    errors = np.array([tensor.solution.left_out(part) for tensor in tensors]) * np.sqrt(part.sample.weights)
    # A little ridge steadies the shares, and each number fitted in a frame's axes costs one more parameter.
    unit = max(np.sum(errors**2, axis=1).min(), 1e-300) / reader.count
    fees = unit * np.diag([3 + tensor.frame.tuned for tensor in tensors])
    shares = convex_shares(errors @ errors.T + fees, 1 if structure.max_terms else len(tensors))
    return Stack([tensor for tensor, share in zip(tensors, shares, strict=True) if share], shares[shares > 0])
