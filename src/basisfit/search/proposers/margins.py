"""The margins on which products are built: along the inputs in one of three styles, or turned."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

import numpy as np

from basisfit.arrays import Floats
from basisfit.bases import Basis, Line
from basisfit.passes.data import Data
from basisfit.projection.families import placed_axis, spans_constant
from basisfit.search.candidate import Candidate
from basisfit.spaces.axis import Axis
from basisfit.spaces.clock import MONTH, Part
from basisfit.spaces.coordinate import Coordinate
from basisfit.spaces.marginal import Marginal
from basisfit.spaces.smooth_axes import as_spline, calendar_axis, category_axis, cycle_axis, polynomial_axis, wave_axis
from basisfit.terms.constraints import has_control_values
from basisfit.terms.given import straight_sets, uncentred
from basisfit.terms.named import InputSet
from basisfit.terms.products import Margin, ProductBasis
from basisfit.terms.structure import Structure
from basisfit.tuning import TUNING

Style = Literal["even", "fenced", "ranked", "polynomial"]

_MOST_DIRECTIONS, _MOST_DEGREE, _MOST_GIVEN, _MOST_HARMONICS = 8, 30, 60, 16
_FEW_VALUES = 25
_CALENDAR_PARTS: dict[float, Part] = {7.0: "weekday", MONTH: "monthday"}
_RANKED = {
    "even": 0.0,
    "fenced": 0.0,
    "ranked": 0.6,
    "few values": 0.9,
}  # how far functions are even in the ranks, rather than in x
_RIDGE = 2.0  # the effective dimension of interactions from which they may be a ridge off the axes
_GRADIENT_ROWS = 1500


def _smooth_margins(marginal: Marginal, source: int, style: Style, count: int) -> Iterator[Margin]:
    # A few functions more than the values can settle carry the uncertainty about what lies between them.
    count = min(count, len(marginal.distinct) + 2 if len(marginal.distinct) > 2 else 1)
    marginal = marginal if style == "even" else marginal.fenced(TUNING.fence)
    if style == "polynomial":
        yield Margin(polynomial_axis(marginal, min(count, _MOST_DEGREE)), source, straight=not marginal.heavy_tailed)
    else:
        # A few values are evenly spaced in their ranks, so no function can oscillate unseen between them.
        ranked = _RANKED["few values" if len(marginal.distinct) <= _FEW_VALUES else style]
        yield Margin(wave_axis(marginal, count, ranked), source, straight=not marginal.compressed)
    if marginal.compressed:  # the first function is then not a line in x
        yield Margin(marginal.line(), source, interacts=False)


def _given_margin(basis: Basis, column: int, data: Data, count: int) -> Margin:
    """The user's basis, scaled to a mean square near 1 over the data."""
    variables = data.variables
    axis = placed_axis(basis, column, variables, 2 * count + 1 if basis.periodic else count + 1)
    if basis.nested:
        mixing = np.eye(axis.size)[1:] if spans_constant(axis) else np.eye(axis.size)
    else:  # local functions, such as B-splines, grow rougher as cosines along their row
        mixing = np.cos(np.pi / axis.size * np.outer(np.arange(1, axis.size), np.arange(axis.size) + 0.5))
    values = axis.combined(mixing[:4])(data.sample.thinned(500).x)
    scaled = axis.combined(mixing / max(float(np.sqrt(np.mean(values**2))), 1e-12))
    return Margin(scaled, variables.sources[column], 2 if basis.periodic else 1, straight=False)


def map_marginals(x: Floats, columns: tuple[int, ...]) -> list[Marginal]:
    """Two directions of equal length that turn with the map, so that its orientation cannot matter."""
    centres = x[list(columns)].mean(axis=1)
    points = x[columns[0]] - centres[0] + 1j * (x[columns[1]] - centres[1])
    elongated = abs(np.sum(points**2)) > 0.02 * np.sum(np.abs(points) ** 2)
    angle = np.angle(np.sum(points**2)) / 2 if elongated else np.angle(np.sum(points**4)) / 4
    turns = (angle, angle + np.pi / 2)
    directions = [Coordinate(columns, tuple(centres.tolist()), (math.cos(turn), math.sin(turn))) for turn in turns]
    signs = [math.copysign(1, np.sum(direction.project(x) ** 3)) for direction in directions]
    directions = [
        replace(d, weights=(sign * d.weights[0], sign * d.weights[1]))
        for d, sign in zip(directions, signs, strict=True)
    ]
    along = [direction.project(x) for direction in directions]
    half = max(np.ptp(z) for z in along) / 2
    middles = [(z.min() + z.max()) / 2 for z in along]
    return [Marginal(d, x, (middle - half, middle + half)) for d, middle in zip(directions, middles, strict=True)]


