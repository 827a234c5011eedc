"""The default estimator from end to end: structure in time, the noise function, and the final fit."""

from dataclasses import replace

import numpy as np

from basisfit.model.noise import Estimate
from basisfit.model.solution import Solution
from basisfit.passes.jobs import Job
from basisfit.passes.reader import Reader
from basisfit.passes.serial import Serial
from basisfit.projection.estimator import project
from basisfit.projection.options import Projection
from basisfit.search.correlation import discounted, is_series, long_series, time_column
from basisfit.search.draft import NOISE_FREE, Draft, curve_of, draft_of
from basisfit.search.frames import Structure
from basisfit.search.surface import Stack, refine
from basisfit.search.timing import best_in_time
from basisfit.search.weighting import allow_for_noise


def shrink(reader: Reader, structure: Structure) -> Job[Estimate]:
    if not reader.variables.used or (reader.complete and not np.ptp(reader.sample.y)):
        alone = replace(reader, variables=reader.variables.none())
        return (yield from project(alone, Projection(trend="constant")))[0]
    draft = best_in_time(draft_of(reader, structure), reader)
    draft, serial = yield from _on_all_rows(draft, reader)
    estimate = replace((yield from allow_for_noise(draft)), serial=serial)
    seasonal = draft.structure.cycles and reader.variables.dates
    unconstrained = replace(structure, coordinates=()) == Structure() and not seasonal
    if unconstrained and estimate.solution.noise_variance < NOISE_FREE:
        return replace(estimate, solution=(yield from _exact(estimate.solution, estimate.reader)))
    return estimate


def _on_all_rows(draft: Draft, reader: Reader) -> Job[tuple[Draft, Serial | None]]:
    """The draft carried over to all the rows, and their serial correlation."""
    serial, time, form = draft.reader.serial, time_column(reader.variables, reader.count), draft.form
    if reader.complete:
        reader = replace(reader, serial=serial)
    elif time is not None and not reader.factors and is_series(reader.sample, time):
        serial = yield from long_series(reader.minus(draft.solution.blocks), time)
        reader = reader if serial is None else discounted(reader, serial)
    if isinstance(form, Stack):
        form = yield from refine(form, reader, draft.structure, draft.reader.count < reader.count)
    elif reader.complete:
        return draft, serial
    else:
        form = yield from curve_of(reader, draft.structure)
    return Draft(reader, draft.structure, form), serial


def _exact(shrunken: Solution, reader: Reader) -> Job[Solution]:
    """Without noise there is nothing to shrink, and plain least squares can reach machine precision."""
    estimate, search = yield from project(reader, Projection())
    exact, part, variables = estimate.solution, reader.sampled(2000), reader.variables
    if np.mean(exact.left_out(part) ** 2) >= np.mean(shrunken.left_out(part) ** 2):
        return shrunken
    sizes = search.selection().dimensions
    if any(sizes[column] >= len(variables.marginals[column].distinct) > 2 for column in variables.smooth):
        # A function for each level of a grid passes through anything, so the doubt between the levels remains.
        doubt = [replace(block, coefficients=0 * block.coefficients) for block in shrunken.blocks]
        return replace(exact, doubt=(*exact.doubt, *doubt))
    return exact
