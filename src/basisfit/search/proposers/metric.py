"""Learning a metric between rows: a length for each group of features, by the evidence of a Gaussian process."""

from dataclasses import dataclass, replace

import numpy as np

from basisfit.arrays import Floats, Integers
from basisfit.passes.sums import Rows
from basisfit.posterior.dense import lapack
from basisfit.posterior.evidence import Dispersion
from basisfit.spaces.radial import Profile, bumps, profile_slope, squared_distances
from basisfit.tuning import TUNING

_STEPS, _BATCH = 25, 500
_RATE, _MOMENTUM, _MEMORY = 0.25, 0.7, 0.9  # of Adam, in log lengths
_FLAT = 0.3  # a slope of the log evidence below this earns less than a full step
_LEAST_NOISE = 1e-6  # as a share of the process's variance, which keeps its factor accurate
_AS_GAUSSIAN = (0.45, 0.7)  # the scales at which a Gaussian profile is compared with Matérn's


@dataclass(frozen=True)
class Metric:
    log_scales: Floats  # one over each group's length
    log_noise: float  # the noise variance over that of the process
    profile: Profile = "matern"


def learned_metric(features: Floats, groups: Integers, rows: Rows, generator: np.random.Generator) -> Metric:
    """`features` is (features, rows). The profile is Matérn's, unless the smoother one does better from there."""
    count = groups.max() + 1

    def batch() -> tuple[Floats, Floats, Floats]:
        # Rows are drawn by weight, as one whose class is all but certain says nothing about lengths.
        some = np.sort(np.argsort(generator.permutation(len(rows)).argsort() / rows.weights)[:_BATCH])
        return features[:, some], rows.y[some], rows.weights[some]

    def ascended(metric: Metric, steps: int) -> Metric:
        values, (mean, square) = np.append(metric.log_scales, metric.log_noise), np.zeros((2, count + 1))
        for step in range(1, steps + 1):
            slopes = Process(metric, groups, *batch()).slopes()
            # The lengths are pooled. A batch holds only part of the evidence, so it meets only part of that prior.
            slopes[:-1] -= (
                (values[:-1] - values[:-1].mean()) / TUNING.length_spread**2 * min(_BATCH / len(rows), 1) ** 0.5
            )
            mean, square = _MOMENTUM * mean + (1 - _MOMENTUM) * slopes, _MEMORY * square + (1 - _MEMORY) * slopes**2
            direction = mean / (1 - _MOMENTUM**step) / (np.sqrt(square / (1 - _MEMORY**step)) + _FLAT)
            values = values + _RATE * (1.3 - step / steps) * direction
            metric = replace(metric, log_scales=values[:-1], log_noise=float(values[-1]))
        return metric

    rough, compared = ascended(Metric(np.full(count, np.log(1.3 / count**0.5)), -1.5), _STEPS), batch()
    # A smoother process needs less variance for the same wiggles.
    rivals = [Metric(rough.log_scales + np.log(scale), rough.log_noise + 0.7, "gaussian") for scale in _AS_GAUSSIAN]
    best = max([rough, *rivals], key=lambda metric: Process(metric, groups, *compared).evidence)
    return best if best is rough else ascended(best, _STEPS // 2)


class Process:
    """An exact Gaussian process on a batch of rows, beside a vague constant."""

    def __init__(self, metric: Metric, groups: Integers, features: Floats, y: Floats, weights: Floats) -> None:
        self.metric, self.groups, self.points = metric, groups, features * np.exp(metric.log_scales)[groups, None]
        self.noise, y = (np.exp(metric.log_noise) + _LEAST_NOISE) / weights, y - np.average(y, weights=weights)
        covariance = bumps(np.ascontiguousarray(self.points.T), self.points, metric.profile) + 1
        covariance.flat[:: len(y) + 1] += self.noise
        self.factor = lapack().dpotrf(covariance.T, lower=1, overwrite_a=1)[0]
        self.solved = lapack().dpotrs(self.factor, y, lower=1)[0]
        self.residual = max(float(self.solved @ y), 1e-300)
        log_determinant = 2 * np.log(np.abs(self.factor.diagonal())).sum()
        self.evidence = float(Dispersion(len(y)).log_evidence(log_determinant, self.residual))

    def slopes(self) -> Floats:
        """Of the log evidence, in each log scale and then the log noise."""
        points, lower = self.points, lapack().dpotri(self.factor, lower=1)[0]
        change = np.outer(self.solved, self.solved * len(self.solved) / self.residual) - lower - lower.T
        change.flat[:: len(change) + 1] += lower.diagonal()
        in_noise = float(change.diagonal() @ self.noise) / 2
        change *= profile_slope(squared_distances(points.T, points), self.metric.profile)
        in_features = 2 * (points**2 @ change.sum(axis=1) - np.sum(points @ change * points, axis=1))
        return np.append(np.bincount(self.groups, in_features), in_noise)
