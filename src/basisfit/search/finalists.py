"""Stacking under a likelihood, where all the rows are at hand and each can be left out.

Each candidate is judged at its own mode: on the working rows of another fit, a row's weight would give away its y.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from basisfit.arrays import Floats
from basisfit.passes.jobs import finish
from basisfit.search.budget import Budget
from basisfit.search.candidate import Candidate
from basisfit.search.scoring import Scoring, left_out_predictor, level_effects_of, settled
from basisfit.search.stacking import Stack, convex_shares, deviance_products
from basisfit.spaces.block import Block


@dataclass(frozen=True)
class Finalist:
    """A candidate at its mode."""

    candidate: Candidate
    scoring: Scoring

    @classmethod
    def of(cls, candidate: Candidate, start: Scoring, budget: Budget) -> "Finalist":
        stack, scoring = finish(settled(Stack([candidate], np.ones(1)), start, budget))
        return cls(stack.candidates[0], scoring)

    @cached_property
    def levels(self) -> list[Block]:
        noise = self.candidate.posterior.noise_variance
        return finish(level_effects_of(self.scoring.working, [self.candidate.mean], noise))[0]

    @property
    def predictor(self) -> tuple[Block, ...]:
        return self.scoring.linearisation.unscaled([self.candidate.mean, *self.levels])

    @cached_property
    def left_out(self) -> Floats:
        before, noise = self.scoring.linearisation, self.candidate.posterior.noise_variance
        alone, at = Stack([self.candidate], np.ones(1)), replace(before, predictor=self.predictor)
        return left_out_predictor(alone, self.levels, noise, self.scoring.observed.sample, before, at)[0]


def blended(finalists: list[Finalist], budget: Budget) -> tuple[Stack, Scoring]:
    """The stack of least deviance on left-out rows, and the scoring at its predictor."""
    if len(finalists) == 1:
        return Stack([finalists[0].candidate], np.ones(1)), finalists[0].scoring
    at, rows = finalists[0].scoring.linearisation, finalists[0].scoring.observed.sample

    def deviances(predictor: Floats) -> Floats:
        return rows.weights * rows.units * at.likelihood.deviance(rows, at.likelihood.link.mean(predictor))

    candidates, left_out = [one.candidate for one in finalists], np.array([one.left_out for one in finalists])
    shares = convex_shares(deviance_products(candidates, left_out, deviances, at.dispersion), budget.members)
    used = [(one, share) for one, share in zip(finalists, shares.tolist(), strict=True) if share]
    predictor = tuple(block.times(share) for one, share in used for block in one.predictor)
    leader = finalists[int(shares.argmax())].scoring
    at = replace(leader.linearisation, predictor=predictor)
    return Stack.ordered(candidates, shares), replace(leader, linearisation=at)
