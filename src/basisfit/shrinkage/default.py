"""The default estimator from end to end: structure in time, the noise function, and the final fit."""

from dataclasses import dataclass, replace

import numpy as np

from basisfit.accumulate.passes import Job, finish
from basisfit.accumulate.reader import Reader
from basisfit.accumulate.serial import Serial
from basisfit.accumulate.statistics import Rows
from basisfit.model.noise import Estimate, fit_shape, reweighed, standard_residuals
from basisfit.model.solution import Solution
from basisfit.selection.options import Projection
from basisfit.selection.projection import project
from basisfit.shrinkage.carrier import MOST_CELLS, carrier
from basisfit.shrinkage.correlation import discounted, is_series, likely_serial, long_series, time_column
from basisfit.shrinkage.curve import average_curves
from basisfit.shrinkage.cycles import CALENDAR, find_periods
from basisfit.shrinkage.frames import Structure, map_marginals
from basisfit.shrinkage.surface import Stack, explore, refine, retuned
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
    fee: float = 0.0  # for periods that were picked from the whole spectrum

    @property
    def evidence(self) -> float:
        """Comparable between structures, each of which pays for the number that it estimates."""
        serial = self.reader.serial
        correlated = serial.log_jacobian(self.reader.sample) - 1.5 + np.log1p(-serial.correlation) if serial else 0.0
        return self.solution.evidence + correlated - self.fee


def shrink(reader: Reader, structure: Structure) -> Job[Estimate]:
    if not reader.variables.used or np.ptp(reader.sample.y) == 0 and reader.complete:
        return (
            yield from project(
                replace(reader, variables=reader.variables.none()), Projection(trend="constant")
            )
        )[0]
    draft = _timed(_draft(reader, structure), reader)
    serial, time = draft.reader.serial, time_column(reader.variables, reader.count)
    if reader.complete:
        reader = replace(reader, serial=serial)
        if draft.stack is not None:
            stack = finish(refine(draft.stack, reader, draft.structure, draft.reader.count < reader.count))
            draft = Draft(reader, draft.structure, stack.solution(), stack)
        shape = _noise_shape(standard_residuals(reader, draft.solution), draft)
        reader = reweighed(reader, shape)
        solution = draft.solution if shape is None else _blended(draft, reader)
    else:
        if time is not None and not reader.factors and is_series(reader.sample, time):
            serial = yield from long_series(reader.minus(draft.solution.blocks), time)
            reader = reader if serial is None else discounted(reader, serial)
        residuals = reader.residuals(draft.solution.blocks)
        shape = _noise_shape(replace(residuals, y=residuals.y * np.sqrt(residuals.weights)), draft)
        reader = reweighed(reader, shape)
        if draft.stack is None:
            solution = yield from _curve(reader, structure, quick=False)
        else:
            solution = (yield from refine(draft.stack, reader, draft.structure, True)).solution()
    if solution.noise_variance < _NOISE_FREE and replace(draft.structure, coordinates=()) == Structure():
        solution = yield from _exact(solution, reader)
    return Estimate(solution, reader, shape, serial)


def _noise_shape(residuals: Rows, draft: Draft) -> Block | None:
    if draft.solution.noise_variance < _NOISE_FREE:
        return None
    variables, pair = draft.reader.variables, draft.structure.coordinates
    if pair:  # the noise function must turn with the map too
        turned = dict(zip(pair, map_marginals(draft.reader.sample.x, pair), strict=True))
        variables = replace(variables, marginals=variables.marginals | turned)
    return fit_shape(residuals, variables)


def _blended(draft: Draft, weighted: Reader) -> Solution:
    """Between the plain fit and the one weighted by the noise function, by leave-one-out error.

    Weights are efficient if the model is right, but they smooth away detail where the noise is large, and
    that is where squared errors are made.
    """
    plain, variables = draft.solution, weighted.variables
    if draft.stack is not None:
        even = retuned(draft.stack, weighted).solution()
    else:
        space = plain.blocks[0].space
        statistics = finish(weighted.statistics([space]))[0]
        even = average_curves(space, statistics, variables.marginals[variables.smooth[0]])
    first, second = draft.reader.sampled(2000), weighted.sampled(2000)
    errors = plain.left_out(first) * np.sqrt(first.sample.weights)
    change = errors - even.left_out(second) * np.sqrt(first.sample.weights)
    caution = T('caution',4) * float(np.mean(errors**2))
    share = T('share',float(np.clip((errors @ change + caution * T('mid',.3)) / (change @ change + caution), 0, 1)))
    blocks, doubts = [], []
    for block, other in zip(even.blocks, plain.blocks, strict=True):
        shift = (1 - share) * (other.coefficients - block.coefficients)
        blocks.append(replace(block, coefficients=block.coefficients + shift))
        doubts.append(Block(block.space, 0 * shift, shift[:, None].astype(np.float32)))
    return replace(even, blocks=tuple(blocks), doubt=tuple(doubts) if share < 1 else (), limit=plain.limit)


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
    noisy = plain.solution.noise_variance > _NOISE_FREE  # what is left of an exact fit is smooth, but is no noise
    if noisy and time is not None and reader.complete and not reader.factors and is_series(rows, column):
        for option in structures:
            serial = likely_serial(
                rows, column, [period for along, period in option.cycles if along == column]
            )
            options += [(replace(reader, serial=tried), option) for tried in _memories(serial, bool(option.cycles))]
    # A period pays for the search that found it. Calendar ones need none, and win ties, since they can forecast.
    found = [period for _, period in structures[-1].cycles[len(structure.cycles) :]]
    fee = sum(-3 if period in CALENDAR and column in variables.dates else np.log(len(rows)) for period in found)
    drafts = [replace(_draft(candidate, option), fee=fee * (option is not structure)) for candidate, option in options]
    return max([plain, *drafts], key=lambda draft: draft.evidence)


def _memories(serial: Serial | None, cycles: bool) -> list[Serial]:
    """Beside a cycle the trend can be rougher than the pilot's spline, which leaves the noise a shorter memory."""
    if serial is None:
        return []
    powers = (1, 2, 4) if cycles and serial.correlation > 0.7 else (1,)
    return [replace(serial, correlation=serial.correlation**power) for power in powers]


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
