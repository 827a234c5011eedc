"""From an estimate to the finished model of one output."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from basisfit.model.continuation import continuation
from basisfit.model.level_effects import level_blocks, level_leverages
from basisfit.model.model import Model
from basisfit.model.noise import Estimate, Noise, noise_quantiles, relative_noise
from basisfit.model.validation import validate
from basisfit.passes.jobs import Job
from basisfit.passes.reader import Reader
from basisfit.spaces.block import Block


def mean_blocks(estimate: Estimate) -> Job[tuple[list[Block], float]]:
    """The solution's blocks with the level effects, and their effective dimension together."""
    solution, reader = estimate.solution, estimate.reader
    if not reader.factors:
        return [*solution.blocks], solution.dimension
    residuals = yield from reader.minus(solution.blocks).level_sums()
    effects, used = level_blocks(residuals, reader.factors, solution.noise_variance)
    return [*solution.blocks, *effects], solution.dimension + used


def assemble(estimate: Estimate, blocks: list[Block], dimension: float, rows: int) -> Model:
    solution, reader = estimate.solution, estimate.reader
    time = estimate.serial.column if estimate.serial else next(iter(reader.variables.dates), None)
    periodic = [axis.coordinate.columns[0] for axis in blocks[0].space.axes if axis.basis.periodic]
    beyond = continuation(solution.blocks, reader, next(iter(periodic), None) if time is None else time)

    # Folds and level effects need every row.
    whole = reader.complete and (time is not None or reader.factors)
    count = len(reader.sample) if whole else solution.affordable_rows
    part = reader if whole else replace(reader, sample=reader.sample.thinned(count))
    residuals = reader.residuals(solution.blocks).thinned(count) if reader.factors else part.residuals(solution.blocks)
    free = 1 - (solution.leverages(residuals) if reader.complete else solution.dimension / reader.count)
    # A residual too large for its leverage shows that a blend's leader has overstated that leverage.
    free = np.maximum(
        free, np.minimum(residuals.y**2 * residuals.weights / (9 * solution.noise_variance + 1e-300), 0.5)
    )
    free = free * (1 - level_leverages(reader, residuals))
    standard = residuals.y * np.sqrt(residuals.weights / free)
    # Correlated residuals come in runs, and a few runs say little about their distribution.
    noisy = solution.noise_variance > 1e-12 and standard.std() > 0 and (not reader.serial or _runs(reader) > 50)
    noise = Noise(
        solution.noise_variance**0.5,
        _freedom(estimate, dimension),
        estimate.shape,
        noise_quantiles(standard / standard.std()) if noisy else None,
        sum(solution.noise_variance / factor.ratio for factor in reader.factors if factor.group) ** 0.5,
        estimate.serial,
    )
    weights = residuals.weights * relative_noise(estimate.shape, residuals.x) ** 2
    response = reader.response
    return Model(
        response.name,
        response.centre,
        response.scale,
        _with_doubt([*blocks, *([] if beyond is None else [beyond])], solution.doubt),
        solution.shares,
        reader.factors,
        noise,
        rows,
        float(dimension),
        solution.limit,
        validate(replace(estimate, reader=part), residuals.y / free, weights, time),
        determined_by=_determining(reader),
    )


def _with_doubt(blocks: list[Block], doubts: Sequence[Block]) -> tuple[Block, ...]:
    """A doubt in a block's own space joins that block's error, so that the space is evaluated and saved once."""
    joined = []
    for block in blocks:
        roots = [doubt.root for doubt in doubts if doubt.space is block.space and doubt.root is not None]
        joined.append(block.widened(np.hstack(roots)) if roots else block)
    return (*joined, *(doubt for doubt in doubts if all(doubt.space is not block.space for block in blocks)))


def _determining(reader: Reader) -> tuple[str, ...]:
    """Numeric inputs whose bins explain nearly all of y. One with few values must explain even more."""
    variables, rows = reader.variables, reader.sample.thinned(2000)
    if len(variables.used) < 2 or len(rows) < 20 or not rows.y.var():
        return ()
    found, step = [], max(len(rows) // 50, 5)
    for column in variables.smooth:
        bins = np.searchsorted(np.sort(rows.x[column])[step::step], rows.x[column])
        counts = np.bincount(bins)
        within = rows.y - (np.bincount(bins, rows.y) / np.maximum(counts, 1))[bins]
        left = within @ within / (len(rows) - np.count_nonzero(counts)) / rows.y.var()
        if left < (0.06 if len(variables.marginals[column].distinct) > len(rows) / 2 else 0.02):
            found.append(variables.names[column])
    return tuple(found)


def _runs(reader: Reader) -> float:
    """How many independent rows the correlated ones are worth."""
    return reader.count / (reader.serial.run_length if reader.serial else 1.0)


def _freedom(estimate: Estimate, dimension: float) -> float:
    """How much independent evidence there is about the size of the errors."""
    reader = estimate.reader
    freedom = (reader.effective_count - dimension) * _runs(reader) / reader.count
    if estimate.shape is not None:  # each part of the range has only its own rows to go on
        freedom /= 5
    return float(max(1.0, min([freedom, *(factor.levels - 1 for factor in reader.factors if factor.group)])))
