"""What every space offers. Inputs x are (columns, rows) throughout, and a design is (functions, rows)."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from basisfit.arrays import Flags, Floats, Integers
from basisfit.bases import Spline
from basisfit.spaces.axis import Axis

RUN_ROWS = 1024  # of a design that is made at once


class Space(ABC):
    """A finite list of functions of the inputs."""

    axes: tuple[Axis, ...]  # through which they depend on the inputs

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def design(self, x: Floats) -> Floats:
        """The whole design, for a bounded number of rows."""

    @abstractmethod
    def combine(self, x: Floats, coefficients: Floats, column: int = 0, order: int = 0) -> Floats:
        """(r, functions) coefficients times the design, or its derivative in one column: (r, rows)."""

    @abstractmethod
    def involves(self, columns: int) -> Flags:
        """(functions, columns): whether each function depends on each column."""

    @abstractmethod
    def subspace(self, chosen: Integers | Flags) -> "Space":
        """Some of the functions."""

    def designs(self, x: Floats, scale: Floats | None = None) -> Iterator[tuple[slice, Floats]]:
        """The design in runs of rows, each row times `scale`."""
        for start in range(0, x.shape[1], RUN_ROWS):
            run = slice(start, start + RUN_ROWS)
            design = self.design(x[:, run])
            yield run, design if scale is None else np.multiply(design, scale[run], out=design)

    def places_of(self, other: "Space") -> Integers:
        """Where each function of the other space is in this one, or -1. Only the same objects are known to match."""
        return np.arange(len(other)) if other is self else np.full(len(other), -1)

    def folded(self, coefficients: Floats) -> "tuple[list[Axis], Space, Floats]":
        """The same function as one function on each axis alone, plus the remaining space and coefficients."""
        return [], self, coefficients

    @property
    def parts(self) -> "list[tuple[slice, Space]]":
        """The spaces of one kind each that make it up, with their places."""
        return [(slice(0, len(self)), self)]

    @property
    def separable(self) -> bool:
        """Whether each function is a product of functions of single columns."""
        return False

    @property
    def spline(self) -> Spline | None:
        """The basis, if the space is all the B-splines of one axis. Few of those overlap, which saves work."""
        return None
