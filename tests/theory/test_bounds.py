"""Constants against arbitrary precision, and bounds against closed forms and simulation."""

import math

import mpmath as mp
import numpy as np
import pytest
from scipy import stats

import basisfit as bf
from basisfit import theory

NORMAL = theory.Setting(bf.Hermite(0, 1), stats.norm())
COSINE = theory.Setting(bf.Cosine(0, 1), stats.uniform(), "x")


def line(x):
    return x


def line_bias(m):
    """The cosine coefficients of x on [0, 1] are −2√2/(πk)² for odd k."""
    return 1 / 12 - sum(8 / (math.pi * k) ** 4 for k in range(1, m, 2))


def test_fixed_model_constants():
    delta = float(1 - mp.exp(1 + mp.lambertw(-0.7 / mp.e, -1)))
    found = theory.fixed_model_constants(1000, 0.1)
    assert [found.delta, delta] == pytest.approx([0.666245] * 2, abs=1e-6)
    assert found.variance_factor == pytest.approx(5.99243, abs=1e-5)
    assert found.bias_factor == pytest.approx(1 + 0.2 / (1 - delta) ** 2 / math.log(1000))
    assert theory.fixed_model_constants(2, 0.3)[1] == pytest.approx(1 + theory.fixed_model_constants(2, 0.3)[2])


@pytest.mark.parametrize("r_prime", [1, 2.5])
@pytest.mark.parametrize("beta", [1e-4, 0.04, 1, 1e4])
def test_alpha_limit(beta, r_prime):
    exact = float(-beta / mp.lambertw(-mp.exp(-1 - (2 + r_prime) * beta), -1))
    assert theory.alpha_limit(beta, r_prime) == pytest.approx(exact)
    assert theory.alpha_limit(beta**2, r_prime, squared=True) == pytest.approx(exact**2)


def test_beta_limits_and_selection_constants():
    y = mp.findroot(lambda y: 5 * y / (6 * 0.2) + (1 + mp.log(y)) / y - 1, 0.3)
    assert theory.beta_limit_compact(0.2, 2) == pytest.approx(float(y) / 6)
    limit = theory.beta_limit_general(NORMAL.density_range[1])
    assert limit == pytest.approx(0.041316, abs=1e-6)
    root = math.sqrt(4 * limit)  # solves the equation that β* comes from
    assert 2 * root**2 * (1 / math.sqrt(2 * math.pi) + 2 / 3) == pytest.approx((1 - root) ** 2)
    assert [theory.selection_constant(theta) for theta in (1, 2)] == [20, 18]
    assert [theory.model_sum(8, 2), theory.model_sum(6)] == pytest.approx([math.pi**4 / 36, math.inf])


def test_the_fixed_model_bounds():
    bias, n = line_bias(4), 500
    assert theory.empirical_risk_bound(COSINE, 4, line, n, 2).explicit == pytest.approx(bias + 8 / n)
    bound = theory.prediction_bound(COSINE, 4, line, n, 2, alpha=0.1)
    first = 1 + 5.99243 * 0.1 / (0.333755 * math.log(n))
    assert bound.explicit == pytest.approx(first * bias + 5.99243 * 8 / n, 1e-5)
    assert (bound.unknown, bound.failed) == (["o(1/n)"], [])
    assert "o(1/n) = unknown" in str(bound)
    assert theory.prediction_bound(COSINE, 4, line, n, 2).constants["α"] == pytest.approx(7 * math.log(n) / n)


def test_barauds_bound_holds_for_the_estimator():
    x, rng = COSINE.design.sample(200, 0), np.random.default_rng(0)
    bound = theory.baraud_bound(COSINE, range(1, 11), line, x, 0.01, q=6)
    model = bf.ProjectionRegressor(bf.Cosine(0, 1), None, "gram", 1e4, 1, 0.01, max_dimensions=10)
    fits = [model.fit(x, rng.normal(x[:, 0], 0.1)).predict(x) for _ in range(40)]
    oracle = bound.constants["oracle"]
    assert 0.8 * oracle < np.mean((fits - x[:, 0]) ** 2) < 2 * oracle
    assert bound.explicit == pytest.approx(20 * oracle)
    assert bound.constants["E|ε|^q/σ^q"] == pytest.approx(15)
    assert bound.constants["Σ D^(2−q/2)"] == pytest.approx(7381 / 2520)
    assert bound.unknown == ["σ²Σₙ/n"]


