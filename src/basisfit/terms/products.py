"""Products of functions along a few margins: main effects and interactions, under one pooled prior."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from basisfit.arrays import Flags, Floats, Integers
from basisfit.posterior.product_prior import LARGEST_GROUP, ProductPrior, groups_of
from basisfit.spaces.axis import Axis
from basisfit.spaces.index_sets import fingerprints
from basisfit.spaces.tensor import TensorSpace
from basisfit.terms.constraints import MOST_WITH_A_SHAPE, has_control_values
from basisfit.terms.named import InputSet
from basisfit.terms.term import Term


@dataclass(frozen=True)
class Margin:
    """An axis whose functions grow rougher, `width` to a level. Interactions are counted between sources."""

    axis: Axis
    source: int
    width: int = 1
    alone: bool = True  # whether it may form a main effect
    interacts: bool = True
    straight: bool = True  # whether its first level is a line, or the labels
    shaped: bool = False  # whether its input has a shape


@dataclass(frozen=True)
class ProductBasis:
    """All the products that some margins offer. An index picks one level on each margin, or 0 for none."""

    margins: tuple[Margin, ...]
    max_interaction: int | None = None
    fitted_numbers: int = 0  # in the margins themselves
    named: tuple[InputSet, ...] = ()  # the sets of sources that the user asked for, which need earn no place
    fixed: bool = False  # whether no others are allowed
    given: tuple[InputSet, ...] = ()  # those whose straight product is unpenalised, and so is not among these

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
            few = np.count_nonzero(self._sources(indices), axis=1) <= self.max_interaction
            allowed &= few | self.among(indices, self.named)
        if self.fixed:
            allowed &= self.among(indices, self.named)
        if self.given:
            straight = (indices <= np.array([margin.straight for margin in self.margins])).all(axis=1)
            allowed &= ~(straight & self.among(indices, self.given))
        if any(shaped := [margin.shaped for margin in self.margins]):
            unbounded = indices[:, [not has_control_values(margin.axis) for margin in self.margins]].any(axis=1)
            large = np.count_nonzero(indices, axis=1) > MOST_WITH_A_SHAPE
            allowed &= ~(indices[:, shaped].any(axis=1) & (unbounded | large))
        return np.asarray(allowed)

    @cached_property
    def _distinct_sources(self) -> list[int]:
        return sorted({margin.source for margin in self.margins})

    def _sources(self, indices: Integers) -> Flags:
        """Which of the distinct sources each index has."""
        owners = np.array([margin.source for margin in self.margins])[:, None] == self._distinct_sources
        return np.asarray((indices > 0).astype(float) @ owners > 0)

    def among(self, indices: Integers, sets: Sequence[InputSet]) -> Flags:
        """Whether each index is on exactly one of these sets of sources."""
        distinct = self._distinct_sources
        wanted = np.array([[source in own for source in distinct] for own in sets if own <= set(distinct)], bool)
        if not len(wanted):
            return np.zeros(len(indices), bool)
        return np.isin(fingerprints(self._sources(indices)), fingerprints(wanted))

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
        return np.asarray(-0.5 * np.log(choices)[np.count_nonzero(indices, axis=1)] * ~self.among(indices, self.named))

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
