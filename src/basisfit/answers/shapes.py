"""What a shape says about the error of a fit: about its intervals, and about the functions that it could have been."""

from collections.abc import Callable, Sequence

import numpy as np

from basisfit.answers.draws import Draws
from basisfit.arrays import Floats
from basisfit.model.model import Model
from basisfit.model.shaping import completion
from basisfit.model.support import Support
from basisfit.spaces.space import Space
from basisfit.spaces.tensor import TensorSpace
from basisfit.terms.constraints import Constraint, cones_in, lines_beyond

_CELLS_ALONE, _CELLS = 400, 32  # of a grid along one input; beside others, each row needs a grid of its own
_BEYOND = np.array([0.01, 0.04, 0.15, 1.0, 10.0])  # further points, in widths of the data
_LEVEL = 1e-3  # of an interval's width: where the fit rises less, the ends rise evenly
_AT_ONCE = 100_000  # points

Answer = Callable[[Floats], Floats]


def tightened(
    values: Answer, ends: Answer, constraints: Sequence[Constraint], support: Support, at: tuple[int, int]
) -> Answer:
    """The (outputs, 2, rows) `ends` of an interval for `values`, which are a derivative `at` some (column, order).

    What rises is at least each lower bound to its left, and at most each upper bound to its right.
    """
    column, order = at
    own = next((constraint.signs for constraint in constraints if constraint.column == column and order), {})
    rising = {column: own.get(order + 1, 0)} if order else {one.column: one.slope for one in constraints}

    def narrower(x: Floats) -> Floats:
        each = [_monotone(values, ends, x, _grid(support, along), along, way) for along, way in rising.items() if way]
        found = np.stack([np.max(each, axis=0)[:, 0], np.min(each, axis=0)[:, 1]], axis=1) if each else ends(x)
        return own[order] * np.maximum(own[order] * found, 0) if order in own else found

    return narrower


def _grid(support: Support, column: int) -> Floats:
    spread, cells = support.spreads[column], _CELLS if support.spreads[1:] else _CELLS_ALONE
    inside = spread.at(np.linspace(0, 1, cells + 1))
    inside = np.union1d(inside, np.linspace(inside[0], inside[-1], cells // 4))
    return np.unique([*(inside[0] - spread.width * _BEYOND), *inside, *(inside[-1] + spread.width * _BEYOND)])


def _monotone(values: Answer, ends: Answer, x: Floats, grid: Floats, column: int, way: int) -> Floats:
    """The monotone envelope of the ends on a grid. Between its points, they rise in step with the fit."""
    grid, fitted, found = grid[::way], values(x), ends(x)
    step = _AT_ONCE // len(grid) if len(x) > 1 else x.shape[1] + 1
    for start in range(0, x.shape[1], step):
        rows = start + np.flatnonzero(~np.isnan(x[column, start : start + step]))
        others, owners = np.unique(x[:, rows] * (np.arange(len(x)) != column)[:, None], axis=1, return_inverse=True)
        points = np.repeat(others[:, :, None], len(grid), axis=2)
        points[column] = grid
        points = points.reshape(len(x), -1)
        lower, upper, middle = (
            own.reshape(len(fitted), -1, len(grid)) for own in (*ends(points).swapaxes(0, 1), values(points))
        )
        cells = np.clip(np.searchsorted(way * grid, way * x[column, rows]), 1, len(grid) - 1)
        along = np.array([*envelope(lower, upper), middle])
        before, after = (along[..., owners.ravel(), cells - side] for side in (1, 0))
        across = (x[column, rows] - grid[cells - 1]) / (grid[cells] - grid[cells - 1])
        rise, level = after[2] - before[2], after[2] - before[2] <= _LEVEL * (after[1] - after[0])
        shares = np.where(level, across, (fitted[:, rows] - before[2]) / np.where(level, 1, rise)).clip(0, 1)
        lower, upper = before[:2] + shares * (after[:2] - before[:2])
        # Past the grid, only the end that moves away from the data goes on.
        found[:, 0, rows] = np.where(across < 0, np.minimum(lower, found[:, 0, rows]), lower)
        found[:, 1, rows] = np.where(across > 1, np.maximum(upper, found[:, 1, rows]), upper)
    return found


def envelope(lower: Floats, upper: Floats) -> Floats:
    """The narrowest band that holds all the rising functions of this one, along the last axis."""
    return np.array(
        [np.maximum.accumulate(lower, axis=-1), np.minimum.accumulate(upper[..., ::-1], axis=-1)[..., ::-1]]
    )


def known_sign(constraints: Sequence[Constraint], first: Floats, second: Floats) -> Floats:
    """That of the function at the first rows less that at the second, where the shapes settle it, and otherwise 0."""
    slopes = np.zeros((len(first), 1))
    slopes[[constraint.column for constraint in constraints], 0] = [constraint.slope for constraint in constraints]
    ways, same = np.sign(first - second) * slopes, first == second
    return np.asarray(1.0 * (same | (ways > 0)).all(axis=0) - (same | (ways < 0)).all(axis=0))


def completions(
    model: Model, support: Support, draws: Draws, sizes: Floats, drifts: Floats
) -> list[tuple[Space, Floats]]:
    """What each draw lacks of the shapes, once its error is scaled by `sizes`, as spaces with (draws, functions).

    Beyond the data it also turns by its `drifts`, where the shapes allow.
    """
    if not model.constraints:
        return []
    space, functions = draws.whole()
    functions, found = functions[0] + sizes * (functions[1:] - functions[0]), []
    for cone in cones_in(space, model.constraints):
        width = support.spreads[cone.constraint.column].width * cone.coordinate.weights[0]
        found.append(completion(cone, functions, drifts * model.drift[cone.constraint.column] / width))
    for block in model.corrections:  # each draw now has lines of its own
        assert isinstance(block.space, TensorSpace)
        found.append((block.space, -block.coefficients[None] * lines_beyond(block.space)))
    return found
