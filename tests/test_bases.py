"""One contract for every registered basis, then each family against independent truth."""

import mpmath
import numpy as np
import pytest
from scipy import integrate, interpolate, special

from basisfit import bases
from basisfit.bases.base import REGISTERED
from basisfit.bases.cells import Cells
from basisfit.errors import BasisfitError

FAMILIES = [f for f in REGISTERED.values() if issubclass(f, bases.IntervalBasis | bases.ScaledBasis)]
DATA = np.linspace(2.0, 7.0, 41)


@pytest.fixture(params=FAMILIES, ids=lambda family: family.name)
def basis(request):
    return request.param().placements(DATA)[0]


def fine_rule(low, high):
    nodes, weights = special.roots_legendre(1500)
    return low + (high - low) * (nodes + 1) / 2, weights * (high - low) / 2


def test_declared_properties_hold(basis):
    t, weights = fine_rule(*basis.extent(30))
    values = basis.evaluate(t, 30, 0)
    assert np.allclose(values * weights @ values.T, np.eye(30), atol=1e-10) == basis.orthonormal
    assert np.allclose(basis.evaluate(t, 12, 0), values[:12]) == basis.nested
    if basis.orthonormal:
        sums = np.cumsum(basis.evaluate(np.linspace(*basis.extent(30), 200_001), 30, 0) ** 2, axis=0)
        np.testing.assert_allclose(basis.sup_norms(30), sums.max(axis=1), rtol=1e-6)
        np.testing.assert_allclose(bases.Basis.sup_norms(basis, 30), basis.sup_norms(30), rtol=1e-9)


@pytest.mark.parametrize("order", [1, 2, 3])
@pytest.mark.parametrize("size", [1, 2, 9])
def test_derivatives_match_differences(basis, order, size):
    x, step = np.linspace(2.11, 6.93, 14), 1e-6
    above, below = (basis.derivatives(x + shift, size, order - 1) for shift in (step, -step))
    exact = basis.derivatives(x, size, order)
    np.testing.assert_allclose(exact, (above - below) / (2 * step), atol=1e-7 * (1 + np.abs(exact).max()))


def test_integrals_match_adaptive_quadrature(basis):
    expected = integrate.quad_vec(lambda x: basis.values([x], 11)[0], 2.3, 6.1, epsabs=1e-12)[0]
    np.testing.assert_allclose(basis.integrals(2.3, 6.1, 11), expected, atol=1e-9)
    np.testing.assert_allclose(basis.integrals(6.1, 2.3, 11), -expected, atol=1e-9)


def test_combinations_match_the_values(basis):
    coefficients, t = np.random.default_rng(0).normal(size=(3, 8)), basis.standard(DATA)
    np.testing.assert_allclose(basis.combination(coefficients, 1)(t), coefficients @ basis.evaluate(t, 8, 1))


def test_finite_at_high_degree_far_out(basis):
    assert np.isfinite(basis.derivatives([-1e12, -1000, 3, 1000, 1e12], 501, 2)).all()
    assert np.isfinite(basis.values([-1e12, -1000, 3, 1000, 1e12], 501)).all()


def hermite(k, x):
    norm = mpmath.sqrt(2**k * mpmath.factorial(k) * mpmath.sqrt(mpmath.pi))
    return mpmath.hermite(k, x) * mpmath.exp(-x * x / 2) / norm


@pytest.mark.parametrize(
    ("basis", "truth", "points"),
    [
        (bases.Hermite(0, 1), hermite, [0.3, 20, 31, 45]),
        (
            bases.Laguerre(0, 1),
            lambda k, x: 2**0.5 * mpmath.laguerre(k, 0, 2 * x) * mpmath.exp(-x),
            [0.1, 900, 1200],
        ),
        (bases.Legendre(-1, 1), lambda k, x: (k + 0.5) ** 0.5 * mpmath.legendre(k, x), [-1, 0.2, 0.9999]),
        (bases.Cosine(0, np.pi), lambda k, x: (2 / np.pi) ** 0.5 * mpmath.cos(k * x), [1e-4, 2]),
        (bases.Trigonometric(-np.pi, np.pi), lambda k, x: mpmath.sin(k // 2 * x) / np.pi**0.5, [1e-4, 2]),
    ],
)
def test_degree_500_matches_mpmath(basis, truth, points):
    with mpmath.workdps(60):
        expected = [float(truth(500, mpmath.mpf(x))) for x in points]
    np.testing.assert_allclose(basis.values(points, 501)[:, 500], expected, rtol=1e-9)


def test_integrals_over_the_whole_domain():
    np.testing.assert_allclose(bases.Laguerre(0, 1).integrals(0, np.inf, 50), 2**0.5 * (-1) ** np.arange(50))
    assert bases.Hermite(1, 2).integrals(-np.inf, np.inf, 1)[0] == pytest.approx(2 * 2**0.5 * np.pi**0.25)


@pytest.mark.parametrize("degree", [0, 1, 3, 5])
def test_splines_match_scipy(degree):
    rng = np.random.default_rng(degree)
    knots = np.sort(rng.standard_cauchy(12))
    spline, t = bases.Spline(knots, degree), rng.uniform(knots[0], knots[-1], 200)
    expected = interpolate.BSpline.design_matrix(t, np.pad(knots, degree, "edge"), degree).toarray()
    np.testing.assert_allclose(spline.values(t, spline.size), expected, atol=1e-13)


def test_cells_match_binary_search():
    rng = np.random.default_rng(0)
    edges = np.sort(rng.standard_cauchy(500) ** 3)
    x = np.concatenate([rng.standard_cauchy(5000) ** 3, edges, np.nextafter(edges, -np.inf), [-1e300, 1e300]])
    np.testing.assert_array_equal(Cells(edges).locate(x)[0], np.searchsorted(edges[1:-1], x, side="right"))


@pytest.mark.parametrize(
    "make", [lambda: bases.Hermite(0, -1), lambda: bases.Legendre(1, 1), lambda: bases.BSpline(degree=40)]
)
def test_impossible_parameters_are_refused(make):
    with pytest.raises(BasisfitError, match="needs"):
        make()
