"""Integrals of a fitted function over boxes."""

import math
from collections.abc import Sequence

import numpy as np

from basisfit.arrays import Floats
from basisfit.bases.quadrature import gauss_rule, graded
from basisfit.errors import BasisfitError
from basisfit.model.fit import Fit
from basisfit.model.model import Model
from basisfit.spaces.axis import Axis
from basisfit.spaces.space import Space
from basisfit.spaces.tensor import TensorSpace

Box = dict[int, tuple[float, float]]  # column: (lower, upper)
_PANELS = (5000, 100, 16)  # along each of one, two or three columns


def integrate(fit: Fit, box: Box, held: Floats) -> Floats:
    """(outputs, 2): the integral of each mean over the box, and its standard error. Other columns are `held`."""
    return np.array([_through_link(fit, model, box, held) or _of_predictor(model, box, held) for model in fit.models])


def _through_link(fit: Fit, model: Model, box: Box, held: Floats) -> tuple[float, float] | None:
    """By cubature, with the error to first order. None where the mean is the predictor throughout the box."""
    link = model.likelihood.link
    if link.plain or (not link.ratio and np.isinf(list(box.values())).any()):
        return None
    models = fit.models if fit.normalised else [model]
    x, weights = _nodes([block.space for one in models for block in one.blocks], box, held)
    predictor = model(x)
    if not link.ratio and np.array_equal(link.mean(predictor), predictor):
        return None
    if fit.normalised:
        weights = weights / sum(one.mean(x) for one in models)
    slopes, variance = weights * (link.slope(predictor) if link.ratio else 1.0), 0.0
    for block in model.error_blocks:
        if block.root is not None:
            variance += float(np.sum((_weighted_sums(block.space, x, slopes) @ block.root) ** 2))
        else:  # the effect of one level
            variance += float(slopes @ np.sqrt(block.variance(x))) ** 2
    return float(weights @ link.mean(predictor)), model.scale * variance**0.5


def _of_predictor(model: Model, box: Box, held: Floats) -> tuple[float, float]:
    volume = math.prod(upper - lower for lower, upper in box.values())
    value, variance = (model.centre * volume if model.centre else 0.0), 0.0
    for block in model.error_blocks:
        if block.deviations is not None:  # the effect of the level that is held, perhaps times a function
            level, *along = block.space.axes
            size = float(_integrals(TensorSpace.of(along[0]), box, held)[0]) if along else volume
            effect, deviation = level.combined(np.array([block.coefficients, block.deviations]))(held[:, None])[:, 0]
            value, variance = value + model.scale * size * effect, variance + (size * deviation) ** 2
            continue
        terms = np.concatenate([_integrals(space, box, held) for _, space in block.space.parts])
        value += model.scale * float(block.coefficients @ terms)
        variance += 0 if block.root is None else float(np.sum((terms @ block.root) ** 2))
    if not math.isfinite(value):
        raise _diverges()
    return value, model.scale * variance**0.5


def _diverges() -> BasisfitError:
    return BasisfitError("the fitted function does not decay, so it has no integral to infinity: give finite bounds")


def _integrals(space: Space, box: Box, held: Floats) -> Floats:
    return (
        _separable(space, box, held)
        if isinstance(space, TensorSpace) and space.separable
        else _weighted_sums(space, *_nodes([space], box, held))
    )


def _separable(space: TensorSpace, box: Box, held: Floats) -> Floats:
    """Each term's integral is a product over the columns, each exact to rounding."""
    terms = np.ones(len(space))
    for column, value in enumerate(held):
        factors, places = space.factors(column)
        nodes, weights = _rule(factors, *box[column]) if column in box else (np.array([value]), np.ones(1))
        x, integrals = np.broadcast_to(nodes, (len(held), len(nodes))), np.zeros(len(factors))
        for run, design in factors.designs(x):
            integrals += design @ weights[run]
        terms *= integrals[places]
    return terms