@pytest.mark.parametrize("variance", [0.1, 1e-6], ids=["noise limits m", "the collection limits m"])
def test_the_oracle_bounds(variance):
    n, alpha = 40_000, 0.004
    risks = {m: line_bias(m) + variance * m / n for m in range(1, 99) if 2 * m - 1 <= alpha * n / math.log(n)}
    theorems = theory.empirical_oracle_bound, theory.compact_oracle_bound, theory.general_oracle_bound
    bounds = [theorem(COSINE, line, n, variance, 0.03, alpha) for theorem in theorems]
    for bound in bounds:
        assert not bound.failed
        assert bound.model == (min(risks, key=risks.get),)
        assert bound.constants["oracle"] == pytest.approx(min(risks.values()))
        assert bound.constants["E|ε|^q/σ^q"] == pytest.approx(105)
    assert bounds[0].explicit == pytest.approx(20 * min(risks.values()))
    assert [(bound.explicit, len(bound.unknown)) for bound in bounds[1:]] == [(None, 3)] * 2
    limits = [theory.beta_limit_compact(1), theory.beta_limit_general(1)]
    assert [bound.constants["β*"] for bound in bounds[1:]] == pytest.approx(limits)


def on_interval(law, basis=bf.Legendre):
    return theory.Setting(basis(0, 1), law)


@pytest.mark.parametrize(
    ("theorem", "setting", "changes", "failed"),
    [
        ("empirical", on_interval(stats.beta(0.5, 1)), {}, ["dμ/dν is bounded"]),
        ("compact", on_interval(stats.beta(2, 2)), {}, ["f₀ > 0"]),
        ("compact", on_interval(stats.uniform(0, 0.5)), {}, ["f₀ > 0"]),
        ("compact", NORMAL, {}, ["A is compact", "f₀ > 0"]),
        ("general", NORMAL, {"beta": 1e4}, ["β < β*"]),
        ("general", NORMAL, {"n": 100}, ["M(n, α) is not empty"]),
        ("empirical", NORMAL, {"q": 6}, ["q > 6"]),
        ("empirical", NORMAL, {"noise": stats.t(8)}, ["E|ε|^8 < ∞"]),
        ("empirical", NORMAL, {"noise": stats.t(9)}, []),
        ("empirical", NORMAL, {"noise": stats.expon()}, ["E ε = 0"]),
        ("empirical", NORMAL, {"alpha": 0.03}, ["0 < α < α(β, r′)"]),
        (
            "empirical",
            on_interval(stats.uniform(), bf.BSpline),
            {},
            ["the spaces come from one sequence of functions"],
        ),
    ],
)
def test_a_failed_assumption_is_named_and_nothing_is_claimed(theorem, setting, changes, failed):
    arguments = {"n": 20_000, "noise": 1.0, "beta": 0.02} | changes
    bound = getattr(theory, f"{theorem}_oracle_bound")(setting, np.cos, **arguments)
    assert bound.failed == failed
    assert (bound.explicit is None) == bool(failed)
    assert all(f"fails: {name}" in str(bound) for name in failed)


def test_an_unstable_model_has_no_prediction_bound():
    assert theory.prediction_bound(NORMAL, 10, np.cos, 1000, 1, 0.1).failed == ["m ∈ M(n, α)"]
    assert theory.prediction_bound(NORMAL, 10, np.cos, 1000, 1).failed == ["0 < α < 1/(2r′ + 1)"]


def test_a_sample_leaves_the_density_unchecked():
    setting = theory.Setting(bf.Hermite(0, 1), NORMAL.design.sample(2000, 0))
    bound = theory.general_oracle_bound(setting, np.cos, 20_000, 1.0, 0.02)
    assert bound.constants["β*"] is bound.assumptions["β < β*"] is bound.assumptions["dμ/dν is bounded"] is None
