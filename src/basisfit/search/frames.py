"""The sets of axes on which tensor terms are built."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np

from basisfit.arrays import Flags, Floats, Integers
from basisfit.bases import Basis, Line
from basisfit.passes.reader import Reader
from basisfit.projection.families import placed_axis, spans_constant
from basisfit.spaces.block import Block
from basisfit.spaces.coordinate import Coordinate
from basisfit.spaces.marginal import Marginal
from basisfit.spaces.smooth_axes import category_axis, cycle_axis, polynomial_axis, wave_axis
from basisfit.spaces.space import Axis, Space

Style = Literal["ranked", "even", "polynomial"]
_MOST_DIRECTIONS = 8


@dataclass(frozen=True)
class Structure:
    """What the user, or an earlier step, has settled about the columns."""

    bases: Mapping[int, Basis] = field(default_factory=dict)
    cycles: tuple[tuple[int, float], ...] = ()  # (column, period)
    coordinates: tuple[int, ...] = ()
    max_interaction: int | None = None
    max_terms: int | None = None


@dataclass(frozen=True)
class Strand:
    """An axis whose functions come `width` to a level. Interactions are counted between sources."""

    axis: Axis
    source: int
    width: int = 1


@dataclass(frozen=True)
class Frame:
    strands: tuple[Strand, ...]
    max_interaction: int | None = None
    tuned: int = 0  # how many numbers in the axes themselves were fitted to y

    @cached_property
    def widths(self) -> Integers:
        return np.array([strand.width for strand in self.strands])

    @cached_property
    def highest(self) -> Integers:
        return np.asarray(np.array([len(strand.axis) for strand in self.strands]) // self.widths)

    def sizes(self, cells: Integers) -> Integers:
        """The number of terms in each cell."""
        wide = self.widths > 1
        return np.asarray(np.where(cells[:, wide] > 0, self.widths[wide], 1).prod(axis=1))

    def allowed(self, cells: Integers) -> Flags:
        allowed = np.asarray((cells <= self.highest).all(axis=1))
        if self.max_interaction is None:
            return allowed
        sources = np.array([strand.source for strand in self.strands])
        used = (cells > 0).astype(float) @ (sources[:, None] == np.unique(sources))
        return np.asarray(allowed & (np.count_nonzero(used, axis=1) <= self.max_interaction))

    def space(self, cells: Integers) -> tuple[Space, Integers]:
        """The constant and then the cells' terms, and the cell of each of those."""
        terms, owners = cells.astype(np.int64), np.arange(len(cells))
        for a in np.flatnonzero(self.widths > 1):
            counts = np.where(terms[:, a] > 0, self.widths[a], 1)
            within = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
            terms, owners = np.repeat(terms, counts, axis=0), np.repeat(owners, counts)
            terms[:, a] = np.where(terms[:, a] > 0, (terms[:, a] - 1) * self.widths[a] + within + 1, 0)
        axes = tuple(strand.axis for strand in self.strands)
        return Space(axes, np.concatenate([np.zeros((1, len(axes)), np.int64), terms])), owners


def _resolution(reader: Reader) -> int:
    """The most functions that one axis may need."""
    inputs = len(reader.variables.smooth)
    if inputs == 1:
        return int(np.clip(reader.effective_count / 4, 6, 150))
    return int(np.clip(reader.effective_count**0.5 * (1.2 if inputs == 2 else 0.7), 8, 80 if inputs == 2 else 48))


def _smooth_strands(marginal: Marginal, source: int, style: Style, count: int) -> Iterator[Strand]:
    # A few functions more than the values can settle carry the doubt about what lies between them.
    count = min(count, len(marginal.distinct) + 2 if len(marginal.distinct) > 2 else 1)
    if style == "polynomial":
        yield Strand(polynomial_axis(marginal, min(count, 30)), source)
    else:
        # A few values are evenly spaced in their ranks, so no function can oscillate unseen between them.
        ranked = 0.9 if len(marginal.distinct) <= 25 else 0.6 if style == "ranked" else 0.0
        yield Strand(wave_axis(marginal, count, ranked), source)
    if marginal.compressed:  # the first function is then not a line in x
        yield Strand(marginal.line(), source)


