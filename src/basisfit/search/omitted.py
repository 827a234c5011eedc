"""What a fit leaves out is still uncertain: the other members' answers, and the simple terms that it dropped or shrank.

Both become blocks whose function is zero, and whose errors add to the model's.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from basisfit.arrays import Floats
from basisfit.model.member import Member
from basisfit.model.solution import Estimate
from basisfit.passes.data import Data
from basisfit.passes.jobs import finish
from basisfit.search.budget import PILOT_ROWS
from basisfit.search.proposers.between_groups import curve_products
from basisfit.search.proposers.margins import coded_margins
from basisfit.spaces.axis import Axis
from basisfit.spaces.block import Block
from basisfit.spaces.joined import joined, side_by_side
from basisfit.spaces.smooth_axes import wave_axis
from basisfit.spaces.tensor import CONSTANT, TensorSpace
from basisfit.tuning import TUNING

_LEVELS = 4  # along each number: a line, and the slowest waves
_MOST_FUNCTIONS = 500
_BESIDE_A_LONE_CURVE = 0.3  # its mixture of priors already allows for most of what it may have missed
_ROWS_FOR_A_PARAMETER = 20  # in the sample that stands for many rows


def with_omitted(estimate: Estimate, fixed: bool) -> Estimate:
    """The user has ruled out the terms that a `fixed` formula lacks."""
    solution = estimate.solution
    if not solution.members[0].priors:  # least squares has its own account of what it left out
        return estimate
    errors = [*_disagreement(solution.members), *(() if fixed else _simple_terms(estimate))]
    return replace(estimate, solution=replace(solution, errors=(*solution.errors, *errors)))


def _disagreement(members: Sequence[Member]) -> Iterator[Block]:
    """The variance between the members, each with its share as its probability."""
    if len(members) > 1:
        shares = np.array([member.share for member in members])
        weights = (np.diag(1 / shares) - 1) * np.sqrt(shares)
        root = np.vstack([np.outer(m.block.coefficients, own) for m, own in zip(members, weights, strict=True)])
        space = joined([part for member in members for _, part in member.block.space.parts])
        yield Block(space, np.zeros(len(space)), root)  # in double precision, as the members nearly cancel


def _simple_terms(estimate: Estimate) -> Iterator[Block]:
    """A ridge regression of the residuals on each input's simplest functions F.

    With H the fit's smoother, the part that it has not taken up has the information Fᵀ(I − H)F. Its error counts, with
    its estimate, as far as that function is likely to have an effect.
    """
    data, solution = estimate.data, estimate.solution
    axes = _axes(data)
    if not axes:
        return
    terms = [
        *((TensorSpace.of(axis), own) for axis, own in axes),
        *((one, np.ones(len(one))) for one in curve_products(data)),
    ]
    space, leader = side_by_side([space for space, _ in terms]), solution.inverse_precisions[0]
    assert leader.root is not None
    part = data if data.complete else data.sampled(max(PILOT_ROWS, int(_ROWS_FOR_A_PARAMETER * solution.dimension)))
    both, size = joined([leader.space, CONSTANT, space]), len(leader.space)
    sums = finish(part.minus(solution.blocks).partial_sums(both, size))
    growth, weight = data.effective_count / part.effective_count, sums.gram[size, size]
    # Each function is centred, and has a mean square of 1.
    means = sums.gram[size, size + 1 :] / weight
    sizes = np.sqrt(np.maximum(sums.gram.diagonal()[size + 1 :] / weight - means**2, 1e-7))
    mixing = np.column_stack([-means, np.eye(len(space))]) / sizes[:, None]
    gram = growth * mixing @ sums.gram[size:, size:] @ mixing.T
    taken = growth * mixing @ sums.gram[size:, :size] @ leader.root
    spectrum, directions = np.linalg.eigh(gram - taken @ taken.T)
    inverse = np.linalg.inv(gram + TUNING.omitted_ridge * growth * weight * np.eye(len(gram)))
    root = inverse @ directions * np.sqrt(np.maximum(spectrum, 0) * solution.noise_variance)
    effects = inverse @ mixing @ sums.cross[size:] * data.complete  # a sample's would be mostly noise
    shares = np.concatenate([own for _, own in terms]) * min(1, TUNING.weak_inputs / len(data.variables.used)) ** 0.5
    shares *= _BESIDE_A_LONE_CURVE if len(data.variables.used) == 1 else 1.0
    root = np.column_stack([root, effects]) * np.sqrt(shares)[:, None]
    yield Block.with_errors(joined([CONSTANT, space]), np.zeros(1 + len(space)), mixing.T @ root)


def _axes(data: Data) -> list[tuple[Axis, Floats]]:
    """With the probability that each function has an effect of about its standard error, among few inputs."""
    variables = data.variables
    levels = int(np.clip(_MOST_FUNCTIONS / 2 // max(len(variables.smooth), 1), 1, _LEVELS))
    axes = []
    for column in variables.smooth:
        marginal = variables.marginals[column].fenced(TUNING.fence)
        axis = wave_axis(marginal, min(levels, len(marginal.distinct) - 1), 0.5)
        axes.append((axis, np.append(1.0, TUNING.omitted_waves / np.arange(1, len(axis)))))
    for margin in sorted(coded_margins(data), key=lambda margin: margin.width):
        if sum(len(axis) for axis, _ in axes) + margin.width <= _MOST_FUNCTIONS:
            axes.append((margin.axis, np.full(margin.width, min(1, 2 / margin.width) ** 0.5)))
    return axes
