"""The risk bounds, term by term, each with the assumptions that it rests on."""

import heapq
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats
from scipy.integrate import quad

from basisfit.limits import MAX_TERMS
from basisfit.theory import constants
from basisfit.theory.approximation import best_approximation, empirical_risk
from basisfit.theory.collections import Model, needed_alpha
from basisfit.theory.constants import require
from basisfit.theory.design import Function, Law, as_law, as_rows
from basisfit.theory.setting import Dimensions, Setting

Checks = dict[str, bool | None]  # None: it cannot be checked


@dataclass(frozen=True)
class Bound:
    """`quantity` is at most the sum of `terms`. None stands for what the theorem does not make explicit.

    Where an assumption fails, nothing is claimed and `terms` is empty.
    """

    quantity: str
    terms: Mapping[str, float | None]
    constants: Mapping[str, float | None]
    assumptions: Mapping[str, bool | None]
    model: Model | None = None  # the m that is fixed, or that attains the infimum

    @property
    def failed(self) -> list[str]:
        return [name for name, holds in self.assumptions.items() if holds is not None and not holds]

    @property
    def unknown(self) -> list[str]:
        return [name for name, value in self.terms.items() if value is None]

    @property
    def explicit(self) -> float | None:
        """The sum of the known terms, if there are any. It is a bound only if no term is `unknown`."""
        known = [value for value in self.terms.values() if value is not None]
        return sum(known) if known else None

    def __str__(self) -> str:
        def listed(values: Mapping[str, float | None]) -> list[str]:
            return [f"  {name} = {'unknown' if v is None else format(v, '.6g')}" for name, v in values.items()]

        opening = f"no bound on {self.quantity}" if self.failed else f"{self.quantity} ≤ the sum of"
        lines = [opening, *listed(self.terms), *(f"  fails: {name}" for name in self.failed), "with"]
        lines += [f"  m = {self.model}"] if self.model else []
        unchecked = [f"assumed, not checked: {name}" for name, ok in self.assumptions.items() if ok is None]
        return "\n".join([*lines, *listed(self.constants), *unchecked])


def _bound(
    quantity: str,
    terms: Mapping[str, float | None],
    values: Mapping[str, float | None],
    checks: Checks,
    m: Model | None,
) -> Bound:
    bound = Bound(quantity, terms, values, checks, m)
    return Bound(quantity, {}, values, checks, m) if bound.failed else bound


def _noise_law(noise: Any) -> Law:
    if isinstance(noise, Real):
        require(0 < float(noise) < math.inf, f"the noise variance must be positive and finite, not {noise}")
        return stats.norm(0, math.sqrt(noise))
    return as_law(noise)


def _moment_ratio(law: Law, q: float) -> float:
    """E|ε|^q / σ^q. Quadrature cannot see a divergence, so the far quantiles give the tail's index first."""
    for level in (1e-60, 1e-14):
        ends = np.maximum(np.abs(law.ppf([level, 10 * level])), np.abs(law.isf([level, 10 * level])))
        if np.isfinite(ends).all():
            break
    if not math.isfinite(law.var()) or q * math.log10(ends[0] / ends[1]) > 0.999:
        return math.inf
    sigma = math.sqrt(law.var())
    sides = [(law.support()[0] / sigma, 0), (0, law.support()[1] / sigma)]
    return float(sum(quad(lambda z: abs(z) ** q * law.pdf(z * sigma) * sigma, *side)[0] for side in sides))


def _noise_checks(law: Law, q: float, least: int) -> tuple[float, Checks]:
    require(0 < q < math.inf, f"q must be positive and finite, not {q}")
    moment = _moment_ratio(law, q)
    centred = bool(abs(law.mean()) <= 1e-9 * math.sqrt(law.var()))
    return moment, {f"q > {least}": q > least, f"E|ε|^{q:g} < ∞": moment < math.inf, "E ε = 0": centred}


def _design_checks(setting: Setting, r_prime: float) -> Checks:
    constants.check_r_prime(r_prime)
    span = setting.density_range
    power = "∞" if r_prime == 1 else f"{2 * r_prime / (r_prime - 1):g}"
    return {"dμ/dν is bounded": None if span is None else span[1] < math.inf, f"b ∈ L^{power}(μ)": None}


def empirical_risk_bound(setting: Setting, m: Dimensions, function: Function, n: int, noise_variance: float) -> Bound:
    """E‖b − b̂_m‖ₙ² ≤ inf ‖b − t‖²_μ + σ²D/n, with nothing left unknown."""
    require(n >= 1 and noise_variance >= 0, "n must be positive, and noise_variance not negative")
    bias, size = best_approximation(setting, m, function).squared_error, setting.dimension(m)
    terms = {"bias": bias, "σ²D/n": noise_variance * size / n}
    checks: Checks = {"Ĝ is almost surely invertible": None if size <= n else False}
    return _bound("E‖b − b̂‖ₙ²", terms, {"D": size}, checks, setting.sizes(m))


