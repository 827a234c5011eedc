"""The axes that the search tries: the user's bases where they are, or several chosen from the data."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from basisfit.bases import Basis, Cosine, Hermite, Legendre, Line, Spline
from basisfit.errors import BasisfitError
from basisfit.passes.data import Variables
from basisfit.projection.options import Projection
from basisfit.spaces.axis import Axis
from basisfit.spaces.coordinate import Bend, Coordinate
from basisfit.spaces.marginal import Marginal
from basisfit.spaces.smooth_axes import wave_axis


@dataclass(frozen=True)
class Family:
    """For each of `columns`, a maker of the axis of any size up to `sizes`."""

    name: str
    columns: tuple[int, ...]
    makers: tuple[Callable[[int], Axis], ...]
    sizes: tuple[int, ...]
    nested: bool = True
    repeats: float = 1.0  # rows at each value of the coarsest input that has enough values for a series to swing

    def axes(self, sizes: Sequence[int]) -> tuple[Axis, ...]:
        return tuple(make(int(size)) for make, size in zip(self.makers, sizes, strict=True))


def spans_constant(axis: Axis) -> bool:
    """Whether the first function is a constant."""
    first = axis.basis.evaluate(np.linspace(*axis.basis.extent(1), 5), 1, 0) if axis.basis.nested else np.arange(2)
    return bool(np.ptp(first) < 1e-12)


def _placements(basis: Basis, column: int, variables: Variables) -> Sequence[Basis]:
    marginal = variables.marginals[column]
    inner = marginal.unscaled(marginal.ordered[:: max(1, len(marginal.ordered) // 1000)])
    low, high = marginal.ends
    placements = basis.placements(np.concatenate([[low], np.clip(inner, low, high), [high]]))
    t, (start, stop) = placements[0].standard([low, high]), basis.window
    slack = 1e-9 + 4 * np.spacing(max(abs(low), abs(high))) / placements[0].placement[1]
    if not basis.periodic and (t[0] < start - slack or t[1] > stop + slack):
        raise BasisfitError(
            f"{variables.names[column]!r} runs from {low:g} to {high:g}, outside the domain of {basis!r}: "
            "widen the domain, or leave it to be chosen from the data"
        )
    return placements


def _given_axis(basis: Basis, column: int, size: int) -> Axis:
    """A basis on a half-line keeps its end value below the end, where it is not defined."""
    (start, stop), (loc, scale) = basis.window, basis.placement
    if math.isfinite(start) and not math.isfinite(stop):
        return Axis(Coordinate((column,), bends=(Bend(loc + start * scale, 1e300, 1e-300, 1.0),)), basis, size)
    return Axis(Coordinate((column,)), basis, size)


def placed_axis(basis: Basis, column: int, variables: Variables, size: int) -> Axis:
    """The user's basis in its default placement, held level beyond the data unless it is periodic."""
    placed = _placements(basis, column, variables)[0]
    axis, marginal = _given_axis(placed, column, size), variables.marginals[column]
    if basis.periodic:
        return axis
    clamp, scale = _tight(marginal).bends[0], marginal.linear.weights[0]
    held = Bend(*marginal.ends, clamp.below / scale, clamp.above / scale)
    return replace(axis, coordinate=replace(axis.coordinate, bends=(held, *axis.coordinate.bends)))


def _tight(marginal: Marginal) -> Coordinate:
    """A truncated series swings soon after the data end, so it is held sooner than a shrunken one."""
    clamp, *squeeze = marginal.squeezed.bends
    tight = replace(clamp, below=0.2 * clamp.below, above=0.2 * clamp.above)
    squeeze = [replace(bend, below=bend.below / 5, above=bend.above / 5) for bend in squeeze]
    return replace(marginal.linear, bends=(tight, *squeeze))


