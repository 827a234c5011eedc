"""G, L and K against published values, closed forms and arbitrary precision."""

import math
import pickle
from dataclasses import dataclass

import mpmath as mp
import numpy as np
import pytest
from scipy import special, stats
from scipy.integrate import quad_vec

import basisfit as bf
from basisfit.theory import Design, Setting, best_approximation, collection, design_norm, empirical_norm

HERMITE = bf.Hermite(0, 1)
INVERSE_NORMS = {
    "norm": [math.sqrt(3 * math.pi), 4.60497, 7.55394, 23.2085, 521.068, 378380],
    "laplace": [3.24838, 5.56567, 8.51941, 17.2336, 64.5153, 422.428],
    "cauchy": [4.14528, 6.48747, 9.69258, 17.6375, 41.542, 95.2882],
}


def hermite_functions(x, size):
    k = np.arange(size)
    norms = np.exp(-(k * math.log(2) + special.gammaln(k + 1)) / 2) / math.pi**0.25
    return special.eval_hermite(k, np.asarray(x)[..., None]) * norms * np.exp(-np.square(x) / 2)[..., None]


@dataclass(frozen=True)
class Monomials(bf.Basis):
    name = "monomials"
    orthonormal = False

    def evaluate(self, t, size, order):
        return t ** np.arange(size)[:, None]


@pytest.mark.parametrize("name", INVERSE_NORMS)
def test_hermite_inverse_gram_norms(name):
    law = getattr(stats, name)()
    setting = Setting(HERMITE, law)

    def integrand(x):
        values = hermite_functions(np.array([x, -x]), 20)
        return values.T @ values * law.pdf(x)

    gram = quad_vec(integrand, 0, 15, epsabs=1e-14, epsrel=1e-13)[0]
    np.testing.assert_allclose(setting.gram(20), gram, atol=1e-12)
    assert setting.gram_norm(20) == pytest.approx(np.linalg.eigvalsh(gram)[-1])
    for m, value in zip((1, 2, 3, 5, 10, 20), INVERSE_NORMS[name], strict=True):
        assert 1 / np.linalg.eigvalsh(gram[:m, :m])[0] == pytest.approx(value, rel=1e-5)
        assert setting.inverse_gram_norm(m) == pytest.approx(value, rel=1e-5)


def test_a_gram_matrix_beyond_double_precision_keeps_its_smallest_eigenvalue():
    """Laguerre functions under Exp(2): ∫ LⱼLₖ e^(−2u) du = C(j + k, j) / 2^(j + k + 1)."""
    with mp.workdps(60):
        gram = mp.matrix([[mp.binomial(j + k, j) / 2 ** (j + k) for j in range(20)] for k in range(20)])
        exact = float(1 / min(mp.eigsy(gram, eigvals_only=True)))
    assert exact > 1e15
    assert Setting(bf.Laguerre(0, 1), stats.expon(scale=0.5)).inverse_gram_norm(20) == pytest.approx(exact, 1e-5)


def test_hermite_sup_norms():
    setting = Setting(HERMITE, stats.norm())
    sums = np.cumsum(hermite_functions(np.linspace(0, 3, 6001), 100) ** 2, axis=1).max(axis=0)
    values = [0.564190, 0.684397, 0.846284, 0.943428, 1.057855, 1.455431, 4.512711]
    for m, value in zip((1, 2, 3, 4, 5, 10, 100), values, strict=True):
        assert [setting.sup_norm(m), sums[m - 1]] == pytest.approx([value, value], abs=1e-6)
    assert setting.sup_norm(900) / 30 == pytest.approx(math.sqrt(2) / math.pi, rel=1e-3)


@pytest.mark.parametrize("m", [1, 2, 5, 6])
@pytest.mark.parametrize("reference", ["x", lambda x: 1.0], ids=["closed form", "searched"])
def test_sup_norms_for_lebesgue_measure_in_x(m, reference):
    interval = stats.uniform(2, 5)
    assert Setting(bf.Legendre(2, 7), interval, reference).sup_norm(m) == pytest.approx(m**2 / 5)
    assert Setting(bf.Trigonometric(2, 7), interval, reference).sup_norm(m) == pytest.approx((m + 1 - m % 2) / 5)
    assert Setting(bf.Laguerre(0, 1), stats.expon(), reference).sup_norm(m) == pytest.approx(2 * m)


def test_the_default_measure_is_the_estimators():
    setting = Setting([bf.Hermite(1, 0.7), bf.Legendre(0, 5)], [stats.norm(1), stats.beta(2, 2, 0, 5)])
    x = setting.design.sample(300, 0)
    bases = [axis.basis for axis in setting.axes]
    fit = bf.ProjectionRegressor(bases, None, "gram", beta=5, max_dimensions=(5, 4)).fit(x, x[:, 0])
    for row in fit.path_:
        assert row.sup_norm == pytest.approx(setting.sup_norm(row.dimensions))
        assert row.inverse_gram_norm == pytest.approx(setting.inverse_gram_norm(row.dimensions, x))
    admitted = sorted(row.dimensions for row in fit.path_ if row.admitted)
    assert 1 < len(admitted) < 20
    assert collection(setting, 300, 5, x=x, max_dimensions=(5, 4)) == admitted


def test_a_setting_can_go_to_a_worker():
    setting = pickle.loads(pickle.dumps(Setting(HERMITE, stats.norm())))
    assert setting.inverse_gram_norm(1) == pytest.approx(math.sqrt(3 * math.pi))


