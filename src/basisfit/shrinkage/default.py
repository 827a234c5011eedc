"""The default estimator from end to end: structure in time, the noise function, and the final fit."""

from dataclasses import dataclass, replace

import numpy as np

from basisfit.accumulate.passes import Job, finish
from basisfit.accumulate.reader import Reader
from basisfit.accumulate.statistics import Rows
from basisfit.model.noise import Estimate, fit_shape, reweighed, standard_residuals
from basisfit.model.solution import Solution
from basisfit.selection.options import Projection
from basisfit.selection.projection import project
from basisfit.shrinkage.carrier import MOST_CELLS, carrier
from basisfit.shrinkage.correlation import discounted, is_series, likely_serial, long_series, time_column
from basisfit.shrinkage.curve import average_curves
from basisfit.shrinkage.cycles import find_periods
from basisfit.shrinkage.frames import Structure
from basisfit.shrinkage.surface import Stack, explore, refine
from basisfit.spaces.block import Block, total
from basisfit.tuning import T

_NOISE_FREE = 1e-6  # as a share of the variance of y


@dataclass(frozen=True)
class Draft:
    """A fit on a complete reader, with what it takes to carry it over to all the rows."""

    reader: Reader
    structure: Structure
    solution: Solution
    stack: Stack | None = None

    @property
    def evidence(self) -> float:
        """Comparable between structures, each of which pays for the number that it estimates."""
        serial = self.reader.serial
        correlated = serial.log_jacobian(self.reader.sample) - 2 if serial else 0.0
        return self.solution.evidence + correlated


def shrink(reader: Reader, structure: Structure) -> Job[Estimate]:
    if not reader.variables.used or np.ptp(reader.sample.y) == 0 and reader.complete:
        return (
            yield from project(
                replace(reader, variables=reader.variables.none()), Projection(trend="constant")
            )
        )[0]
    draft = _timed(_draft(reader, structure), reader)
    serial, time = draft.reader.serial, time_column(reader.variables, reader.count)
    seen = draft.reader.count == reader.count
    if seen:
        reader = draft.reader
    elif not reader.complete and time is not None and not reader.factors and is_series(reader.sample, time):
        serial = yield from long_series(reader.minus(draft.solution.blocks), time)
        reader = reader if serial is None else discounted(reader, serial)

    residuals = standard_residuals(reader, draft.solution) if seen else _wider_residuals(reader, draft)
    shape = (
        fit_shape(residuals, reader.variables)
        if T("het", 1) and draft.solution.noise_variance > _NOISE_FREE
        else None
    )
    reader = reweighed(reader, shape)
    changed = shape is not None or not seen
    if draft.stack is not None:
        solution = (yield from refine(draft.stack, reader, draft.structure, changed)).solution()
    else:
        solution = (yield from _curve(reader, structure, quick=False)) if changed else draft.solution
    if solution.noise_variance < _NOISE_FREE and replace(draft.structure, coordinates=()) == Structure():
        solution = yield from _exact(solution, reader)
    return Estimate(solution, reader, shape, serial)


def _is_curve(reader: Reader, structure: Structure) -> bool:
    variables = reader.variables
    plain = not structure.cycles and not any(basis.nested for basis in structure.bases.values())
    return plain and len(variables.used) == len(variables.smooth) == 1 and (structure.max_terms or 10) >= 10


def _curve(reader: Reader, structure: Structure, quick: bool) -> Job[Solution]:
    column = reader.variables.smooth[0]
    cells = 45 if quick else min(MOST_CELLS, (structure.max_terms or 10**6) - 3)
    space, statistics = yield from carrier(reader, column, cells)
    return average_curves(space, statistics, reader.variables.marginals[column], quick)


def _draft(reader: Reader, structure: Structure) -> Draft:
    """On all the rows where they are few. Otherwise on some, and for a curve with few candidates."""
    if _is_curve(reader, structure):
        part = reader.sampled(len(reader.sample))
        return Draft(part, structure, finish(_curve(part, structure, quick=not reader.complete)))
    # Thinning would hide serial correlation and level effects, and drafts in time compete on the same rows.
    whole = reader.factors or reader.variables.dates or len(reader.variables.smooth) == 1
    part = reader.sampled(len(reader.sample) if whole else 7000 if reader.count < 1e5 else T("pilot", 4000))
    stack = explore(part, structure, reader)
    return Draft(part, structure, stack.solution(), stack)


def _wider_residuals(reader: Reader, draft: Draft) -> Rows:
    rows = reader.residuals(draft.solution.blocks)
    return replace(rows, y=rows.y * np.sqrt(rows.weights))


def _timed(plain: Draft, reader: Reader) -> Draft:
    """The draft of highest evidence among those with and without cycles and serial correlation."""
    variables, structure = reader.variables, plain.structure
    time = time_column(variables, reader.count)
    column = variables.smooth[0] if time is None and len(variables.smooth) == 1 else time
    if column is None or column in structure.bases:
        return plain
    rows = _along(plain, column, reader.sample)
    periods = [period for along, period in structure.cycles if along == column]
    structures = [structure]
    if (
        not periods
        and T("cyc", 1)
        and (periods := find_periods(rows.x[column], rows.y, column in variables.dates))
    ):
        structures.append(
            replace(structure, cycles=(*structure.cycles, *((column, period) for period in periods)))
        )
    options = [(reader, option) for option in structures[1:]]
    if time is not None and reader.complete and not reader.factors and is_series(rows, column):
        for option in structures:
            serial = likely_serial(
                rows, column, [period for along, period in option.cycles if along == column]
            )
            options += [(replace(reader, serial=serial), option)] if serial else []
    drafts = [plain, *(_draft(candidate, option) for candidate, option in options)]
    # A cycle that the evidence cannot tell from wiggles is kept, since it alone can forecast.
    return max(drafts, key=lambda draft: draft.evidence + 3 * bool(draft.structure.cycles))


def _along(draft: Draft, column: int, rows: Rows) -> Rows:
    """The rows with what the other inputs explain taken out of y."""
    others = []
    for block in draft.solution.blocks:
        chosen = np.delete(block.space.involves(len(rows.x)), column, axis=1).any(axis=1)
        others.append(Block(block.space.subspace(chosen), block.coefficients[chosen]))
    return replace(rows, y=rows.y - total(others, rows.x))


def _exact(shrunken: Solution, reader: Reader) -> Job[Solution]:
    """Without noise there is nothing to shrink, and plain least squares can reach machine precision."""
    exact = (yield from project(reader, Projection()))[0].solution
    part = reader.sampled(2000)
    better = np.mean(exact.left_out(part) ** 2) < np.mean(shrunken.left_out(part) ** 2)
    return exact if better else shrunken
