"""Smooth, monotone maps from the inputs to the argument of a basis."""

from dataclasses import dataclass

import numpy as np

from basisfit.arrays import Floats
from basisfit.errors import BasisfitError
from basisfit.spaces.clock import Clock

MAX_ORDER = 3


@dataclass(frozen=True)
class Bend:
    """The identity on [low, high], which bends smoothly beyond, on the scales `below` and `above`.

    It levels off (tanh) within those margins or, if not `bounded`, grows like a logarithm (asinh).
    """

    low: float
    high: float
    below: float
    above: float
    bounded: bool = True

    def __post_init__(self) -> None:
        if not (self.low <= self.high and self.below > 0 and self.above > 0):
            raise BasisfitError("a bend needs low <= high and positive margins")

    @property
    def reach(self) -> tuple[float, float]:
        return self.low - self.below, self.high + self.above

    def jet(self, z: Floats, order: int = 0) -> list[Floats]:
        """The map at z, then its derivatives up to `order`."""
        jet = _identity(z, order)
        outside = ((z < self.low) | (z > self.high)).nonzero()[0]
        if not len(outside):
            return jet
        end = np.clip(z[outside], self.low, self.high)
        margin = np.where(z[outside] > end, self.above, self.below)
        v = (z[outside] - end) / margin
        if self.bounded:
            bent = np.tanh(v)
            slope = 1 - bent**2
            shape = (bent, slope, -2 * bent * slope, slope * (6 * bent**2 - 2))
        else:
            slope = 1 / np.hypot(1, v)
            shape = (np.arcsinh(v), slope, -v * slope**3, slope**3 * (2 - 3 * slope**2))
        jet[0] = z.copy()
        for k, values in enumerate(jet):
            values[outside] = shape[k] * margin ** (1 - k) if k else end + margin * shape[0]
        return jet


def _identity(z: Floats, order: int) -> list[Floats]:
    return [z, *(np.full(len(z), float(k == 0)) for k in range(order))]


@dataclass(frozen=True)
class Coordinate:
    """z = Σ weights · (x[columns] − centres), passed through each of the `bends` in turn.

    With `excess`, the coordinate is what the bends cut off: zero over the data, and linear far from them.
    A `clock` reads the first column before all that.
    """

    columns: tuple[int, ...]
    centres: tuple[float, ...] = (0.0,)
    weights: tuple[float, ...] = (1.0,)
    bends: tuple[Bend, ...] = ()
    excess: bool = False
    clock: Clock | None = None

    def __post_init__(self) -> None:
        if not 0 < len(self.columns) == len(self.centres) == len(self.weights) or min(self.columns) < 0:
            raise BasisfitError("a coordinate needs one centre and one weight for each of its columns")

    def project(self, x: Floats) -> Floats:
        """z, for inputs x of shape (inputs, rows)."""
        z: Floats = (x[self.columns[0]] if self.clock is None else self.clock(x[self.columns[0]])) - self.centres[0]
        z *= self.weights[0]
        for column, centre, weight in zip(self.columns[1:], self.centres[1:], self.weights[1:], strict=True):
            z += (x[column] - centre) * weight
        return z

    def jet(self, z: Floats, order: int = 0) -> list[Floats]:
        """The coordinate at z, then its derivatives in z up to `order`."""
        jet = _identity(z, order)
        for bend in self.bends:
            outer = bend.jet(jet[0], order)
            jet = [outer[0], *(chain_rule(outer, jet, k) for k in range(1, order + 1))]
        if self.excess:
            return [whole - kept for whole, kept in zip(_identity(z, order), jet, strict=True)]
        return jet

    def __call__(self, x: Floats) -> Floats:
        return self.jet(self.project(x))[0]


def chain_rule(outer: list[Floats], inner: list[Floats], order: int) -> Floats:
    """Derivative 1, 2 or 3 of f(g), from the derivatives of f at g and those of g."""
    if order == 1:
        return outer[1] * inner[1]
    if order == 2:
        return outer[2] * inner[1] ** 2 + outer[1] * inner[2]
    return outer[3] * inner[1] ** 3 + 3 * outer[2] * inner[1] * inner[2] + outer[1] * inner[3]
