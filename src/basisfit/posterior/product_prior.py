"""The prior variance of a product of functions: log-linear in their levels, with parameters that are pooled.

An *index* is a row of levels, one for each margin, with 0 where the margin is absent. It stands for one product, or
for several that share a variance: the two phases of a harmonic, or the labels of a category. A *group* is all the
indices on one set of margins: a main effect or an interaction.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from basisfit.arrays import Floats, Integers
from basisfit.posterior.prior import Normal, Prior
from basisfit.spaces.index_sets import fingerprints
from basisfit.tuning import TUNING

LARGEST_GROUP = 3  # interactions of higher order have no parameter of their own

# The hyperprior, as (mean, standard deviation), of the parameters that all indices share.
_SHARED = {
    "constant": (2, 5),
    "is an interaction": (-1, 2),
    "order": (-1.5, 2),
    "curvature in the order": (0, 0.5),
    "power decay": (-2, 2),
    "geometric decay": (-0.1, 0.5),
    "margins that are not linear": (0, 1),
    "power decay within interactions": (0, 1),
    "log radius": (-1, 2),  # these three give a decay that is alike in all directions
    "radius": (0, 0.5),
    "squared radius": (0, 0.1),
}
# The standard deviations of each margin's departures from those, of each single level's, and of each group's.
_OF_MARGIN = {"presence": 2.0, "power decay": 1.0, "geometric decay": 0.15, "not linear": 1.0, "interacts": 1.5}
_OF_LEVEL, _OF_GROUP = 1.0, 1.5

_REJECTED = -8.0  # added to the log variances of a group that the data have turned down
_ADMITTED = (-2.0, 6.0)  # the range in which a new group's parameter starts


def groups_of(indices: Integers) -> Integers:
    """A number for each index's group."""
    return (fingerprints(indices > 0) >> 1).astype(np.int64)


class _Features(NamedTuple):
    """What multiplies the parameters. An index has as many slots as the highest order; spare ones hold zeros."""

    shared: Floats  # (indices, shared parameters)
    margins: Integers  # (indices, slots)
    levels: Integers  # (indices, slots)
    of_margin: Floats  # (indices, slots, parameters of a margin)
    grouped: Floats  # 1 where the index's group has a parameter

    @classmethod
    def of(cls, indices: Integers) -> "_Features":
        order = np.count_nonzero(indices, axis=1)
        margins = np.argsort(indices == 0, axis=1, kind="stable")[:, : max(order.max(initial=0), 1)]
        levels = np.take_along_axis(indices, margins, axis=1).astype(np.intp)
        present, logs, steps = levels > 0, np.log(np.maximum(levels, 1)), np.maximum(levels - 1, 0)
        joint, radius = order > 1, np.sqrt(np.sum(levels**2, axis=1))
        by_order = [np.ones(len(indices)), joint, order - 1, (order - 1) * (order - 2) / 2]
        by_level = [logs.sum(axis=1), steps.sum(axis=1), np.sum(levels > 1, axis=1), logs.sum(axis=1) * joint]
        shared = np.column_stack([*by_order, *by_level, np.log(radius), radius - 1, (radius**2 - 1) / 10])
        of_margin = np.stack([present, logs, steps, levels > 1, present & joint[:, None]], axis=2)
        return cls(shared, margins, levels, of_margin, 1.0 * (order <= LARGEST_GROUP))


