"""Small designs without noise, as from a simulator, where a fit can pass through every row.

The search compares sums of squares, which are then all zero. An exact Gaussian process still has an evidence and errors
for left-out rows. Its eigenfunctions are products of splines, so it joins the model as any other member would.
"""

from dataclasses import replace

import numpy as np

from basisfit.arrays import Floats, Integers
from basisfit.bases import Spline
from basisfit.model.member import Member
from basisfit.model.solution import Estimate, Solution
from basisfit.passes.data import Data
from basisfit.posterior.prior import Ridge
from basisfit.posterior.process import LEAST_NUGGET, Conditioned, Kernel, tuned
from basisfit.spaces.axis import Axis
from basisfit.spaces.block import Block
from basisfit.spaces.coordinate import Bend
from basisfit.spaces.marginal import Marginal
from basisfit.spaces.smooth_axes import collocation
from basisfit.spaces.tensor import TensorSpace
from basisfit.tuning import TUNING

_ROWS, _TUNING_ROWS, _MOST_INPUTS = (6, 500), 160, 20
_FAINT_NOISE = 0.01  # of the variance of y: a fit that leaves less may only lack functions
_STRAINED = 0.15  # parameters for each row: so may one that spends more
_ROUNDING = 1e-14
_NO_NOISE, _AGAINST_EXACTNESS = 1e-3, 2.0  # where a process finds more noise, the log odds that an exact one must beat
_MOSTLY_MISFIT = 0.25  # of the error of the usual fit: less noise than that is not what limits it
_USEFUL = 0.25  # of the variance of y: if left-out rows err more, passing through the rest is no sign of exact data
_STARTS = (0.15, 0.5)  # lengths, over the root of the number of inputs
_FUNCTIONS, _FUNCTIONS_FOR_A_ROW = 700, 3
_CELLS = 96


def interpolated(estimate: Estimate, data: Data) -> Estimate:
    """The estimate blended with such a process by their errors on left-out rows, if `data` seem free of noise."""
    solution = estimate.solution
    if not _worth_trying(solution, data):
        return estimate
    held_out = solution.left_out(estimate.data) * solution.optimism(data) ** 0.5
    if not (kernels := _kernels(data, min(_NO_NOISE, _MOSTLY_MISFIT * float(np.mean(held_out**2))))):
        return estimate
    fits = [_expanded(kernel, data) for kernel, _ in kernels]
    shares = _shares(np.exp((np.array([evidence for _, evidence in kernels]) - kernels[0][1]) / 2))
    exact = _blend(fits, shares)
    solution = replace(solution, held_out=held_out)
    errors = np.array([np.mean(one.left_out(data) ** 2) for one in (solution, exact)])
    if errors[1] > _USEFUL or not (shares := _shares((errors.min() / errors) ** 2))[1]:
        return estimate
    return Estimate(_blend([solution, exact], shares), data)


def _worth_trying(solution: Solution, data: Data) -> bool:
    variables, rows = data.variables, data.sample
    plain = variables.used == variables.smooth and not (variables.dates or variables.order or data.factors)
    small = data.complete and _ROWS[0] <= len(rows) <= _ROWS[1] and 0 < len(variables.smooth) <= _MOST_INPUTS
    if not (plain and small) or solution.noise_variance < _ROUNDING or rows.mostly_constant:
        return False
    if any(variables.marginals[column].heavy_tailed for column in variables.smooth):
        return False
    strained = solution.noise_variance < _FAINT_NOISE or solution.dimension > _STRAINED * len(rows)
    return strained and np.unique(rows.x, axis=1).shape[1] == len(rows)


def _shares(weights: Floats) -> Floats:
    weights = weights * (weights > TUNING.least_share * weights.sum())
    return np.asarray(weights / weights.sum())


def _unit(marginal: Marginal, z: Floats) -> Floats:
    return np.asarray((z - marginal.distinct[0]) / np.ptp(marginal.distinct))


def _kernels(data: Data, negligible: float) -> list[tuple[Kernel, float]]:
    """One of each profile with its evidence, the better first. There is none if noise explains the rows better."""
    rows, marginals = data.sample.thinned(_TUNING_ROWS), [data.variables.marginals[c] for c in data.variables.smooth]
    x = np.array([_unit(marginal, marginal.linear.project(rows.x)) for marginal in marginals])
    starts = [Kernel("gaussian", np.full(len(x), np.log(size * len(x) ** 0.5)), np.zeros(len(x))) for size in _STARTS]
    noisy, to_beat, noise = tuned(replace(starts[1], log_nugget=-4.0), x, rows.y)
    rough = tuned(replace(noisy, profile="matern", log_nugget=-np.inf), x, rows.y)
    if noise > negligible and rough[1] < to_beat - TUNING.hopeless_evidence:
        return []
    starts[1] = replace(noisy, log_nugget=-np.inf) if noise < negligible else starts[1]
    smooth = max((tuned(start, x, rows.y) for start in starts), key=lambda found: found[1])
    found = sorted((smooth[:2], rough[:2]), key=lambda pair: -pair[1])
    return [] if noise > negligible and found[0][1] < to_beat + _AGAINST_EXACTNESS else found


