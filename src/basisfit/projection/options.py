"""The settings of the projection estimator."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Literal

from basisfit.bases import Basis
from basisfit.errors import BasisfitError
from basisfit.limits import MAX_TERMS

Trend = Literal["linear", "constant"] | None
Stability = Literal["christoffel", "gram", "gram_squared"]

DEFAULT_BETA = {"christoffel": 3.0, "gram": 1e3, "gram_squared": 1e6}
DEFAULT_THETA = 2.0


@dataclass(frozen=True)
class Projection:
    """`bases`, `dimensions` and `max_dimensions` go by input. Inputs with no basis get one from the data."""

    bases: Mapping[int, Basis] = field(default_factory=dict)
    trend: Trend = "linear"
    stability: Stability = "christoffel"
    beta: float | None = None
    theta: float | None = None
    noise_variance: float | Literal["slope"] | None = None
    dimensions: tuple[int, ...] | None = None
    max_dimensions: tuple[int, ...] | None = None

    def __post_init__(self) -> None:
        if self.trend not in ("linear", "constant", None):
            raise BasisfitError(f"trend must be 'linear', 'constant' or None, not {self.trend!r}")
        if self.stability not in DEFAULT_BETA:
            raise BasisfitError(f"stability must be one of {list(DEFAULT_BETA)}, not {self.stability!r}")
        if self.beta is not None and not (isinstance(self.beta, Real) and self.beta > 0):
            raise BasisfitError(f"beta must be a positive number or None, not {self.beta!r}")
        for name, value in (("theta", self.theta), ("noise_variance", self.noise_variance)):
            known = value is None or (name, value) == ("noise_variance", "slope")
            if not known and not (isinstance(value, Real) and 0 <= float(value) < math.inf):
                raise BasisfitError(f"{name} must be a number that is not negative, or None, not {value!r}")
        if self.dimensions is not None and self.max_dimensions is not None:
            raise BasisfitError("give dimensions, which fixes the model, or max_dimensions, but not both")
        if self.box is not None:
            if not all(isinstance(size, Integral) and size >= 1 for size in self.box):
                raise BasisfitError(f"dimensions must be whole numbers from 1 up, not {self.box}")
            if (size := math.prod(map(int, self.box))) > MAX_TERMS:
                raise BasisfitError(f"the box {self.box} has {size:,} terms, and the limit is {MAX_TERMS:,}: shrink it")
        for basis in self.bases.values():
            if self.gram_power and not basis.orthonormal:
                raise BasisfitError(
                    f"the Gram tests need an orthonormal basis: use stability='christoffel' with {basis!r}"
                )

    @property
    def box(self) -> tuple[int, ...] | None:
        return self.max_dimensions if self.dimensions is None else self.dimensions

    @property
    def gram_power(self) -> int:
        """The power of ‖Ĝ⁻¹‖ in the stability test, or 0 for the Christoffel test."""
        return {"gram": 1, "gram_squared": 2}.get(self.stability, 0)

    @property
    def threshold(self) -> float:
        return DEFAULT_BETA[self.stability] if self.beta is None else self.beta

    @property
    def penalty(self) -> float:
        """1 + θ."""
        return 1 + (DEFAULT_THETA if self.theta is None else self.theta)

    @property
    def literal(self) -> bool:
        """Whether the user has pinned the estimator down, so that every row must count as it is."""
        return self.trend is None or self.box is not None or self.noise_variance not in (None, "slope")
