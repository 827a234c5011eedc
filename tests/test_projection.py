"""The talk's estimator against brute force, certified values and its own definition."""

import itertools
import math
import re
import warnings

import numpy as np
import pytest
from scipy import special

import basisfit as bf


def hermite(x, size):
    k = np.arange(size)
    norms = np.sqrt(2.0**k * special.factorial(k) * np.sqrt(np.pi))
    return special.eval_hermite(k, x[:, None]) * np.exp(-(x[:, None] ** 2) / 2) / norms


def design(X, sizes):
    columns = np.ones((len(X), 1))
    for x, size in zip(X.T, sizes, strict=True):
        columns = (columns[:, :, None] * hermite(x, size)[:, None]).reshape(len(X), -1)
    return columns


SUP_NORMS = np.cumsum(hermite(np.linspace(0, 2, 200_001), 25) ** 2, axis=1).max(axis=0)


def brute_force(X, y, box, power, beta, theta, noise):
    """Every m with (L(m), ‖Ĝ⁻¹‖, verdict, criterion, coefficients)."""
    n, found = len(y), {}
    for sizes in itertools.product(*(range(1, size + 1) for size in box)):
        matrix = design(X, sizes)
        sup, norm = (
            np.prod(SUP_NORMS[np.array(sizes) - 1]),
            n / np.linalg.svd(matrix, compute_uv=False)[-1] ** 2,
        )
        coefficients = np.linalg.lstsq(matrix, y)[0]
        criterion = -np.mean((matrix @ coefficients) ** 2) + (1 + theta) * noise * matrix.shape[1] / n
        found[sizes] = (
            sup,
            norm,
            sup * max(norm**power, 1) <= beta * n / math.log(n),
            criterion,
            coefficients,
        )
    return found


def talk(**options):
    return bf.ProjectionRegressor(bf.Hermite(0, 1), trend=None, **options)


@pytest.mark.parametrize("box", [(24,), (7, 8), (4, 5, 4)])
@pytest.mark.parametrize(("stability", "power"), [("gram", 1), ("gram_squared", 2)])
@pytest.mark.parametrize(("beta", "n"), [(10, 600), (1e4, 600), (100, 25_000)])
def test_selection_equals_brute_force(rng, box, stability, power, beta, n):
    X, queries = rng.normal(size=(n, len(box))), rng.normal(size=(50, len(box)))
    y = np.cos(2 * X[:, 0]) * np.exp(X[:, -1] / 3) + 0.3 * rng.normal(size=n)
    expected = brute_force(X, y, box, power, beta, 0.7, 0.09)
    best = min((sizes for sizes, row in expected.items() if row[2]), key=lambda sizes: expected[sizes][3])
    model = talk(stability=stability, beta=beta, theta=0.7, noise_variance=0.09, max_dimensions=box).fit(X, y)
    assert model.dimensions_ == best
    np.testing.assert_allclose(model.coef_, expected[best][4], atol=1e-8)
    np.testing.assert_allclose(model.predict(queries), design(queries, best) @ expected[best][4], atol=1e-8)
    assert sorted(row.dimensions for row in model.path_) == sorted(expected)
    assert [row.dimensions for row in model.path_ if row.selected] == [best]
    for row in model.path_:
        sup, norm, admitted, criterion, _ = expected[row.dimensions]
        assert row.admitted == admitted
        if admitted:
            assert (row.sup_norm, row.inverse_gram_norm, row.criterion) == pytest.approx((sup, norm, criterion), 1e-6)


@pytest.mark.parametrize(("inputs", "box"), [(1, (24,)), (2, (12, 12)), (3, (7, 7, 7))])
def test_without_a_bound_the_search_covers_the_whole_collection(rng, inputs, box):
    X = rng.normal(size=(500, inputs))
    y = np.sin(2 * X[:, 0]) * np.cos(X[:, -1]) + 0.1 * rng.normal(size=500)
    options = {"stability": "gram_squared", "beta": 300, "theta": 1, "noise_variance": 0.01}
    assert talk(**options).fit(X, y).dimensions_ == talk(max_dimensions=box, **options).fit(X, y).dimensions_