def _eigenfunctions(kernel: Kernel, place: int, marginal: Marginal) -> tuple[Axis, Floats]:
    """Those of one input's kernel, each times its standard deviation, and their variances."""
    clamp = marginal.clamp
    coordinate = replace(marginal.linear, bends=(Bend(*clamp.reach, clamp.below / 4, clamp.above / 4),))
    spline = Spline(np.linspace(*coordinate.bends[0].reach, _CELLS + 1))
    points, interpolate = collocation(spline)
    unit = _unit(marginal, points)
    weights = np.where((unit > 0) & (unit < 1), 1, 0.1) ** 0.5
    weights /= np.linalg.norm(weights)
    variances, directions = np.linalg.eigh(kernel.along(place, unit)[0] * np.outer(weights, weights))
    kept = np.flatnonzero(variances > _ROUNDING * variances[-1])[::-1]
    values = directions[:, kept] * np.sqrt(variances[kept]) / weights[:, None]
    return Axis(coordinate, spline, spline.size, (interpolate @ values).T), variances[kept]


def _largest_products(variances: list[Floats], count: int) -> tuple[Integers, float]:
    """The indices of the products of largest variance, with the constant first, and the variance of all the rest."""
    indices, kept, lost = np.zeros((1, 0), int), np.ones(1), 0.0
    for own in (np.append(1.0, some) for some in variances):
        products = np.outer(kept, own).ravel()
        order = np.append(0, 1 + np.argsort(-products[1:], kind="stable"))
        indices = np.column_stack([indices[order[:count] // len(own)], order[:count] % len(own)])
        kept, lost = products[order[:count]], lost * own.sum() + products[order[count:]].sum()
    return indices, float(lost)


def _expanded(kernel: Kernel, data: Data) -> Solution:
    """The process on its largest eigenfunctions. The others count as noise."""
    rows, columns = data.sample, enumerate(data.variables.smooth)
    axes, variances = zip(*(_eigenfunctions(kernel, a, data.variables.marginals[c]) for a, c in columns), strict=True)
    indices, lost = _largest_products(list(variances), max(_FUNCTIONS, _FUNCTIONS_FOR_A_ROW * len(rows)))
    space = TensorSpace(axes, indices).subspace(np.arange(len(indices)))
    design = space.design(rows.x)[1:]
    nugget = lost + LEAST_NUGGET * (1 + np.sum(design**2) / len(rows))
    given = Conditioned(design.T @ design + nugget * np.eye(len(rows)), rows.y)
    # Singular values keep the digits that the covariance has squared away.
    means = design.mean(axis=1)
    directions, sizes, scores = np.linalg.svd(design - means[:, None])
    sizes = np.pad(sizes, (0, len(directions) - len(sizes)))
    seen = min(len(scores), len(sizes))
    mean = directions[:, :seen] @ ((sizes / (sizes**2 + nugget))[:seen] * (scores[:seen] @ (rows.y - rows.y.mean())))
    root = directions / np.sqrt(sizes**2 + nugget)
    root = np.block([[np.full((1, 1), len(rows) ** -0.5), -means[None] @ root], [0 * root[:, :1], root]])
    mean, noise = np.append(rows.y.mean() - means @ mean, mean), given.scale * float(nugget)
    determined = np.append(1, directions**2 @ (sizes**2 / (sizes**2 + nugget))).astype(np.float32)
    member = Member(Block.with_errors(space, mean, root * noise**0.5), 1.0, ((Ridge.name, len(design)),), determined)
    return Solution((member,), (Block(space, mean, root),), noise, float(determined.sum()), held_out=given.left_out)


def _blend(solutions: list[Solution], shares: Floats) -> Solution:
    pairs = sorted(
        ((share, one) for share, one in zip(shares.tolist(), solutions, strict=True) if share),
        key=lambda pair: -pair[0],
    )
    return Solution(
        tuple(
            replace(member, block=member.block.weighed(share), share=share * member.share)
            for share, one in pairs
            for member in one.members
        ),
        tuple(block for _, one in pairs for block in one.inverse_precisions),
        sum(share * one.noise_variance for share, one in pairs),
        sum(share * one.dimension for share, one in pairs),
        "rows",
        tuple(block.weighed(share) for share, one in pairs for block in one.errors),
        held_out=np.sum([share * np.asarray(one.held_out) for share, one in pairs], axis=0),
    )
