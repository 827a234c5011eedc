"""The noise level, the penalised criterion and its minimiser over fitted chains."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from basisfit.arrays import Flags, Floats
from basisfit.errors import BasisfitError
from basisfit.model.solution import Limit
from basisfit.projection.nested import NestedFits
from basisfit.projection.options import Projection


class PathEntry(NamedTuple):
    """One model that the search considered. The criterion is −‖b̂‖ₙ² + pen, in the units of y²."""

    family: str
    shape: str
    dimensions: tuple[int, ...]
    dimension: int
    sup_norm: float
    inverse_gram_norm: float
    christoffel: float
    admitted: bool
    criterion: float
    selected: bool


@dataclass(frozen=True)
class Choice:
    """Model `model` of `fits[chain]`. Each criterion here is n times the talk's, plus Σy²."""

    fits: Sequence[NestedFits]
    criteria: list[Floats]
    admitted: list[Flags]
    noise_variance: float
    chain: int
    model: int

    @property
    def best(self) -> NestedFits:
        return self.fits[self.chain]

    @property
    def length(self) -> int:
        return int(self.best.lengths[self.model])

    @property
    def limit(self) -> Limit:
        """Stability, if the criterion would have preferred a larger model of the same chain."""
        unrestricted = int(self.criteria[self.chain].argmin())
        return "stability" if unrestricted > self.model else "noise"

    def among(self, wider: "Choice") -> "Choice":
        """This choice within the best chain of `wider`, with the other chains kept for the record."""
        criteria, admitted = list(wider.criteria), list(wider.admitted)
        criteria[wider.chain], admitted[wider.chain] = self.criteria[0], self.admitted[0]
        return Choice(wider.fits, criteria, admitted, self.noise_variance, wider.chain, self.model)

    def lowest(self, chain: int) -> tuple[float, int]:
        """The best admitted criterion of a chain, and its model."""
        values = np.where(self.admitted[chain], self.criteria[chain], np.inf)
        return float(values.min()), int(values.argmin())


def choose(fits: Sequence[NestedFits], options: Projection, variance: float, scale: float, floor: float) -> Choice:
    """y has been divided by `scale`, and then has this `variance`. Noise below `floor` is rounding."""
    given = options.noise_variance
    noise = _estimated_noise(fits, given == "slope", floor) if given is None or given == "slope" else given / scale**2
    criteria = [chain.residuals + options.penalty * max(noise, floor) * chain.ranks for chain in fits]
    admitted = [chain.admitted(options, noise, variance) for chain in fits]
    eligible = [
        np.where(ok | (options.dimensions is not None), c, np.inf) for c, ok in zip(criteria, admitted, strict=True)
    ]
    lowest = np.array([values.min() for values in eligible])
    if lowest.min() == np.inf:
        needed = min(chain.needed_beta(0, options) for chain in fits)
        remedy = (
            f"raise beta to at least {needed * (1 + 1e-5):.6g}" if needed < np.inf else "move the basis onto the data"
        )
        raise BasisfitError(
            f"no model passes the {options.stability} stability test at beta={options.threshold:g}: "
            f"{remedy}, or add a trend"
        )
    # Chains that share a model agree only to rounding, so the first of them is taken.
    chain = int(np.argmax(lowest <= lowest.min() + 1e-6 * max(noise, floor)))
    return Choice(fits, criteria, admitted, noise, chain, int(eligible[chain].argmin()))


def _estimated_noise(fits: Sequence[NestedFits], by_slope: bool, floor: float) -> float:
    """The unbiased estimate from the model that cross-validation would favour, stable or not."""
    residuals, ranks = np.concatenate([f.residuals for f in fits]), np.concatenate([f.ranks for f in fits])
    count = fits[0].count
    usable = ranks <= max(count / 2, ranks.min())
    residuals, ranks = residuals[usable], ranks[usable]
    if by_slope and len(np.unique(ranks[ranks >= ranks.max() / 2])) >= 4:
        # Past the bias, the best model of each dimension gains σ² for each further term.
        sizes = np.unique(ranks[ranks >= ranks.max() / 2])
        best = np.minimum.accumulate([residuals[ranks <= size].min() for size in sizes])
        return max(-float(np.polyfit(sizes, best, 1)[0]), 0.0)
    if ranks.min() >= count:  # nothing is left over to show the noise, so it may be all of y
        return 1.0
    free = count - ranks
    variances = residuals / free
    return float(variances[np.argmin(np.log(np.maximum(variances, floor)) + 1.5 * ranks / free)])
