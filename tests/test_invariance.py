"""Units and order change nothing: to 1e-6 of the spread of y while the sample holds every row."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import basisfit as bf

REGRESSORS = pytest.mark.parametrize("name", ["BasisRegressor", "ProjectionRegressor"])
POWERS = st.floats(-6, 6).map(lambda power: 10**power)


def problem(seed, inputs, n=150):
    rng = np.random.default_rng(seed)
    X, weights = rng.gamma(4, size=(n, inputs)), rng.uniform(0.5, 2, n)
    return rng, X, np.sin(X[:, 0]) * np.sqrt(X[:, -1]) + 0.3 * rng.normal(size=n), weights


@REGRESSORS
@given(
    seed=st.integers(0, 999),
    inputs=st.integers(1, 3),
    a=POWERS,
    b=POWERS,
    c=POWERS,
    shift=st.floats(-1e3, 1e3),
)
def test_units(name, seed, inputs, a, b, c, shift):
    rng, X, y, weights = problem(seed, inputs)
    units, queries = a * rng.uniform(0.01, 100, inputs), 1.2 * X
    expected = getattr(bf, name)().fit(X, y, weights).predict(queries)
    model = getattr(bf, name)().fit((X + shift) * units, (y - shift) * b, weights * c)
    np.testing.assert_allclose(
        model.predict((queries + shift) * units) / b + shift, expected, rtol=0, atol=1e-6 * y.std()
    )


@REGRESSORS
@given(seed=st.integers(0, 999), inputs=st.integers(1, 5))
def test_order_of_rows_and_columns(name, seed, inputs):
    rng, X, y, weights = problem(seed, inputs)
    rows, columns = rng.permutation(len(y)), rng.permutation(inputs)
    expected = getattr(bf, name)().fit(X, y, weights).predict(X)
    model = getattr(bf, name)().fit(X[rows][:, columns], y[rows], weights[rows])
    np.testing.assert_allclose(model.predict(X[:, columns]), expected, rtol=0, atol=1e-6 * y.std())


@pytest.mark.parametrize("design", ["standard_normal", "standard_cauchy"])
def test_beyond_the_sample_order_barely_moves_a_curve(rng, design):
    X = getattr(rng, design)((60_000, 1))
    y = np.arctan(X[:, 0]) + 0.3 * rng.normal(size=len(X))
    rows = np.argsort(X[:, 0])
    fitted, errors = bf.BasisRegressor().fit(X, y).predict(X[:2000], return_std=True)
    moved = bf.BasisRegressor().fit(X[rows], y[rows]).predict(X[:2000]) - fitted
    assert np.sqrt(np.mean((moved / errors) ** 2)) < 0.25


@pytest.mark.parametrize(
    ("name", "inputs", "decimals"),
    [
        ("ProjectionRegressor", 1, 12),
        ("ProjectionRegressor", 3, 12),
        ("BasisRegressor", 2, 12),
        ("BasisRegressor", 3, 1),
    ],
)
def test_beyond_the_sample_a_choice_of_terms_depends_on_neither_order_nor_units(name, inputs, decimals):
    regressor = getattr(bf, name)
    _, X, y, weights = problem(0, inputs, 130_000)
    X, rows = X.round(decimals), np.argsort(y)
    expected = regressor().fit(X, y, weights).predict(X[:2000])
    other = 3 * X[:, ::-1] + 7
    fitted = regressor().fit(other[rows], 5 * y[rows] - 2, weights[rows]).predict(other[:2000])
    np.testing.assert_allclose((fitted + 2) / 5, expected, rtol=0, atol=1e-6 * y.std())
