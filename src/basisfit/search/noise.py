"""From a fit that takes the noise to be even and Gaussian, to one that allows for what the residuals show.

Weights are efficient if the model is right, but they smooth away detail where the noise is large, and that is where
squared errors are made. Heavy tails make a flexible curve chase single rows. So each candidate is refitted with
weights, and with cautious curves, and all those versions are stacked.
"""

import math
from dataclasses import replace

import numpy as np

from basisfit.arrays import Floats
from basisfit.likelihoods.additive import Shape
from basisfit.likelihoods.noise_function import fit_shape, kurtosis, reweighed
from basisfit.model.solution import Estimate, standard_residuals
from basisfit.passes.data import Data
from basisfit.passes.jobs import Job
from basisfit.passes.sums import Rows
from basisfit.posterior.curve_prior import CurvePrior
from basisfit.search.budget import MOST_MEMBERS
from basisfit.search.candidate import Candidate
from basisfit.search.pilot import is_noisy
from basisfit.search.proposers.margins import map_marginals
from basisfit.search.stacking import Stack, convex_shares, error_products, folded
from basisfit.spaces.block import Block
from basisfit.terms.structure import Structure

_RETUNING_STEPS = 3
_LEAST_OF_NEIGHBOURS = 0.7  # of what neighbours show: a cautious curve may not claim far less


def allow_for_noise(stack: Stack, data: Data, structure: Structure) -> Job[Estimate]:
    plain = stack.solution()
    if not is_noisy(plain.noise_variance, data):
        return Estimate(plain, data)
    residuals = standard_residuals(data, plain)
    shape = _noise_shape(residuals, data, structure)
    if shape is None and not _heavy_tailed(residuals):
        return Estimate(plain, data)
    if structure.parametric and shape is not None:
        return (yield from _least_squares(stack.candidates[0], data, shape))
    column = _only_input(stack.candidates[0], data)
    if (roughness := _roughness(data, column)) is not None:  # the fit's residuals lack whatever noise it has chased
        shape = _noise_shape(replace(data.sample, y=roughness), data, structure)
    weighted = reweighed(data, shape)
    versions = [(k, one, data) for k, own in enumerate(stack.candidates) for one in with_cautious(own, data, column)]
    first_weighted = len(versions) if shape else 0
    if shape is not None:
        gridded = yield from weighted.gridded_for([one.space for one in stack.candidates])
        for k, candidate in enumerate(stack.candidates):
            refitted = yield from Candidate.fitted(candidate.terms, gridded, steps=_RETUNING_STEPS)
            refitted = replace(refitted, saturated=candidate.saturated)
            versions += [(k, one, weighted) for one in with_cautious(refitted, weighted, column)]
    if len(versions) == len(stack.candidates):
        return Estimate(plain, data)
    owners, fits = np.array([k for k, _, _ in versions]), [(one, own) for _, one, own in versions]
    noise = None if roughness is None else roughness**2
    shares = convex_shares(error_products(fits, [stack.candidates[k] for k in owners], noise), MOST_MEMBERS)
    # Each candidate has the errors of its weighted version with the largest share.
    weighted_ones = sorted(range(first_weighted, len(fits)), key=lambda version: -shares[version])
    leaders = [fits[next(v for v in weighted_ones if owners[v] == k)][0] for k in owners]
    return Estimate(folded([one for one, _ in fits], leaders, shares), weighted, shape)


def _least_squares(plain: Candidate, data: Data, shape: Shape) -> Job[Estimate]:
    """A formula of plain terms keeps the estimates that any other program gives, and gets sandwich errors."""
    weighted = reweighed(data, shape)
    efficient = yield from Candidate.fitted(plain.terms, weighted)
    stack, bread = Stack([efficient], np.ones(1)), plain.posterior.root
    if data.factors or data.serial:  # no sandwich for dependent rows, but the gap between the fits shows what is lost
        return Estimate(stack.solution([plain.posterior.mean - efficient.posterior.mean]), weighted, shape)
    solution, [meat] = stack.solution(), (yield from reweighed(data, shape, 2).sums([plain.space]))
    spectrum, directions = np.linalg.eigh(meat.mixed(bread.T).gram * solution.noise_variance)
    block = Block.with_errors(plain.space, plain.posterior.mean, bread @ directions * np.sqrt(np.maximum(spectrum, 0)))
    return Estimate(replace(solution, members=(replace(solution.members[0], block=block),)), weighted, shape)


def _heavy_tailed(residuals: Rows) -> bool:
    """Whether the kurtosis is three standard errors beyond 3.5, where 3 is Gaussian."""
    return kurtosis(residuals.y) > 3.5 + 3 * math.sqrt(24 / len(residuals))


def _only_input(candidate: Candidate, data: Data) -> int | None:
    """The column of a number, if the candidate depends on nothing else."""
    variables = data.variables
    involved = np.flatnonzero(candidate.space.involves(len(data.sample.x)).any(axis=0)).tolist()
    columns = involved or variables.used
    return columns[0] if len(columns) == 1 and columns[0] in variables.smooth else None


def _roughness(data: Data, column: int | None) -> Floats | None:
    """Each row's noise as its neighbours along the only input show it, which takes independent rows."""
    independent = data.serial is None and not data.factors and data.copies < 1.2
    return data.sample.roughness(column) if column is not None and independent else None


def with_cautious(candidate: Candidate, data: Data, column: int | None = None) -> list[Candidate]:
    """The candidate and, if it has curves, the same with no prior that could single out a row."""
    if data.serial or data.factors or not any(isinstance(term.prior, CurvePrior) for term in candidate.terms):
        return [candidate]
    roughness = _roughness(data, column)
    least = 0.0 if roughness is None else _LEAST_OF_NEIGHBOURS * float(np.mean(roughness**2))
    terms = [
        replace(term, prior=replace(term.prior, effort="cautious", least_noise=least, current=False))
        if isinstance(term.prior, CurvePrior)
        else term
        for term in candidate.terms
    ]
    return [candidate, Candidate.solved(terms, candidate.space, candidate.sums, 0)]


def _noise_shape(residuals: Rows, data: Data, structure: Structure) -> Shape | None:
    variables, pair = data.variables, structure.coordinates
    if pair:  # the noise function must turn with the map too
        turned = dict(zip(pair, map_marginals(data.sample.x, pair), strict=True))
        variables = replace(variables, marginals=variables.marginals | turned)
    return fit_shape(residuals, variables)