def prediction_bound(
    setting: Setting,
    m: Dimensions,
    function: Function,
    n: int,
    noise_variance: float,
    alpha: float | None = None,
    r_prime: float = 1,
) -> Bound:
    """The bound on E‖b − b̂_m‖²_μ for a fixed m. α is by default the smallest whose collection holds m."""
    needed = needed_alpha(setting, m, n)
    alpha = needed if alpha is None else alpha
    checks = _design_checks(setting, r_prime) | {
        "0 < α < 1/(2r′ + 1)": (allowed := 0 < alpha * (2 * r_prime + 1) < 1),
        "m ∈ M(n, α)": needed <= alpha,
        "b̂ is set to 0 when Ĝ fails the stability test": None,
    }
    terms: dict[str, float | None] = {}
    values = {"α": alpha}
    if allowed:
        delta, first, second = constants.fixed_model_constants(n, alpha, r_prime)
        bias = best_approximation(setting, m, function).squared_error
        variance = noise_variance * setting.dimension(m) / n
        terms = {"Cₙ·bias": first * bias, "C′·σ²D/n": second * variance, "o(1/n)": None}
        values |= {"δ": delta, "Cₙ": first, "C′": second, "bias": bias}
    return _bound("E‖b − b̂‖²_μ", terms, values, checks, setting.sizes(m))


def baraud_bound(
    setting: Setting,
    models: Sequence[Dimensions],
    function: Function,
    x: ArrayLike,
    noise: Any,
    theta: float = 1,
    q: float = 8,
) -> Bound:
    """For the choice among `models` at the rows x. `noise` is a distribution, or a Gaussian's variance."""
    law, factor = _noise_law(noise), constants.selection_constant(theta)
    moment, checks = _noise_checks(law, q, 4)
    checks["the collection is not empty"] = len(models) > 0
    variance, sizes = float(np.nan_to_num(law.var())), [setting.sizes(m) for m in models]
    risks = [(empirical_risk(setting, m, function, as_rows(x), variance).total, m) for m in sizes]
    oracle, best = min(risks, default=(math.inf, None))
    total = sum(math.prod(m) ** (2 - q / 2) for m in sizes)
    values = {"C(θ)": factor, "oracle": oracle, "E|ε|^q/σ^q": moment, "Σ D^(2−q/2)": total, "C′(θ, q)": None}
    return _bound("E[‖b − b̂‖ₙ² | X]", {"C(θ)·oracle": factor * oracle, "σ²Σₙ/n": None}, values, checks, best)


def _oracle(
    setting: Setting, function: Function, n: int, variance: float, alpha: float, squared: bool
) -> tuple[float, Model | None]:
    """inf (bias + σ²D/n) over M(n, α), by rising D until the variance alone is too large."""
    first = setting.sizes(1)
    waiting, seen, lowest, best = [(1, first)], {first}, math.inf, None
    while waiting and variance * waiting[0][0] / n < lowest and waiting[0][0] <= MAX_TERMS:
        size, m = heapq.heappop(waiting)
        if needed_alpha(setting, m, n, squared) > alpha:
            continue
        if (risk := best_approximation(setting, m, function).squared_error + variance * size / n) < lowest:
            lowest, best = risk, m
        for larger in {(*m[:j], m[j] + 1, *m[j + 1 :]) for j in range(len(m))} - seen:
            seen.add(larger)
            heapq.heappush(waiting, (math.prod(larger), larger))
    return lowest, best


@dataclass(frozen=True)
class _OracleTheorem:
    """The three oracle bounds differ in their norm, their collection and their limit on β."""

    prediction: bool
    squared: bool

    def __call__(
        self,
        setting: Setting,
        function: Function,
        n: int,
        noise: Any,
        beta: float,
        alpha: float | None = None,
        theta: float = 1,
        q: float = 8,
        r_prime: float = 1,
    ) -> Bound:
        """`noise` is a distribution, or a Gaussian's variance. α is by default just below α(β, r′)."""
        law, limit = _noise_law(noise), constants.alpha_limit(beta, r_prime, self.squared)
        alpha = limit * (1 - 1e-9) if alpha is None else alpha
        moment, checks = _noise_checks(law, q, 6)
        checks |= _design_checks(setting, r_prime)
        checks["the spaces come from one sequence of functions"] = all(a.basis.nested for a in setting.axes)
        checks["0 < α < α(β, r′)"] = 0 < alpha < limit
        oracle, best = _oracle(setting, function, n, float(law.var()), alpha, self.squared)
        checks["M(n, α) is not empty"] = needed_alpha(setting, 1, n, self.squared) <= alpha
        factor = constants.selection_constant(theta)
        values: dict[str, float | None] = {"α": alpha, "oracle": oracle, "E|ε|^q/σ^q": moment}
        values |= {"Σ D^(2−q/2)": constants.model_sum(q, len(setting.axes)), "C′(θ, q)": None}
        if not self.prediction:
            terms = {"C(θ)·oracle": factor * oracle, "σ²Σ/n": None, "o(1/n)": None}
            return _bound("E‖b − b̂‖ₙ²", terms, values | {"C(θ)": factor}, checks, best)
        highest = self._beta_limit(setting, r_prime, checks)
        checks["β < β*"] = None if highest is None else beta < highest
        values |= {"β*": highest, "C(θ, β, r)": None, "C′(β, r)": None}
        unknown = dict.fromkeys(["C(θ, β, r)·oracle", "C′(β, r)·σ²Σ/n", "o(1/n)"])
        return _bound("E‖b − b̂‖²_μ", unknown, values, checks, best)

    def _beta_limit(self, setting: Setting, r_prime: float, checks: Checks) -> float | None:
        span = setting.density_range
        if self.squared:
            return constants.beta_limit_general(span[1], r_prime) if span and span[1] < math.inf else None
        checks |= {"A is compact": setting.compact, "f₀ > 0": None if span is None else span[0] > 0}
        return constants.beta_limit_compact(span[0], r_prime) if span and span[0] > 0 else None


empirical_oracle_bound = _OracleTheorem(prediction=False, squared=False)
compact_oracle_bound = _OracleTheorem(prediction=True, squared=False)
general_oracle_bound = _OracleTheorem(prediction=True, squared=True)
