"""The terms of a fitted member, with their priors as they are before any rows."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from basisfit.bases import Indicators
from basisfit.errors import BasisfitError
from basisfit.model.member import Member
from basisfit.posterior.curve_prior import CurvePrior
from basisfit.posterior.prior import Prior, Ridge, Unpenalised
from basisfit.posterior.product_prior import ProductPrior
from basisfit.posterior.radial_prior import process_prior
from basisfit.spaces.axis import Axis
from basisfit.spaces.marginal import Marginal
from basisfit.spaces.radial import RadialSpace
from basisfit.spaces.space import Space
from basisfit.spaces.tensor import TensorSpace
from basisfit.terms.term import Term


def terms_of(member: Member, marginal_of: Callable[[Axis], Marginal]) -> list[Term]:
    space, terms = member.block.space, []
    start = len(space) - sum(count for _, count in member.priors)
    for name, count in member.priors:
        own = space.subspace(np.arange(start, start := start + count))
        prior = _prior(name, own, marginal_of)
        if isinstance(prior, Ridge) and prior.root is None:  # far too narrow a prior would never find the signal
            size = float(np.sum(member.block.coefficients[start - count : start] ** 2)) / member.share**2
            prior = replace(prior, log_scale=float(np.log(max(size, 1))))
        terms.append(Term(own, prior))
    return terms


def _prior(name: str, space: Space, marginal_of: Callable[[Axis], Marginal]) -> Prior:
    if name == CurvePrior.name and isinstance(space, TensorSpace) and space.spline:
        return CurvePrior(space.axes[0], marginal_of(space.axes[0]))
    if name == ProductPrior.name and isinstance(space, TensorSpace):
        widths = [len(axis) if isinstance(axis.basis, Indicators) else 1 + axis.basis.periodic for axis in space.axes]
        indices = -(-space.terms // np.array(widths))
        return replace(ProductPrior.initial(indices.max(axis=0)), indices=indices, owners=np.arange(len(indices)))
    if name == Ridge.name:
        return process_prior(space) if isinstance(space, RadialSpace) else Ridge(len(space))
    if name == Unpenalised.name:
        return Unpenalised(len(space))
    raise BasisfitError(f"a term with the prior {name!r} cannot be refitted from sums: fit again on all the rows")