def _settled_margins(data: Data, structure: Structure, style: Style, count: int) -> Iterator[Margin]:
    variables, x = data.variables, data.sample.x
    for column, basis in structure.bases.items():
        if column in variables.smooth:
            yield _given_margin(basis, column, data, min(count, _MOST_GIVEN))
    for marginal in map_marginals(x, structure.coordinates) if structure.coordinates else ():
        yield from _smooth_margins(marginal, structure.coordinates[0], style, count)
    for column, period in (cycle for cycle in structure.cycles if cycle[0] in variables.smooth):
        marginal = variables.marginals[column]
        step = float(np.median(np.diff(marginal.unscaled(marginal.distinct))))
        clock = variables.clocks.get(column)
        if clock is not None and period in _CALENDAR_PARTS and step < 1.5:
            axis = calendar_axis(column, x[column], replace(clock, part=_CALENDAR_PARTS[period]))
            yield Margin(axis, column, len(axis), straight=False)
            continue
        # Higher harmonics are aliases. The slack is for months, which vary in length.
        harmonics = int(np.clip(period / step / 2 + 0.15, 1, _MOST_HARMONICS))
        yield Margin(
            cycle_axis(
                column,
                marginal.linear.centres[0],
                period,
                harmonics,
                clock if period <= 1 and clock and clock.changes else None,
            ),
            column,
            2,
            straight=False,
        )
    yield from coded_margins(data)


def coded_margins(data: Data) -> Iterator[Margin]:
    """Those of the flags for gaps, and of the categories."""
    variables, x = data.variables, data.sample.x
    for column in variables.flags:
        centred = Coordinate((column,), (float(x[column].mean()),), (2.0,))
        yield Margin(Axis(centred, Line(), 1), variables.sources[column])
    for column, levels in variables.categories.items():
        yield Margin(category_axis(column, x[column], levels), column, levels)


def aligned_basis(data: Data, structure: Structure, style: Style, count: int) -> ProductBasis:
    """A margin of up to `count` functions along each input."""
    margins = list(_settled_margins(data, structure, style, count))
    for column in structure.free(data.variables.smooth):
        marginal = data.variables.marginals[column]
        for margin in _smooth_margins(marginal, column, style, count):
            bounded = has_control_values(margin.axis) or not structure.constraints
            margins.append(margin if bounded else replace(margin, axis=as_spline(margin.axis, marginal)))
    return _within_formula(ProductBasis(tuple(margins), structure.max_interaction), data, structure)


def _within_formula(basis: ProductBasis, data: Data, structure: Structure) -> ProductBasis:
    """With what a formula and the shapes allow. A number in `by` has a margin and a source of its own."""
    margins, named = [replace(m, shaped=m.source in structure.shaped) for m in basis.margins], list[InputSet]()
    given, pair = straight_sets(data, structure), frozenset(structure.coordinates)
    for term in (term for term in structure.named if term.smooth):
        if term.slope_of is None:  # the two directions of a map have one source
            named += [own - pair | {structure.coordinates[0]} if own & pair else own for own in term.sets]
            continue
        source = -1 - term.slope_of
        if all(margin.source != source for margin in margins):
            margins.append(Margin(uncentred(term.slope_of, data), source, alone=False))
        named.append(frozenset([term.inputs[0], source]))
        given += (named[-1],)
    if structure.fixed:
        wanted = frozenset().union(*named)
        margins = [margin for margin in margins if margin.source in wanted]
    return replace(basis, margins=tuple(margins), named=tuple(named), fixed=structure.fixed, given=given)


def turned_basis(data: Data, structure: Structure, pilot: Candidate, count: int) -> ProductBasis | None:
    """Margins along the directions in which a pilot changes most, if its interactions may hide a ridge."""
    x = data.sample.thinned(_GRADIENT_ROWS).x
    involved = pilot.space.involves(len(x))
    mixable = structure.mixable(data.variables.smooth)
    columns = [column for column in mixable if involved[:, column].any()]
    interactions = pilot.posterior.determined[involved[:, columns].sum(axis=1) > 1].sum()
    if structure.max_interaction is not None or structure.cycles or interactions <= _RIDGE:
        return None
    linear = [data.variables.marginals[column].linear for column in columns]
    scales, centres = np.array([c.weights[0] for c in linear]), tuple(c.centres[0] for c in linear)
    gradients = np.array([pilot.mean(x, column, 1) for column in columns]) / scales[:, None]
    directions = np.linalg.eigh(gradients @ gradients.T)[1].T[::-1][:_MOST_DIRECTIONS]
    margins = list(_settled_margins(data, structure, "even", count))
    for direction in directions:
        coordinate = Coordinate(tuple(columns), centres, tuple((direction * scales).tolist()))
        margins += _smooth_margins(Marginal(coordinate, data.sample.x), columns[0], "fenced", count)
    for column in (column for column in structure.free(data.variables.smooth) if column not in mixable):
        margins += _smooth_margins(data.variables.marginals[column], column, "fenced", count)
    basis = ProductBasis(tuple(margins), fitted_numbers=len(columns) * len(directions))
    plain = tuple(term for term in structure.named if term.kind == "plain")
    return _within_formula(basis, data, replace(structure, named=plain))
