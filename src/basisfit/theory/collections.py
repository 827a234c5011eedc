"""Which models are stable: the talk's collections, and planning by the lemma."""

import math
from bisect import bisect_left
from collections.abc import Callable

from numpy.typing import ArrayLike

from basisfit.limits import MAX_TERMS
from basisfit.theory.concentration import check_delta, chernoff_lower, chernoff_upper, lemma_radius
from basisfit.theory.constants import h, require
from basisfit.theory.setting import Dimensions, Setting

Model = tuple[int, ...]

_LONGEST = 512  # functions along one input, past which each test takes seconds


def needed_alpha(setting: Setting, m: Dimensions, n: int, squared: bool = False, x: ArrayLike | None = None) -> float:
    """The smallest α whose collection holds m."""
    require(n >= 2, f"n must be at least 2, not {n}")
    norm = max(setting.inverse_gram_norm(m, x), 1.0)
    return setting.sup_norm(m) * norm * (norm if squared else 1) * math.log(n) / n


def collection(
    setting: Setting,
    n: int,
    alpha: float,
    squared: bool = False,
    x: ArrayLike | None = None,
    max_dimensions: Dimensions | None = None,
) -> list[Model]:
    """M(n, α): every m with L(m)(‖G⁻¹‖ ∨ 1) ≤ αn / log n, with the norm `squared` or not. It may be empty.

    With rows x, Ĝ replaces G, which gives the estimator's collection for β = `alpha`.
    """
    require(alpha > 0, f"alpha must be positive, not {alpha}")
    return _passing(setting, lambda m: needed_alpha(setting, m, n, squared, x) <= alpha, max_dimensions)


def _lemma_rows(setting: Setting, m: Dimensions, probability: float, delta: float, sharp: bool) -> float:
    check_delta(delta)
    require(0 < probability < 1, f"probability must lie between 0 and 1, not {probability}")
    return lemma_radius(setting, m, sharp) * math.log(setting.dimension(m) / (1 - probability)) / h(delta)


def rows_needed(
    setting: Setting, m: Dimensions, probability: float = 0.95, delta: float = 0.5, sharp: bool = True
) -> int:
    """The smallest n at which the lemma guarantees Ω_m(δ) with this probability. Fewer often suffice."""
    rows = _lemma_rows(setting, m, probability, delta, sharp)
    require(rows < math.inf, f"the lemma covers no n at m = {m}: G is singular, or the functions are unbounded")
    return math.ceil(rows)


def largest_stable(
    setting: Setting,
    n: int,
    probability: float = 0.95,
    delta: float = 0.5,
    sharp: bool = True,
    max_dimensions: Dimensions | None = None,
) -> Model | None:
    """The m of largest D for which n rows are enough, the most even among equals, or None."""
    models = _passing(setting, lambda m: _lemma_rows(setting, m, probability, delta, sharp) <= n, max_dimensions)
    return max(models, key=lambda m: (math.prod(m), -max(m)), default=None)


def _passing(setting: Setting, passes: Callable[[Model], bool], box: Dimensions | None) -> list[Model]:
    """Every m that passes a test which gets harder along each input, found by doubling and bisection."""
    inputs = len(setting.axes)
    limits = (_LONGEST,) * inputs if box is None else setting.sizes(box)

    def extended(start: Model) -> list[Model]:
        if len(start) == inputs:
            return [start]

        def fails(size: int) -> bool:
            return not passes((*start, size, *[1] * (inputs - len(start) - 1)))

        limit, good = min(limits[len(start)], MAX_TERMS // math.prod(start)), 0
        while good < limit and not fails(tried := min(2 * good + 1, limit)):
            good = tried
        require(good < limit or box is not None, "too many models pass to list them: give max_dimensions")
        if good < limit:
            good += bisect_left(range(good + 1, tried), True, key=fails)
        return [m for size in range(1, good + 1) for m in extended((*start, size))]

    return extended(())


def optimal_bound(dimension: int, n: int, delta: float = 0.5) -> float:
    """P[‖Ĝ − I‖ > δ] ≤ D (exp(−h(δ) n/D) + exp(−h(−δ) n/D)) under an optimal design: Cohen and Migliorati (2017)."""
    return chernoff_lower(delta, n, dimension, dimension) + dimension * chernoff_upper(delta, n, dimension)


def optimal_rows_needed(dimension: int, probability: float = 0.95, delta: float = 0.5) -> int:
    """The smallest n at which that bound guarantees ‖Ĝ − I‖ ≤ δ with this probability, whatever the D functions are."""
    check_delta(delta)
    require(0 < probability < 1, f"probability must lie between 0 and 1, not {probability}")
    require(dimension >= 1, f"dimension must be at least 1, not {dimension}")
    enough = math.ceil(dimension * math.log(2 * dimension / (1 - probability)) / h(-delta))
    return 1 + bisect_left(range(1, enough), True, key=lambda n: optimal_bound(dimension, n, delta) <= 1 - probability)
