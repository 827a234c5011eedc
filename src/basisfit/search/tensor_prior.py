"""The prior variance of a tensor term: log-linear in its levels, with parameters that are themselves shrunk.

A cell is a row of levels, one per axis, with 0 where the axis is absent. It stands for one term, or for
several that share a variance: the two phases of a harmonic, or the levels of a category. A group is all
the cells on one set of axes: a main effect or an interaction.
"""

from dataclasses import dataclass, field

import numpy as np

from basisfit.arrays import Floats, Integers
from basisfit.spaces.index_sets import fingerprints

# The prior (mean, standard deviation) of the parameters that all cells share.
_SHARED = np.array(
    [
        (2, 5),  # constant
        (-1, 2),  # is an interaction
        (-1.5, 2),  # order - 1
        (0, 0.5),  # curvature in the order
        (-2, 2),  # sum of log levels: power decay
        (-0.1, 0.5),  # sum of levels: geometric decay
        (0, 1),  # axes that are not linear
        (0, 1),  # power decay within interactions
        (-1, 2),  # log radius, radius and its square: decay that is alike in all directions
        (0, 0.5),
        (0, 0.1),
    ]
)
# The standard deviation of each axis's own presence, power decay, geometric decay, curvature and taste for
# interactions; then of each single level.
_OWN = np.array([2.0, 1.0, 0.15, 1.0, 1.5, 1.0])
_GROUP_SPREAD = 1.5
LARGEST_GROUP = 3  # interactions of higher order have no parameter of their own
_SLOTS = 1024  # parameter numbers set aside for each axis


def group_numbers(cells: Integers) -> Integers:
    """The number of each cell's group, which is also that of the group's parameter."""
    return -1 - (fingerprints(cells > 0) >> 2).astype(np.int64)


@dataclass
class TensorPrior:
    """The parameters' present values, by number. Those not yet fitted are at their prior mean."""

    values: dict[int, float] = field(default_factory=dict)
    rejected: frozenset[int] = frozenset()  # groups that the data have turned down

    def copy(self) -> "TensorPrior":
        return TensorPrior(dict(self.values), self.rejected)

    def _current(self, numbers: Integers) -> Floats:
        values = hyperprior(numbers)[0]
        if self.values:
            known = np.fromiter(self.values, np.int64, len(self.values))
            order = np.argsort(known)
            places = order[np.minimum(np.searchsorted(known[order], numbers), len(known) - 1)]
            found = known[places] == numbers
            values[found] = np.fromiter(self.values.values(), float, len(known))[places[found]]
        return values

    def log_variances(self, cells: Integers) -> Floats:
        """Relative to the noise variance. They are far lower in a group that was rejected."""
        numbers, multipliers = _features(cells)
        distinct, places = np.unique(numbers[:, :-1], return_inverse=True)
        own = self._current(distinct)[places.reshape(len(cells), numbers.shape[1] - 1)]
        groups = self._current(numbers[:, -1]) - 8.0 * np.isin(numbers[:, -1], list(self.rejected))
        return np.asarray(np.sum(own * multipliers[:, :-1], axis=1) + groups * multipliers[:, -1])

    def admit(self, cells: Integers, wanted: Floats) -> None:
        """Start each group that is new, or was rejected, where these cells have about the log variances wanted."""
        numbers = group_numbers(cells)
        fresh = {number for number in numbers.tolist() if number not in self.values or number in self.rejected}
        self.rejected -= fresh
        shortfalls = wanted - self.log_variances(cells)
        for number in fresh:
            self.values[number] = float(
                np.clip(self.values.get(number, 0) + shortfalls[numbers == number].min(), -2, 6)
            )

    def linearised(self, cells: Integers) -> tuple[Floats, Integers, Floats]:
        """The matrix that turns parameters into log variances, and those parameters' numbers and values."""
        numbers, multipliers = _features(cells)
        rows, columns = np.nonzero(multipliers)
        distinct, places = np.unique(numbers[rows, columns], return_inverse=True)
        matrix = np.zeros((len(cells), len(distinct)))
        matrix[rows, places] = multipliers[rows, columns]
        return matrix, distinct, self._current(distinct)


def _features(cells: Integers) -> tuple[Integers, Floats]:
    """Parameter numbers and their multipliers, one row for each cell. The group's come last."""
    order = np.count_nonzero(cells, axis=1)
    axes = np.argsort(cells == 0, axis=1, kind="stable")[:, : max(order.max(initial=0), 1)]
    levels = np.take_along_axis(cells, axes, axis=1).astype(float)
    present, logs, steps = levels > 0, np.log(np.maximum(levels, 1)), np.maximum(levels - 1, 0)
    joint, radius = order > 1, np.sqrt(np.sum(levels**2, axis=1))
    by_order = [np.ones(len(cells)), joint, order - 1, (order - 1) * (order - 2) / 2]
    by_level = [logs.sum(axis=1), steps.sum(axis=1), np.sum(levels > 1, axis=1), logs.sum(axis=1) * joint]
    shared = np.column_stack([*by_order, *by_level, np.log(radius), radius - 1, (radius**2 - 1) / 10])
    own = [present, logs, steps, levels > 1, present & joint[:, None], present]
    slots = [*range(len(own) - 1), len(own) + levels.astype(int)]
    numbers = [
        np.broadcast_to(np.arange(len(_SHARED)), shared.shape),
        *((axes + 1) * _SLOTS + slot for slot in slots),
    ]
    return np.column_stack([*numbers, group_numbers(cells)]), np.column_stack([shared, *own, order <= LARGEST_GROUP])


def hyperprior(numbers: Integers, pooling: float = 1.0) -> tuple[Floats, Floats]:
    """The prior mean and standard deviation of each parameter. `pooling` narrows those of single axes and groups."""
    means = np.zeros(len(numbers))
    spreads = np.where(numbers < 0, _GROUP_SPREAD, _OWN[np.minimum(numbers % _SLOTS, len(_OWN) - 1)]) / pooling
    shared = (numbers >= 0) & (numbers < _SLOTS)
    means[shared], spreads[shared] = _SHARED[numbers[shared]].T
    return means, spreads
