"""The default estimator from end to end: structure in time, the search, and the noise."""

from dataclasses import replace

import numpy as np

from basisfit.arrays import Floats
from basisfit.model.level_effects import level_blocks
from basisfit.model.solution import Estimate, Solution
from basisfit.passes.data import Data
from basisfit.passes.jobs import Job
from basisfit.passes.levels import Factor
from basisfit.passes.serial import Serial
from basisfit.projection.estimator import project
from basisfit.projection.options import Projection
from basisfit.search.budget import Budget
from basisfit.search.correlation import by_batch_means, discounted, is_series, long_series, time_column
from basisfit.search.loop import search
from basisfit.search.noise import allow_for_noise
from basisfit.search.pilot import NOISE_FREE, Pilot
from basisfit.search.stacking import Stack
from basisfit.search.timing import best_in_time
from basisfit.spaces.block import Block, total
from basisfit.terms.given import given_terms
from basisfit.terms.structure import Structure

_BACKFITS = 2
_COMPARED_ROWS, _WILDER = 2000, 1.3


def shrink(data: Data, structure: Structure) -> Job[Estimate]:
    if is_constant(data, structure) or (data.complete and not np.ptp(data.sample.y)):
        return (yield from project(replace(data, variables=data.variables.none()), Projection(trend="constant")))[0]
    if too_many_levels(data, structure):
        return (yield from _backfitted(data, structure))
    stack, data, serial, found = yield from stacked(data, structure)
    estimate = replace((yield from allow_for_noise(stack, data, found)), serial=serial)
    seasonal = found.cycles and data.variables.dates
    unconstrained = replace(structure, coordinates=()) == Structure() and not seasonal
    if unconstrained and estimate.solution.noise_variance < NOISE_FREE:
        return replace(estimate, solution=(yield from _exact(estimate.solution, estimate.data)))
    return estimate


def stacked(data: Data, structure: Structure) -> Job[tuple[Stack, Data, Serial | None, Structure]]:
    """The stack, the data as they allow for any serial correlation, that correlation, and the cycles found."""
    pilot = best_in_time(Pilot(data, structure))
    data, serial = yield from _with_correlation(pilot)
    return (yield from search(pilot, data)), data, serial, pilot.structure


def is_constant(data: Data, structure: Structure) -> bool:
    """Whether there is no function to fit, beside the constant and the effects of any factors."""
    if structure.fixed or not data.variables.used:
        return not given_terms(data, structure)
    return False


def too_many_levels(data: Data, structure: Structure) -> bool:
    """Whether the categories that no formula names have more levels in all than a candidate has functions."""
    levels = sum(factor.levels for factor in as_factors(data, structure)[0])
    return not structure.max_terms and levels > Budget.of(data, structure).functions


def as_factors(data: Data, structure: Structure) -> tuple[tuple[Factor, ...], Data]:
    """The categories that no formula names, and the data without them."""
    named, categories = structure.named_columns, data.variables.categories
    kept = replace(data.variables, categories={c: levels for c, levels in categories.items() if c in named})
    return tuple(Factor(c, levels) for c, levels in categories.items() if c not in named), replace(data, variables=kept)


def _with_correlation(pilot: Pilot) -> Job[tuple[Data, Serial | None]]:
    """All the rows, allowing for any serial correlation. A pilot can show that only if it holds them all."""
    data = pilot.whole
    time = time_column(data.variables, data.count)
    if (data.complete and not pilot.thinned) or time is None or data.factors or not is_series(data.sample, time):
        return data, data.serial
    residuals = data.minus([pilot.best.mean])
    serial = by_batch_means(residuals.sample, time) if data.complete else (yield from long_series(residuals, time))
    return (data if serial is None else discounted(data, serial)), serial


def _backfitted(data: Data, structure: Structure) -> Job[Estimate]:
    """With too many levels, the categories and the rest take turns."""
    categories, rest = as_factors(data, structure)
    factors, effects = (*categories, *data.factors), list[Block]()
    for _ in range(_BACKFITS if rest.variables.used else 1):
        estimate = yield from shrink(rest.minus(effects), structure)
        sums = yield from replace(rest, factors=factors).minus(estimate.solution.blocks).level_sums()
        factors = sums.tuned(factors)
        noise = sums.noise_variance(sums.effects(factors))
        effects = level_blocks(sums, factors, noise)[0][: len(categories)]
    return Estimate(replace(estimate.solution, noise_variance=noise), replace(rest, factors=factors))


def _across_the_reach(data: Data) -> Floats:
    """The rows again, with each number spread evenly over where further rows may fall."""
    generator = np.random.default_rng(0)
    x = data.sample.x[:, generator.integers(len(data.sample), size=_COMPARED_ROWS)]
    for column in data.variables.smooth:
        marginal = data.variables.marginals[column]
        x[column] = marginal.unscaled(marginal.at(generator.random(_COMPARED_ROWS), ranked=0.3))
    return x


def _exact(shrunken: Solution, data: Data) -> Job[Solution]:
    """Without noise there is nothing to shrink, and plain least squares can reach machine precision."""
    estimate, selected = yield from project(data, Projection())
    exact, part, variables = estimate.solution, data.sampled(_COMPARED_ROWS), data.variables
    if np.mean(exact.left_out(part) ** 2) >= np.mean(shrunken.left_out(part) ** 2):
        return shrunken
    probes = _across_the_reach(part)
    if np.abs(total(exact.blocks, probes)).max() > _WILDER * np.abs(total(shrunken.blocks, probes)).max():
        return shrunken  # a series that is exact at the rows can still swing in a sparse tail
    sizes = selected.selection().dimensions
    if any(sizes[column] >= len(variables.marginals[column].distinct) > 2 for column in variables.smooth):
        # A function for each level of a grid passes through anything, so the error between the levels remains.
        errors = [replace(block, coefficients=0 * block.coefficients) for block in shrunken.blocks]
        return replace(exact, errors=(*exact.errors, *errors))
    return exact
