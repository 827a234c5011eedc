"""The sums that a fit on a space needs from the rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from basisfit import kernels
from basisfit.arrays import Flags, Floats, Integers, packed
from basisfit.spaces.space import Space

ROUNDING = 1e-13  # the share of a Gram matrix summed from rows that cannot be trusted

# Is shown a run of rows, each one's first term, the values from that term on, and the factors that make those WΦ.
Visit = Callable[[slice, Integers, Floats, Floats], None]


@dataclass(frozen=True)
class Rows:
    """Encoded inputs (columns, n), one standardised output, and weights whose mean is about 1.

    With an `exposure`, y is the output for each unit of it.
    """

    x: Floats
    y: Floats
    weights: Floats
    exposure: Floats | None = None

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, chosen: slice | Integers | Flags) -> "Rows":
        exposure = None if self.exposure is None else self.exposure[chosen]
        return Rows(np.ascontiguousarray(self.x[:, chosen]), self.y[chosen], self.weights[chosen], exposure)

    def __add__(self, other: "Rows") -> "Rows":
        exposure = None if self.exposure is None else np.append(self.exposure, other.units)
        x = np.hstack([self.x, other.x])
        return Rows(x, np.append(self.y, other.y), np.append(self.weights, other.weights), exposure)

    @property
    def units(self) -> Floats | float:
        """The exposure, which is 1 where none was given."""
        return 1.0 if self.exposure is None else self.exposure

    @property
    def mostly_constant(self) -> bool:
        """Whether most rows share one y, as with rare events."""
        return bool(np.mean(self.y == np.median(self.y)) > 0.8)

    def thinned(self, count: int) -> "Rows":
        """At most `count` rows, evenly spread over the present order."""
        return self if len(self) <= count else self[np.linspace(0, len(self) - 1, count).round().astype(int)]

    @cached_property
    def _roughnesses(self) -> dict[int, Floats]:
        return {}

    def roughness(self, column: int) -> Floats:
        """Each row's distance from the line between its neighbours, scaled to the noise of a row of weight 1."""
        if column in self._roughnesses:
            return self._roughnesses[column]
        order = np.random.default_rng(0).permutation(len(self))  # a sample is sorted by y, which ties in x must not be
        order = order[np.argsort(self.x[column, order], kind="stable")]
        x, y, variances = self.x[column, order], self.y[order], 1 / self.weights[order]
        span = x[2:] - x[:-2]
        after = np.divide(x[1:-1] - x[:-2], span, out=np.full(len(span), 0.5), where=span > 0)
        distances = y[1:-1] - (1 - after) * y[:-2] - after * y[2:]
        distances /= np.sqrt(variances[1:-1] + (1 - after) ** 2 * variances[:-2] + after**2 * variances[2:])
        found = self._roughnesses[column] = np.empty(len(self))
        found[order] = np.pad(distances, 1, "edge")
        return found


@dataclass(frozen=True)
class Sums:
    """ΦᵀWΦ, ΦᵀWy and yᵀWy over `count` rows. `noise` is the variance of a row of weight 1, where it is known."""

    count: float
    gram: Floats
    cross: Floats
    squares: float
    noise: float | None = None

    def __post_init__(self) -> None:
        if self.cross.ndim != 1 or self.gram.shape != self.cross.shape * 2:
            raise ValueError("the sums do not match each other in size")

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(
            self.count + other.count,
            self.gram + other.gram,
            self.cross + other.cross,
            self.squares + other.squares,
        )

    @property
    def freedom(self) -> float:
        """What the rows have left once the constant is fitted."""
        return max(self.count - 1, 1)

    def minus(self, coefficients: Floats) -> "Sums":
        """The sums of y less the function that has these coefficients."""
        cross = self.cross - self.gram @ coefficients
        return replace(self, cross=cross, squares=max(self.squares - float(coefficients @ (self.cross + cross)), 0.0))

    def discounted(self, copies: float) -> "Sums":
        """The sums of a table in which every `copies` rows carry the information of one."""
        if copies == 1:
            return self
        return Sums(self.count / copies, self.gram / copies, self.cross / copies, self.squares / copies)

    def padded(self, variance: float) -> "Sums":
        """The sums as if each row had this much further noise."""
        return replace(self, squares=self.squares + variance * self.count) if variance else self

    def mixed(self, matrix: Floats) -> "Sums":
        """The sums of the functions that the rows of `matrix` combine."""
        return replace(self, gram=matrix @ self.gram @ matrix.T, cross=matrix @ self.cross)

    def of_functions(self, chosen: Integers) -> "Sums":
        return replace(self, gram=self.gram[chosen][:, chosen], cross=self.cross[chosen])


def orthonormalised(gram: Floats, rounding: float = ROUNDING) -> Floats:
    """Rows that combine the terms into orthonormal ones, in order. A term that adds nothing has a zero row."""
    inverse = np.zeros(gram.shape)
    kernels.orthonormalise(packed(gram), rounding, inverse)
    return inverse


def accumulate(space: Space, rows: Rows, known: int = 0, visit: Visit | None = None) -> Sums:
    """Straight from the rows, a run at a time. The Gram matrix of the first `known` terms may be left at zero."""
    weighted = rows.weights * rows.y
    if (sums := spline_sums(space, rows.x, rows.weights, weighted, visit)) is not None:
        return Sums(len(rows), *sums, float(weighted @ rows.y))
    roots = np.sqrt(rows.weights)
    scaled = roots * rows.y
    gram, cross = np.zeros((len(space), len(space))), np.zeros(len(space))
    for run, design in space.designs(rows.x, roots):
        fresh = design[known:]
        gram[known:, known:] += fresh @ fresh.T
        gram[known:, :known] += fresh @ design[:known].T
        cross += design @ scaled[run]
        if visit is not None:
            visit(run, np.zeros(design.shape[1], np.int32), design, roots[run])
    gram[:known, known:] = gram[known:, :known].T
    return Sums(len(rows), gram, cross, float(scaled @ scaled))


def spline_sums(
    space: Space, x: Floats, weights: Floats, weighted: Floats, visit: Visit | None = None
) -> tuple[Floats, Floats] | None:
    """The banded Gram matrix and the cross sums, if the space is all the B-splines of one axis."""
    if (spline := space.spline) is None:
        return None
    axis, size = space.axes[0], spline.size
    first, values = spline.local(axis.coordinate(x))
    if visit is not None:
        visit(slice(None), first, values, packed(weights))
    cells = np.arange(len(spline.cells))
    gram, cross = np.zeros((size, size)), np.zeros(size)
    for j, row in enumerate(values):
        cross[cells + j] += np.bincount(first, row * weighted, len(cells))
        for k in range(j + 1):
            gram[cells + j, cells + k] += np.bincount(first, row * weights * values[k], len(cells))
    return gram + np.tril(gram, -1).T, cross
