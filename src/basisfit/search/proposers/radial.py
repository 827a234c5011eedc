"""Radial functions in a learned metric, beside main effects: for local structure in many inputs at once."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from basisfit.arrays import Integers
from basisfit.spaces.axis import Axis
from basisfit.spaces.joined import side_by_side
from basisfit.passes.data import Data
from basisfit.passes.jobs import Job, finish
from basisfit.posterior.radial_prior import needed_centres, process_prior
from basisfit.search.budget import PILOT_ROWS
from basisfit.search.candidate import Candidate
from basisfit.search.proposers.base import Context, Proposal, register_proposer
from basisfit.search.proposers.features import feature_groups
from basisfit.search.proposers.margins import aligned_basis
from basisfit.search.proposers.metric import learned_metric
from basisfit.search.proposers.products import first_products, grown
from basisfit.spaces.radial import RadialSpace
from basisfit.spaces.tensor import TensorSpace
from basisfit.terms.term import Term
from basisfit.tuning import TUNING

_FEWEST_ROWS = 30
_ADDITIVE_ROUNDS = 3
_QUERIES, _BEYOND_CHANCE = 1000, 4.0  # rows whose nearest neighbours are found, and a z-score for their correlation


@register_proposer
def radial(candidates: Sequence[Candidate], context: Context) -> Job[list[Proposal]]:
    """An additive candidate, and the same with radial functions, where products leave much to be desired."""
    yield from ()
    data, structure, budget = context.data, context.structure, context.budget
    constrained = structure.bases or structure.max_terms or (structure.max_interaction or np.inf) < len(data.sample.x)
    inputs = len({data.variables.sources[c] for c in data.variables.used}) + sum(not f.group for f in data.factors)
    # In a plane that is summed in cells, products already resolve all that the rows can show.
    if constrained or inputs < 2 or data.serial or data.moments is not None or len(data.sample) < _FEWEST_ROWS:
        return []
    sample = data.only(data.sample)
    features, groups = _features(feature_groups(sample, structure))
    if not _promising(candidates[0], data, features):
        return []
    basis = replace(aligned_basis(data, structure, "even", budget.resolution), max_interaction=1)
    start = first_products(basis, budget.pilot_functions)
    additive = finish(grown(start, sample, budget.pilot_functions, _ADDITIVE_ROUNDS))
    rows = sample.sample
    metric = learned_metric(features.design(rows.x), groups, rows.y, rows.weights)
    scales = np.split(np.exp(metric.log_scales)[groups], np.cumsum([len(axis) for axis in features.axes])[:-1])
    scaled = replace(features, axes=tuple(a.combined(np.diag(own)) for a, own in zip(features.axes, scales, strict=True)))
    # Centres are drawn without regard to y, or leaving a row out would not leave out its influence.
    chosen = np.sort(np.random.default_rng(0).permutation(len(rows))[: budget.centres])
    space = RadialSpace(scaled, np.ascontiguousarray(scaled.design(rows.x[:, chosen]).T), metric.profile)
    space = space.subspace(needed_centres(space))
    term = Term(space, process_prior(space, -metric.log_noise), fitted_numbers=len(metric.log_scales))
    return [additive.terms, [*additive.terms, term]]


def _features(groups: list[list[Axis]]) -> tuple[TensorSpace, Integers]:
    """As one space, with the group of each."""
    sizes = [sum(map(len, group)) for group in groups]
    return side_by_side([TensorSpace.of(axis) for group in groups for axis in group]), np.repeat(np.arange(len(groups)), sizes)


def _promising(leader: Candidate, data: Data, features: TensorSpace) -> bool:
    """Whether interactions cost a notable share of the rows, or the residuals of nearest neighbours are correlated."""
    joint = leader.space.involves(len(data.sample.x)).sum(axis=1) > 1
    costs = leader.posterior.determined / data.effective_count
    if leader.saturated or costs[joint].sum() > TUNING.costly_interactions or costs.sum() > TUNING.costly_fit:
        return True
    residuals = data.residuals([leader.mean]).thinned(PILOT_ROWS)
    points, queries = features.design(residuals.x), np.arange(0, len(residuals), -(-len(residuals) // _QUERIES))
    distances = np.einsum("ij,ij->j", points, points) / 2 - points[:, queries].T @ points
    distances += np.random.default_rng(0).uniform(0, 1e-6, len(residuals))  # ties must not follow the order of y
    distances[np.arange(len(queries)), queries] = np.inf
    products = residuals.y[queries] * residuals.y[distances.argmin(axis=1)]
    return bool(products.sum() > _BEYOND_CHANCE * np.sqrt(products @ products))
