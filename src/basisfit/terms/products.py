"""Products of functions along a few margins: main effects and interactions, under one pooled prior."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from basisfit.arrays import Flags, Floats, Integers
from basisfit.posterior.product_prior import LARGEST_GROUP, ProductPrior, groups_of
from basisfit.spaces.axis import Axis
from basisfit.spaces.tensor import TensorSpace
from basisfit.terms.term import Term


@dataclass(frozen=True)
class Margin:
    """An axis whose functions grow rougher, `width` to a level. Interactions are counted between sources."""

    axis: Axis
    source: int
    width: int = 1
    alone: bool = True  # whether it may form a main effect
    interacts: bool = True


@dataclass(frozen=True)
class ProductBasis:
    """All the products that some margins offer. An index picks one level on each margin, or 0 for none."""

    margins: tuple[Margin, ...]
    max_interaction: int | None = None
    fitted_numbers: int = 0  # in the margins themselves

    @cached_property
    def widths(self) -> Integers:
        return np.array([margin.width for margin in self.margins])

    @cached_property
    def highest(self) -> Integers:
        return np.asarray(np.array([len(margin.axis) for margin in self.margins]) // self.widths)

    def sizes(self, indices: Integers) -> Integers:
        """The number of functions that each index stands for."""
        wide = self.widths > 1
        return np.asarray(np.where(indices[:, wide] > 0, self.widths[wide], 1).prod(axis=1))

    def allowed(self, indices: Integers) -> Flags:
        allowed, joint = (indices <= self.highest).all(axis=1), np.count_nonzero(indices, axis=1) > 1
        allowed &= joint | ~indices[:, [not margin.alone for margin in self.margins]].any(axis=1)
        allowed &= ~(joint & indices[:, [not margin.interacts for margin in self.margins]].any(axis=1))
        if self.max_interaction is not None:
            sources = np.array([margin.source for margin in self.margins])
            used = (indices > 0).astype(float) @ (sources[:, None] == np.unique(sources))
            allowed &= np.count_nonzero(used, axis=1) <= self.max_interaction
        return np.asarray(allowed)

    def space(self, indices: Integers) -> tuple[TensorSpace, Integers]:
        """The functions of these indices, and which index each belongs to."""
        functions, owners = indices.astype(np.int64), np.arange(len(indices))
        for a in np.flatnonzero(self.widths > 1):
            counts = np.where(functions[:, a] > 0, self.widths[a], 1)
            within = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
            functions, owners = np.repeat(functions, counts, axis=0), np.repeat(owners, counts)
            functions[:, a] = np.where(functions[:, a] > 0, (functions[:, a] - 1) * self.widths[a] + within + 1, 0)
        return TensorSpace(tuple(margin.axis for margin in self.margins), functions), owners

    def group_log_odds(self, indices: Integers) -> Floats:
        """What each index's group pays for having been picked among all those of its order."""
        count = len(self.margins)
        choices = [math.comb(count, order) if order <= LARGEST_GROUP else 1 for order in range(count + 1)]
        return np.asarray(-0.5 * np.log(choices)[np.count_nonzero(indices, axis=1)])

    def term(self, indices: Integers, prior: ProductPrior | None = None) -> "Products":
        """With the parameters of `prior`, if there is one."""
        space, owners = self.space(indices)
        prior = replace(prior or ProductPrior.initial(self.highest), indices=indices, owners=owners)
        first = np.unique(groups_of(indices), return_index=True)[1]
        return Products(space, prior, float(self.group_log_odds(indices[first]).sum()), self.fitted_numbers, self)


@dataclass(frozen=True, eq=False)
class Products(Term):
    space: TensorSpace
    prior: ProductPrior
    basis: ProductBasis = ProductBasis(())

    @property
    def indices(self) -> Integers:
        return self.prior.indices
