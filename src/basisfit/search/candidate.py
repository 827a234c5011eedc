"""Some terms with their posterior: one of the fits that are stacked."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from basisfit.arrays import Floats
from basisfit.model.member import Member
from basisfit.passes.data import GRID_TOLERANCE, Data
from basisfit.passes.jobs import Job
from basisfit.passes.sample import SAMPLE_ROWS
from basisfit.passes.sums import Sums
from basisfit.posterior.curve_prior import CurvePosterior, CurvePrior
from basisfit.posterior.posterior import Posterior
from basisfit.posterior.solve import solve
from basisfit.spaces.block import Block
from basisfit.spaces.space import Space
from basisfit.terms.products import Products
from basisfit.terms.term import Term, space_of
from basisfit.tuning import TUNING

_NEWTON_STEPS = ((500, 8), (700, 4))  # up to so many functions, and two beyond: a later round carries on from there


@dataclass(frozen=True, eq=False)
class Candidate:
    terms: tuple[Term, ...]  # any products come first
    space: Space
    sums: Sums
    posterior: Posterior
    saturated: bool = False  # whether the budget kept out functions that matter

    @classmethod
    def solved(cls, terms: Sequence[Term], space: Space, sums: Sums, steps: int | None = None) -> "Candidate":
        """`space` is `space_of(terms)`, and the sums are its own."""
        if steps is None:
            steps = next((steps for most, steps in _NEWTON_STEPS if len(space) < most), 2)
        posterior, priors = solve([term.prior for term in terms], sums, steps)
        tuned = tuple(replace(term, prior=prior) for term, prior in zip(terms, priors, strict=True))
        return cls(tuned, space, sums, posterior)

    @classmethod
    def fitted(
        cls, terms: Sequence[Term], data: Data, before: "Candidate | None" = None, steps: int | None = None
    ) -> Job["Candidate"]:
        """`before` is a candidate on the same data, whose functions need not be summed again."""
        space = space_of(terms)
        if before is None:
            terms = [_unmatched(term) for term in terms]
        known = None if before is None else (before.space, before.sums.gram)
        return cls.solved(terms, space, (yield from data.extended(space, known, GRID_TOLERANCE)), steps)

    def mean_given(self, sums: Sums) -> Floats:
        """The posterior mean for other sums of the same functions."""
        return Candidate.solved([_unmatched(term) for term in self.terms], self.space, sums, 0).posterior.mean

    def restricted(self, terms: Sequence[Term], steps: int) -> "Candidate":
        """For terms whose functions are among the present ones, which needs no rows."""
        space = space_of(terms)
        smaller = Candidate.solved(terms, space, self.sums.of_functions(self.space.places_of(space)), steps)
        return replace(smaller, saturated=self.saturated)

    @property
    def products(self) -> Products | None:
        return next((term for term in self.terms if isinstance(term, Products)), None)

    @property
    def evidence(self) -> float:
        """Its log, comparable between candidates on the same data."""
        return self.posterior.evidence + sum(term.log_odds - term.fitted_numbers for term in self.terms)

    @property
    def hidden_parameters(self) -> float:
        """The degrees of freedom in its priors, which its leverages do not show."""
        sites = [term.prior.site for term in self.terms if isinstance(term.prior, CurvePrior) and term.prior.site]
        curves = [self.posterior] if isinstance(self.posterior, CurvePosterior) else sites
        features = TUNING.hidden_in_features * sum(curve.featured for curve in curves)
        return TUNING.hidden_parameters + features

    @property
    def chosen_parameters(self) -> float:
        """The degrees of freedom that went into its functions themselves: in picking them, or in fitting them to y."""
        costs = (TUNING.cost_of_fitting * t.fitted_numbers - TUNING.cost_of_choice * t.log_odds for t in self.terms)
        return sum(costs)

    @property
    def searched_share(self) -> float:
        """The share of its effective dimension that lies in products, which were picked from many."""
        count = 0 if self.products is None else len(self.products.space)
        return float(self.posterior.determined[1 : 1 + count].sum()) / self.posterior.dimension

    @cached_property
    def mean(self) -> Block:
        return Block(self.space, self.posterior.mean)

    def member(self, share: float = 1.0, shift: Floats | float = 0.0) -> Member:
        """As part of a model. `shift` moves the coefficients away from the posterior mean, and adds to their error."""
        posterior = self.posterior
        # Axes are turned on the pilot's rows. Later rows can mend their error only in part.
        turned = self.products.fitted_numbers if self.products and self.sums.count > SAMPLE_ROWS else 0
        variance = posterior.noise_variance * (1 + TUNING.turning_error * turned / posterior.dimension)
        errors = [posterior.root * variance**0.5, posterior.prior_root]
        errors += [np.reshape(shift, (-1, 1))] * bool(np.any(shift))
        block = Block.with_errors(self.space, share * (posterior.mean + shift), share**0.5 * np.hstack(errors))
        priors = tuple((term.prior.name, len(term.space)) for term in self.terms)
        return Member(block, share, priors, posterior.determined.astype(np.float32))

    @cached_property
    def inverse_precision(self) -> Block:
        """Its variance at a row, times the row's weight, is that row's leverage."""
        return Block(self.space, self.posterior.mean, self.posterior.root)


def _unmatched(term: Term) -> Term:
    return replace(term, prior=replace(term.prior, current=False)) if isinstance(term.prior, CurvePrior) else term
