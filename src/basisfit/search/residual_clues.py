"""What the sample's residuals say about the cells that a tensor lacks."""

import math
from itertools import combinations

import numpy as np

from basisfit.arrays import Floats, Integers
from basisfit.passes.reader import Reader
from basisfit.search.tensor import Tensor
from basisfit.spaces.index_sets import along_axes

_FURTHER = 200  # terms tried against the residuals in one round, beyond the seeds
_PAIRS = 100


class Clues:
    def __init__(self, tensor: Tensor, reader: Reader) -> None:
        self.frame, self.count = tensor.frame, reader.effective_count
        self.residuals = reader.residuals([tensor.mean])
        self.scores = reader.scores(self.residuals)

    def seeds(self) -> Integers:
        """Simple cells that need no neighbour to be tried: main effects, the likeliest pairs, and triples."""
        frame, count = self.frame, len(self.frame.strands)
        unit = np.eye(count, dtype=np.int16)
        low, mains = (along_axes(np.minimum(frame.highest, top)) for top in (2, max(4, 160 // count)))
        if count < 3 or frame.max_interaction == 1:
            return np.concatenate([mains, np.ones((1, 2), np.int16)]) if count == 2 else mains
        space, owners = frame.space(low)
        rows = self.residuals.thinned(max(2000, int(4e8 / len(space) ** 2)))
        values = space.design(rows.x)[1:]
        squares = values**2
        strengths = (values * (rows.weights * rows.y) @ values.T) ** 2 / (squares * rows.weights @ squares.T + 1e-9)
        axis_of = low.argmax(axis=1)[owners]
        strengths[axis_of[:, None] >= axis_of] = -1
        best = np.argsort(-strengths, axis=None)[: min(_PAIRS, np.count_nonzero(strengths >= 0))]
        first, second = np.unravel_index(best, strengths.shape)
        triples = unit[np.array([*combinations(range(count), 3)] if count <= 16 else np.empty((0, 3), int))].sum(axis=1)
        return np.concatenate([mains, low[owners[first]] + low[owners[second]], triples.astype(np.int16)])

    def merits(self, cells: Integers, priorities: Floats) -> Floats:
        """Each cell's squared score over all the rows where it is beyond chance, and otherwise zero.

        Cells of infinite priority are always tried.
        """
        rows, merits = self.residuals, np.zeros(len(cells))
        order = np.argsort(-priorities.round(9), kind="stable")
        tried = order[np.cumsum(self.frame.sizes(cells[order]) * np.isfinite(priorities[order])) <= _FURTHER]
        if not len(tried):
            return merits
        space, owners = self.frame.space(cells[tried])
        cross, squares, roots = np.zeros(len(space)), np.zeros(len(space)), np.sqrt(rows.weights)
        for run, design in space.designs(rows.x, roots):
            cross += design @ (self.scores[run] / roots[run])
            squares += np.einsum("ij,ij->i", design, design)
        noise = float(self.scores @ rows.y) / len(rows) + 1e-300
        sizes, statistics = (
            np.bincount(owners),
            np.bincount(owners, (cross**2 / (squares + 1e-9) / noise)[1:]),
        )
        chance = math.log(len(tried) + 4 * len(self.frame.strands) ** 2)
        called = statistics > sizes - 1 + 2 * np.sqrt((sizes - 1) * chance) + 2 * chance
        merits[tried] = called * statistics / sizes * self.count / len(rows)
        return merits
