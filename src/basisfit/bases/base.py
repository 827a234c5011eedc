"""The interface that every basis implements."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from basisfit.arrays import Floats, packed
from basisfit.bases.quadrature import gauss_rule, graded
from basisfit.errors import BasisfitError


class Basis(ABC):
    """Functions φ₀, φ₁, ... of a standard coordinate t = (x − loc) / scale.

    The reference measure ν is Lebesgue measure in t, so nothing depends on the units of x.
    To add a family, subclass `IntervalBasis` or `ScaledBasis` and write `evaluate`.
    """

    name: ClassVar[str]
    window: ClassVar[tuple[float, float]] = (-math.inf, math.inf)  # the domain, in t
    orthonormal: ClassVar[bool] = True
    nested: ClassVar[bool] = True  # whether a smaller size gives the first functions of a larger one
    periodic: ClassVar[bool] = False

    @abstractmethod
    def evaluate(self, t: Floats, size: int, order: int) -> Floats:
        """Derivative `order` (0 for the values) of the first `size` functions, as (size, len(t))."""

    @property
    def placement(self) -> tuple[float, float]:
        """(loc, scale)."""
        return 0.0, 1.0

    def placements(self, x: Floats) -> Sequence[Self]:
        """Ways to fill in what was left as None, for sorted data x. The first is the default."""
        return [self]

    def extent(self, size: int) -> tuple[float, float]:
        """A finite interval of t outside which the functions are negligible or undefined."""
        return self.window

    def breaks(self, size: int) -> Floats:
        """The values of t where the functions are not smooth."""
        return np.empty(0)

    def sup_norms(self, size: int) -> Floats:
        """L(m) = sup Σ_{k<m} φₖ² for m = 1 ... size."""
        grid = graded(*self.extent(size), 32 * size + 32)
        best = np.cumsum(self.evaluate(grid, size, 0) ** 2, axis=0).argmax(axis=1)
        low, high = grid[np.maximum(best - 1, 0)], grid[np.minimum(best + 1, len(grid) - 1)]
        sizes = np.arange(size)
        for _ in range(12):
            t = np.linspace(low, high, 7)
            sums = np.array([np.triu(self.evaluate(row, size, 0) ** 2).sum(axis=0) for row in t])
            peak = sums.argmax(axis=0)
            low, high = t[np.maximum(peak - 1, 0), sizes], t[np.minimum(peak + 1, 6), sizes]
        return packed(sums.max(axis=0))

    def combination(self, coefficients: Floats, order: int) -> Callable[[Floats], Floats]:
        """Linear combinations of the functions: (r, size) coefficients give a map from t to (r, len(t)) values."""
        return partial(self._combine, coefficients, order)

    def _combine(self, coefficients: Floats, order: int, t: Floats) -> Floats:
        return coefficients @ self.evaluate(t, coefficients.shape[1], order)

    def standard(self, x: ArrayLike) -> Floats:
        """The standard coordinate of x."""
        loc, scale = self.placement
        t = packed(x) - loc
        if scale != 1:
            t /= scale
        return t

    def values(self, x: ArrayLike, size: int) -> Floats:
        """The first `size` functions at x, as (len(x), size)."""
        return self.derivatives(x, size, 0)

    def derivatives(self, x: ArrayLike, size: int, order: int = 1) -> Floats:
        """Their derivatives with respect to x, as (len(x), size)."""
        return self.evaluate(self.standard(x), size, order).T / self.placement[1] ** order

    def integrals(self, lower: float, upper: float, size: int) -> Floats:
        """Their integrals over x from lower to upper, which may be infinite if the functions decay."""
        start, stop = self.extent(size)
        bounds = self.standard([lower, upper])
        if np.isinf(self.window).any():
            bounds = np.clip(bounds, start, stop)
        low, high = np.sort(bounds)
        panels = graded(low, high, math.ceil((size + 8) * max(1, (high - low) / (stop - start))))
        t, weights = gauss_rule(np.union1d(panels, np.clip(self.breaks(size), low, high)))
        return packed(self.evaluate(t, size, 0) @ weights * self.placement[1] * np.sign(upper - lower))

    def _unplaced(self) -> BasisfitError:
        return BasisfitError(f"{self!r} has no position yet: give both numbers, or pass it to an estimator")


@dataclass(frozen=True)
class IntervalBasis(Basis):
    """A basis on [low, high], which is mapped onto `window`. None is chosen from the data."""

    low: float | None = None
    high: float | None = None

    def __post_init__(self) -> None:
        ends = [end for end in (self.low, self.high) if end is not None]
        if not all(map(math.isfinite, ends)) or (len(ends) == 2 and ends[0] >= ends[1]):
            raise BasisfitError(f"{self!r} needs finite ends with low < high")

    @property
    def placement(self) -> tuple[float, float]:
        if self.low is None or self.high is None:
            raise self._unplaced()
        start, stop = self.window
        scale = (self.high - self.low) / (stop - start)
        return self.low - start * scale, scale

    def placements(self, x: Floats) -> Sequence[Self]:
        padding = max(abs(float(x[0])), 1.0) if x[0] == x[-1] else 0.0
        low = float(x[0]) - padding if self.low is None else self.low
        return [replace(self, low=low, high=float(x[-1]) + padding if self.high is None else self.high)]


@dataclass(frozen=True)
class ScaledBasis(Basis):
    """A basis on an unbounded domain, shifted by `loc` and stretched by `scale`. None is chosen from the data."""

    loc: float | None = None
    scale: float | None = None

    def __post_init__(self) -> None:
        if not math.isfinite(self.loc or 0) or not (self.scale is None or 0 < self.scale < math.inf):
            raise BasisfitError(f"{self!r} needs a finite loc and a finite, positive scale")

    @property
    def placement(self) -> tuple[float, float]:
        if self.loc is None or self.scale is None:
            raise self._unplaced()
        return self.loc, self.scale

    def placements(self, x: Floats) -> Sequence[Self]:
        loc = self.loc
        if loc is None:
            loc = float(x[0] if math.isfinite(self.window[0]) else np.median(x))
        if self.scale is not None:
            return [replace(self, loc=loc)]
        distances = np.abs(x - loc)
        spread = float(np.quantile(distances, 0.9) or distances.max() or 1.0)
        return [replace(self, loc=loc, scale=spread / width) for width in (3.2, 1.2, 1.7, 2.3, 4.5, 6.5)]


REGISTERED: dict[str, type[Basis]] = {}
Family = TypeVar("Family", bound=type[Basis])


def register_basis(family: Family) -> Family:
    """Class decorator that lets model files refer to a basis by its `name` and dataclass fields."""
    known = REGISTERED.get(family.name, family)
    if (known.__module__, known.__qualname__) != (family.__module__, family.__qualname__):
        raise BasisfitError(f"the basis name {family.name!r} is taken: give {family.__name__} another")
    REGISTERED[family.name] = family
    return family
