"""All the least-squares fits along a chain, from one Cholesky factor, with their stability."""

import math
from bisect import bisect_left
from functools import cached_property

import numpy as np

from basisfit.arrays import Flags, Floats
from basisfit.passes.sums import ROUNDING, Sums, orthonormalised
from basisfit.projection.collection import Chain, Collection
from basisfit.projection.options import Projection


class NestedFits:
    """Arrays run over the chain's models."""

    def __init__(
        self,
        collection: Collection,
        chain: Chain,
        statistics: Sums,
        probes: Floats | None,
        rounding: float = ROUNDING,
        weighted: bool = False,
    ) -> None:
        """`statistics` and `probes`, a design at points across the data, are of the collection's space.

        If the rows are `weighted`, so are the probes, and the suprema in the tests are of w(x) times the usual sums.
        """
        self.collection, self.chain = collection, chain
        self.terms = collection.terms(chain)
        self.lengths = collection.trend_size + chain.ends
        self._shared, self.count = statistics, statistics.count
        own = statistics.of_functions(self.terms)
        self.cross, self.squares = own.cross, own.squares
        self.inverse = orthonormalised(own.gram, rounding)
        self.ranks = np.append(0, np.cumsum(self.inverse.diagonal() > 0))[self.lengths]
        self.scores = np.zeros(len(self.terms))
        self.correct(own)
        self.christoffel = np.zeros(len(self.lengths))
        self._weighted_norms: Floats | None = None
        if probes is not None and weighted:
            squares = np.cumsum(probes[self.terms[collection.trend_size :]] ** 2, axis=0)
            self._weighted_norms = np.append(0, squares.max(axis=1, initial=0))[chain.ends]
        if probes is not None:  # sup φᵀĜ⁻¹φ / n
            sums = np.cumsum((self.inverse @ probes[self.terms]) ** 2, axis=0)
            self.christoffel = np.append(0, sums.max(axis=1))[self.lengths]

    @property
    def gram(self) -> Floats:
        return self._shared.of_functions(self.terms).gram

    def correct(self, residual: Sums, length: int = 0) -> None:
        """Renew the fits from the statistics of the residuals of the one that has `length` terms."""
        change = self.inverse @ residual.cross
        self.scores[length:] = 0
        self.scores += change
        beyond = np.append(np.cumsum(self.scores[::-1] ** 2)[::-1], 0)
        gained = np.append(0, np.cumsum(change**2))
        # Sums that start from `length` keep the digits that the whole chain's last terms would lose.
        shorter = residual.squares - gained[length] + beyond - beyond[length]
        self.residuals = np.maximum(np.where(np.arange(len(gained)) < length, shorter, residual.squares - gained), 0)[
            self.lengths
        ]

    def coefficients(self, length: int) -> Floats:
        return self.scores[:length] @ self.inverse[:length, :length]

    @cached_property
    def sup_norms(self) -> Floats:
        """L(m), or NaN where the basis is not orthonormal."""
        plain = np.append(0, np.cumsum(self.collection.sup_shares[self.chain.members]))[self.chain.ends]
        return plain if self._weighted_norms is None else np.where(np.isnan(plain), np.nan, self._weighted_norms)

    def inverse_norm(self, model: int) -> float:
        """‖Ĝ⁻¹‖ of the basis part, which is infinite where that is singular."""
        terms = self.terms[self.collection.trend_size : self.lengths[model]]
        if not len(terms):
            return 0.0
        spectrum = np.linalg.eigvalsh(self._shared.of_functions(terms).gram) / self.count
        return float(1 / spectrum[0]) if spectrum[0] > max(1e-15 * spectrum[-1], 1e-150) else math.inf

    def needed_beta(self, model: int, options: Projection) -> float:
        """The smallest β that admits a model."""
        if not self.chain.ends[model]:
            return 0.0
        if not options.gram_power:
            return float(self.christoffel[model])
        norm = max(self.inverse_norm(model) ** options.gram_power, 1.0)
        return float(self.sup_norms[model] * norm * math.log(self.count) / self.count) if norm < math.inf else norm

    @cached_property
    def _boundaries(self) -> dict[float, int]:
        return {}

    def _unexplained(self, noise: float) -> Floats:
        """The variance that each model's swings multiply: the noise or, on a grid, its own misfit.

        A misfit repeats in every row at a level, and a model with a function for each level hides its own.
        """
        family = self.collection.family
        if family.repeats < 2:
            return np.full(len(self.lengths), noise)
        levels = self.collection.levels[self.chain.members, : len(family.sizes)]
        full = np.flatnonzero(((levels >= np.array(family.sizes) - 2) & (levels > 3)).any(axis=1))
        misfits = self.residuals / np.maximum(self.count - self.ranks, 1)
        if len(full):
            misfits = np.maximum(misfits, misfits[max(np.searchsorted(self.chain.ends, full[0], "right") - 1, 0)])
        return np.asarray(np.maximum(noise, misfits * family.repeats))

    def admitted(self, options: Projection, noise: float, variance: float) -> Flags:
        """`variance` is that of y. The Gram tests are monotone along a chain."""
        beta = options.threshold
        if not options.gram_power:
            # The test guards the variance σ²K/n, so it relaxes as the noise vanishes.
            shares = self._unexplained(noise) / max(variance, 1e-150)
            relaxed = beta * np.maximum(1.0, 0.01 / np.maximum(shares, 1e-12))
            return np.asarray((self.christoffel <= relaxed) | (self.chain.ends == 0))
        if beta not in self._boundaries:
            models = range(len(self.lengths))
            self._boundaries[beta] = bisect_left(models, True, key=lambda m: self.needed_beta(m, options) > beta)
        return np.arange(len(self.lengths)) < self._boundaries[beta]
