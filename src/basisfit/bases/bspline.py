"""B-splines: spaces that are not built from an orthonormal basis."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

import numpy as np

from basisfit.arrays import Floats, Integers, packed
from basisfit.bases.base import Basis, IntervalBasis, register_basis
from basisfit.bases.cells import Cells, polynomials
from basisfit.errors import BasisfitError
from basisfit.limits import MAX_TERMS

MAX_DEGREE = 9


@register_basis
@dataclass(frozen=True, eq=False)
class Spline(Basis):
    """The len(knots) + degree − 1 B-splines on increasing knots. The end pieces extend outward."""

    name = "spline"
    orthonormal = False
    nested = False

    knots: Floats
    degree: int = 3

    def __post_init__(self) -> None:
        usable = self.knots.ndim == 1 and 2 <= len(self.knots) <= MAX_TERMS and 0 <= self.degree <= MAX_DEGREE
        if not usable or not (self.knots[1:] > self.knots[:-1]).all():
            raise BasisfitError(f"a spline needs increasing knots and a degree from 0 to {MAX_DEGREE}")

    @property
    def size(self) -> int:
        return len(self.knots) + self.degree - 1

    @cached_property
    def cells(self) -> Cells:
        return Cells(self.knots)

    @cached_property
    def _pieces(self) -> Floats:
        """[cell, j, k]: the coefficient of localᵏ in function cell + j, by the Cox–de Boor recursion."""
        degree, count = self.degree, len(self.knots) - 1
        padded = self.knots[np.clip(np.arange(-degree, count + degree + 1), 0, count)]
        half = np.diff(self.knots)[:, None] / 2
        pieces = np.zeros((count, 1, degree + 1))
        pieces[:, 0, 0] = 1
        for level in range(1, degree + 1):
            first = np.arange(count)[:, None] + np.arange(level) + degree - level + 1
            low, width = padded[first], padded[first + level] - padded[first]
            rising = pieces * ((self.knots[:-1, None] - low + half) / width)[..., None]
            rising[..., 1:] += pieces[..., :-1] * (half / width)[..., None]
            higher = np.zeros((count, level + 1, degree + 1))
            higher[:, :-1] = pieces - rising
            higher[:, 1:] += rising
            pieces = higher
        return pieces

    def _differentiated(self, order: int) -> Floats:
        pieces = self._pieces
        for _ in range(order):
            slopes = np.roll(pieces * np.arange(self.degree + 1), -1, axis=2)
            pieces = slopes * (2 / np.diff(self.knots))[:, None, None]
        return pieces

    def local(self, t: Floats, order: int = 0) -> tuple[Integers, Floats]:
        """The first function that is non-zero at each t, and the (degree + 1, len(t)) values from it on."""
        cell, position = self.cells.locate(t)
        return cell, polynomials(cell, position, packed(self._differentiated(order).transpose(1, 0, 2)))

    def evaluate(self, t: Floats, size: int, order: int) -> Floats:
        first, local = self.local(t, order)
        values = np.zeros((self.size, len(t)))
        values[first + np.arange(self.degree + 1)[:, None], np.arange(len(t))] = local
        return values

    def combination(self, coefficients: Floats, order: int) -> Callable[[Floats], Floats]:
        windows = coefficients.T[np.arange(len(self.cells))[:, None] + np.arange(self.degree + 1)]
        pieces = windows.transpose(0, 2, 1) @ self._differentiated(order)
        return partial(self._at, packed(pieces.transpose(1, 0, 2)))

    def quadratic_form(self, matrix: Floats) -> Callable[[Floats], Floats]:
        """The map from t to φ(t)ᵀ matrix φ(t), as (1, len(t)). It is a polynomial in each cell."""
        near = np.arange(len(self.cells))[:, None] + np.arange(self.degree + 1)
        products = self._pieces.transpose(0, 2, 1) @ matrix[near[:, :, None], near[:, None]] @ self._pieces
        pieces = np.zeros((1, len(self.cells), 2 * self.degree + 1))
        for power in range(self.degree + 1):
            pieces[0, :, power : power + self.degree + 1] += products[:, power]
        return partial(self._at, pieces)

    def _at(self, pieces: Floats, t: Floats) -> Floats:
        return polynomials(*self.cells.locate(t), pieces)

    def extent(self, size: int) -> tuple[float, float]:
        return float(self.knots[0]), float(self.knots[-1])

    def breaks(self, size: int) -> Floats:
        return self.knots


@register_basis
@dataclass(frozen=True)
class BSpline(IntervalBasis):
    """B-splines on equally spaced knots over [low, high]. Sizes up to `degree` use a lower degree."""

    name = "bspline"
    window = (0.0, 1.0)
    orthonormal = False
    nested = False

    degree: int = 3

    def __post_init__(self) -> None:
        super().__post_init__()
        _even_spline(1 + MAX_DEGREE + max(self.degree, 0), self.degree)  # checks the degree

    def evaluate(self, t: Floats, size: int, order: int) -> Floats:
        return _even_spline(size, self.degree).evaluate(t, size, order)

    def combination(self, coefficients: Floats, order: int) -> Callable[[Floats], Floats]:
        return _even_spline(coefficients.shape[1], self.degree).combination(coefficients, order)

    def breaks(self, size: int) -> Floats:
        return _even_spline(size, self.degree).knots


@lru_cache(maxsize=128)
def _even_spline(size: int, degree: int) -> Spline:
    degree = min(degree, size - 1)
    return Spline(np.linspace(0, 1, min(size - degree, MAX_TERMS) + 1), degree)