@pytest.mark.parametrize(
    ("name", "degree"),
    [("Norris", 1), ("Pontius", 2), ("Filip", 10), ("Wampler3", 5), ("Wampler4", 5), ("Wampler5", 5)],
)
@pytest.mark.parametrize("trend", ["linear", None])
def test_nist_residual_standard_deviations(public_data, name, degree, trend):
    path = public_data / "nist" / f"{name}.dat"
    certified = float(re.search(r"Residual\s+Standard Deviation\s+(\S+)", path.read_text())[1])
    y, x = np.loadtxt(path, skiprows=60).T
    model = bf.ProjectionRegressor(bf.Legendre(), trend=trend, dimensions=(degree + 1,)).fit(x[:, None], y)
    assert math.sqrt(model.noise_variance_) == pytest.approx(certified, rel=1e-10)
    residuals = y - model.predict(x[:, None])
    assert math.sqrt(residuals @ residuals / (len(y) - degree - 1)) == pytest.approx(certified, rel=1e-10)


@pytest.mark.parametrize("stability", ["gram", "gram_squared", "christoffel"])
def test_an_empty_collection_names_the_smallest_beta(rng, stability):
    X, y = rng.normal(size=(100, 2)), rng.normal(size=100)
    with pytest.raises(ValueError, match="raise beta") as caught:
        talk(stability=stability, beta=1e-4).fit(X, y)
    needed = float(re.search(r"at least (\S+),", str(caught.value))[1])
    assert talk(stability=stability, beta=needed).fit(X, y).dimensions_ == (1, 1)
    with pytest.raises(ValueError, match="raise beta"):
        talk(stability=stability, beta=needed * 0.999).fit(X, y)


def test_an_unstable_fixed_model_warns_and_is_returned(rng):
    X, y = rng.normal(size=(80, 1)), rng.normal(size=80)
    with pytest.warns(bf.StabilityWarning, match="fails the gram stability test"):
        model = talk(stability="gram", beta=1, dimensions=(12,)).fit(X, y)
    np.testing.assert_allclose(model.coef_, np.linalg.lstsq(design(X, (12,)), y)[0], rtol=1e-7)


def test_the_fit_says_what_limited_it(rng):
    X = rng.normal(size=(1000, 1))
    y = np.sin(3 * X[:, 0]) + 0.1 * rng.normal(size=1000)
    assert talk(stability="gram_squared", beta=1).fit(X, y).limited_by_ == "stability"
    assert (
        talk(stability="gram", beta=1e4).fit(X, np.exp(-(X[:, 0] ** 2) / 2) + rng.normal(size=1000)).limited_by_
        == "noise"
    )


def test_the_christoffel_function_matches_its_definition(rng):
    X, y = rng.uniform(-2, 2, size=(200, 1)), rng.normal(size=200)
    grid = np.linspace(X.min(), X.max(), 2001)[:, None]
    for row in bf.ProjectionRegressor(bf.Hermite(0, 1), max_dimensions=6).fit(X, y).path_:
        matrix, probes = (np.column_stack([x**0, x, hermite(x[:, 0], row.dimensions[0])]) for x in (X, grid))
        expected = np.sum(probes @ np.linalg.inv(matrix.T @ matrix / 200) * probes, axis=1).max()
        assert (row.christoffel, row.dimension) == pytest.approx((expected, matrix.shape[1]), rel=1e-4)


def test_a_trend_that_the_basis_spans_is_dropped(rng):
    x, y = rng.uniform(-1, 1, 100), 5 + rng.normal(size=100)
    model = bf.ProjectionRegressor(bf.Legendre(-1, 1), dimensions=4).fit(x[:, None], y)
    assert model.effective_dimension_ == 4
    np.testing.assert_allclose(model.coef_, np.polynomial.legendre.legfit(x, y, 3) / np.sqrt(np.arange(4) + 0.5))
    np.testing.assert_array_equal(model.trend_coef_, 0)


