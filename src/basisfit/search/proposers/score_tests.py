"""Score tests of the products that a candidate lacks, against the sample's residuals."""

import math
from itertools import combinations

import numpy as np

from basisfit.arrays import Floats, Integers
from basisfit.passes.data import Data
from basisfit.search.candidate import Candidate
from basisfit.spaces.index_sets import along_axes

_FURTHER = 200  # functions tested in one round, beyond the simple ones
_PAIRS, _PAIRED_FUNCTIONS = 100, 2000
_MAIN_EFFECTS = 160  # functions, shared between the margins
_TRIPLES = 16  # the most margins for which every linear triple is tested
_SCREENING_WORK = 4e8  # multiplications for finding the likeliest pairs


class ScoreTests:
    def __init__(self, candidate: Candidate, data: Data) -> None:
        assert candidate.products is not None
        self.basis, self.count = candidate.products.basis, data.effective_count
        self.in_use = candidate.products.indices.any(axis=0)
        self.residuals = data.residuals([candidate.mean])
        self.scores = data.scores(self.residuals)

    def simple_indices(self) -> Integers:
        """Those that need no neighbour to be tried: main effects, the likeliest pairs, and triples."""
        basis, count = self.basis, len(self.basis.margins)
        low, mains = (along_axes(np.minimum(basis.highest, top)) for top in (2, max(4, _MAIN_EFFECTS // count)))
        if count < 3 or basis.max_interaction == 1:
            return np.concatenate([mains, np.ones((1, 2), np.int16)]) if count == 2 else mains
        low = low[np.argsort(~low[:, self.in_use].any(axis=1), kind="stable")]
        low = low[np.cumsum(basis.sizes(low)) <= _PAIRED_FUNCTIONS]
        space, owners = basis.space(low)
        rows = self.residuals.thinned(max(2000, int(_SCREENING_WORK / len(space) ** 2)))
        values = space.design(rows.x)
        squares = values**2
        strengths = (values * (rows.weights * rows.y) @ values.T) ** 2 / (squares * rows.weights @ squares.T + 1e-9)
        margin_of = low.argmax(axis=1)[owners]
        strengths[margin_of[:, None] >= margin_of] = -1
        best = np.argsort(-strengths, axis=None)[: min(_PAIRS, np.count_nonzero(strengths >= 0))]
        first, second = np.unravel_index(best, strengths.shape)
        triples = np.array([*combinations(range(count), 3)] if count <= _TRIPLES else np.empty((0, 3), int))
        unit = np.eye(count, dtype=np.int16)
        return np.concatenate(
            [mains, low[owners[first]] + low[owners[second]], unit[triples].sum(axis=1, dtype=np.int16)]
        )

    def merits(self, indices: Integers, priorities: Floats) -> Floats:
        """Each index's squared score over all the rows where it is beyond chance, and otherwise zero.

        Those of infinite priority are always tested.
        """
        rows, merits = self.residuals, np.zeros(len(indices))
        order = np.argsort(-priorities.round(9), kind="stable")
        tried = order[np.cumsum(self.basis.sizes(indices[order]) * np.isfinite(priorities[order])) <= _FURTHER]
        if not len(tried):
            return merits
        space, owners = self.basis.space(indices[tried])
        cross, variances, roots = np.zeros(len(space)), np.zeros((len(space), 2)), np.sqrt(rows.weights)
        standard = self.scores / roots
        # The model's variance of a score, and the sandwich: by the larger, no single row can call for a function.
        spreads = np.column_stack([np.full(len(rows), self.scores @ rows.y / len(rows)), standard**2])
        for run, design in space.designs(rows.x, roots):
            cross += design @ standard[run]
            variances += np.square(design, out=design) @ spreads[run]
        sizes, statistics = (
            np.bincount(owners),
            np.bincount(owners, cross**2 / (variances.max(axis=1) + 1e-9 * spreads[0, 0] + 1e-300)),
        )
        chance = math.log(len(tried) + 4 * len(self.basis.margins) ** 2)
        called = statistics > sizes - 1 + 2 * np.sqrt((sizes - 1) * chance) + 2 * chance  # Laurent and Massart's bound
        merits[tried] = called * statistics / sizes * self.count / len(rows)
        return merits