def _given_strand(basis: Basis, column: int, reader: Reader, count: int) -> Strand:
    """The user's basis, scaled to a mean square near 1 over the data."""
    variables = reader.variables
    axis = placed_axis(basis, column, variables, 2 * count + 1 if basis.periodic else count + 1)
    if basis.nested:
        mixing = np.eye(axis.size)[1:] if spans_constant(axis) else np.eye(axis.size)
    else:  # local functions, such as B-splines, grow rougher as cosines along their row
        mixing = np.cos(np.pi / axis.size * np.outer(np.arange(1, axis.size), np.arange(axis.size) + 0.5))
    values = axis.combined(mixing[:4])(reader.sample.thinned(500).x)
    scaled = axis.combined(mixing / max(float(np.sqrt(np.mean(values**2))), 1e-12))
    return Strand(scaled, variables.sources[column], 2 if basis.periodic else 1)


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


def _free_columns(reader: Reader, structure: Structure) -> list[int]:
    """The smooth inputs about which nothing is settled."""
    return [column for column in reader.variables.smooth if column not in (*structure.bases, *structure.coordinates)]


def _settled_strands(reader: Reader, structure: Structure, style: Style) -> Iterator[Strand]:
    variables, x, count = reader.variables, reader.sample.x, _resolution(reader)
    for column, basis in structure.bases.items():
        if column in variables.smooth:
            yield _given_strand(basis, column, reader, min(count, 60))
    for marginal in map_marginals(x, structure.coordinates) if structure.coordinates else ():
        yield from _smooth_strands(marginal, structure.coordinates[0], style, count)
    for column, period in structure.cycles:
        marginal = variables.marginals[column]
        step = float(np.median(np.diff(marginal.unscaled(marginal.distinct))))
        harmonics = int(np.clip(period / step / 2 + 0.15, 1, 16))  # higher ones are aliases; months vary in length
        yield Strand(cycle_axis(column, marginal.linear.centres[0], period, harmonics), column, 2)
    for column in variables.flags:
        yield Strand(
            Axis(Coordinate((column,), (float(x[column].mean()),), (2.0,)), Line(), 1),
            variables.sources[column],
        )
    for column, levels in variables.categories.items():
        yield Strand(category_axis(column, x[column], levels), column, levels)


def aligned_frame(reader: Reader, structure: Structure, style: Style) -> Frame:
    """One axis along each input."""
    strands = list(_settled_strands(reader, structure, style))
    for column in _free_columns(reader, structure):
        strands += _smooth_strands(reader.variables.marginals[column], column, style, _resolution(reader))
    return Frame(tuple(strands), structure.max_interaction)


def rotated_frame(reader: Reader, structure: Structure, pilot: Block) -> Frame | None:
    """Axes along the directions in which a pilot fit changes most, if it has any interaction among them."""
    x = reader.sample.thinned(1500).x
    involved = pilot.space.involves(len(x))
    timed = [column for column, _ in structure.cycles]
    columns = [c for c in _free_columns(reader, structure) if involved[:, c].any()]
    if structure.max_interaction is not None or timed or involved[:, columns].sum(axis=1).max(initial=0) < 2:
        return None
    linear = [reader.variables.marginals[column].linear for column in columns]
    scales, centres = np.array([c.weights[0] for c in linear]), tuple(c.centres[0] for c in linear)
    gradients = np.array([pilot(x, column, 1) for column in columns]) / scales[:, None]
    directions = np.linalg.eigh(gradients @ gradients.T)[1].T[::-1][:_MOST_DIRECTIONS]
    strands = list(_settled_strands(reader, structure, "even"))
    for direction in directions:
        coordinate = Coordinate(tuple(columns), centres, tuple((direction * scales).tolist()))
        strands += _smooth_strands(Marginal(coordinate, reader.sample.x), columns[0], "even", _resolution(reader))
    return Frame(tuple(strands), tuned=len(columns) * len(directions))
