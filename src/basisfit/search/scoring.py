"""Fisher scoring, for a likelihood that is not linear: refits on working rows, until those settle."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from basisfit.arrays import Floats
from basisfit.likelihoods.linearisation import Linearisation
from basisfit.model.level_effects import level_blocks, level_leverages
from basisfit.model.solution import MOST_LEVERAGE, affordable_rows
from basisfit.passes.data import Data
from basisfit.passes.jobs import Job
from basisfit.passes.levels import Factor
from basisfit.passes.sums import Rows
from basisfit.search.budget import Budget
from basisfit.search.candidate import Candidate
from basisfit.search.stacking import Stack
from basisfit.spaces.block import Block, total
from basisfit.tuning import TUNING

ITERATIONS = 10
_SAME_PARAMETER = 0.1  # relative
_HALVINGS = 8  # of a step that raises the deviance
_RETUNING_STEPS = 2
_DISPERSED = 3.5  # standard errors by which Pearson's statistic must miss, for a known dispersion to be given up


@dataclass(frozen=True)
class Scoring:
    """Observed data, and where they are linearised. `dispersions` are those that the likelihood itself may have."""

    observed: Data
    linearisation: Linearisation
    dispersions: tuple[float, ...]
    known: bool = False  # whether the linearisation's dispersion is one of those

    held: bool = False  # whether it and the likelihood's parameters stay, as the rows are no fair sample

    @cached_property
    def working(self) -> Data:
        at = self.linearisation
        working, rows = self.observed.then(at), self.observed.sample
        if self.known or self.held:
            return replace(working, noise=at.dispersion / at.noise_unit)
        # The narrower parabolas of unlikely rows hide part of Pearson's statistic, which the dispersion needs.
        score, information = at.likelihood.scoring(rows, total(at.predictor, rows.x))
        plain = rows.weights * rows.units * information / at.information
        hidden = (rows.weights * rows.units * score) ** 2 * (1 / plain - 1 / working.sample.weights)
        return replace(working, slack=max(float(hidden.mean()), 0.0) / (at.information * at.scale) ** 2)

    def on(self, observed: Data) -> "Scoring":
        return replace(self, observed=observed)

    def standardised(self) -> "Scoring":
        return replace(self, linearisation=self.linearisation.standardised(self.observed.sample))

    def distance(self, predictor: tuple[Block, ...]) -> float:
        """The mean square by which a predictor differs from the present one, weighed by information."""
        rows = self.working.sample
        change = total(predictor, rows.x) - total(self.linearisation.predictor, rows.x)
        return float(np.average(change**2, weights=rows.weights))

    def toward(self, predictor: tuple[Block, ...], slack: float) -> "Scoring":
        """At the predictor, or as near it as leaves the sample's deviance within `slack` of the present one."""
        at, rows = self.linearisation, self.observed.sample
        old, new = total(at.predictor, rows.x), total(predictor, rows.x)

        def deviance(values: Floats) -> float:
            return float(rows.weights * rows.units @ at.likelihood.deviance(rows, at.likelihood.link.mean(values)))

        allowed, shares = deviance(old) + slack, 0.5 ** np.arange(_HALVINGS)
        share = next((float(s) for s in shares if deviance(old + s * (new - old)) <= allowed), float(shares[-1]))
        if share < 1:
            predictor = (*(b.times(share) for b in predictor), *(b.times(1 - share) for b in at.predictor))
        return replace(self, linearisation=replace(at, predictor=predictor))

    def with_parameters(self, rows: Rows, left_out: Floats, free: Floats | float = 1.0) -> "Scoring":
        """With the likelihood's parameters and dispersion, given a predictor that was fitted without each row.

        That predictor's own error leaves `free` as the share of a residual's variance that is noise.
        """
        likelihood = self.linearisation.likelihood
        likelihood = likelihood.fitted(rows, likelihood.link.mean(left_out))
        score, information = likelihood.scoring(rows, left_out)
        squares, sizes = rows.weights * rows.units * score**2 / information * free, rows.weights * rows.units
        dispersion, known = float(squares.mean()) or 1.0, False
        for own in self.dispersions[::-1]:
            # Rows that are expected to be zero say little about the dispersion, as their squares have heavy tails.
            precisions = 1 / (2 + 6 * own / (sizes * information))
            misfit = precisions @ (squares / own - 1) / precisions.sum() ** 0.5
            if abs(misfit) < _DISPERSED or likelihood.is_yes_or_no(rows):
                dispersion, known = own, True
        at = replace(self.linearisation, likelihood=likelihood, dispersion=dispersion)
        return replace(self, linearisation=at, known=known)


