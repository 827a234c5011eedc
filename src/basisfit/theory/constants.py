"""The theorems' explicit constants. `r_prime` is conjugate to the r of b ∈ L²ʳ, so 1 for a bounded b."""

import math
from collections.abc import Callable
from typing import NamedTuple

from scipy.optimize import brentq
from scipy.special import xlog1py, zeta

from basisfit.errors import BasisfitError


def require(condition: bool, message: str) -> None:
    if not condition:
        raise BasisfitError(message)


def check_r_prime(r_prime: float) -> None:
    require(1 <= r_prime < math.inf, f"r_prime must be finite and at least 1, not {r_prime}")


def _root(function: Callable[[float], float], low: float, high: float) -> float:
    return float(brentq(function, low, high, xtol=1e-300, rtol=1e-14, maxiter=2000))


def h(delta: float) -> float:
    """δ + (1 − δ) log(1 − δ). The upper Chernoff tail has h(−δ)."""
    require(delta <= 1, f"delta must be at most 1, not {delta}")
    return float(delta + xlog1py(1 - delta, -delta))


def h_inverse(value: float) -> float:
    """The δ in [0, 1] at which h takes this value."""
    require(0 <= value <= 1, f"h takes values from 0 to 1, not {value}")
    return _root(lambda delta: h(delta) - value, 0, 1)


class FixedModelConstants(NamedTuple):
    delta: float
    bias_factor: float  # Cₙ(α, r′)
    variance_factor: float  # C′(α, r′)


def fixed_model_constants(n: int, alpha: float, r_prime: float = 1) -> FixedModelConstants:
    """The constants of the prediction bound for a fixed m."""
    check_r_prime(r_prime)
    require(n >= 2, f"n must be at least 2, not {n}")
    require(0 < alpha * (2 * r_prime + 1) < 1, f"alpha must lie between 0 and 1/(2r′ + 1), not {alpha}")
    delta = h_inverse((2 * r_prime + 1) * alpha)
    factor = 2 / (1 - delta)
    return FixedModelConstants(delta, 1 + factor * min(alpha / ((1 - delta) * math.log(n)), 1), factor)


def selection_constant(theta: float) -> float:
    """C(θ) = (2 + 8/θ)(1 + θ)."""
    require(theta > 0, f"theta must be positive, not {theta}")
    return (2 + 8 / theta) * (1 + theta)


def model_sum(q: float, inputs: int = 1) -> float:
    """Σ D_m^−(q/2 − 2) over every m, which is ζ(q/2 − 2)ᵖ, and finite exactly when q > 6."""
    return float(zeta(q / 2 - 2)) ** inputs if q > 6 else math.inf


def alpha_limit(beta: float, r_prime: float = 1, squared: bool = False) -> float:
    """α(β, r′): for a smaller α, the empirical collection holds M(n, α) with high probability."""
    check_r_prime(r_prime)
    require(0 < beta < math.inf, f"beta must be positive and finite, not {beta}")
    if squared:
        return alpha_limit(math.sqrt(beta), r_prime) ** 2
    level = (2 + r_prime) * beta
    return beta / (1 + _root(lambda excess: excess - math.log1p(excess) - level, 0, 2 * level + 2))


def beta_limit_compact(lowest_density: float, r_prime: float = 1) -> float:
    """β* on a compact domain, where dμ/dν ≥ f₀."""
    check_r_prime(r_prime)
    require(lowest_density > 0, "the assumption f₀ > 0 fails, so the compact case has no β*")
    slope = (2 * r_prime + 1) / ((2 * r_prime + 2) * lowest_density)
    return _root(lambda y: slope * y * y + 1 + math.log(y) - y, 1e-300, 1) / (2 * r_prime + 2)


def beta_limit_general(highest_density: float, r_prime: float = 1) -> float:
    """β* on any domain, from ‖dμ/dν‖∞."""
    check_r_prime(r_prime)
    require(0 < highest_density < math.inf, "the assumption of a bounded density fails, so there is no β*")
    s = math.sqrt(0.5 / (highest_density + 2 / 3))
    return (s / (1 + s)) ** 2 / (2 + 2 * r_prime)
