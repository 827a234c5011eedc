"""From an estimate to the finished model of one output."""

from dataclasses import replace

import numpy as np

from basisfit.likelihoods.noise_function import relative_noise
from basisfit.model.continuation import continuation
from basisfit.model.level_effects import level_blocks, level_leverages
from basisfit.model.model import Model
from basisfit.model.noise import Noise, noise_quantiles
from basisfit.model.solution import Estimate, affordable_rows
from basisfit.model.validation import validate
from basisfit.passes.data import Data
from basisfit.passes.jobs import Job
from basisfit.spaces.block import Block
from basisfit.tuning import TUNING


def level_effects(estimate: Estimate) -> Job[tuple[list[Block], float]]:
    """The effects of the levels of large categories, and the effective dimension that they add."""
    solution, data = estimate.solution, estimate.data
    if not data.factors:
        return [], 0.0
    return level_blocks((yield from data.minus(solution.blocks).level_sums()), data.factors, solution.noise_variance)


def assemble(estimate: Estimate, levels: list[Block], offsets: list[Block], dimension: float, rows: int) -> Model:
    solution, data = estimate.solution, estimate.data
    time = estimate.serial.column if estimate.serial else next(iter(data.variables.dates), None)
    periodic = [axis.coordinate.columns[0] for axis in solution.blocks[0].space.axes if axis.basis.periodic]
    beyond = continuation(solution.blocks, data, next(iter(periodic), None) if time is None else time)

    # Folds and level effects need every row.
    whole = data.complete and (time is not None or data.factors)
    count = len(data.sample) if whole else affordable_rows([block.space for block in solution.blocks])
    part = data if whole else replace(data, sample=data.sample.thinned(count))
    groups = tuple(factor for factor in data.factors if factor.group)
    residuals = replace(data if groups else part, factors=groups).residuals([*solution.blocks, *levels]).thinned(count)
    free = 1 - (solution.leverages(residuals) if data.complete else solution.dimension / data.count)
    # A residual too large for its leverage shows that a blend's leader has overstated that leverage.
    free = np.maximum(
        free, np.minimum(residuals.y**2 * residuals.weights / (9 * solution.noise_variance + 1e-300), 0.5)
    )
    free = free * (1 - level_leverages(levels, solution.noise_variance, residuals))
    standard = residuals.y * np.sqrt(residuals.weights / free)
    # Correlated residuals come in runs, and a few runs say little about their distribution.
    noisy = solution.noise_variance > 1e-12 and standard.std() > 0 and (not data.serial or _runs(data) > 50)
    noise = Noise(
        solution.noise_variance**0.5,
        _freedom(estimate, dimension),
        estimate.shape,
        noise_quantiles(standard / standard.std()) if noisy else None,
        sum(solution.noise_variance / factor.ratio for factor in data.factors if factor.group) ** 0.5,
        estimate.serial,
    )
    weights = residuals.weights * relative_noise(estimate.shape, residuals.x) ** 2
    response = data.response
    return Model(
        response.name,
        response.centre,
        response.scale,
        solution.members,
        tuple(levels),
        tuple(offsets),
        () if beyond is None else (beyond,),
        solution.errors,
        data.factors,
        noise,
        TUNING.drift,
        rows,
        float(dimension),
        solution.limit,
        validate(replace(estimate, data=part), levels, residuals.y / free, weights, time),
        determined_by=_determining(data),
        missing_codes=response.missing_codes,
    )


def _determining(data: Data) -> tuple[str, ...]:
    """Numeric inputs whose bins explain nearly all of y. One with few values must explain even more."""
    variables, rows = data.variables, data.sample.thinned(2000)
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


def _runs(data: Data) -> float:
    """How many independent rows the correlated ones are worth."""
    return data.count / (data.serial.run_length if data.serial else 1.0)


def _freedom(estimate: Estimate, dimension: float) -> float:
    """How much independent evidence there is about the size of the errors."""
    data = estimate.data
    freedom = (data.effective_count - dimension) * _runs(data) / data.count
    if estimate.shape is not None:  # each part of the range has only its own rows to go on
        freedom /= 5
    return float(max(1.0, min([freedom, *(factor.levels - 1 for factor in data.factors if factor.group)])))
