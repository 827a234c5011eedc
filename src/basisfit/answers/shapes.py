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
from basisfit.terms.constraints import Cone, Constraint, lines_beyond

_CELLS_ALONE, _CELLS = 128, 16  # of a grid along one input; beside others, each row needs a grid of its own
_BEYOND = np.array([0.03, 0.3, 3.0, 100.0])  # further points, in widths of the data
_AT_ONCE = 100_000  # points

Ends = Callable[[Floats], Floats]  # from x to (outputs, 2, rows)


def tightened(ends: Ends, constraints: Sequence[Constraint], support: Support, column: int, order: int) -> Ends:
    """For the function, or its derivative in a column. What rises is at least each lower bound to its left."""
    own = next((constraint.signs for constraint in constraints if constraint.column == column and order), {})
    rising = {column: own.get(order + 1, 0)} if order else {one.column: one.slope for one in constraints}

    def narrower(x: Floats) -> Floats:
        plain = ends(x)
        each = [_monotone(ends, plain, x, _grid(support, along), along, way) for along, way in rising.items() if way]
        found = np.stack([np.max(each, axis=0)[:, 0], np.min(each, axis=0)[:, 1]], axis=1) if each else plain
        return own[order] * np.maximum(own[order] * found, 0) if order in own else found

    return narrower


def _grid(support: Support, column: int) -> Floats:
    spread, cells = support.spreads[column], _CELLS if support.spreads[1:] else _CELLS_ALONE
    inside = spread.at(np.linspace(0, 1, cells + 1))
    return np.unique([*(inside[0] - spread.width * _BEYOND), *inside, *(inside[-1] + spread.width * _BEYOND)])


def _monotone(ends: Ends, plain: Floats, x: Floats, grid: Floats, column: int, way: int) -> Floats:
    """The ends at each row, held between their monotone envelopes at the two nearest points of the grid."""
    grid, found = grid[::way], plain.copy()
    cells = np.searchsorted(way * grid, way * x[column])
    step = _AT_ONCE // len(grid) if len(x) > 1 else len(cells) + 1
    for start in range(0, len(cells), step):
        rows = start + np.flatnonzero(~np.isnan(x[column, start : start + step]))
        others, owners = np.unique(x[:, rows] * (np.arange(len(x)) != column)[:, None], axis=1, return_inverse=True)
        points = np.repeat(others[:, :, None], len(grid), axis=2)
        points[column] = grid
        along = ends(points.reshape(len(x), -1)).reshape(len(plain), 2, -1, len(grid))
        # Beyond the grid, the end that the drift would turn back stays level.
        envelopes = np.pad(envelope(along[:, 0], along[:, 1]), [(0, 0)] * 3 + [(1, 1)], "edge")
        envelopes[0, ..., 0], envelopes[1, ..., -1] = -np.inf, np.inf
        limits = (envelopes[:, :, owners.ravel(), cells[rows] + side].swapaxes(0, 1) for side in (0, 1))
        found[..., rows] = np.clip(plain[..., rows], *limits)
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
    for cone in (cone for constraint in model.constraints if (cone := Cone(space, constraint))):
        width = support.spreads[cone.constraint.column].width * cone.coordinate.weights[0]
        found.append(completion(cone, functions, drifts * model.drift[cone.constraint.column] / width))
    for block in model.corrections:  # each draw now has lines of its own
        assert isinstance(block.space, TensorSpace)
        found.append((block.space, -block.coefficients[None] * lines_beyond(block.space)))
    return found