def test_christoffel_numbers():
    assert Setting(bf.Legendre(0, 3), stats.uniform(0, 3)).christoffel(7) == pytest.approx(49)
    assert Setting(bf.Legendre(-1, 1), stats.arcsine(-1, 2)).christoffel(4) == pytest.approx(7, rel=0.01)
    assert Setting(bf.BSpline(0, 1), stats.uniform()).christoffel(4) == pytest.approx(16)  # the cubics
    setting = Setting(HERMITE, stats.laplace())
    values = hermite_functions(np.linspace(0, 9, 20001), 8)
    brute = np.sum(values @ np.linalg.inv(setting.gram(8)) * values, axis=1).max()
    assert setting.christoffel(8) == pytest.approx(brute)
    assert 8 < brute < setting.sup_norm(8) * setting.inverse_gram_norm(8)


def test_a_users_basis_with_its_own_measure():
    """Under N(0, 1) the monomials become the Hermite polynomials 1, x, (x² − 1)/√2."""
    setting = Setting(Monomials(), stats.norm(0, 0.5), reference=stats.norm())
    np.testing.assert_allclose(setting.values(3, [2.0]), [[1, 2, 3 / math.sqrt(2)]])
    np.testing.assert_allclose(setting.gram(2), np.diag([1, 0.25]), atol=1e-12)
    assert setting.density_range == pytest.approx((0, 2))
    assert [setting.sup_norm(1), setting.sup_norm(2)] == pytest.approx([1, math.inf])
    assert setting.christoffel(2) == math.inf
    assert Setting(Monomials(), stats.cauchy(), stats.norm()).density_range[1] == math.inf
    bounded = Setting(Monomials(), stats.uniform(), stats.uniform())
    assert bounded.compact
    assert bounded.sup_norm(3) == pytest.approx(9)


def test_every_form_of_a_design_agrees():
    exact = Setting(HERMITE, [stats.norm(), stats.laplace()])
    density = Design.from_density(lambda u, v: stats.norm.pdf(u) * np.exp(-abs(v)) / 2, [-np.inf] * 2, np.inf)
    forms = [(density, 1e-4), ([stats.Normal(), stats.laplace()], 1e-9), (density.sample(30_000, 0), 0.05)]
    for design, tolerance in forms:
        setting = Setting(HERMITE, design)
        assert setting.inverse_gram_norm((3, 2)) == pytest.approx(7.55394 * 5.56567, tolerance + 1e-5)
        assert setting.christoffel((3, 2)) == pytest.approx(exact.christoffel((3, 2)), tolerance)
    assert Setting(HERMITE, density).density_range == pytest.approx((0, 0.5 / math.sqrt(2 * math.pi)), 1e-4)
    assert exact.sup_norm((3, 2)) == pytest.approx(0.846284 * 0.684397, 1e-5)


@pytest.mark.parametrize(("low", "high"), [(0, np.inf), (-np.inf, 0)])
def test_a_density_on_a_half_line(low, high):
    design = Design.from_density(lambda x: np.exp(-abs(x)), low, high)
    assert design_norm(lambda x: x, design) == pytest.approx(math.sqrt(2), 1e-4)


def test_dependent_inputs():
    setting = Setting(bf.Legendre(0, 1), Design.from_density(lambda u, v: u + v, [0, 0], [1, 1]), "x")
    assert setting.gram(2)[1, 2] == pytest.approx(0, abs=1e-12)
    assert setting.gram(2)[0, 1] == pytest.approx(math.sqrt(3) / 6)
    assert setting.density_range == pytest.approx((0, 2), abs=1e-6)
    joint = stats.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]])
    assert design_norm(lambda u, v: u + v, joint) == pytest.approx(math.sqrt(3), 0.01)


def test_norms_and_best_approximations():
    assert empirical_norm(lambda x: x, [3, 4]) == pytest.approx(math.sqrt(12.5))
    assert design_norm(lambda x: x * x, stats.laplace()) == pytest.approx(math.sqrt(24))
    assert design_norm(lambda u, v, w: u * v + w, [stats.norm()] * 3) == pytest.approx(math.sqrt(2), 0.005)
    best = best_approximation(Setting(bf.Legendre(-1, 1), stats.uniform(-1, 2)), 3, np.abs)
    assert best.squared_error == pytest.approx(1 / 192)
    assert best([0, 1]) == pytest.approx([3 / 16, 18 / 16])
    plane = Setting(bf.Legendre(-1, 1), [stats.uniform(-1, 2)] * 2)
    assert best_approximation(plane, (2, 1), lambda u, v: u + u * v).squared_error == pytest.approx(1 / 9)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Setting(bf.Legendre(0, 1), stats.norm()), "μ ≪ ν"),
        (lambda: Setting(bf.Hermite(), stats.norm()), "no position"),
        (lambda: Setting([HERMITE] * 2, stats.norm()), "2 entries"),
        (lambda: Setting(HERMITE, stats.poisson(3)), "continuous"),
        (lambda: Setting(HERMITE, stats.norm(), "lebesgue"), "reference must"),
        (lambda: Setting(HERMITE, stats.norm.pdf), "from_density"),
        (lambda: Setting(HERMITE, [0.0, np.nan]), "finite"),
        (lambda: Setting(HERMITE, stats.norm()).gram(0), "whole numbers"),
        (lambda: Setting(HERMITE, [stats.norm()] * 2).gram(100), "limit"),
        (lambda: Design.from_density(lambda x: x, 0, 1), "normalise"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(bf.BasisfitError, match=message):
        make()
