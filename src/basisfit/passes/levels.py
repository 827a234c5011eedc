"""One shrunken effect per level of a category, kept out of the dense Gram matrix.

With Z the indicators, effects of variance σ²/ratio make the rows' precision W − WZ(ZᵀWZ + ratio)⁻¹ZᵀW.
That needs only sparse sums per level, so it scales to any number of levels.
"""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np

from basisfit import kernels
from basisfit.arrays import Floats, Integers
from basisfit.errors import BasisfitError
from basisfit.passes.sums import Rows, Sums, accumulate
from basisfit.spaces.space import Space


@dataclass(frozen=True)
class Factor:
    """A column of codes below `levels`. A `group` shares noise, and its effects are not predicted."""

    column: int
    levels: int
    ratio: float = 1.0
    group: bool = False


@dataclass(frozen=True)
class LevelSums:
    """The plain statistics, beside ZᵀWZ (sparse) and ZᵀW[Φ y 1]."""

    plain: Sums
    overlap: Any
    totals: Floats

    def __add__(self, other: "LevelSums") -> "LevelSums":
        return LevelSums(self.plain + other.plain, self.overlap + other.overlap, self.totals + other.totals)

    @classmethod
    def of(cls, space: Space, rows: Rows, factors: tuple[Factor, ...], known: int = 0) -> "LevelSums":
        starts = np.cumsum([0, *(factor.levels for factor in factors)])
        codes = rows.x[[factor.column for factor in factors]]
        if not (codes.min(initial=0) >= 0 and (codes < np.diff(starts)[:, None]).all()):
            raise BasisfitError("the rows changed between two passes, as a label is new: fit from data that stay fixed")
        levels = np.ascontiguousarray(codes.T, np.intp) + starts[:-1]
        totals = np.zeros((starts[-1], len(space) + 2))

        def add(run: slice, first: Integers, values: Floats, scale: Floats) -> None:
            kernels.add_by_level(levels[run], first, values, scale, totals)

        plain = accumulate(space, rows, known, add)
        last = np.full(len(rows), len(space), np.int32)
        add(slice(None), last, np.array([rows.weights * rows.y, rows.weights]), np.ones(len(rows)))
        return cls(plain, _overlap(levels, rows.weights, totals[:, -1]), totals)

    def solve(self, factors: tuple[Factor, ...], totals: Floats) -> Floats:
        """(ZᵀWZ + ratio)⁻¹ totals, by conjugate gradients on all columns at once. One factor takes one step."""
        ratios = np.repeat([factor.ratio for factor in factors], [factor.levels for factor in factors])[:, None]
        diagonal = self.totals[:, -1:] + ratios
        solution, residual = np.zeros_like(totals), totals.copy()
        direction = residual / diagonal
        energy = start = np.einsum("ij,ij->j", residual, direction)
        for _ in range(1000):
            if (energy <= 1e-22 * start).all():
                break
            image = self.overlap @ direction + ratios * direction
            step = energy / (np.einsum("ij,ij->j", direction, image) + 1e-300)
            solution += step * direction
            residual -= step * image
            energy, before = np.einsum("ij,ij->j", residual, residual / diagonal), energy
            direction = residual / diagonal + energy / (before + 1e-300) * direction
        return solution

    def absorbed(self, factors: tuple[Factor, ...]) -> Sums:
        """The statistics with the level effects integrated out."""
        plain, sums = self.plain, self.totals[: factors[0].levels].sum(axis=0)
        whole = np.block([[plain.gram, plain.cross[:, None]], [plain.cross, plain.squares]])
        whole = np.block([[whole, sums[:-1, None]], [sums]]) - self.totals.T @ self.solve(factors, self.totals)
        if not any(factor.group for factor in factors):
            # The effects are predicted too, so the overall level is as sure as a plain mean.
            whole += np.outer(sums, sums) / sums[-1] - np.outer(whole[-1], whole[-1]) / whole[-1, -1]
        whole = (whole + whole.T) / 2
        return Sums(plain.count, whole[:-2, :-2], whole[:-2, -2], max(float(whole[-2, -2]), 0.0))

    def effects(self, factors: tuple[Factor, ...]) -> list[tuple[Floats, Floats]]:
        """The effects of each factor on y, and the weight of rows at each level."""
        cuts = np.cumsum([factor.levels for factor in factors])[:-1]
        effects = self.solve(factors, self.totals[:, -2:-1])[:, 0]
        return list(zip(np.split(effects, cuts), np.split(self.totals[:, -1], cuts), strict=True))

    def tuned(self, factors: tuple[Factor, ...]) -> tuple[Factor, ...]:
        """The factors with the ratios of highest likelihood, where y holds the residuals of a fit."""
        for _ in range(30):
            effects = self.effects(factors)
            used = [float(np.sum(mass / (mass + f.ratio))) for f, (_, mass) in zip(factors, effects, strict=True)]
            energies = [float(values @ values) for values, _ in effects]
            explained = np.concatenate([values for values, _ in effects]) @ self.totals[:, -2]
            noise = max(self.plain.squares - float(explained), 1e-12 * self.plain.squares) / max(
                self.plain.count - 1, 1
            )
            before, factors = (
                factors,
                tuple(
                    # The fit's constant has already taken about one level's worth.
                    replace(
                        f,
                        ratio=float(
                            np.clip(noise * count * max(1 - 1.5 / f.levels, 0.3) / (energy + 1e-300), 1e-6, 1e9)
                        ),
                    )
                    for f, count, energy in zip(factors, used, energies, strict=True)
                ),
            )
            if all(abs(new.ratio / old.ratio - 1) < 1e-3 for new, old in zip(factors, before, strict=True)):
                break
        return factors


def _overlap(levels: Integers, weights: Floats, masses: Floats) -> Any:
    """ZᵀWZ, from each row's level of each factor."""
    from scipy import sparse

    overlap = sparse.diags_array(masses, format="csr")
    for first, second in combinations(levels.T, 2):
        shared = sparse.csr_array((weights, (first, second)), shape=overlap.shape)
        overlap = overlap + shared + shared.T
    return overlap
