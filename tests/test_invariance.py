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


@pytest.mark.parametrize("inputs", [1, 2, 3])
def test_beyond_the_sample_order_moves_a_fit_by_less_than_its_error(regressor, inputs):
    _, X, y, _ = problem(0, inputs, 60_000)
    rows = np.argsort(X[:, 0])
    fitted, errors = regressor().fit(X, y).predict(X[:2000], return_std=True)
    moved = regressor().fit(X[rows], y[rows]).predict(X[:2000]) - fitted
    assert np.sqrt(np.mean((moved / errors) ** 2)) < (0.5 if inputs < 3 else 1)
