"""A new fit in a model's frozen spaces, from sums alone."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from basisfit.answers.population import Population
from basisfit.arrays import Floats
from basisfit.likelihoods import Gaussian
from basisfit.model.fit import Fit
from basisfit.model.level_effects import level_blocks
from basisfit.model.member import Member
from basisfit.model.model import Model, Quality
from basisfit.model.pool import SpaceSums, Totals, bin_edges
from basisfit.model.shaping import shaped
from basisfit.model.support import Spread
from basisfit.passes.sums import Rows, Sums, orthonormalised
from basisfit.projection.estimator import error_root
from basisfit.search.candidate import Candidate
from basisfit.search.restored import terms_of
from basisfit.spaces.axis import Axis
from basisfit.spaces.block import Block
from basisfit.spaces.coordinate import Coordinate
from basisfit.spaces.marginal import Marginal
from basisfit.spaces.space import Space
from basisfit.tuning import TUNING

_FAR_NOISIER = 2.0  # than the frozen model's rows, in variance
_NEWTON_STEPS = 20  # the priors start afresh


def refit(frozen: Fit, sums: Totals) -> Fit:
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
    models = []
    for model, own, unbounded in zip(fit.models, scaled_sums(sums), sums.unbounded, strict=True):
        refitted = _model(fit, model, own, _known_noise(model, frozen.layout.mean_weight, sums.mean_weight))
        models.append(replace(refitted, likelihood=Gaussian()) if unbounded else refitted)
    return replace(fit, models=tuple(models))


def _known_noise(model: Model, before: float, now: float) -> float | None:
    """Where weights count trials, the noise of a row falls as their mean rises from `before` to `now`."""
    if not model.noise.known:
        return None
    return model.noise.level**2 * (before / now if np.isclose(model.linearisation.dispersion * before, 1) else 1.0)


def scaled_sums(sums: Totals) -> list[list[list[SpaceSums]]]:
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


def _model(fit: Fit, model: Model, sums: list[list[SpaceSums]], known: float | None) -> Model:
    effect = model.noise.design_effect
    by_power = [
        [replace(part.absorbed(model.factors).discounted(effect), noise=known) for part in parts] for parts in sums
    ]
    plain, precise = by_power[0], by_power[min(1, len(sums) - 1)]
    members, noise, dimension, squares = [], 0.0, 0.0, 0.0
    for place, frozen in enumerate(model.members):
        space, share = frozen.block.space, frozen.share
        if frozen.priors:
            candidate = Candidate.solved(
                terms_of(frozen, partial(_marginal, fit)), space, precise[place], _NEWTON_STEPS
            )
            member, variance = candidate.member(share), candidate.posterior.noise_variance
        else:
            meat = by_power[2][place].gram if len(sums) > 2 else None
            member, variance = _least_squares(space, plain[place], precise[place], meat)
            member = replace(member, block=member.block.weighed(share), share=share)
        assert member.determined is not None
        members.append(member)
        noise, dimension = noise + share * variance, dimension + share * float(member.determined.sum(dtype=float))
        squares += effect * share * plain[place].minus(member.block.coefficients / share).squares
    corrections: tuple[Block, ...] = ()
    if model.constraints:
        x = Population(fit).sample()
        rows = Rows(x, np.zeros(x.shape[1]), np.ones(x.shape[1]))
        members[:], corrections = shaped(members, model.constraints, rows, model.linearisation)
    effects: list[Block] = []
    if model.factors:
        weighed = sums[0 if fit.method == "projection" else -1]
        levels = weighed[-1].levels
        fitted = sum(
            part.levels.totals[:, :-2] @ m.block.coefficients for part, m in zip(weighed, members, strict=False)
        )
        totals = np.column_stack([levels.totals[:, -2] - fitted, levels.totals[:, -1]])
        effects, used = level_blocks(replace(levels, totals=totals), model.factors, noise)
        dimension += used
    overall = sums[0][-1].plain
    count, variance = overall.count, overall.minus(overall.cross / overall.gram[0]).squares / overall.count
    error = squares / count / max(1 - dimension / count, 0.05) ** 2
    quality = Quality(
        "generalised cross-validation", model.scale * error**0.5, 1 - error / variance if variance else 0.0
    )
    if not model.likelihood.linear or fit.layout.exposure:  # the working rows do not show the errors in y
        quality = replace(model.quality, scheme="that of the earlier fit")
    rougher = model.likelihood.linear and noise > _FAR_NOISIER * model.noise.level**2
    freedom = model.noise.freedom if known else max(count - dimension, 1.0)
    return replace(
        model,
        members=tuple(members),
        levels=tuple(effects),
        offsets=(),
        corrections=corrections,
        stated=tuple(replace(term, p_value=None) for term in model.stated),
        errors=tuple(_still_omitted(model, len(fit.encoding.sources))),
        noise=replace(model.noise, level=noise**0.5, freedom=freedom),
        drift=tuple(max(own, TUNING.drift * noise**0.5) if rougher else own for own in model.drift),
        checks=(),
        rows=int(count),
        dimension=dimension,
        limit="fixed",
        quality=quality,
        selection=None,
        support=None,
        notes=("refitted from statistics, in the spaces of an earlier fit",),
    )


def _still_omitted(model: Model, columns: int) -> Iterator[Block]:
    """The errors along the inputs that the frozen spaces lack, about which no further row can tell."""
    held = np.any([block.space.involves(columns).any(axis=0) for block in model.blocks], axis=0)
    for block in model.errors:
        involves = block.space.involves(columns)
        chosen = np.flatnonzero(involves.any(axis=1) & ~involves[:, held].any(axis=1))
        if block.root is not None and len(chosen):
            yield Block(block.space.subspace(chosen), block.coefficients[chosen], block.root[chosen])


def _least_squares(space: Space, plain: Sums, precise: Sums, meat: Floats | None) -> tuple[Member, float]:
    """The member, and its noise variance."""
    inverse = orthonormalised(plain.gram)
    coefficients, independent = inverse @ plain.cross @ inverse, inverse.diagonal() != 0
    noise = precise.noise or precise.minus(coefficients).squares / max(plain.count - int(independent.sum()), 1)
    block = Block.with_errors(space, coefficients, inverse.T @ error_root(inverse, meat) * noise**0.5)
    return Member(block, determined=independent.astype(np.float32)), noise


def _marginal(fit: Fit, axis: Axis) -> Marginal:
    """From the quantiles of the rows added so far, over the whole of a spline's axis."""
    (column,), (centre,), (weight,) = axis.coordinate.columns, axis.coordinate.centres, axis.coordinate.weights
    x = np.broadcast_to(fit.support.spreads[column].at(np.linspace(0, 1, 513)), (column + 1, 513))
    low, high = (end / weight + centre for end in axis.basis.extent(axis.size))
    return Marginal(Coordinate((column,)), x, (low, high))
