"""The next rows to measure: one at a time, each the candidate that most lowers the mean error variance over a region.

That is Cohn's criterion, on the model's own error covariance. A smooth prior takes all parts of the region to be alike,
so the errors are first scaled up where the fit is rough.
"""

from dataclasses import dataclass

import numpy as np

from basisfit.answers import intervals
from basisfit.answers.population import net
from basisfit.arrays import Floats
from basisfit.likelihoods.noise_function import relative_noise
from basisfit.model.fit import Fit
from basisfit.model.model import Model
from basisfit.spaces.radial import squared_distances
from basisfit.tuning import TUNING

_POINTS = 1024  # over which the error is averaged. They are candidates too, with as many again nearer the faces
_CANDIDATES_FOR_A_ROW = 4
_APART = 0.25  # the least distance within a batch, in spacings of an even one
_ROUGH_INPUTS, _LONGEST_STEP, _SMOOTHEST = 10, 0.12, 0.1  # the last is a floor, as a share of the mean roughness
_FOURTH_DIFFERENCE = np.array([1, -4, 6, -4, 1])
_UNEXPLAINED = 1e-3  # of the error variance: a part that is local, so that some is always left to gain


@dataclass(frozen=True)
class Region:
    """For each input, the ends of a number or the codes of some labels."""

    ends: dict[int, tuple[float, float]]
    labels: dict[int, Floats]

    def rows(self, fit: Fit, unit: Floats) -> Floats:
        """Encoded rows, from (inputs, rows) points in the unit cube."""
        x = np.zeros((len(fit.encoding.sources), unit.shape[1]))
        for column, (low, high) in self.ends.items():
            x[column] = np.clip(low + (high - low) * unit[column], low, high)
        for column, codes in self.labels.items():
            x[column] = codes[np.minimum((unit[column] * len(codes)).astype(int), len(codes) - 1)]
        return x

    @property
    def free(self) -> list[int]:
        return [column for column, (low, high) in self.ends.items() if low < high]

    def distances(self, unit: Floats, x: Floats, first: slice, second: slice) -> Floats:
        """Their squares, where different labels are as far apart as the ends of a number."""
        numbers = unit[self.free]
        found = squared_distances(numbers[:, first].T, numbers[:, second])
        return sum((x[column, first, None] != x[column, second] for column in self.labels), found)


def suggest(fit: Fit, count: int, region: Region, generator: np.random.Generator) -> Floats:
    """Encoded rows."""
    inputs, size = len(fit.encoding.inputs), max(_POINTS, 2 ** int(np.ceil(np.log2(_CANDIDATES_FOR_A_ROW * count / 2))))
    unit = np.hstack([net(inputs, int(generator.integers(2**32)), size) for _ in range(2)])
    unit[region.free, size:] = np.sin(np.pi / 2 * unit[region.free, size:]) ** 2
    x, every = region.rows(fit, unit), slice(None)
    cells = np.prod([len(codes) for codes in region.labels.values()], dtype=float)

    def spacing(rows: int) -> float:
        return float(max(rows / cells, 1) ** (-1 / max(len(region.free), 1)))

    errors = [_Errors(fit, model, region, unit, x, spacing(model.rows + count)) for model in fit.models]
    nearest, chosen = np.full(2 * size, np.inf), []
    for _ in range(count):
        gains = sum((own.gains() for own in errors), np.zeros(2 * size))
        apart = nearest >= min((_APART * spacing(count)) ** 2, nearest.max())
        chosen.append(best := int(np.where(apart, gains, -1).argmax()))
        distances = region.distances(unit, x, slice(best, best + 1), every)[0]
        nearest = np.minimum(nearest, distances)
        for own in errors:
            own.measure(best, distances)
    return x[:, chosen]


class _Errors:
    """The covariance of one output's predictor between all the points and the first few, as rows are measured."""

    def __init__(self, fit: Fit, model: Model, region: Region, unit: Floats, x: Floats, spacing: float) -> None:
        blocks, link = [block for block in model.error_blocks if block.root is not None], model.likelihood.link
        roots = [block.space.combine(x, np.asarray(block.root, float).T) for block in blocks]
        roughness = _roughness(fit, model, region, unit, spacing)
        self._root, self._spacing = np.vstack([0 * x[0], *roots]) * roughness, spacing
        shared = np.sum(self._root**2, axis=0)
        support = model.support or fit.support
        drift = intervals.drift(model, support, x) / model.scale
        # Within their reach the functions carry their own error, which for an exact fit is far less than the drift.
        reaches = ((x[column], support.spreads[column].reach) for column in region.ends)
        drift *= np.any([0 * drift, *((own < low) | (own > high) for own, (low, high) in reaches)], axis=0)
        levels = sum(block.variance(x) for block in model.levels)
        self._local = np.sqrt(TUNING.suggested_drift * drift**2 + levels + _UNEXPLAINED * shared + 1e-300)
        self._variances = shared + self._local**2
        slope = link.slope(model(x)) if link.ratio else np.ones(x.shape[1])
        noise = model.noise_variance(model.mean(x)) * relative_noise(model.noise.shape, x) ** 2
        self._noise = noise / (model.scale * slope) ** 2 * TUNING.suggested_noise
        # Each output counts by the share of its own error that goes, on the scale of its mean.
        weights = slope[:_POINTS] / np.sqrt(slope[:_POINTS] ** 2 @ self._variances[:_POINTS] + 1e-300)
        near = self._correlation(region.distances(unit, x, slice(None), slice(_POINTS)))
        self._across = self._root.T @ self._root[:, :_POINTS] + np.outer(self._local, self._local[:_POINTS]) * near
        self._across *= weights
        self._weights, self._taken = weights, np.empty((0, x.shape[1]))

    def _correlation(self, distances: Floats) -> Floats:
        return np.asarray(np.exp(-distances / self._spacing**2))

    def gains(self) -> Floats:
        return np.asarray(np.einsum("ij,ij->i", self._across, self._across) / (self._variances + self._noise + 1e-300))

    def measure(self, point: int, distances: Floats) -> None:
        shared = self._root[:, point] @ self._root - self._taken[:, point] @ self._taken
        shared += self._local[point] * self._local * self._correlation(distances)
        shared /= np.sqrt(self._variances[point] + self._noise[point] + 1e-300)
        self._across -= np.outer(shared, shared[:_POINTS] * self._weights)
        self._variances = np.maximum(self._variances - shared**2, 1e-9 * self._variances)
        self._taken = np.vstack([self._taken, shared])


def _roughness(fit: Fit, model: Model, region: Region, unit: Floats, spacing: float) -> Floats:
    """A factor near 1 for each point, from the fit's fourth differences over about the distance between rows."""
    squares, step = np.zeros(unit.shape[1]), min(spacing, _LONGEST_STEP)
    for column in region.free[:_ROUGH_INPUTS]:
        moved = np.repeat(unit[:, :, None], len(_FOURTH_DIFFERENCE), axis=2)
        moved[column] = np.clip(moved[column], 2 * step, 1 - 2 * step) + step * np.arange(-2, 3)
        values = model(region.rows(fit, moved.reshape(len(unit), -1))).reshape(unit.shape[1], -1)
        squares += (values @ _FOURTH_DIFFERENCE / model.scale) ** 2
    return np.asarray((_SMOOTHEST + squares / (squares.mean() + 1e-20)) ** TUNING.roughness_power)
