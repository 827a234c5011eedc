"""What the terms cannot express, as the means of many rows' residuals in small cells show it."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np

from basisfit.arrays import Floats
from basisfit.model.fitted import Fitted
from basisfit.model.member import Member
from basisfit.passes.jobs import Job, plus
from basisfit.passes.sums import Rows
from basisfit.spaces.coordinate import Coordinate
from basisfit.spaces.tensor import TensorSpace
from basisfit.tuning import TUNING

_SIDES = (256, 128, 32)  # cells along each of one, two or three directions
_SIMPLE = 100  # the effective dimension below which the search's own tests rule out a bias along the inputs' axes
_BEYOND_CHANCE = 2.5  # standard errors


def lack_of_fit(fitted: Fitted) -> Job[float]:
    """The root mean square of the bias. It takes a pass, and rows that are independent."""
    data, leader = fitted.estimate.data, fitted.estimate.solution.members[0]
    shared = fitted.estimate.serial or data.copies > 1.05 or any(factor.group for factor in data.factors)
    if data.complete or shared or not leader.priors or (leader.block.space.separable and fitted.dimension < _SIMPLE):
        return 0.0
    ends = {one: np.quantile(one.project(data.sample.x), [0.002, 0.998]) for one in _directions(leader)}
    directions = [(one, float(low), float(high)) for one, (low, high) in ends.items()]
    if len(directions) < 2:
        return 0.0
    grids = [some for count in (1, 2, 3) for some in combinations(range(len(directions)), count)]
    [sums] = yield from data.minus(fitted.blocks).tally([partial(_add_rows, directions, grids)])
    found, start = [0.0], 0
    for grid in grids:
        shape = (_SIDES[len(grid) - 1],) * len(grid)
        own = sums[:, start : (start := start + int(np.prod(shape)))].reshape(3, *shape)
        found += [_mean_square(cells, fitted.dimension) for cells in _coarser(own)]
    return float(np.sqrt(TUNING.unseen_bias * max(found)))


def _directions(member: Member) -> list[Coordinate]:
    """The three along which it has the most detail."""
    assert member.determined is not None
    detail: dict[Coordinate, float] = {}
    for own, space in member.block.space.parts:
        for place, axis in enumerate(space.axes):
            if isinstance(space, TensorSpace):
                amount = float(member.determined[own] @ (space.terms[:, place] > 0))
            else:
                amount = float(0.0 if axis.mixing is None else np.abs(axis.mixing).max())  # one over its length
            direction = replace(axis.coordinate, bends=())
            detail[direction] = detail.get(direction, 0.0) + amount
    return sorted((one for one in detail if detail[one]), key=lambda one: -detail[one])[: len(_SIDES)]


def _add_rows(
    directions: list[tuple[Coordinate, float, float]], grids: list[tuple[int, ...]], rows: Rows, so_far: Floats | None
) -> Floats:
    """In each cell of each grid: the weight, the score and its square."""
    shares = [np.clip((one.project(rows.x) - low) / (high - low or 1), 0, 1 - 1e-9) for one, low, high in directions]
    scores, sums = rows.weights * rows.y, []
    for grid in grids:
        side = _SIDES[len(grid) - 1]
        cells = sum((shares[k] * side).astype(np.intp) * side**place for place, k in enumerate(grid))
        sums.append([np.bincount(cells, values, side ** len(grid)) for values in (rows.weights, scores, scores**2)])
    return np.asarray(plus(so_far, np.hstack(sums)))


def _coarser(sums: Floats) -> Iterator[Floats]:
    """The cells as they are, and then merged twice over. Few cells show a broad bias sooner."""
    for _ in range(3):
        yield sums.reshape(3, -1)
        for axis in range(1, sums.ndim):
            sums = np.add.reduceat(sums, np.arange(0, sums.shape[axis], 2), axis)


def _mean_square(sums: Floats, dimension: float) -> float:
    """Of the cells' true means, or 0 if chance explains them. About half of the fit's dimension has absorbed noise."""
    weights, scores, squares = sums[:, sums[0] > 0]
    noises = squares / weights
    excess = np.sum(scores**2 / weights - noises) + min(dimension, len(noises)) / 2 * noises.mean()
    return float(excess / weights.sum()) if excess > _BEYOND_CHANCE * np.sqrt(2 * noises @ noises) else 0.0