def _rule(factors: TensorSpace, lower: float, upper: float) -> tuple[Floats, Floats]:
    low, high = sorted((lower, upper))
    edges = np.concatenate([np.empty(0), *(_edges(axis, low, high) for axis in factors.axes)])
    if math.isinf(high - low):
        decays = all(not axis.coordinate.bends or axis.basis.name == "laguerre" for axis in factors.axes)
        if not (
            decays
            and factors.terms.any(axis=1).all()
            and all(a.basis.orthonormal and math.isinf(a.basis.window[1]) for a in factors.axes)
        ):
            raise _diverges()
        low, high = np.clip(
            [low, high],
            min(edges.min(), high if math.isinf(low) else low),
            max(edges.max(), low if math.isinf(high) else high),
        )
    nodes, weights = gauss_rule(np.union1d(np.clip(edges, low, high), [low, high]))
    return nodes, weights * np.sign(upper - lower)


def _edges(axis: Axis, low: float, high: float) -> Floats:
    """Panel edges in x: the basis's own, and finer and finer toward each place where the coordinate bends."""
    coordinate, basis = axis.coordinate, axis.basis
    weight, centre = coordinate.weights[0], coordinate.centres[0]
    (loc, scale), (start, stop) = basis.placement, basis.extent(axis.size)
    edges = [np.empty(0)]
    if coordinate.clock is not None and coordinate.clock.period and math.isfinite(high - low):  # each local midnight
        days = np.arange(math.floor(low) - 1, min(high, low + 10**6) + 2.0)
        return np.concatenate([days - offset for offset in set(coordinate.clock.offsets)])
    if basis.periodic and math.isfinite(high - low):
        return np.linspace(low, high, min(int((high - low) / (scale * (stop - start)) * axis.size / 2) + 2, 10**6))
    if math.isfinite(stop - start):
        knots = basis.breaks(axis.size)
        edges.append(loc + scale * (knots if len(knots) else graded(start, stop, axis.size + 8)))
    for bend in coordinate.bends:
        steps = np.append(np.arange(0, 4, 0.125), 4 * 1.3 ** np.arange(8 if bend.bounded else 120))
        edges += [bend.low - bend.below * steps, bend.high + bend.above * steps]
        if bend.bounded:  # a knot inside the margin is reached later than it would be without the bend
            inner = edges[1] if len(edges) > 3 else edges[0]
            for end, margin in ((bend.low, -bend.below), (bend.high, bend.above)):
                shares = (inner - end) / margin if abs(margin) > 1e-200 and abs(end) < 1e200 else inner[:0]
                edges.append(end + margin * np.arctanh(shares[(shares > 0) & (shares < 1)]))
    found = np.concatenate(edges)
    return found[np.abs(found) < 1e200] / weight + centre


def _weighted_sums(space: Space, x: Floats, weights: Floats) -> Floats:
    return sum((design @ weights[run] for run, design in space.designs(x)), np.zeros(len(space)))


def _nodes(spaces: Sequence[Space], box: Box, held: Floats) -> tuple[Floats, Floats]:
    """Points and weights for what does not factor: Gauss rules for up to three columns, and a Sobol net beyond."""
    used = sum(space.involves(len(held)).sum(axis=0) for space in spaces)
    columns, volume = [c for c in np.flatnonzero(used).tolist() if c in box], math.prod(b - a for a, b in box.values())
    if not columns:
        return held[:, None], np.array([volume])
    if not math.isfinite(volume):
        raise _diverges()
    lower, upper = np.array([box[column] for column in columns]).T
    if len(columns) <= len(_PANELS):
        nodes, weights = gauss_rule(np.linspace(0, 1, _PANELS[len(columns) - 1] + 1), 4)
        places = np.indices([len(nodes)] * len(columns)).reshape(len(columns), -1)
        unit, weights = nodes[places], weights[places].prod(axis=0)
    else:
        from scipy.stats import qmc

        unit = qmc.Sobol(len(columns), rng=0).random_base2(17).T
        weights = np.full(unit.shape[1], 1 / unit.shape[1])
    x = np.repeat(held[:, None], len(weights), axis=1)
    x[columns] = lower[:, None] + (upper - lower)[:, None] * unit
    return x, weights * volume
