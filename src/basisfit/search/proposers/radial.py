"""Radial functions in a learned metric: for local structure in many inputs at once."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from basisfit.arrays import Floats
from basisfit.passes.data import Data
from basisfit.passes.jobs import Job, finish
from basisfit.passes.sums import Rows
from basisfit.posterior.radial_prior import needed_centres, process_prior
from basisfit.search.budget import PILOT_ROWS
from basisfit.search.candidate import Candidate
from basisfit.search.proposers.base import Context, Proposal
from basisfit.search.proposers.features import Features
from basisfit.search.proposers.margins import aligned_basis
from basisfit.search.proposers.metric import learned_metric
from basisfit.search.proposers.products import first_terms, grown
from basisfit.spaces.radial import RadialSpace, squared_distances
from basisfit.terms.term import Term
from basisfit.tuning import TUNING

_FEWEST_ROWS, _ROWS_FOR_A_LENGTH = 30, 2  # and for each length on top: with fewer, a metric can be fitted to pure noise
_ADDITIVE_ROUNDS = 3
_RUN = 3.0  # rows that carry the information of one
_ROWS_IN_A_CENTRE = 3
_QUERIES, _BEYOND_CHANCE = 1000, 4.0  # rows whose nearest neighbours are found, and a z-score for their correlation


def radial(candidates: Sequence[Candidate], context: Context) -> Job[list[Proposal]]:
    """Main effects, radial functions, and both together, where products leave much to be desired."""
    yield from ()
    data, structure, budget = context.data, context.structure, context.budget
    constrained = (
        structure.fixed
        or structure.bases
        or structure.max_terms
        or (structure.max_interaction or np.inf) < len(data.sample.x)
    )
    inputs = len({data.variables.sources[c] for c in data.variables.used}) + len(
        {f.column for f in data.factors if not f.group}
    )
    # In a plane that is summed in cells, products already resolve all that the rows can show.
    # Along a series, they would take runs of noise for local structure.
    series = data.serial or (data.variables.dates and data.copies > _RUN)
    if constrained or inputs < 2 or series or data.moments is not None:
        return []
    if not len((features := Features.of(data, structure)).space):
        return []
    needed = _FEWEST_ROWS + _ROWS_FOR_A_LENGTH * features.groups.max(initial=0)
    if data.effective_count < needed or not _promising(candidates[0], data, features):
        return []
    sample, most = data.only(data.sample), budget.pilot_functions
    basis = replace(aligned_basis(data, structure, "fenced", budget.resolution), max_interaction=1)
    additive = finish(grown(first_terms(basis, most, data, structure), sample, most, _ADDITIVE_ROUNDS))
    beside = _term(features, sample.residuals([additive.mean]), budget.centres, seed=0)
    # Without main effects, nothing would carry a cycle.
    alone = [] if structure.cycles else [[_term(features, sample.residuals([]), budget.centres, seed=1)]]
    return [additive.terms, [*additive.terms, beside], *alone]


def _promising(leader: Candidate, data: Data, features: Features) -> bool:
    """Whether the leader's parameters cost a notable share of the rows, or nearest neighbours share their residuals."""
    joint = leader.space.involves(len(data.sample.x)).sum(axis=1) > 1
    costs = leader.posterior.determined / data.effective_count
    telling = data.sample.weights.mean() ** 2 / np.mean(data.sample.weights**2)  # Kish's share of the rows
    if leader.saturated or costs[joint].sum() > TUNING.costly_interactions or costs.sum() > TUNING.costly_fit * telling:
        return True
    residuals = data.residuals([leader.mean]).thinned(PILOT_ROWS)
    points, queries = features.space.design(residuals.x), np.arange(0, len(residuals), -(-len(residuals) // _QUERIES))
    ties = np.random.default_rng(0).uniform(0, 1e-6, len(residuals))  # they must not follow the order of y
    distances = (np.einsum("ij,ij->j", points, points) / 2 + ties) - points[:, queries].T @ points
    distances[np.arange(len(queries)), queries] = np.inf
    scores = residuals.weights * residuals.y
    products = scores[queries] * scores[distances.argmin(axis=1)]
    return bool(products.sum() > _BEYOND_CHANCE * np.sqrt(products @ products))


def _term(features: Features, rows: Rows, most: int, seed: int) -> Term:
    """Radial functions for these rows' y."""
    generator = np.random.default_rng(seed)
    metric = learned_metric(features.space.design(rows.x), features.groups, rows, generator)
    scaled = features.scaled(np.exp(metric.log_scales))
    # Centres are drawn without regard to y, or leaving a row out would not leave out its influence.
    chosen = np.sort(generator.permutation(len(rows))[: int(TUNING.offered_centres * most)])
    space = RadialSpace(scaled, _among_neighbours(scaled.design(rows.x[:, chosen])), metric.profile)
    space = space.subspace(needed_centres(space, TUNING.redundancy * np.exp(metric.log_noise))[:most])
    return Term(space, process_prior(space, -metric.log_noise), fitted_numbers=len(metric.log_scales))


def _among_neighbours(points: Floats) -> Floats:
    """For each of the (features, rows) points, its mean with its nearest, so that a saved centre gives no row away."""
    distances = squared_distances(points.T, points).round(9)  # so that rounding breaks no tie
    nearest = np.argpartition(distances, _ROWS_IN_A_CENTRE, axis=1)[:, :_ROWS_IN_A_CENTRE]
    return np.asarray(points.T[np.unique(np.sort(nearest, axis=1), axis=0)].mean(axis=1))