def test_a_different_basis_on_each_axis_with_weights(rng):
    bases, sizes = [bf.Laguerre(0, 2), bf.Trigonometric(0, 1), bf.BSpline(0, 1, 2)], (2, 3, 4)
    X, y, weights = rng.uniform(size=(300, 3)), rng.normal(size=300), rng.uniform(1, 9, 300)
    factors = [basis.values(x, size) for basis, x, size in zip(bases, X.T, sizes, strict=True)]
    matrix, roots = np.einsum("ni,nj,nk->nijk", *factors).reshape(300, -1), np.sqrt(weights)
    with warnings.catch_warnings(action="ignore", category=bf.StabilityWarning):
        model = bf.ProjectionRegressor(bases, trend=None, dimensions=sizes).fit(X, y, weights)
    np.testing.assert_allclose(model.coef_, np.linalg.lstsq(matrix * roots[:, None], y * roots)[0], rtol=1e-8)


@pytest.mark.parametrize("name", ["Hermite", "Laguerre", "Legendre", "Trigonometric", "Cosine", "BSpline"])
@pytest.mark.parametrize(("inputs", "n"), [(1, 500), (2, 800), (4, 800), (1, 30_000), (2, 30_000)])
def test_every_basis_places_itself_and_selects(rng, name, inputs, n):
    X = rng.uniform(10, 12, size=(n, inputs))
    truth = np.sin(np.pi * X[:, 0]) + 0.3 * X[:, -1]
    model = bf.ProjectionRegressor(getattr(bf, name)()).fit(X, truth + 0.2 * rng.normal(size=n))
    assert np.mean((model.predict(X) - truth) ** 2) < 0.04 * 50 / n


@pytest.mark.parametrize("option", [None, "slope"])
def test_the_noise_level_is_estimated(rng, option):
    x = rng.uniform(size=(40, 500))
    found = [
        bf.ProjectionRegressor(bf.Cosine(), noise_variance=option).fit(
            row[:, None], np.sin(9 * row) + 0.5 * rng.normal(size=500)
        )
        for row in x
    ]
    assert np.mean([model.noise_variance_ for model in found]) == pytest.approx(
        0.25, rel=0.03 if option is None else 0.2
    )


def test_unused_inputs_are_left_out(rng):
    X = rng.uniform(-1, 1, size=(800, 10))
    model = bf.ProjectionRegressor(trend="constant").fit(X, X[:, 2] * X[:, 5] ** 2 + 0.02 * rng.normal(size=800))
    assert model.effective_dimension_ <= 5
    assert (model.dimensions_[2], model.dimensions_[5]) == (2, 3)


def test_fast_waves_are_found(regressor, rng):
    x = rng.uniform(size=3000)
    truth = np.sin(250 * x * (1 + x / 4))
    model = regressor().fit(x[:, None], truth + 0.2 * rng.normal(size=3000))
    assert np.mean((model.predict(x[:, None]) - truth) ** 2) < 0.004


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"trend": "cubic"}, "trend must be"),
        ({"stability": "x"}, "stability must be"),
        ({"beta": -1}, "beta must be"),
        ({"noise_variance": "big"}, "noise_variance must be"),
        ({"dimensions": (2, 2)}, "one number for each"),
        ({"dimensions": 0}, "whole numbers"),
        ({"dimensions": 2, "max_dimensions": 3}, "not both"),
        ({"basis": "hermite"}, "basis must be"),
        ({"basis": bf.Legendre(0, 1)}, "outside the domain"),
        ({"basis": bf.BSpline(), "stability": "gram"}, "orthonormal"),
    ],
)
def test_bad_settings_are_named(options, words):
    with pytest.raises(ValueError, match=words):
        bf.ProjectionRegressor(**options).fit([[1], [2], [3]], [1, 2, 4])


@pytest.mark.parametrize("category", [False, True])
def test_with_several_inputs_the_model_grows_with_the_rows(rng, category):
    def truth(X):
        return 3 * np.abs(X[:, 0] - 0.3) + np.maximum(X[:, 1], X[:, 2])

    X, kind = rng.uniform(size=(400_000, 3)), rng.integers(3, size=400_000)
    mean = truth(X) + category * kind
    columns = dict(zip("abc", X.T, strict=True)) | ({"kind": np.array(list("pqr"))[kind]} if category else {})
    model = bf.ProjectionRegressor().fit(columns, mean + 0.5 * rng.normal(size=len(X)))
    assert model.dimensions_[0] > 20  # a pilot on a few thousand rows takes about 10 functions for this kink
    assert np.mean((model.predict(columns) - mean) ** 2) < 450 * 0.25 / len(X)
