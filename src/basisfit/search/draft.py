"""A first fit, on rows that are all in memory."""

import math
from dataclasses import dataclass
from functools import cached_property

from basisfit.model.solution import Solution
from basisfit.passes.jobs import Job, finish
from basisfit.passes.reader import Reader
from basisfit.search.carrier import MOST_CELLS, carrier
from basisfit.search.correlation import time_column
from basisfit.search.curve import Curve
from basisfit.search.frames import Structure
from basisfit.search.surface import Stack, explore

NOISE_FREE = 1e-6  # as a share of the variance of y


@dataclass(frozen=True)
class Draft:
    """A fit on a reader, with what it takes to carry it over to more rows or other weights."""

    reader: Reader
    structure: Structure
    form: Curve | Stack
    pilot: bool = False

    @cached_property
    def solution(self) -> Solution:
        return self.form.solution("pilot") if self.pilot and isinstance(self.form, Curve) else self.form.solution()

    @property
    def evidence(self) -> float:
        """Comparable between drafts on the same rows. A correlation pays for its estimate, more so near 1."""
        if (serial := self.reader.serial) is None:
            return self.solution.evidence
        prior = math.log1p(-serial.correlation) - 1.5
        return self.solution.evidence + serial.log_jacobian(self.reader.sample) + prior

    @property
    def noisy(self) -> bool:
        """A y that is mostly one value can be passed through nearly exactly, and still be noise."""
        return self.solution.noise_variance > NOISE_FREE or self.reader.sample.mostly_constant


def draft_of(reader: Reader, structure: Structure) -> Draft:
    """On all the rows where they are few. Otherwise on some, and for a curve with few candidates."""
    variables = reader.variables
    timed = time_column(variables, reader.count) is not None
    # Thinning would hide serial correlation and level effects.
    whole = timed or reader.factors or (reader.complete and len(variables.smooth) == 1)
    part = reader.sampled(len(reader.sample) if whole else 7000 if reader.complete else 4000)
    if _is_curve(reader, structure):
        curve = finish(curve_of(part, structure, MOST_CELLS if reader.complete else 45))
        return Draft(part, structure, curve, pilot=not reader.complete)
    return Draft(part, structure, explore(part, structure, reader))


def _is_curve(reader: Reader, structure: Structure) -> bool:
    variables = reader.variables
    plain = not structure.cycles and not structure.bases
    return plain and len(variables.used) == len(variables.smooth) == 1 and (structure.max_terms or 10) >= 10


def curve_of(reader: Reader, structure: Structure, cells: int = MOST_CELLS) -> Job[Curve]:
    column = reader.variables.smooth[0]
    space, statistics = yield from carrier(reader, column, min(cells, (structure.max_terms or 10**6) - 3))
    return Curve(space, statistics, reader.variables.marginals[column])
