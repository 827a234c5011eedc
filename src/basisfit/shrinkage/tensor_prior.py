"""The prior variance of a tensor term: log-linear in its levels, with parameters that are themselves shrunk.

A cell is a row of levels, one per axis, with 0 where the axis is absent. It stands for one term, or for
several that share a variance: the two phases of a harmonic, or the levels of a category.
"""

from dataclasses import dataclass, field

import numpy as np

from basisfit.arrays import Floats, Integers
from basisfit.tuning import T

# Shared by all cells: (mean, standard deviation) of the coefficient on each feature of `_features`.
_SHARED = np.array(
    [(2, 5), (-1, 2), (-1.5, 2), (0, 0.5), (-2, 2), (-0.1, 0.5), (0, 1), (0, 1), (-1, 2), (0, 0.5), (0, 0.1)]
)
_PER_AXIS = (2.0, 1.0, 0.15, 1.0, 1.5, 1.0, 1.0)
_LEVEL_SPREAD = 0.9
_GROUP_SPREAD = 1.5
_LARGEST_GROUP = 3  # interactions of higher order have no parameter of their own
_SLOTS = 1024  # parameter numbers set aside for each axis


@dataclass
class TensorPrior:
    """The parameters' present values, by number. Those not yet fitted are at their prior mean."""

    values: dict[int, float] = field(default_factory=dict)
    groups: dict[tuple[int, ...], int] = field(default_factory=dict)

    def copy(self) -> "TensorPrior":
        return TensorPrior(dict(self.values), dict(self.groups))

    def group_parameter(self, axes: tuple[int, ...]) -> int:
        """The number of the parameter that scales every term on exactly these axes."""
        return self.groups.setdefault(axes, -1 - len(self.groups))

    def _features(self, cells: Integers) -> tuple[Integers, Floats]:
        """Parameter numbers and their multipliers, one row for each cell."""
        order = np.count_nonzero(cells, axis=1)
        axes = np.argsort(cells == 0, axis=1, kind="stable")[:, : max(order.max(initial=0), 1)]
        levels = np.take_along_axis(cells, axes, axis=1).astype(float)
        present, logs, steps = levels > 0, np.log(np.maximum(levels, 1)), np.maximum(levels - 1, 0)
        joint, radius = order > 1, np.sqrt(np.sum(levels**2, axis=1))
        by_order = [np.ones(len(cells)), joint, order - 1, (order - 1) * (order - 2) / 2]
        by_level = [logs.sum(axis=1), steps.sum(axis=1), np.sum(levels > 1, axis=1), logs.sum(axis=1) * joint]
        shared = np.column_stack([*by_order, *by_level, np.log(radius), radius - 1, (radius**2 - 1) / 10])
        odd = levels % 2 == 1
        own = [
            present,
            logs,
            steps,
            levels > 1,
            present & joint[:, None],
            odd * T("par", 1),
            (present & ~odd) * T("par", 1),
            present * T("lev", 1),
        ]
        first = (axes + 1) * _SLOTS
        numbers = [first + slot for slot in range(len(_PER_AXIS))] + [
            first + len(_PER_AXIS) + levels.astype(int)
        ]
        sets = [tuple(row[:count]) for row, count in zip(axes.tolist(), order.tolist(), strict=True)]
        groups = [self.group_parameter(axes) if len(axes) <= _LARGEST_GROUP else 0 for axes in sets]
        return (
            np.column_stack(
                [np.broadcast_to(np.arange(len(_SHARED)), shared.shape), *numbers, np.array(groups, int)]
            ),
            np.column_stack([shared, *own, order <= _LARGEST_GROUP]),
        )

    def _current(self, numbers: Integers) -> Floats:
        means = hyperprior(numbers)[0]
        return np.array(
            [self.values.get(k, mean) for k, mean in zip(numbers.tolist(), means.tolist(), strict=True)]
        )

    def log_variances(self, cells: Integers) -> Floats:
        """Relative to the noise variance."""
        numbers, multipliers = self._features(cells)
        distinct, places = np.unique(numbers, return_inverse=True)
        return np.asarray(
            np.sum(self._current(distinct)[places.reshape(numbers.shape)] * multipliers, axis=1)
        )

    def linearised(self, cells: Integers) -> tuple[Floats, Integers, Floats]:
        """The matrix that turns parameters into log variances, and those parameters' numbers and values."""
        numbers, multipliers = self._features(cells)
        rows, columns = np.nonzero(multipliers)
        distinct, places = np.unique(numbers[rows, columns], return_inverse=True)
        matrix = np.zeros((len(cells), len(distinct)))
        matrix[rows, places] = multipliers[rows, columns]
        return matrix, distinct, self._current(distinct)


def hyperprior(numbers: Integers) -> tuple[Floats, Floats]:
    """The prior mean and standard deviation of each parameter."""
    spreads = np.append(_PER_AXIS, _LEVEL_SPREAD)[np.minimum(numbers % _SLOTS, len(_PER_AXIS))]
    shared = (numbers >= 0) & (numbers < _SLOTS)
    means = np.zeros(len(numbers))
    means[shared], spreads[shared] = _SHARED[numbers[shared]].T
    return means, np.where(numbers < 0, _GROUP_SPREAD, spreads)
