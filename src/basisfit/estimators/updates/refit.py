"""A new fit in a model's frozen spaces, from sums alone."""

from dataclasses import replace

import numpy as np

from basisfit.arrays import Floats
from basisfit.bases import Indicators, Spline
from basisfit.estimators.updates.sums import SpaceSums, Sums, bin_edges, frozen_spaces, held_blocks
from basisfit.model.fit import Fit
from basisfit.model.level_effects import level_blocks
from basisfit.model.model import Model, Quality
from basisfit.model.solution import Solution
from basisfit.model.support import Spread
from basisfit.passes.statistics import Statistics, orthonormalised
from basisfit.projection.estimator import error_root
from basisfit.search.curve import average_curves
from basisfit.search.tensor_evidence import Centred, tune
from basisfit.search.tensor_prior import TensorPrior
from basisfit.spaces.block import Block, triangular_root
from basisfit.spaces.coordinate import Coordinate
from basisfit.spaces.marginal import Marginal
from basisfit.spaces.space import Space


def refit(frozen: Fit, sums: Sums) -> Fit:
    spreads = tuple(map(_spread, frozen.support.spreads, sums.histograms, sums.ends.T))
    inputs = tuple(
        column if column.kind == "label" else replace(column, low=float(low), high=float(high))
        for column, (low, high) in zip(frozen.encoding.inputs, sums.ends.T, strict=False)
    )
    scatter = sums.products[1:, 1:] - np.outer(sums.products[0, 1:], sums.products[0, 1:]) / sums.rows
    sizes = np.sqrt(np.maximum(scatter.diagonal(), 1e-300))
    correlations = np.clip(scatter / np.outer(sizes, sizes), -1, 1)
    np.fill_diagonal(correlations, 1)
    support = replace(frozen.support, spreads=spreads, correlations=correlations)
    layout = replace(frozen.layout, encoding=replace(frozen.encoding, inputs=inputs), mean_weight=sums.mean_weight)
    fit = replace(frozen, layout=layout, support=support, rows_read=sums.rows)
    pairs = zip(fit.models, scaled_sums(sums), strict=True)
    return replace(fit, models=tuple(_model(fit, model, own) for model, own in pairs))


def scaled_sums(sums: Sums) -> list[list[list[SpaceSums]]]:
    """With weights whose mean is 1."""
    return [[[part.over(sums.mean_weight) for part in spaces] for spaces in powers] for powers in sums.outputs]


def _spread(spread: Spread, counts: Floats, ends: Floats) -> Spread:
    if spread.quantiles is None:
        return replace(spread, shares=counts / counts.sum())
    edges = bin_edges(spread)
    uppers, filled = np.clip(np.append(edges, ends[1]), *ends), counts > 0
    quantiles = np.interp(
        np.linspace(0, counts.sum(), len(spread.quantiles)),
        np.append(0, np.cumsum(counts[filled])),
        np.append(ends[0], uppers[filled]),
    )
    gaps = tuple(
        (start, stop) for start, stop in spread.gaps if not counts[:-1][(edges > start) & (edges <= stop)].any()
    )
    return replace(spread, quantiles=quantiles, gaps=gaps)


def _model(fit: Fit, model: Model, sums: list[list[SpaceSums]]) -> Model:
    by_power = [[part.absorbed(model.factors) for part in parts] for parts in sums]
    plain, precise = by_power[0], by_power[min(1, len(sums) - 1)]
    blocks, noise, dimension, squares = [], 0.0, 0.0, 0.0
    for place, (space, share) in enumerate(zip(frozen_spaces(model), model.shares, strict=False)):
        if fit.method == "projection" or model.limit == "precision" or not space.axes:
            meat = by_power[2][place].gram if len(sums) > 2 else None
            solution = _least_squares(space, plain[place], precise[place], meat)
        else:
            solution = _shrunken(space, precise[place], fit)
        block = solution.blocks[0]
        assert block.root is not None
        blocks.append(Block(space, share * block.coefficients, block.root * np.float32(share**0.5)))
        noise, dimension = noise + share * solution.noise_variance, dimension + share * solution.dimension
        squares += share * _residual_squares(plain[place], block.coefficients)
    if model.factors:
        weighed = sums[0 if fit.method == "projection" else -1]
        levels = weighed[-1].levels
        fitted = sum(
            part.levels.totals[:, :-2] @ block.coefficients for part, block in zip(weighed, blocks, strict=False)
        )
        totals = np.column_stack([levels.totals[:, -2] - fitted, levels.totals[:, -1]])
        effects, used = level_blocks(replace(levels, totals=totals), model.factors, noise)
        blocks, dimension = blocks + effects, dimension + used
    overall = sums[0][-1].plain
    count, variance = overall.count, _residual_squares(overall, overall.cross / overall.count) / overall.count
    error = squares / count / max(1 - dimension / count, 0.05) ** 2
    return replace(
        model,
        blocks=(*blocks, *held_blocks(model)),
        noise=replace(model.noise, level=noise**0.5, freedom=max(count - dimension, 1.0)),
        rows=int(count),
        dimension=dimension,
        limit="fixed",
        quality=Quality(
            "generalised cross-validation",
            model.scale * error**0.5,
            1 - error / variance if variance else 0.0,
        ),
        selection=None,
        support=None,
        notes=("refitted from statistics, in the spaces of an earlier fit",),
    )


def _residual_squares(statistics: Statistics, coefficients: Floats) -> float:
    return max(
        float(statistics.squares - coefficients @ (2 * statistics.cross - statistics.gram @ coefficients)),
        0.0,
    )


def _least_squares(space: Space, plain: Statistics, precise: Statistics, meat: Floats | None) -> Solution:
    inverse = orthonormalised(plain.gram)
    coefficients, rank = inverse @ plain.cross @ inverse, np.count_nonzero(inverse.diagonal())
    noise = _residual_squares(precise, coefficients) / max(plain.count - rank, 1)
    root = triangular_root(inverse.T @ error_root(inverse, meat) * noise**0.5)
    return Solution((Block(space, coefficients, root),), noise, float(rank))


def _shrunken(space: Space, statistics: Statistics, fit: Fit) -> Solution:
    """The smoothing is tuned afresh. A tensor's block ends with its constant, which a carrier does not have."""
    if space.terms[-1].any():
        assert isinstance(space.axes[0].basis, Spline)
        column = space.axes[0].coordinate.columns[0]
        spread = fit.support.spreads[column]
        x = np.broadcast_to(spread.at(np.linspace(0, 1, 513)), (column + 1, 513))
        return average_curves(space, statistics, Marginal(Coordinate((column,)), x, spread.reach))
    order = np.arange(len(space))[::-1]
    widths = [len(axis) if isinstance(axis.basis, Indicators) else 1 + axis.basis.periodic for axis in space.axes]
    cells = -(-space.terms[order[1:]] // np.array(widths))
    posterior = tune(Centred.of(statistics.of_terms(order)), TensorPrior(), cells, np.arange(len(cells)), 20)[0]
    block = posterior.block(Space(space.axes, space.terms[order])).widened(posterior.doubt())
    return Solution((block,), posterior.noise_variance, 1 + float(posterior.determined.sum()))