def _automatic(basis: Basis, marginal: Marginal) -> list[Callable[[int], Axis]]:
    coordinate = _tight(marginal)
    inner = marginal.ordered[:: max(1, len(marginal.ordered) // 1000)]
    u = coordinate.jet(np.concatenate([[-1e100], inner, [1e100]]))[0]
    return [partial(Axis, coordinate, placed) for placed in basis.placements(u)]


def _spline_axis(marginal: Marginal, ranked: float, size: int) -> Axis:
    """Natural cubic splines, on knots between equal steps and the data's quantiles."""
    coordinate = replace(_tight(marginal), bends=_tight(marginal).bends[:1])
    low, high = marginal.position(marginal.distinct[[0, -1]], ranked)
    spline = Spline(np.unique(marginal.at(np.linspace(low, high, max(size, 2)), ranked)))
    curvatures = spline.evaluate(spline.knots[[0, -1]], spline.size, 2)
    mixing = np.eye(spline.size)[1:-1]
    mixing[:2, 0], mixing[-2:, -1] = (
        -curvatures[1:3, 0] / curvatures[0, 0],
        -curvatures[-3:-1, 1] / curvatures[-1, 1],
    )
    return Axis(coordinate, spline, spline.size, mixing)


def families(variables: Variables, options: Projection) -> Iterator[Family]:
    pinned = options.box is not None
    columns = tuple(c for c in variables.marginals if c in variables.smooth or c in options.bases or pinned)
    marginals = [variables.marginals[column] for column in columns]
    distinct = tuple(len(marginal.distinct) for marginal in marginals)
    sizes = distinct if options.box is None else tuple(options.box[column] for column in columns)
    given = {
        column: [partial(_given_axis, placed, column) for placed in _placements(basis, column, variables)]
        for column, basis in options.bases.items()
    }
    grids = [len(m.ordered) / len(m.distinct) for m in marginals if len(m.distinct) > 5 and not pinned]
    family = partial(Family, columns=columns, sizes=sizes, repeats=max(grids, default=1.0))
    nested = all(basis.nested for basis in options.bases.values())
    free = len(given) < len(columns)
    # Hermite functions decay, so with many inputs their products vanish nearly everywhere.
    kinds: list[Basis] = [Legendre(), Cosine(), Hermite()][: 1 if not free else 3 if len(columns) <= 3 else 2]
    compressed = free and not options.gram_power and any(marginal.compressed for marginal in marginals)
    # Across wide gaps and heavy tails, only these stay both flexible and stable.
    for ranked in () if not compressed else (0.3, 0.9) if len(columns) == 1 else (0.7,):
        waves = (
            given[c][0] if c in given else partial(wave_axis, m, ranked=ranked)
            for c, m in zip(columns, marginals, strict=True)
        )
        yield family("waves", makers=tuple(waves), nested=nested)
    for kind in kinds[:1] if compressed and len(columns) > 1 else kinds:
        choices = [given.get(c) or _automatic(kind, marginal) for c, marginal in zip(columns, marginals, strict=True)]
        count = 1 if free and len(columns) > 1 else max(map(len, choices), default=1)
        for index in range(count):
            makers = tuple(choice[index % len(choice)] for choice in choices)
            name = " × ".join(dict.fromkeys(make(1).basis.name for make in makers)) or "trend"
            yield family(name, makers=makers, nested=nested)
    if free and len(columns) == 1 and not pinned and not options.gram_power:
        for ranked in (0.3, 0.8):
            yield family("natural spline", makers=(partial(_spline_axis, marginals[0], ranked),), nested=False)


def trend_axes(variables: Variables, options: Projection, count: float) -> tuple[Axis, ...]:
    """The lines of the trend. Beside bases of its own choosing, the estimator holds them beyond the data."""
    columns = sorted({*variables.smooth, *options.bases}) if options.trend == "linear" else []
    if count < 3 * len(columns) and not options.literal:  # too few rows for every line: the search picks among them
        return ()
    marginals = [variables.marginals[column] for column in columns]
    lines = [m.linear if options.bases else replace(m.linear, bends=_tight(m).bends[:1]) for m in marginals]
    return tuple(Axis(line, Line(), 1) for line in [*lines, *(Coordinate((flag,)) for flag in variables.flags)])
