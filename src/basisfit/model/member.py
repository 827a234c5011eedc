"""One of the fits that a model averages."""

from dataclasses import dataclass

import numpy as np

from basisfit.arrays import Floats, Integers
from basisfit.posterior.prior import Unpenalised
from basisfit.spaces.block import Block


@dataclass(frozen=True)
class Member:
    """`block` is the whole fit times its share, with the error variance times that share too."""

    block: Block
    share: float = 1.0
    # The prior's name and the number of functions for each term, after any constant. None at all is least squares.
    priors: tuple[tuple[str, int], ...] = ()
    determined: Floats | None = None  # each function's part of the effective dimension, if it is known

    def __post_init__(self) -> None:
        size, counts = len(self.block.space), [count for _, count in self.priors]
        if counts and (min(counts) < 1 or sum(counts) not in (size, size - 1)):
            raise ValueError("a member's terms do not match its space")
        if self.determined is not None and self.determined.shape != (size,):
            raise ValueError("a member needs an effective dimension for each function, or none")

    @property
    def unpenalised(self) -> Integers:
        """The places of the functions that a formula gave."""
        free = [name == Unpenalised.name for name, count in self.priors for _ in range(count)]
        return np.flatnonzero(free) + len(self.block.space) - len(free)
