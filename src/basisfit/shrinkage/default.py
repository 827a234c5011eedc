"""The default estimator from end to end: structure in time, the noise function, and the final fit."""

from dataclasses import replace

import numpy as np

from basisfit.accumulate.passes import Job, finish
from basisfit.accumulate.reader import Reader
from basisfit.accumulate.statistics import Rows
from basisfit.model.noise import Estimate, Shape, fit_shape, relative_noise, reweighed, standard_residuals
from basisfit.model.solution import Solution
from basisfit.selection.options import Projection
from basisfit.selection.projection import project
from basisfit.shrinkage.correlation import discounted, is_series, long_series, time_column
from basisfit.shrinkage.curve import average_curves
from basisfit.shrinkage.draft import NOISE_FREE, Draft, draft_of, fit_curve
from basisfit.shrinkage.frames import Structure, map_marginals
from basisfit.shrinkage.surface import refine, retuned
from basisfit.shrinkage.timing import best_in_time
from basisfit.spaces.block import Block


def shrink(reader: Reader, structure: Structure) -> Job[Estimate]:
    if not reader.variables.used or (reader.complete and not np.ptp(reader.sample.y)):
        alone = replace(reader, variables=reader.variables.none())
        return (yield from project(alone, Projection(trend="constant")))[0]
    draft = best_in_time(draft_of(reader, structure), reader)
    estimate = _in_memory(draft, reader) if reader.complete else (yield from _in_passes(draft, reader))
    seasonal = draft.structure.cycles and reader.variables.dates
    unconstrained = replace(structure, coordinates=()) == Structure() and not seasonal
    if unconstrained and estimate.solution.noise_variance < NOISE_FREE:
        return replace(estimate, solution=(yield from _exact(estimate.solution, estimate.reader)))
    return estimate


def _in_memory(draft: Draft, reader: Reader) -> Estimate:
    reader = replace(reader, serial=draft.reader.serial)
    if draft.stack is not None:
        stack = finish(refine(draft.stack, reader, draft.structure, draft.reader.count < reader.count))
        draft = Draft(reader, draft.structure, stack.solution(), stack)
    shape = _noise_shape(standard_residuals(reader, draft.solution), draft)
    reader = reweighed(reader, shape)
    return Estimate(draft.solution if shape is None else _blended(draft, reader), reader, shape, reader.serial)


def _in_passes(draft: Draft, reader: Reader) -> Job[Estimate]:
    serial, time = None, time_column(reader.variables, reader.count)
    if time is not None and not reader.factors and is_series(reader.sample, time):
        serial = yield from long_series(reader.minus(draft.solution.blocks), time)
        reader = reader if serial is None else discounted(reader, serial)
    solution, stack, shape = draft.solution, draft.stack, None
    for attempt in range(3):
        # The draft's misfit can pass for uneven noise, so each better fit checks the weights that it was given.
        residuals = reader.residuals(solution.blocks)
        before, shape = (
            shape,
            _noise_shape(replace(residuals, y=residuals.y * np.sqrt(residuals.weights)), draft),
        )
        if attempt and np.log(relative_noise(shape, residuals.x) / relative_noise(before, residuals.x)).std() < 0.05:
            break
        weighted = reweighed(reader, shape)
        if stack is None:
            solution = yield from fit_curve(weighted, draft.structure)
        else:
            stack = yield from refine(stack, weighted, draft.structure, changed=True)
            solution = stack.solution()
        estimate = Estimate(solution, weighted, shape, serial)
        if shape is None:
            break
    return estimate


def _noise_shape(residuals: Rows, draft: Draft) -> Shape | None:
    if not draft.noisy:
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
    caution = 4 * float(np.mean(errors**2))  # so the weights must show a gain of a few parameters' worth
    share = float(np.clip(errors @ change / (change @ change + caution), 0, 1))
    blocks, doubts = [], []
    for block, other in zip(even.blocks, plain.blocks, strict=True):
        shift = (1 - share) * (other.coefficients - block.coefficients)
        blocks.append(replace(block, coefficients=block.coefficients + shift))
        doubts.append(Block(block.space, 0 * shift, shift[:, None].astype(np.float32)))
    return replace(even, blocks=tuple(blocks), doubt=tuple(doubts) if share < 1 else (), limit=plain.limit)


def _exact(shrunken: Solution, reader: Reader) -> Job[Solution]:
    """Without noise there is nothing to shrink, and plain least squares can reach machine precision."""
    exact = (yield from project(reader, Projection()))[0].solution
    part = reader.sampled(2000)
    better = np.mean(exact.left_out(part) ** 2) < np.mean(shrunken.left_out(part) ** 2)
    return exact if better else shrunken
