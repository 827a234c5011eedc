"""The default estimator under a likelihood that is not linear: the search on working rows, then Fisher scoring."""

from dataclasses import replace

import numpy as np

from basisfit.likelihoods import Likelihood, NegativeBinomial, Poisson
from basisfit.likelihoods.base import is_whole
from basisfit.likelihoods.linearisation import Linearisation
from basisfit.model.solution import Estimate
from basisfit.passes.data import Data
from basisfit.passes.events import are_rare, by_outcome
from basisfit.passes.jobs import Job, finish
from basisfit.passes.serial import Serial
from basisfit.passes.sums import Rows
from basisfit.search.budget import PILOT_ROWS, Budget
from basisfit.search.candidate import Candidate
from basisfit.search.estimator import as_factors, is_constant, shrink, stacked, too_many_levels
from basisfit.search.finalists import Finalist, blended
from basisfit.search.noise import with_cautious
from basisfit.search.panels import with_curves
from basisfit.search.proposers.margins import aligned_basis
from basisfit.search.proposers.products import first_terms
from basisfit.search.scoring import ITERATIONS, Scoring, level_effects_of, refitted, settled
from basisfit.search.stacking import Stack
from basisfit.spaces.block import Block, total
from basisfit.terms.structure import Structure
from basisfit.tuning import TUNING

_FEWEST_ROWS = 5  # for anything to be left once levels have their effects
_SEARCHES, _FIRST_ITERATIONS = 2, 25


def scored(
    data: Data, structure: Structure, likelihood: Likelihood, mean_weight: float
) -> Job[tuple[Estimate, Linearisation]]:
    """The estimate is of the working rows of that linearisation. `mean_weight` is that of the weights as given."""
    if too_many_levels(data, structure):
        categories, rest = as_factors(data, structure)
        data = replace(rest, factors=(*categories, *data.factors))
    # A frailty would take the weight off the large counts, and so hide what explains them from the search.
    first = Poisson(likelihood.link) if isinstance(likelihood, NegativeBinomial) else likelihood
    scoring = _constant(data, first, mean_weight)
    if (
        is_constant(data, structure)
        or (data.factors and data.count < _FEWEST_ROWS)
        or (data.complete and not np.ptp(data.sample.y))
    ):
        return (yield from _levels_alone(_constant(data, likelihood, mean_weight), structure))
    budget = Budget.of(data, structure)
    if not are_rare(data, budget.search_rows):
        stack, scoring, serial = yield from _searched(scoring, likelihood, structure)
    else:
        enriched = replace(scoring, observed=(yield from by_outcome(data)), held=True)
        stack, scoring, serial = finish(_searched(enriched, first, structure))
        at, observed = scoring.linearisation, replace(data, factors=scoring.observed.factors)
        at = replace(
            at, likelihood=likelihood.fitted(data.sample, at.likelihood.link.mean(total(at.predictor, data.sample.x)))
        )
        scoring = replace(scoring, observed=observed, linearisation=at, held=False)
        stack, scoring = yield from settled((yield from refitted(stack, scoring, budget)), scoring, budget)
    return Estimate(stack.solution(), scoring.working, serial=serial), scoring.linearisation


def _searched(
    scoring: Scoring, likelihood: Likelihood, structure: Structure
) -> Job[tuple[Stack, Scoring, Serial | None]]:
    """From a constant predictor. The search is made again if it has moved far from the one that it started at."""
    data, finalists = scoring.observed, list[Finalist]()
    scoring, budget = _additive(scoring.standardised(), structure).standardised(), Budget.of(data, structure)
    for _ in range(_SEARCHES):
        searched = scoring.on(replace(data, factors=scoring.observed.factors))
        stack, working, serial, _ = yield from stacked(searched.working, structure)
        start = searched.on(replace(searched.observed, serial=working.serial, copies=working.copies))
        if type(start.linearisation.likelihood) is not type(likelihood):
            start = replace(start, linearisation=replace(start.linearisation, likelihood=likelihood))
        if data.complete and serial is None and not any(factor.group for factor in data.factors):
            # Working rows are skewed, so that a flexible curve may chase a few.
            versions = [version for one in stack.candidates for version in with_cautious(one, working)]
            finalists += [Finalist.of(version, start, budget) for version in versions]
            stack, scoring = blended(finalists, budget)
        else:
            stack, scoring = yield from settled(stack, start, budget)
        if searched.distance(scoring.linearisation.predictor) < TUNING.moved_predictor:
            break
    return stack, scoring, serial


