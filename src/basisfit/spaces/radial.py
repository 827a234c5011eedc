"""Radial functions: one bump around each of some centres, in a space of features of the inputs."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from basisfit import kernels
from basisfit.arrays import Flags, Floats, Integers, packed
from basisfit.errors import BasisfitError
from basisfit.spaces.axis import Axis
from basisfit.spaces.coordinate import chain_rule
from basisfit.spaces.space import RUN_ROWS, Space
from basisfit.spaces.tensor import TensorSpace

# Of the distance ρ: Matérn's (1 + ρ) exp(−ρ), which has two derivatives, or exp(−ρ²).
Profile = Literal["matern", "gaussian"]

_IN_CACHE = 60_000  # distances at a time
_NEAREST = 1e-6  # the distance at which the derivatives that are singular at a centre are held


def bumps(centres: Floats, points: Floats, profile: Profile) -> Floats:
    """(centres, points) values of the profile, for (centres, r) and (r, points) positions."""
    values = centres @ points
    kernels.radial(
        np.einsum("ij,ij->i", centres, centres), np.einsum("ij,ij->j", points, points), profile == "matern", values
    )
    return values


def squared_distances(centres: Floats, points: Floats) -> Floats:
    squares = np.einsum("ij,ij->i", centres, centres)[:, None] + np.einsum("ij,ij->j", points, points)
    return np.asarray(np.maximum(squares - 2 * centres @ points, 0))


def profile_slope(squares: Floats, profile: Profile, order: int = 1) -> Floats:
    """Derivative 1, 2 or 3 of the profile in the squared distance."""
    if profile == "gaussian":
        return np.asarray((-1) ** order * np.exp(-squares))
    distances = np.sqrt(squares)
    decay, near = np.exp(-distances), np.maximum(distances, _NEAREST)
    return -decay / 2 if order == 1 else decay / (4 * near) if order == 2 else -decay * (1 + near) / (8 * near**3)


@dataclass(frozen=True, eq=False)
class RadialSpace(Space):
    """Function k is the profile of the distance from features(x) to `centres[k]`."""

    features: TensorSpace
    centres: Floats  # (functions, features)
    profile: Profile

    def __post_init__(self) -> None:
        if self.centres.ndim != 2 or self.centres.shape[1] != len(self.features):
            raise BasisfitError("radial functions need centres that match their features")

    @property
    def axes(self) -> tuple[Axis, ...]:  # type: ignore[override]
        return self.features.axes

    def __len__(self) -> int:
        return len(self.centres)

    @cached_property
    def _centres(self) -> Floats:
        return packed(self.centres)

    def points(self, x: Floats, column: int = 0, order: int = 0) -> Floats:
        """The rows' positions among the centres, (r, rows), or their derivative in one column."""
        return self.features.combine(x, np.eye(len(self.features)), column, order) if order else self.features.design(x)

    def design(self, x: Floats) -> Floats:
        return bumps(self._centres, self.points(x), self.profile)

    def combine(self, x: Floats, coefficients: Floats, column: int = 0, order: int = 0) -> Floats:
        values = np.empty((len(coefficients), x.shape[1]))
        step = RUN_ROWS if len(coefficients) > 8 else max(_IN_CACHE // (len(self) + 1), 32)
        for first in range(0, x.shape[1], 16 * RUN_ROWS):
            rows = slice(first, first + 16 * RUN_ROWS)
            jet = [self.points(x[:, rows], column, k) for k in range(order + 1)]
            for start in range(0, jet[0].shape[1], step):
                run = slice(start, start + step)
                values[:, rows][:, run] = coefficients @ self._derivative([points[:, run] for points in jet])
        return values

    def _derivative(self, jet: list[Floats]) -> Floats:
        """The functions' derivative of the highest order that the positions come with."""
        order, centres = len(jet) - 1, self._centres
        if not order:
            return bumps(centres, jet[0], self.profile)
        # Leibniz's rule for the squared distance.
        inner = [squared_distances(centres, jet[0])]
        inner += [2 * (np.sum(jet[0] * jet[k], axis=0) - centres @ jet[k]) for k in range(1, order + 1)]
        for k in range(2, order + 1):
            inner[k] += (2 if k == 2 else 6) * np.sum(jet[1] * jet[k - 1], axis=0)
        outer = [inner[0], *(profile_slope(inner[0], self.profile, k) for k in range(1, order + 1))]
        return chain_rule(outer, inner, order)

    def involves(self, columns: int) -> Flags:
        return np.tile(self.features.involves(columns).any(axis=0), (len(self), 1))

    def subspace(self, chosen: Integers | Flags) -> "RadialSpace":
        return replace(self, centres=self.centres[chosen])
