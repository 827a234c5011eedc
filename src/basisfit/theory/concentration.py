"""How far the empirical norm strays from the design norm on S_m. A bound above 1 is returned as it is."""

import math

import numpy as np
from numpy.typing import ArrayLike

from basisfit.theory.constants import h, require
from basisfit.theory.setting import Dimensions, Setting


def check_delta(delta: float) -> None:
    require(0 < delta < 1, f"delta must lie between 0 and 1, not {delta}")


def norm_ratio(setting: Setting, m: Dimensions, x: ArrayLike) -> float:
    """sup ‖t‖²_μ / ‖t‖²ₙ over S_m, which is 1 / λmin(H_m)."""
    spectrum = np.linalg.eigvalsh(setting.whitened_gram(m, x))
    return float(1 / spectrum[0]) if spectrum[0] > 1e-14 * spectrum[-1] else math.inf


def omega_holds(setting: Setting, m: Dimensions, x: ArrayLike, delta: float) -> bool:
    """Whether the rows x lie in the event Ω_m(δ)."""
    check_delta(delta)
    return norm_ratio(setting, m, x) <= 1 / (1 - delta)


def chernoff_lower(delta: float, mean: float, radius: float, dimension: int) -> float:
    """P[λmin(ΣZₖ) ≤ (1 − δ)·mean], for independent 0 ≼ Zₖ ≼ radius·I and mean = λmin(ΣE Zₖ)."""
    check_delta(delta)
    require(mean >= 0 and radius > 0 and dimension >= 1, "mean, radius and dimension must be positive")
    return dimension * math.exp(-h(delta) * mean / radius)


def chernoff_upper(delta: float, mean: float, radius: float) -> float:
    """P[λmin(ΣZₖ) ≥ (1 + δ)·mean]. One direction suffices to hold λmin down, so no dimension enters."""
    require(delta > 0 and mean >= 0 and radius > 0, "delta, mean and radius must be positive")
    return math.exp(-h(-delta) * mean / radius)


def lemma_radius(setting: Setting, m: Dimensions, sharp: bool) -> float:
    return setting.christoffel(m) if sharp else setting.sup_norm(m) * setting.inverse_gram_norm(m)


def lemma_bound(setting: Setting, m: Dimensions, n: int, delta: float, sharp: bool = False) -> float:
    """P[Ω_m(δ)ᶜ] ≤ D exp(−h(δ) n / (L(m)‖G⁻¹‖)), or if `sharp` with the smaller K(m) as the divisor."""
    return chernoff_lower(delta, n, lemma_radius(setting, m, sharp), setting.dimension(m))


def bernstein_bound(setting: Setting, m: Dimensions, n: int, deviation: float) -> float:
    """P[‖Ĝ − G‖ ≥ x] ≤ D exp(−(n x²/2) / (L(m)(‖G‖ + 2x/3)))."""
    require(deviation > 0 and n >= 1, "n and deviation must be positive")
    spread = setting.sup_norm(m) * (setting.gram_norm(m) + 2 * deviation / 3)
    return setting.dimension(m) * math.exp(-n * deviation**2 / 2 / spread)
