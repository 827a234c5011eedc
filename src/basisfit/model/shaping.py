"""Giving a fit a shape: each member moves to the nearest function that has it, over rows like the training data.

Where the truth has the shape, that can only bring a member closer to it.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from basisfit.arrays import Floats
from basisfit.bases import Line
from basisfit.likelihoods.linearisation import Linearisation
from basisfit.model.continuation import beyond
from basisfit.model.member import Member
from basisfit.model.solution import Estimate
from basisfit.passes.sums import Rows, Sums, accumulate
from basisfit.spaces.axis import Axis
from basisfit.spaces.block import Block, total
from basisfit.spaces.joined import joined, side_by_side
from basisfit.spaces.space import Space
from basisfit.spaces.tensor import TensorSpace
from basisfit.terms.constraints import Cone, Constraint, cones_in

_ROWS, _ROWS_FOR_A_FUNCTION = 4000, 8  # that measure the distance between two functions
_EVERYWHERE = 5e-3  # the weight of the coefficients themselves in that distance, for where there are no rows
_CUTS = 60  # rounds of adding inequalities; `completion` makes up whatever is then left
_NEGLIGIBLE = 1e-6  # a move, where y has a spread of 1
_SCORING_STEPS, _SETTLED = 12, 1e-3


def with_shapes(estimate: Estimate, constraints: Sequence[Constraint], observed: Rows, at: Linearisation) -> Estimate:
    """What a shape keeps the fit from following counts as noise."""
    if not constraints:
        return estimate
    before, data = estimate.solution, estimate.data
    members, corrections = shaped(before.members, constraints, observed, at)
    after = replace(before, members=members, corrections=corrections, refit=None)
    change = total(after.blocks, data.sample.x) - total(before.blocks, data.sample.x)
    misfit = float(np.mean(data.sample.weights * change**2)) * (data.noise is None)
    return replace(estimate, solution=replace(after, noise_variance=after.noise_variance + misfit))


def shaped(
    members: Sequence[Member], constraints: Sequence[Constraint], rows: Rows, at: Linearisation
) -> tuple[tuple[Member, ...], tuple[Block, ...]]:
    """The members as they have moved, and the blocks to add to them. Under a link, nearness is in deviance."""
    moved, further = [], []
    for member in members:
        block, size = member.block, len(member.block.space)
        cones = cones_in(block.space, constraints)
        if all((cone.tightest(block.coefficients) @ block.coefficients >= 0).all() for cone in cones):
            moved.append(member)
            continue
        extra = side_by_side([cone.refined(block.coefficients) for cone in cones])
        space, start = joined([block.space, extra]), np.pad(block.coefficients / member.share, (0, len(extra)))
        some = rows.thinned(max(_ROWS, _ROWS_FOR_A_FUNCTION * size))
        nearest = member.share * _nearest(Block(space, start), [cone.constraint for cone in cones], some, at)
        moved.append(replace(member, block=replace(block, coefficients=nearest[:size])))
        further.append(Block(extra, nearest[size:]))
    blocks = [*(member.block for member in moved), *further]
    whole, coefficients = joined([b.space for b in blocks]), np.concatenate([b.coefficients for b in blocks])
    for cone in cones_in(whole, constraints):
        space, own = completion(cone, coefficients[None])
        further += [Block(space, own[0])] * bool(own.any())
    return tuple(moved), tuple(further)


def _nearest(start: Block, constraints: Sequence[Constraint], rows: Rows, at: Linearisation) -> Floats:
    space, found = start.space, start.coefficients
    cones = [Cone(space, constraint) for constraint in constraints]
    rows = replace(rows, y=at.likelihood.link.mean(at.centre + at.scale * start(rows.x)))
    for _ in range(1 if at.likelihood.linear else _SCORING_STEPS):
        working = replace(at, predictor=at.unscaled([Block(space, found)]), dispersion=np.inf)(rows)
        sums, before = accumulate(space, working), found
        found = _projected(sums, start.coefficients, cones)
        if (found - before) @ sums.gram @ (found - before) < _SETTLED * sums.count:
            break
    return found


def _projected(sums: Sums, start: Floats, cones: Sequence[Cone]) -> Floats:
    """Least squares within the cones, by cutting planes. Each round solves the dual, which is non-negative."""
    from scipy.linalg import solve_triangular
    from scipy.optimize import nnls

    weight = float(sums.gram.diagonal().max())
    ridge = _EVERYWHERE * (sums.gram.diagonal() / weight + 1 / len(start))
    factor = np.linalg.cholesky(sums.gram / weight + np.diag(ridge))
    free = point = solve_triangular(factor, sums.cross / weight + ridge * start, lower=True)
    normals = np.empty((len(start), 0))
    for done in range(_CUTS):
        found = solve_triangular(factor.T, point)
        rows = np.vstack([cone.tightest(found) for cone in cones])
        fresh = solve_triangular(factor, rows[rows.any(axis=1)].T, lower=True)
        slacks = point @ (fresh := fresh / np.linalg.norm(fresh, axis=0))
        if slacks.min() > -_NEGLIGIBLE:
            break
        # Without interactions the inequalities never change, so that the first round settles them all.
        normals = np.hstack([normals, fresh[:, slacks < 0] if done else fresh])
        multipliers = nnls(normals, -free, maxiter=30 * normals.shape[1])[0]
        point = free + normals @ multipliers
        normals = normals[:, multipliers > 0]
    return np.asarray(solve_triangular(factor.T, point))


def completion(cone: Cone, functions: Floats, outward: Floats | float = 0.0) -> tuple[Space, Floats]:
    """What to add along the column to each of these (r, size) functions, for it to have the shape exactly.

    That is a small spline and, as a curvature forbids levelling off, lines beyond the data. `outward` (r, 2) are
    further slopes at the two ends, of which those count that the shape allows.
    """
    constraint, signs = cone.constraint, cone.constraint.signs
    splines, slopes = np.zeros((len(functions), len(cone.spline))), np.zeros((len(functions), 2))
    rises = cone.spline.axes[0].basis.evaluate(np.array(cone.coordinate.bends[0].reach), len(cone.spline), 1)
    ends = constraint.curvature * np.array([-1, 1])  # the way in which the slope may go on changing
    for spline, slope, own in zip(splines, slopes, functions, strict=True):
        least = np.concatenate([cone.least(own, order, sign) for order, sign in signs.items()])
        spline[:] = _shortest(cone.spline_rows, -least)
        if constraint.curvature:  # the steepest at any other inputs
            slope[:] = [-way * cone.least(own, 1, -way)[end] for end, way in zip((0, -1), ends, strict=True)]
            slope += spline @ rises
    if constraint.slope:
        slopes = constraint.slope * np.maximum(constraint.slope * slopes, 0)
    ways = np.sign(ends + constraint.slope)
    lines = [TensorSpace.of(Axis(side, Line(), 1)) for side in beyond(cone.coordinate)]
    return side_by_side([cone.spline, *lines]), np.hstack([splines, slopes + ways * np.maximum(ways * outward, 0)])


def _shortest(rows: Floats, bounds: Floats) -> Floats:
    """The shortest g with rows @ g ≥ bounds: Lawson and Hanson's least distance programming."""
    from scipy.optimize import nnls

    sizes = np.linalg.norm(rows, axis=1)
    if (unit := float(np.max(bounds / sizes))) <= 0:
        return np.zeros(rows.shape[1])
    system, target = np.vstack([rows.T, bounds / unit]) / sizes, np.eye(rows.shape[1] + 1)[-1]
    residual = system @ nnls(system, target, maxiter=30 * len(rows))[0] - target
    return np.asarray(-unit * residual[:-1] / residual[-1])
