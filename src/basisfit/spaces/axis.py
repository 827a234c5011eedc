"""Functions along one coordinate."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from basisfit.arrays import Floats, packed
from basisfit.bases import Basis, Spline
from basisfit.errors import BasisfitError
from basisfit.limits import MAX_LEVELS, MAX_TERMS
from basisfit.spaces.coordinate import Coordinate, chain_rule


@dataclass(frozen=True, eq=False)
class Axis:
    """The first `size` functions of a basis along a coordinate, or the rows of `mixing` times them."""

    coordinate: Coordinate
    basis: Basis
    size: int
    mixing: Floats | None = None

    def __post_init__(self) -> None:
        if not 0 < self.size <= (MAX_LEVELS if self.basis.name == "indicators" else MAX_TERMS + 1):
            raise BasisfitError(f"an axis of {self.size} functions is outside the limit of {MAX_TERMS:,}")
        if (self.mixing is not None and self.mixing.shape[1:] != (self.size,)) or (
            isinstance(self.basis, Spline) and self.basis.size != self.size
        ):
            raise BasisfitError("an axis does not match the size of its basis")
        if self.mixing is not None:  # one memory layout, so that a loaded model rounds as the fitted one did
            object.__setattr__(self, "mixing", packed(self.mixing))

    def __len__(self) -> int:
        return self.size if self.mixing is None else len(self.mixing)

    @property
    def period(self) -> float | None:
        """In the units of its column, if its functions repeat."""
        if self.basis.periodic:
            start, stop = self.basis.window
            return (stop - start) * self.basis.placement[1] / self.coordinate.weights[0]
        return None if self.coordinate.clock is None else self.coordinate.clock.period

    def first(self, count: int) -> "Axis":
        """The axis cut to its first functions, where that saves work."""
        if count == len(self):
            return self
        if self.mixing is not None:
            mixing = self.mixing[:count]
            if self.basis.nested:
                mixing = mixing[:, : np.flatnonzero(mixing.any(axis=0)).max(initial=0) + 1]
            return replace(self, mixing=mixing, size=mixing.shape[1])
        return replace(self, size=count) if self.basis.nested else self

    def combined(self, coefficients: Floats) -> "Axis":
        """The axis whose functions are these (r, len(self)) combinations of the present ones."""
        return replace(self, mixing=coefficients if self.mixing is None else coefficients @ self.mixing)

    @cached_property
    def _combinations(self) -> dict[int, Callable[[Floats], Floats]]:
        return {}

    def along(self, z: Floats, order: int = 0) -> Floats:
        """The functions, or a derivative in z, at projected inputs z: (len(self), len(z))."""
        jet = self.coordinate.jet(z, order)
        t, scale = self.basis.standard(jet[0]), self.basis.placement[1]

        def derivative(k: int) -> Floats:
            if self.mixing is None:
                return self.basis.evaluate(t, self.size, k)
            if k not in self._combinations:
                self._combinations[k] = self.basis.combination(self.mixing, k)
            return self._combinations[k](t)

        if order == 0:
            return derivative(0)
        return chain_rule([t, *(derivative(k) / scale**k for k in range(1, order + 1))], jet, order)

    def __call__(self, x: Floats, order: int = 0) -> Floats:
        return self.along(self.coordinate.project(x), order)
