"""What an estimator returns for one standardised output."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from basisfit.arrays import Floats
from basisfit.passes.reader import Reader
from basisfit.passes.statistics import Rows
from basisfit.spaces.block import Block, total_variance

# What stopped the fit from resolving more detail.
Limit = Literal["noise", "stability", "terms", "precision", "fixed"]


@dataclass(frozen=True)
class Solution:
    blocks: tuple[Block, ...]
    noise_variance: float  # of a row of weight 1
    dimension: float  # effective
    limit: Limit = "noise"
    evidence: float = 0.0  # log restricted likelihood, up to a constant that depends on the rows alone
    shares: tuple[float, ...] = (1.0,)  # each block is a whole fit times its share
    doubt: tuple[Block, ...] = ()  # zero functions whose errors widen intervals, but are no part of the leverage

    @property
    def affordable_rows(self) -> int:
        """How many rows to take leverages of, since each costs the square of the terms."""
        return max(2000, int(1e8 / len(self.blocks[0].space) ** 2))

    def leverages(self, rows: Rows) -> Floats:
        """Each row's weight in its own fitted value."""
        share = total_variance(self.blocks, rows.x) * rows.weights / max(self.noise_variance, 1e-300)
        return np.minimum(share, 0.95)

    def left_out(self, reader: Reader) -> Floats:
        """The sample's residuals as if each row had been left out, with the smoothing held fixed."""
        return reader.residuals(self.blocks).y / (1 - self.leverages(reader.sample))
