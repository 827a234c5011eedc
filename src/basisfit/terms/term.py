"""A term, and the space of several."""

from collections.abc import Sequence
from dataclasses import dataclass

from basisfit.posterior.curve_prior import CurvePrior
from basisfit.posterior.prior import Prior
from basisfit.spaces.joined import joined
from basisfit.spaces.space import Space
from basisfit.spaces.tensor import CONSTANT


@dataclass(frozen=True, eq=False)
class Term:
    space: Space
    prior: Prior
    log_odds: float = 0.0  # of having picked these functions among all that were on offer
    fitted_numbers: int = 0  # in the functions themselves, which no leverage shows


def space_of(terms: Sequence[Term]) -> Space:
    """The constant and then each term's functions, in the order that `solve` expects."""
    if len(terms) == 1 and isinstance(terms[0].prior, CurvePrior):
        return terms[0].space
    return joined([CONSTANT, *(term.space for term in terms)])
