"""Three checks of the residuals. Each fails about 1% of the time for a model that is right, and then says where."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from basisfit.arrays import Floats, Integers
from basisfit.passes.data import Variables
from basisfit.passes.sums import Rows
from basisfit.tables.encoding import Encoding, Input

_FALSE_ALARMS = 0.01
_SLICES, _COARSE, _FINE = 8, 4, 32  # of a number: for a bias or a band, in pairs, and for a quick pattern
_FEWEST_ROWS = 12  # in a slice
_PAIRED = 10  # inputs
_NOTABLE_BIAS = 0.1  # in standard deviations of the noise
_NOTABLE_PATTERN = 0.01  # of the noise variance
_BAND, _NOTABLE_ESCAPES = 0.05, 0.1  # shares of the rows outside it


@dataclass(frozen=True)
class _Cut:
    """The rows along one input: by label, or by rank."""

    column: Input
    values: Floats
    ranks: Floats | None

    def slices(self, count: int) -> Integers:
        return (self.values if self.ranks is None else self.ranks * count).astype(np.intp)

    def where(self, place: int) -> str:
        own, column = self.values[self.slices(_SLICES) == place], self.column
        ends = column.shown(np.array([own.min(), own.max()]))
        low, high = (
            f"{end:.4g}" if column.kind == "number" else str(end).removesuffix("T00:00:00.000000") for end in ends
        )
        return f"where {column.name} is {low if low == high else f'from {low} to {high}'}"


def failed_checks(
    residuals: Rows, scores: Floats | None, encoding: Encoding, variables: Variables, sizes: Sequence[float]
) -> tuple[str, ...]:
    """`scores` should have one distribution everywhere. `sizes` say how much each column matters."""
    cuts = []
    for place in sorted(range(len(encoding.inputs)), key=lambda place: -sizes[place]):
        column, values = encoding.inputs[place], residuals.x[place]
        if column.kind == "label" or (place in variables.smooth):
            ranks = None if column.kind == "label" else np.searchsorted(np.sort(values), values) / len(values)
            cuts.append(_Cut(column, values, ranks))
    if not cuts or len(residuals) < _SLICES * _FEWEST_ROWS:
        return ()
    found = [_bias(cuts, residuals), "" if scores is None else _band(cuts, scores)]
    return tuple(filter(None, [*found, "" if found[0] else _pattern(cuts, residuals)]))


def _cell_scores(cells: Integers, residuals: Rows) -> tuple[Floats, Floats]:
    """Of each cell's mean residual: its z-score, which is 0 with few rows, and its size beside the noise."""
    scores = residuals.weights * residuals.y
    # The two agree, unless a weight depends on the outcome, as that of a rare event does.
    noise = max(float(np.mean(scores * residuals.y)), float(scores @ scores / residuals.weights.sum()))
    count, mass, sums, squares = (np.bincount(cells, values) for values in (None, residuals.weights, scores, scores**2))
    errors = np.sqrt(np.maximum(squares - sums**2 / np.maximum(count, 1), noise * mass) + 1e-300)
    z = sums / errors * (count >= _FEWEST_ROWS)
    return z, z / np.sqrt(np.maximum(count, 1))


def _log_tail(z: float) -> float:
    return math.log(math.erfc(abs(z) / 2**0.5) + 1e-300)


def _bias(cuts: list[_Cut], residuals: Rows) -> str:
    each = [_cell_scores(cut.slices(_SLICES), residuals) for cut in cuts]
    notable = [z * (np.abs(size) > _NOTABLE_BIAS) for z, size in each]
    worst = int(np.argmax([np.abs(z).max() for z in notable]))
    place, tests = int(np.abs(notable[worst]).argmax()), sum(np.count_nonzero(z) for z, _ in each)
    if _log_tail(notable[worst][place]) + math.log(tests + 1) > math.log(_FALSE_ALARMS):
        return ""
    return f"the fit is too {'low' if notable[worst][place] > 0 else 'high'} {cuts[worst].where(place)}"


def _band(cuts: list[_Cut], scores: Floats) -> str:
    """By Chernoff's bound on the binomial tail."""
    low, high = np.quantile(scores, [_BAND / 2, 1 - _BAND / 2])
    outside, found = (scores < low) | (scores > high), []
    for cut in cuts:
        counts, escaped = (np.bincount(cut.slices(_SLICES), values) for values in (None, outside))
        shares = np.clip(escaped / np.maximum(counts, 1), _BAND, 1 - 1e-9)
        divergence = shares * np.log(shares / _BAND) + (1 - shares) * np.log((1 - shares) / (1 - _BAND))
        surprise = counts * divergence * (shares > _NOTABLE_ESCAPES)
        found.append(
            (float(surprise.max()), cut, int(surprise.argmax()), float(shares[surprise.argmax()]), len(counts))
        )
    largest, cut, place, share, _ = max(found, key=lambda one: one[0])
    if largest < math.log(sum(one[-1] for one in found) / _FALSE_ALARMS):
        return ""
    return f"{share:.0%} of the rows fall outside the 95% band for a new row {cut.where(place)}"


def _grids(cuts: list[_Cut]) -> Iterator[tuple[str, Integers]]:
    cuts = [cut for cut in cuts if cut.column.level_count <= _FINE][:_PAIRED]
    for cut in cuts:
        yield cut.column.name, cut.slices(_FINE)
    for (first, across), (second, down) in combinations([(cut, cut.slices(_COARSE)) for cut in cuts], 2):
        yield f"{first.column.name} and {second.column.name} together", across * (down.max() + 1) + down


def _pattern(cuts: list[_Cut], residuals: Rows) -> str:
    """By χ² tests in cells, on Wilson and Hilferty's normal scale."""
    found = []
    for name, cells in _grids(cuts):
        z = _cell_scores(cells, residuals)[0]
        squares, freedom = float(z @ z), max(int(np.count_nonzero(z)), 1)
        score = ((squares / freedom) ** (1 / 3) - 1 + 2 / (9 * freedom)) * (4.5 * freedom) ** 0.5
        found.append((max(score, 0) * (squares - freedom > _NOTABLE_PATTERN * len(residuals)), name))
    score, name = max(found, default=(0.0, ""))
    passed = _log_tail(score) + math.log(len(found) + 1) > math.log(2 * _FALSE_ALARMS)
    return "" if passed else f"the residuals have a pattern along {name}, which the fit has missed"
