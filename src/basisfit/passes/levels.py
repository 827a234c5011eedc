"""One shrunken effect per level of a category, kept out of the dense Gram matrix.

With Z the indicators, effects of variance σ²/ratio make the rows' precision W − WZ(ZᵀWZ + ratio)⁻¹ZᵀW.
That needs only sparse sums per level, so it scales to any number of levels.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np

from basisfit import kernels
from basisfit.arrays import Floats, Integers
from basisfit.errors import BasisfitError
from basisfit.passes.sums import Rows, Sums, accumulate
from basisfit.spaces.axis import Axis
from basisfit.spaces.space import Space

_TOLERANCE, _MOST_ITERATIONS = 1e-20, 1000  # on the squared residual
_IN_CACHE = 400_000  # numbers
_TUNING_STEPS, _SETTLED, _IDLE = 30, 2e-3, 100.0
_RATIOS = (1e-6, 1e9)


@dataclass(frozen=True)
class Factor:
    """A column of codes below `levels`. `ratio` is the noise variance over that of its effects.

    A `group` shares noise, and its effects are not predicted. With one function `along` an input, each level's effect
    multiplies that function: a random slope, or one component of a random curve.
    """

    column: int
    levels: int
    ratio: float = 1.0
    group: bool = False
    along: Axis | None = None

    def __post_init__(self) -> None:
        if self.along is not None and len(self.along) != 1:
            raise ValueError("the effects of a factor multiply one function")

    def multipliers(self, x: Floats) -> Floats:
        return np.ones(x.shape[1]) if self.along is None else np.asarray(self.along(x)[0])


def shared_variance(factors: Sequence[Factor], x: Floats) -> Floats:
    """That of the effects of a new group at each row, in noise variances."""
    return sum((one.multipliers(x) ** 2 / one.ratio for one in factors if one.group), np.zeros(x.shape[1]))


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

        sloped = any(factor.along for factor in factors)
        multipliers = [factor.multipliers(rows.x) if sloped else np.ones(1) for factor in factors]

        def add(run: slice, first: Integers, values: Floats, scale: Floats) -> None:
            if not sloped:
                return kernels.add_by_level(levels[run], first, values, scale, totals)
            for place, own in enumerate(multipliers):
                kernels.add_by_level(levels[run, place : place + 1].copy(), first, values, scale * own[run], totals)

        plain = accumulate(space, rows, known, add)
        last = np.full(len(rows), len(space), np.int32)
        add(slice(None), last, np.array([rows.weights * rows.y, rows.weights]), np.ones(len(rows)))
        return cls(plain, _overlap(levels, rows.weights, multipliers, len(totals)), totals)

    @classmethod
    def whitened(
        cls, plain: Sums, values: Floats, codes: Floats, factors: tuple[Factor, ...], multipliers: Floats
    ) -> "LevelSums":
        """From `values` of [Φ y 1] and the multipliers of factors of one column, which hold the weights already."""
        from scipy import sparse

        starts = np.cumsum([0, *(factor.levels for factor in factors)])
        places = (codes.astype(np.intp) + starts[:-1, None]).ravel(), np.tile(np.arange(len(codes)), len(factors))
        design = sparse.csr_array((multipliers.ravel(), places), shape=(starts[-1], len(codes)))
        return cls(plain, design @ design.T, design @ values.T)

    def solve(self, factors: tuple[Factor, ...], totals: Floats) -> Floats:
        """(ZᵀWZ + ratio)⁻¹ totals, a few columns at a time. One factor takes one step."""
        ratios = np.repeat([factor.ratio for factor in factors], [factor.levels for factor in factors])[:, None]
        diagonal, solution = self.overlap.diagonal()[:, None] + ratios, np.empty(totals.shape)
        if len(factors) == 1:
            return np.asarray(totals / diagonal)
        if len({factor.column for factor in factors}) == 1:  # a small block for each level, which stays sparse
            from scipy import sparse
            from scipy.sparse.linalg import splu

            return np.asarray(
                splu(sparse.csc_array(self.overlap) + sparse.diags_array(ratios[:, 0], format="csc")).solve(totals)
            )
        step = max(_IN_CACHE // len(totals), 8)
        for start in range(0, totals.shape[1], step):
            columns = slice(start, start + step)
            solution[:, columns] = _conjugate_gradients(self.overlap, ratios, diagonal, totals[:, columns])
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
        return list(zip(np.split(effects, cuts), np.split(self.overlap.diagonal(), cuts), strict=True))

    def tuned(self, factors: tuple[Factor, ...]) -> tuple[Factor, ...]:
        """The factors with the ratios of highest likelihood, where y holds the residuals of a fit."""
        for _ in range(_TUNING_STEPS):
            effects, before = self.effects(factors), factors
            noise = self.noise_variance(effects)
            factors = tuple(_retuned(factor, *own, noise) for factor, own in zip(factors, effects, strict=True))
            # A ratio far above the rows at any level leaves no effect, wherever it ends.
            moving = (abs(new.ratio / old.ratio - 1) > _SETTLED for new, old in zip(factors, before, strict=True))
            if not any(
                moved and f.ratio < _IDLE * mass.max()
                for moved, f, (_, mass) in zip(moving, factors, effects, strict=True)
            ):
                break
        return factors

    def noise_variance(self, effects: list[tuple[Floats, Floats]]) -> float:
        if self.plain.noise is not None:
            return self.plain.noise
        explained = float(np.concatenate([values for values, _ in effects]) @ self.totals[:, -2])
        return max(self.plain.squares - explained, 1e-12 * self.plain.squares) / self.plain.freedom


def _retuned(factor: Factor, effects: Floats, mass: Floats, noise: float) -> Factor:
    """MacKay's update. The fit's constant has already taken about one level's worth."""
    dimension = float(np.sum(mass / (mass + factor.ratio))) * max(1 - 1.5 / factor.levels, 0.3)
    spread = max(float(effects @ effects), noise * dimension / _RATIOS[1], 1e-300)
    return replace(factor, ratio=max(noise * dimension / spread, _RATIOS[0]))


