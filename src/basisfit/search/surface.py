"""The default fit for several inputs: a search in each of a few frames, stacked by leave-one-out error."""

from dataclasses import dataclass, field, replace

import numpy as np

from basisfit.arrays import Floats
from basisfit.limits import MAX_TERMS
from basisfit.model.solution import Solution
from basisfit.passes.jobs import Job, finish
from basisfit.passes.reader import Reader
from basisfit.search.frames import Structure, Style, aligned_frame, rotated_frame
from basisfit.search.many_rows import MANY_ROWS, best_on_many, gridded
from basisfit.search.stacking import convex_shares
from basisfit.search.tensor import Tensor
from basisfit.search.tensor_search import search

_FIRST_BUDGET = 450


@dataclass(frozen=True)
class Stack:
    tensors: list[Tensor]
    shares: Floats
    tried: list[Tensor] = field(default_factory=list)  # with those that got no share

    def solution(self) -> Solution:
        pairs = list(zip(self.tensors, self.shares, strict=True))
        blocks = tuple(tensor.posterior.block(tensor.space, share) for tensor, share in pairs)
        return replace(
            self.tensors[int(self.shares.argmax())].solution,
            blocks=blocks,
            doubt=tuple(block.doubt(t.posterior.doubt(share)) for block, (t, share) in zip(blocks, pairs, strict=True)),
            shares=tuple(self.shares.tolist()),
            noise_variance=sum(share * tensor.solution.noise_variance for tensor, share in pairs),
            dimension=sum(share * tensor.solution.dimension for tensor, share in pairs),
        )

    def reweighed(self, reader: Reader) -> Job["Stack"]:
        """The same terms and shares, for other weights on the same rows."""
        reader = yield from gridded(self.tensors, reader)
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
    return replace(_stacked(tensors, reader, structure), tried=tensors)


def refine(stack: Stack, reader: Reader, structure: Structure, changed: bool) -> Job[Stack]:
    """Give a stack the full budget, on rows that have `changed` or not."""
    tensors, shares = stack.tensors, stack.shares
    terms = _budget(reader, structure, min(reader.effective_count / 2, 1400 if reader.count < 2e5 else 900))
    if reader.count > MANY_ROWS:  # at this size the gain from stacking is not worth a further pass
        return Stack([(yield from best_on_many(stack.tried, reader, terms)).trimmed()], np.ones(1))
    refined = []
    for tensor, share in zip(tensors, shares, strict=True):
        if changed or (tensor.saturated and share >= 0.7 * shares.max() and terms > len(tensor.space) + 50):
            budget, rounds = terms, 3 if tensor.saturated or not reader.complete else 2
            if share < 0.4 * shares.max():  # a frame that suits the data badly wants the most terms
                budget, rounds = _budget(reader, structure, 0), 1
            tensor = yield from search(tensor.frame, reader, budget, rounds, tensor)
        refined.append(tensor)
    restack = reader.complete and any(new is not old for new, old in zip(refined, tensors, strict=True))
    refined = [tensor.trimmed() for tensor in refined]
    return _stacked(refined, reader, structure) if restack else Stack(refined, shares)


def _stacked(tensors: list[Tensor], reader: Reader, structure: Structure) -> Stack:
    """The convex combination of least leave-one-out error, without the fits that add little."""
    if len(tensors) == 1 or reader.serial or reader.factors:  # leaving one row out needs independent rows
        return Stack([max(tensors, key=lambda tensor: tensor.score)], np.ones(1))
    part = reader.sampled(3000)
    errors = np.array([tensor.solution.left_out(part) for tensor in tensors]) * np.sqrt(part.sample.weights)
    # A little ridge steadies the shares, and each number fitted in a frame's axes costs one more parameter.
    unit = max(np.sum(errors**2, axis=1).min(), 1e-300) / reader.count
    fees = unit * np.diag([3 + tensor.frame.tuned for tensor in tensors])
    shares = convex_shares(errors @ errors.T + fees, 1 if structure.max_terms else len(tensors))
    return Stack([tensor for tensor, share in zip(tensors, shares, strict=True) if share], shares[shares > 0])
