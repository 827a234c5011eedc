"""The two norms, the best approximation in S_m, and the split of the empirical risk."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from basisfit.arrays import Floats
from basisfit.theory.constants import require
from basisfit.theory.design import Design, Function, Rule, as_rows, evaluated
from basisfit.theory.setting import Dimensions, Setting, batched_root


def design_norm(function: Function, design: Any) -> float:
    """‖t‖_μ, not squared. Like every function here, t takes one array for each input."""
    points, weights = Design.of(design).rule()
    return math.sqrt(weights @ evaluated(function, points) ** 2)


def empirical_norm(function: Function, x: ArrayLike) -> float:
    """‖t‖ₙ, not squared."""
    return design_norm(function, as_rows(x))


@dataclass(frozen=True)
class Approximation:
    """The function of S_m nearest to b, at the squared distance `squared_error`."""

    setting: Setting
    dimensions: tuple[int, ...]
    coefficients: Floats
    squared_error: float
    rank: int

    def __call__(self, *columns: ArrayLike) -> Floats:
        return self.setting.values(self.dimensions, np.column_stack(columns)) @ self.coefficients


def best_approximation(
    setting: Setting, m: Dimensions, function: Function, x: ArrayLike | None = None
) -> Approximation:
    """The projection of b on S_m for ‖·‖_μ, or for ‖·‖ₙ at the rows x."""
    rule: Rule = setting.rule(m) if x is None else Design(rows=as_rows(x)).rule()
    root = batched_root(lambda rows: np.column_stack([setting.values(m, rows), evaluated(function, rows)]), rule)
    require(bool(np.isfinite(root).all()), "the function must be finite wherever the design has mass")
    coefficients, _, rank, _ = np.linalg.lstsq(root[:, :-1], root[:, -1])
    error = float(np.sum((root[:, -1] - root[:, :-1] @ coefficients) ** 2))
    return Approximation(setting, setting.sizes(m), coefficients, error, int(rank))


class RiskSplit(NamedTuple):
    squared_bias: float
    variance: float

    @property
    def total(self) -> float:
        return self.squared_bias + self.variance


def empirical_risk(
    setting: Setting, m: Dimensions, function: Function, x: ArrayLike, noise_variance: float
) -> RiskSplit:
    """E[‖b − b̂_m‖ₙ² | X] = inf ‖b − t‖ₙ² + σ²D/n, exactly. Where Ĝ is singular, its rank replaces D."""
    require(noise_variance >= 0, f"noise_variance cannot be {noise_variance}")
    best = best_approximation(setting, m, function, x)
    return RiskSplit(best.squared_error, noise_variance * best.rank / len(as_rows(x)))