def _conjugate_gradients(overlap: Any, ratios: Floats, diagonal: Floats, totals: Floats) -> Floats:
    solution, residual = np.zeros(totals.shape), np.array(totals, order="C")
    direction = residual / diagonal
    energy = start = np.einsum("ij,ij->j", residual, direction)
    for _ in range(_MOST_ITERATIONS):
        if (energy <= _TOLERANCE * start).all():
            break
        image = overlap @ direction
        image += ratios * direction
        step = energy / (np.einsum("ij,ij->j", direction, image) + 1e-300)
        solution += step * direction
        residual -= np.multiply(image, step, out=image)
        scaled = np.divide(residual, diagonal, out=image)
        energy, before = np.einsum("ij,ij->j", residual, scaled), energy
        direction *= energy / (before + 1e-300)
        direction += scaled
    return solution


def _overlap(levels: Integers, weights: Floats, multipliers: Sequence[Floats], size: int) -> Any:
    """ZᵀWZ, from each row's level of each factor. It is dense where the factors are many and small."""
    from scipy import sparse

    each = list(zip(np.ascontiguousarray(levels.T), multipliers, strict=True))
    masses = sum((np.bincount(own, weights * values**2, size) for own, values in each), np.zeros(size))
    pairs = list(combinations(each, 2))
    if 2 * len(pairs) * len(weights) > size**2 and len(pairs) > 10:
        overlap = np.diag(masses)
        for (first, one), (second, other) in pairs:
            np.add.at(overlap, (first, second), weights * (one * other))
        for row in range(size):  # a transposed copy would double the memory
            overlap[row + 1 :, row] = overlap[row, row + 1 :]
        return overlap
    whole = sparse.diags_array(masses, format="csr")
    for (first, one), (second, other) in pairs:
        shared = sparse.csr_array((weights * (one * other), (first, second)), shape=whole.shape)
        whole = whole + shared + shared.T
    return whole