def _constant(data: Data, likelihood: Likelihood, mean_weight: float) -> Scoring:
    """At the overall mean, kept off the ends of its range."""
    rows = data.sample
    weights = rows.weights * rows.units
    mean = np.array([np.average(rows.y, weights=weights)])
    if not likelihood.variance(mean)[0] > 0:
        mean += (0.5 - mean) / (1 + weights.sum())
    level = likelihood.link.predictor(mean)
    # Rows of one group share part of their variance, so less than the likelihood's is left to each.
    fixed = likelihood.unit_dispersion and not any(factor.group for factor in data.factors)
    dispersions = _dispersions(rows, likelihood, mean_weight) if fixed else ()
    scoring = Scoring(data, Linearisation(likelihood, predictor=(Block.constant(float(level[0])),)), dispersions)
    return scoring.with_parameters(rows, level.repeat(len(rows))).standardised()


def _dispersions(rows: Rows, likelihood: Likelihood, mean_weight: float) -> tuple[float, ...]:
    """Weights may count trials, or be relative. Where y is yes or no, only a table of frequencies shows the first."""
    if mean_weight == 1 or not likelihood.is_yes_or_no(rows):
        totals = rows.y * rows.units
        counted = is_whole(totals).all()
        return (
            (1 / mean_weight, 1.0)
            if counted
            else (1 / mean_weight,) * bool(is_whole(totals * rows.weights * mean_weight).all())
        )
    places = np.unique(rows.x, axis=1, return_inverse=True)[1].ravel()
    recurring = np.average(np.bincount(places)[places] > 1, weights=rows.weights) > 0.5
    return (1 / mean_weight if recurring and is_whole(rows.weights * mean_weight).all() else 1.0,)


def _additive(scoring: Scoring, structure: Structure) -> Scoring:
    """At a small additive fit to some of the rows, which is near enough for the search to start from."""
    data = scoring.observed
    some = data.sampled(len(data.sample) if data.factors or data.sample.mostly_constant else PILOT_ROWS)
    budget, pilot = Budget.of(data, structure), scoring.on(some)
    basis = replace(aligned_basis(data, structure, "fenced", budget.resolution), max_interaction=1)
    first = finish(Candidate.fitted(first_terms(basis, budget.pilot_functions, data, structure), pilot.working))
    stack, pilot = finish(settled(Stack([first], np.ones(1)), pilot, budget, _FIRST_ITERATIONS))
    factors = with_curves(pilot.working.minus(stack.means), structure) if data.factors else ()
    return pilot.on(replace(data, factors=factors))


def _levels_alone(scoring: Scoring, structure: Structure) -> Job[tuple[Estimate, Linearisation]]:
    """Where there is nothing to fit but a constant, and perhaps the effects of levels."""
    for _ in range(ITERATIONS if scoring.observed.factors else 1):
        estimate, at = (yield from shrink(scoring.working, structure)), scoring.linearisation
        blocks, noise = estimate.solution.blocks, scoring.working.noise or estimate.solution.noise_variance
        levels, factors = yield from level_effects_of(scoring.working, blocks, noise)
        scoring = scoring.toward(at.unscaled([*blocks, *levels]), sum(f.levels for f in factors) * at.dispersion)
        scoring = scoring.on(replace(scoring.observed, factors=factors))
    return estimate, at