def settled(stack: Stack, scoring: Scoring, budget: Budget, iterations: int = ITERATIONS) -> Job[tuple[Stack, Scoring]]:
    """From a stack that was fitted to the working rows, to one that leaves its own working rows as they are."""
    for _ in range(iterations):
        pairs = list(zip(stack.candidates, stack.shares.tolist(), strict=True))
        noise = sum(share * one.posterior.noise_variance for one, share in pairs)
        dimension = sum(share * one.posterior.dimension for one, share in pairs)
        levels, factors = yield from level_effects_of(scoring.working, stack.means, noise)
        at, count = scoring.linearisation, scoring.observed.effective_count
        predictor = at.unscaled([*stack.means, *levels])
        change = scoring.distance(predictor) * scoring.working.sample.weights.mean() * count / at.scale**2 / noise
        moved = scoring.toward(predictor, (dimension + sum(f.levels for f in factors)) * noise * at.noise_unit)
        moved = moved.on(replace(moved.observed, factors=factors))
        if not (scoring.held or at.likelihood.is_yes_or_no(scoring.observed.sample)):
            rows = scoring.observed.sample.thinned(affordable_rows([one.space for one in stack.candidates]))
            moved = moved.with_parameters(
                rows, *left_out_predictor(stack, levels, noise, rows, at, moved.linearisation)
            )
        if change < TUNING.settled * dimension and _alike(moved, scoring):
            break
        scoring = moved
        stack = yield from refitted(stack, scoring, budget)
    return stack, scoring


def refitted(stack: Stack, scoring: Scoring, budget: Budget) -> Job[Stack]:
    """To these working rows."""
    working = yield from scoring.working.gridded_for([one.space for one in stack.candidates])
    candidates = []
    for one in stack.candidates:
        fresh = yield from Candidate.fitted(one.terms, working, steps=_RETUNING_STEPS)
        candidates.append(replace(fresh, saturated=one.saturated))
    return Stack.of(candidates, working, budget)


def _alike(first: Scoring, second: Scoring) -> bool:
    """Whether their likelihoods have about the same parameters, and their dispersions the same source."""
    before, after = ([*one.linearisation.likelihood.parameters.values()] for one in (first, second))
    return first.known == second.known and np.allclose(before, after, rtol=_SAME_PARAMETER, atol=0)


def level_effects_of(working: Data, blocks: list[Block], noise: float) -> Job[tuple[list[Block], tuple[Factor, ...]]]:
    """And the factors with their variances tuned. Groups stay out of the predictor, which is then the population's."""
    if not working.factors:
        return [], ()
    sums = yield from working.minus(blocks).level_sums()
    factors = sums.tuned(working.factors)
    return level_blocks(sums, factors, noise)[0], factors


def left_out_predictor(
    stack: Stack, levels: list[Block], noise: float, rows: Rows, before: Linearisation, at: Linearisation
) -> tuple[Floats, Floats]:
    """The predictor of `at` as if each row had been left out, and one less its leverage in the fit at `before`."""
    working, pairs = before(rows), zip(stack.candidates, stack.shares, strict=True)
    leverages = working.weights * sum(share * one.inverse_precision.variance(rows.x) for one, share in pairs)
    free = (1 - np.minimum(leverages, MOST_LEVERAGE)) * (1 - level_leverages(levels, noise, working))
    predictor = total(at.predictor, rows.x)
    residuals = at.centre + at.scale * at(rows).y - predictor
    return predictor - residuals * (1 / free - 1), free
