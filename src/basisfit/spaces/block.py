"""A function in a space, with its uncertainty."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from basisfit.arrays import Floats, packed
from basisfit.errors import BasisfitError
from basisfit.spaces.axis import Axis
from basisfit.spaces.space import Space
from basisfit.spaces.tensor import CONSTANT

_WIDE = 1.3  # columns for each row


@dataclass(frozen=True, eq=False)
class Block:
    """Coefficients in a space. Their errors are independent of those of other blocks.

    The error has covariance root·rootᵀ. The indicators of one axis, perhaps times one function, may have
    independent `deviations` instead.
    """

    space: Space
    coefficients: Floats
    root: Floats | None = None
    deviations: Floats | None = None

    def __post_init__(self) -> None:
        size = (len(self.space),)
        rooted = self.root is None or (self.root.ndim == 2 and self.root.shape[:1] == size)
        independent = self.deviations is None or (self.deviations.shape == size and len(self.space.axes) in (1, 2))
        if self.coefficients.shape != size or not rooted or not independent:
            raise BasisfitError("a block needs one coefficient for each function of its space")

    @classmethod
    def constant(cls, value: float, error: float = 0.0) -> "Block":
        return cls(CONSTANT, np.array([value]), np.array([[error]], np.float32))

    @classmethod
    def with_errors(cls, space: Space, coefficients: Floats, root: Floats) -> "Block":
        """With the root made compact: single precision is ample for an error bar, and a wide root is made square."""
        if root.shape[1] > _WIDE * len(root):
            root = np.asarray(np.linalg.qr(root[::-1].T, mode="r"))[::-1, ::-1].T  # upper triangular
        return cls(space, coefficients, root.astype(np.float32))

    def times(self, factor: float) -> "Block":
        """A multiple of the function alone."""
        return Block(self.space, factor * self.coefficients)

    def weighed(self, share: float) -> "Block":
        """As part of an average: the function and its error variance, each times the share."""
        return Block(self.space, share * self.coefficients, None if self.root is None else self.root * share**0.5)

    @property
    def parts(self) -> list["Block"]:
        """The function alone, as blocks whose spaces are of one kind each."""
        return [Block(space, self.coefficients[own]) for own, space in self.space.parts]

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
    def _spline_variance(self) -> Callable[[Floats], Floats] | None:
        if self.space.spline is None or self.root is None:
            return None
        return self.space.spline.quadratic_form(packed(self.root) @ self.root.T)

    @cached_property
    def _error_functions(self) -> Floats:
        """The combinations of the functions whose squares add up to the variance."""
        assert self.root is not None
        return packed(self.root.T[self.root.any(axis=0)])

    def variance(self, x: Floats, column: int = 0, order: int = 0) -> Floats:
        """The variance of the function's error, or of its derivative's."""
        if self.deviations is not None:  # only one indicator is 1 at a time
            return Block(self.space, packed(self.deviations))(x, column, order) ** 2
        if self.root is None:
            return np.zeros(x.shape[1])
        if not order and self._spline_variance is not None:
            return np.asarray(np.maximum(self._spline_variance(self.space.axes[0].coordinate(x))[0], 0))
        return self._variance_of(x, lambda run: self.space.combine(x[:, run], self._error_functions, column, order))

    def mixed_variance(self, x: Floats, column: int, factors: Sequence[Floats]) -> Floats:
        """That of the error in a sum of the function and its derivatives, each times its factor at each row."""
        if self.root is None:
            return factors[0] ** 2 * self.variance(x)

        def errors(run: slice) -> Floats:
            each = (self.space.combine(x[:, run], self._error_functions, column, k) for k in range(len(factors)))
            return np.asarray(sum(own * factor[run] for own, factor in zip(each, factors, strict=True)))

        return self._variance_of(x, errors)

    def difference_variance(self, first: Floats, second: Floats, first_factor: Floats, second_factor: Floats) -> Floats:
        """That of the error in the function at the first rows less that at the second, each times its factor."""
        if self.deviations is not None:  # the errors of different levels are independent
            errors, level = Block(self.space, packed(self.deviations)), self.space.axes[0].coordinate.columns[0]
            one, other = first_factor * errors(first), second_factor * errors(second)
            return np.where(first[level] == second[level], (one - other) ** 2, one**2 + other**2)
        if self.root is None:
            return np.zeros(first.shape[1])

        def difference(run: slice) -> Floats:
            one, other = (self.space.combine(x[:, run], self._error_functions) for x in (first, second))
            return one * first_factor[run] - other * second_factor[run]

        return self._variance_of(first, difference)

    def _variance_of(self, x: Floats, errors_at: Callable[[slice], Floats]) -> Floats:
        variance, step = np.zeros(x.shape[1]), max(512, 1_000_000 // (len(self.space) + 1))
        for start in range(0, x.shape[1], step):
            errors = errors_at(run := slice(start, start + step))
            variance[run] = np.einsum("ij,ij->j", errors, errors)
        return variance

    def coefficient_errors(self, generator: np.random.Generator, count: int) -> Floats:
        """(count, functions) draws."""
        if self.deviations is not None:
            return generator.standard_normal((count, len(self.space))) * self.deviations
        root = np.zeros((len(self.space), 0)) if self.root is None else self.root
        return generator.standard_normal((count, root.shape[1])) @ root.T


def total(blocks: Iterable[Block], x: Floats, column: int = 0, order: int = 0) -> Floats:
    """The sum of the blocks' functions."""
    values = np.zeros(x.shape[1])
    for block in blocks:
        values += block(x, column, order)
    return values


def total_variance(blocks: Iterable[Block], x: Floats, column: int = 0, order: int = 0) -> Floats:
    return sum((block.variance(x, column, order) for block in blocks), np.zeros(x.shape[1]))
