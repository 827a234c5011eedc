"""A first look, on rows that are all in memory."""

import math
from dataclasses import dataclass
from functools import cached_property

from basisfit.passes.data import Data
from basisfit.search.budget import PILOT_ROWS
from basisfit.search.candidate import Candidate
from basisfit.search.correlation import has_slow_input, time_column
from basisfit.search.starts import explore
from basisfit.terms.structure import Structure

NOISE_FREE = 1e-6  # as a share of the variance of y
_CORRELATION_LOG_ODDS = -1.5


@dataclass(frozen=True)
class Pilot:
    """The candidates for some of the `whole` data. They are made on demand, since one input may do without."""

    whole: Data
    structure: Structure

    @cached_property
    def thinned(self) -> bool:
        """Whether this is a long series whose rows are to count as fewer, and not to be whitened.

        Whitening fits the changes from row to row. Where an input moves slowly, as the temperature does, those show
        only the first part of its effect.
        """
        whole = self.whole
        time = time_column(whole.variables, whole.count)
        return time is not None and len(whole.sample) > PILOT_ROWS and not whole.factors and has_slow_input(whole, time)

    @cached_property
    def data(self) -> Data:
        whole, variables = self.whole, self.whole.variables
        # Thinning would hide serial correlation and level effects, and would save nothing along one input.
        timed = time_column(variables, whole.count) is not None
        kept = timed or whole.factors or (whole.complete and len(variables.smooth) == 1)
        return whole.sampled(len(whole.sample) if kept and not self.thinned else PILOT_ROWS)

    @cached_property
    def candidates(self) -> list[Candidate]:
        return explore(self.data, self.whole, self.structure)

    @property
    def best(self) -> Candidate:
        return max(self.candidates, key=lambda candidate: candidate.evidence)

    @property
    def evidence(self) -> float:
        """Comparable between pilots on the same rows. A correlation pays for its estimate, more so near 1."""
        if (serial := self.data.serial) is None:
            return self.best.evidence
        log_odds = math.log1p(-serial.correlation) + _CORRELATION_LOG_ODDS
        return self.best.evidence + serial.log_jacobian(self.data.sample) + log_odds

    @property
    def noisy(self) -> bool:
        return is_noisy(self.best.posterior.noise_variance, self.data)


def is_noisy(noise_variance: float, data: Data) -> bool:
    """A y that is mostly one value can be passed through nearly exactly, and still be noise."""
    return noise_variance > NOISE_FREE or data.sample.mostly_constant
