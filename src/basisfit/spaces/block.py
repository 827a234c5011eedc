"""A function in a space, with its uncertainty."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from basisfit.arrays import Floats, packed
from basisfit.errors import BasisfitError
from basisfit.spaces.space import Axis, Space


@dataclass(frozen=True, eq=False)
class Block:
    """Coefficients in a space. Their errors are independent of those of other blocks.

    `root` is None for no error; a matrix, with covariance root·rootᵀ; or, for indicators, a
    vector of independent standard errors.
    """

    space: Space
    coefficients: Floats
    root: Floats | None = None

    def __post_init__(self) -> None:
        size = (len(self.space),)
        if self.coefficients.shape != size or (
            self.root is not None and (self.root.shape[:1] != size or self.root.ndim > 2)
        ):
            raise BasisfitError("a block needs one coefficient for each term of its space")

    @classmethod
    def constant(cls, value: float, error: float = 0.0) -> "Block":
        return cls(Space((), np.zeros((1, 0), int)), np.array([value]), np.array([[error]], np.float32))

    def doubt(self, root: Floats) -> "Block":
        """The zero function in the same space, with this error."""
        return Block(self.space, np.zeros(len(self.space)), root.astype(np.float32))

    def widened(self, root: Floats) -> "Block":
        """With a further, independent error."""
        assert self.root is not None
        return replace(self, root=triangular_root(np.hstack([self.root, root], dtype=float))) if root.any() else self

    @cached_property
    def folded(self) -> tuple[list[Axis], Space, Floats]:
        return self.space.folded(self.coefficients)

    def __call__(self, x: Floats, column: int = 0, order: int = 0) -> Floats:
        """The function, or its derivative in one column."""
        if order:
            return np.asarray(self.space.combine(x, self.coefficients[None], column, order)[0])
        sums, rest, coefficients = self.folded
        if rest.axes:
            values: Floats = rest.combine(x, coefficients[None])[0]
        else:
            values = np.full(x.shape[1], coefficients.sum())
        for axis in sums:
            values += axis(x)[0]
        return values

    @cached_property
    def _errors(self) -> tuple[Space, Floats]:
        """A space, and the combinations of its terms whose squares add up to the variance."""
        assert self.root is not None
        if self.root.ndim == 1:  # only one indicator is 1 at a time
            return Space.of(self.space.axes[0].combined(self.root[None].astype(float))), np.ones((1, 1))
        return self.space, packed(self.root.T[self.root.any(axis=0)])

    @cached_property
    def _spline_variance(self) -> Callable[[Floats], Floats] | None:
        if self.space.spline is None or self.root is None or self.root.ndim == 1:
            return None
        return self.space.spline.quadratic_form(packed(self.root) @ self.root.T)

    def variance(self, x: Floats, column: int = 0, order: int = 0) -> Floats:
        """The variance of the function's error, or of its derivative's."""
        variance = np.zeros(x.shape[1])
        if self.root is None:
            return variance
        if not order and self._spline_variance is not None:
            return np.asarray(np.maximum(self._spline_variance(self.space.axes[0].coordinate(x))[0], 0))
        space, mixing = self._errors
        step = max(512, 1_000_000 // (len(space) + 1))
        for start in range(0, x.shape[1], step):
            errors = space.combine(x[:, start : start + step], mixing, column, order)
            variance[start : start + step] = np.einsum("ij,ij->j", errors, errors)
        return variance

    def error_draws(self, x: Floats, generator: np.random.Generator, count: int, column: int, order: int) -> Floats:
        """(count, rows) draws of the function's error, or of its derivative's."""
        if self.root is None or (order and self.root.ndim == 1):
            return np.zeros((count, x.shape[1]))
        if self.root.ndim == 1:
            return self.space.axes[0].combined(generator.standard_normal((count, len(self.root))) * self.root)(x)
        space, mixing = self._errors
        return space.combine(x, generator.standard_normal((count, len(mixing))) @ mixing, column, order)


def total(blocks: Iterable[Block], x: Floats, column: int = 0, order: int = 0) -> Floats:
    """The sum of the blocks' functions."""
    values = np.zeros(x.shape[1])
    for block in blocks:
        values += block(x, column, order)
    return values


def total_variance(blocks: Iterable[Block], x: Floats, column: int = 0, order: int = 0) -> Floats:
    return sum((block.variance(x, column, order) for block in blocks), np.zeros(x.shape[1]))


def triangular_root(root: Floats) -> Floats:
    """A lower triangular matrix with the same product root·rootᵀ. Single precision is ample for an error bar."""
    lower = np.zeros((len(root), len(root)), np.float32)
    upper = np.asarray(np.linalg.qr(root.T, mode="r"))
    lower[:, : len(upper)] = upper.T
    return lower