@dataclass(frozen=True, eq=False)
class ProductPrior(Prior):
    """Function d has the variance of `indices[owners[d]]`."""

    name = "products"

    indices: Integers
    owners: Integers
    shared: Floats
    by_margin: Floats  # (margins, parameters of a margin)
    by_level: Floats  # (margins, levels + 1)
    by_group: Mapping[int, float] = field(default_factory=dict)
    rejected: frozenset[int] = frozenset()

    @classmethod
    def initial(cls, highest: Integers) -> "ProductPrior":
        """At the hyperprior's mean and with no index yet, for margins with these highest levels."""
        count, shared = len(highest), np.array([mean for mean, _ in _SHARED.values()], float)
        nothing, by_level = np.zeros((0, count), np.int16), np.zeros((count, highest.max() + 1))
        return cls(nothing, np.zeros(0, int), shared, np.zeros((count, len(_OF_MARGIN))), by_level)

    def log_variances(self, indices: Integers) -> Floats:
        """Of any indices, relative to the noise variance."""
        features, (groups, places) = _Features.of(indices), np.unique(groups_of(indices), return_inverse=True)
        of_group = [self.by_group.get(group, 0.0) + _REJECTED * (group in self.rejected) for group in groups.tolist()]
        own = np.sum(features.of_margin * self.by_margin[features.margins], axis=2)
        own += self.by_level[features.margins, features.levels]
        return np.asarray(
            features.shared @ self.shared + own.sum(axis=1) + np.array(of_group)[places] * features.grouped
        )

    def admitting(self, indices: Integers, wanted: Floats) -> Self:
        """With each group that is new, or was rejected, started where these indices have the log variances wanted."""
        groups = groups_of(indices)
        fresh = {group for group in groups.tolist() if group not in self.by_group or group in self.rejected}
        prior = replace(self, rejected=self.rejected - fresh)
        shortfalls = wanted - prior.log_variances(indices)
        starts = {g: float(np.clip(self.by_group.get(g, 0) + shortfalls[groups == g].min(), *_ADMITTED)) for g in fresh}
        return replace(prior, by_group={**self.by_group, **starts})

    @cached_property
    def _linear(self) -> tuple[Floats, Integers, Integers]:
        """The matrix from the parameters in use to log variances, their places in `_values`, and the groups."""
        features, (groups, places) = _Features.of(self.indices), np.unique(groups_of(self.indices), return_inverse=True)
        starts = np.cumsum([len(self.shared), self.by_margin.size, self.by_level.size])
        columns = [
            np.broadcast_to(np.arange(starts[0]), features.shared.shape),
            starts[0] + len(_OF_MARGIN) * features.margins[..., None] + np.arange(len(_OF_MARGIN)),
            starts[1] + self.by_level.shape[1] * features.margins + features.levels,
            starts[2] + places,
        ]
        entries = [features.shared, features.of_margin, features.levels > 0, features.grouped]
        column, entry = (np.hstack([a.reshape(len(places), -1) for a in some]) for some in (columns, entries))
        rows, slots = np.nonzero(entry)
        used, compact = np.unique(column[rows, slots], return_inverse=True)
        matrix = np.zeros((len(places), len(used)))
        matrix[rows, compact] = entry[rows, slots]
        return matrix, used, groups

    def _values(self) -> Floats:
        of_groups = [self.by_group.get(group, 0.0) for group in self._linear[2].tolist()]
        return np.concatenate([self.shared, self.by_margin.ravel(), self.by_level.ravel(), of_groups])

    def normal(self, freedom: float) -> Normal:
        matrix, used, groups = self._linear
        margins = len(self.by_margin)
        scarcity = min(margins, TUNING.pooled_margins * margins**0.5) / freedom
        own = [np.tile([*_OF_MARGIN.values()], margins), [_OF_LEVEL] * self.by_level.size, [_OF_GROUP] * len(groups)]
        # Few rows hold the margins closer together.
        spreads = np.concatenate([np.array(some) for some in own]) / (1 + TUNING.parsimony * scarcity)
        hyperprior = np.hstack([np.transpose([*_SHARED.values()]), [0 * spreads, spreads]])[:, used]
        # Through many weak functions, maximised parameters follow noise. Interactions always have such functions.
        joint = np.count_nonzero(self.indices, axis=1) > 1
        weak = joint | (freedom > TUNING.rows_for_weak_main_effects)
        offsets, values = np.zeros(len(self.owners)), self._values()[used]
        return Normal(
            offsets,
            matrix[self.owners],
            values,
            hyperprior,
            1.0 * weak[self.owners],
            1.0 * joint[self.owners],
            scarcity=scarcity,
        )

    def tuned(self, parameters: Floats) -> Self:
        (_, used, groups), values = self._linear, self._values()
        values[used] = parameters
        ends = np.cumsum([len(self.shared), self.by_margin.size, self.by_level.size])
        shared, by_margin, by_level, of_groups = np.split(values, ends)
        return replace(
            self,
            shared=shared,
            by_margin=by_margin.reshape(self.by_margin.shape),
            by_level=by_level.reshape(self.by_level.shape),
            by_group={**self.by_group, **dict(zip(groups.tolist(), of_groups.tolist(), strict=True))},
        )
