"""A few rows, and very many, take short cuts through tables, which must agree with the plain path."""

import numpy as np
import pytest

import basisfit as bf


@pytest.fixture
def no_radial_functions(monkeypatch):
    """They have no tables."""
    monkeypatch.setattr("basisfit.search.proposers.radial._FEWEST_ROWS", np.inf)


def ridge(X):
    return np.sin(2 * X.sum(axis=1)) + X[:, 0] * X[:, -1]


@pytest.mark.parametrize("inputs", [1, 2, 4])
@pytest.mark.parametrize("design", ["uniform", "standard_cauchy"])
@pytest.mark.usefixtures("no_radial_functions")
def test_single_rows_equal_a_batch(regressor, rng, inputs, design):
    X, queries = (50 + getattr(rng, design)(size=(n, inputs)) for n in (300, 100))
    y = np.column_stack([ridge(np.tanh(X - 50)), 1e6 + np.abs(np.tanh(X[:, 0] - 50.5))])
    model = regressor().fit(X, y + 0.05 * rng.normal(size=y.shape))
    lookup = model.result_._fit.lookup
    assert sum(lookup(row[None]) is not None for row in queries) > 50
    queries[0] = 80  # beyond the tables
    single = np.concatenate([model.predict(row[None]) for row in queries])
    np.testing.assert_allclose(single, model.predict(queries), rtol=1e-14, atol=1e-10)


@pytest.mark.parametrize("basis", [bf.Hermite(), bf.Laguerre(), bf.Trigonometric(), bf.BSpline(degree=0)])
def test_given_bases(rng, basis):
    X = rng.uniform(size=(400, 2))
    model = bf.ProjectionRegressor(basis).fit(X, ridge(X) + 0.1 * rng.normal(size=400))
    np.testing.assert_allclose(model.predict(X[:9]), model.predict(X)[:9], rtol=0, atol=1e-10)


def test_a_bad_value_in_an_unused_input_is_still_refused(rng):
    X = np.column_stack([rng.uniform(size=100), np.ones(100)])
    model = bf.BasisRegressor().fit(X, X[:, 0] + 0.1 * rng.normal(size=100))
    with pytest.raises(bf.BasisfitError, match="'x1', row 1"):
        model.predict(np.array([[0.5, 1], [0.5, np.inf]]))
    assert np.ptp(model.predict(np.array([[0.5, 1], [0.5, np.nan]]))) < 1e-12


@pytest.mark.parametrize(("inputs", "noise"), [(1, 0.05), (3, 0.05), (1, 0)])
def test_many_rows_equal_small_batches(regressor, rng, inputs, noise):
    X, queries = rng.normal(size=(2000, inputs)), 1.5 * rng.normal(size=(20_000, inputs))
    model = regressor().fit(X, 7 + 3 * np.sin(3 * X).sum(axis=1) + X[:, 0] * X[:, -1] + noise * rng.normal(size=2000))
    batches = np.concatenate([model.predict(batch) for batch in np.split(queries, 4)])
    np.testing.assert_allclose(model.predict(queries), batches, rtol=1e-12, atol=1e-9 if noise else 1e-12)
