"""What a prior is to the solvers, and the two simplest."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np

from basisfit.arrays import Floats


@dataclass(frozen=True)
class Normal:
    """Coefficients = mean + root · z, with independent z of variance σ² exp(offsets + features · parameters)."""

    offsets: Floats
    features: Floats  # (z, parameters)
    parameters: Floats = field(default_factory=lambda: np.empty(0))  # their present values
    hyperprior: Floats = field(default_factory=lambda: np.empty((2, 0)))  # their means and standard deviations
    integrated: Floats | float = 0.0  # 1 for each z whose parameters are integrated out rather than maximised
    bounded: Floats | float = 0.0  # 1 for each z among those whose variances together have a ceiling
    root: Floats | None = None  # None is the identity
    mean: Floats | None = None
    scarcity: float = 0.0  # groups of parameters for each row, which says how well they could explain noise

    @classmethod
    def fixed(cls, log_variances: Floats) -> "Normal":
        return cls(log_variances, np.empty((len(log_variances), 0)))

    @property
    def log_variances(self) -> Floats:
        return self.offsets + self.features @ self.parameters

    @property
    def size(self) -> int:
        """The number of coefficients."""
        return len(self.offsets if self.root is None else self.root)


class Prior(ABC):
    """A distribution of a term's coefficients, with a few parameters that the evidence sets."""

    name: ClassVar[str]

    @abstractmethod
    def normal(self, freedom: float) -> Normal:
        """The prior at its present parameters, for rows with these degrees of freedom."""

    def tuned(self, parameters: Floats) -> Self:
        """The prior at other values of the parameters of `normal`."""
        return self


@dataclass(frozen=True)
class Unpenalised(Prior):
    """So wide that the coefficients are those of least squares."""

    name = "unpenalised"

    size: int

    def normal(self, freedom: float) -> Normal:
        return Normal.fixed(np.full(self.size, np.inf))


@dataclass(frozen=True, eq=False)
class Ridge(Prior):
    """A covariance of root · rootᵀ, or the identity, times one scale."""

    name = "ridge"

    size: int
    root: Floats | None = None
    log_scale: float = 0.0

    def normal(self, freedom: float) -> Normal:
        count, vague = self.size if self.root is None else self.root.shape[1], np.array([[0.0], [10.0]])
        return Normal(np.zeros(count), np.ones((count, 1)), np.array([self.log_scale]), vague, root=self.root)

    def tuned(self, parameters: Floats) -> Self:
        return replace(self, log_scale=float(parameters[0]))
