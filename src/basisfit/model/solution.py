"""What an estimator returns for one standardised output."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from basisfit.arrays import Floats
from basisfit.likelihoods.additive import Shape
from basisfit.model.member import Member
from basisfit.passes.data import Data
from basisfit.passes.serial import Serial
from basisfit.passes.sums import Rows, Sums
from basisfit.posterior.prior import Prior
from basisfit.spaces.block import Block
from basisfit.spaces.space import Space

# What stopped the fit from resolving more detail.
Limit = Literal["noise", "stability", "terms", "precision", "fixed", "rows"]

KNOWN_FREEDOM = 1e9  # the degrees of freedom of a noise variance that is not estimated
MOST_LEVERAGE = 0.95  # beyond it, a row's residual says nothing about its error when left out
_NOTABLE_LEVERAGE = 0.02  # on average
_LEVERAGE_ROWS, _LEVERAGE_WORK = 3000, 1e8


@dataclass(frozen=True)
class Solution:
    members: tuple[Member, ...]
    inverse_precisions: tuple[Block, ...]  # of each member's whole fit: its variance gives leverages
    noise_variance: float  # of a row of weight 1
    dimension: float  # effective
    limit: Limit = "noise"
    errors: tuple[Block, ...] = ()  # zero functions, with further errors
    chosen: float = 0.0  # degrees of freedom that went into choosing its functions, which no leverage shows
    refit: Callable[[Sums], Floats] | None = None  # the leader's coefficients, where they are not linear in its sums
    priors: tuple[Prior, ...] = ()  # of the leader's terms, as they were tuned
    corrections: tuple[Block, ...] = ()  # that give the sum a shape
    held_out: Floats | None = None  # what `left_out` gives, for a fit that passes through its rows

    @property
    def blocks(self) -> list[Block]:
        return [*(member.block for member in self.members), *self.corrections]

    def leverages(self, rows: Rows) -> Floats:
        """Each row's weight in its own fitted value."""
        pairs = zip(self.members, self.inverse_precisions, strict=True)
        variance = sum(member.share * inverse.variance(rows.x) for member, inverse in pairs)
        return np.minimum(variance * rows.weights, MOST_LEVERAGE)

    def left_out(self, data: Data) -> Floats:
        """The sample's residuals as if each row had been left out, with the smoothing held fixed."""
        if self.held_out is not None:
            return self.held_out
        return data.residuals(self.blocks).y / (1 - self.leverages(data.sample))

    def optimism(self, data: Data) -> float:
        """The factor by which the choice of its functions makes their squares too small."""
        return float((1 - min(self.chosen / data.effective_count, MOST_LEVERAGE)) ** -2)


@dataclass(frozen=True)
class Estimate:
    """A solution with what was learnt about the noise. The data's weights allow for `shape`."""

    solution: Solution
    data: Data
    shape: Shape | None = None
    serial: Serial | None = None


def standard_residuals(data: Data, solution: Solution) -> Rows:
    """The sample's residuals, scaled so that each has the variance of a row of weight 1."""
    rows = data.residuals(solution.blocks)
    free: Floats = np.ones(1)
    if data.serial is not None:  # correlated residuals come in runs, which would pass for uneven noise
        return replace(
            rows[data.serial.order(rows.x)],
            y=data.serial.whiten(rows.y[None], rows)[0],
        )
    if solution.dimension > _NOTABLE_LEVERAGE * data.count:
        rows = rows.thinned(_LEVERAGE_ROWS)
        free = 1 - solution.leverages(rows)
    return replace(rows, y=rows.y * np.sqrt(rows.weights / free))


def affordable_rows(spaces: Sequence[Space]) -> int:
    """How many rows to take leverages of, since each costs the square of the functions."""
    return max(_LEVERAGE_ROWS, int(_LEVERAGE_WORK / max(map(len, spaces)) ** 2))
