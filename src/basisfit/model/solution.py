"""What an estimator returns for one standardised output."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from basisfit.arrays import Floats
from basisfit.model.member import Member
from basisfit.passes.data import Data
from basisfit.passes.sums import Rows
from basisfit.spaces.block import Block
from basisfit.spaces.space import Space

# What stopped the fit from resolving more detail.
Limit = Literal["noise", "stability", "terms", "precision", "fixed"]

MOST_LEVERAGE = 0.95  # beyond it, a row's residual says nothing about its error when left out


@dataclass(frozen=True)
class Solution:
    members: tuple[Member, ...]
    inverse_precisions: tuple[Block, ...]  # of each member's whole fit: its variance gives leverages
    noise_variance: float  # of a row of weight 1
    dimension: float  # effective
    limit: Limit = "noise"
    errors: tuple[Block, ...] = ()  # zero functions, with further errors

    @property
    def blocks(self) -> list[Block]:
        return [member.block for member in self.members]

    def leverages(self, rows: Rows) -> Floats:
        """Each row's weight in its own fitted value."""
        pairs = zip(self.members, self.inverse_precisions, strict=True)
        variance = sum(member.share * inverse.variance(rows.x) for member, inverse in pairs)
        return np.minimum(variance * rows.weights, MOST_LEVERAGE)

    def left_out(self, data: Data) -> Floats:
        """The sample's residuals as if each row had been left out, with the smoothing held fixed."""
        return data.residuals(self.blocks).y / (1 - self.leverages(data.sample))


def affordable_rows(spaces: Sequence[Space]) -> int:
    """How many rows to take leverages of, since each costs the square of the functions."""
    return max(3000, int(1e8 / max(map(len, spaces)) ** 2))
