"""Derivatives and integrals against finite differences and quadrature of the fitted function."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate

import basisfit as bf

CASES = {
    "curve": (lambda rng: rng.normal(size=(300, 1)), lambda x: np.sin(2 * x), {}),
    "heavy tails": (lambda rng: rng.standard_cauchy((300, 1)), np.arctan, {}),
    "ridge": (lambda rng: rng.normal(size=(800, 2)), lambda a, b: np.sin(2 * (a - b)), {}),
    "hermite": (lambda rng: rng.normal(size=(300, 2)), lambda a, b: np.cos(a) * b, {"basis": bf.Hermite()}),
    "period": (
        lambda rng: rng.uniform(-3, 3, (300, 1)),
        lambda x: np.sin(np.pi * x),
        {"basis": bf.Trigonometric(0, 2)},
    ),
}


@pytest.fixture(params=CASES.values(), ids=CASES)
def fitted(request, regressor, rng):
    design, truth, options = request.param
    X = design(rng)
    return regressor(**options).fit(X, 7 + 3 * truth(*X.T) + 0.2 * rng.normal(size=len(X))), X


def test_derivatives_match_differences(fitted, rng):
    model, X = fitted
    queries = np.concatenate([X[:30] + 0.0123, 1.3 * X[np.abs(X).sum(axis=1).argsort()[-5:]]])
    for feature, step in enumerate(1e-6 * np.eye(X.shape[1])):
        for order in (1, 2, 3):
            above, below = (model.derivative(queries + shift, feature, order - 1) for shift in (step, -step))
            exact = model.derivative(queries, feature, order)
            np.testing.assert_allclose(exact, (above - below) / 2e-6, atol=1e-5 * (1 + np.abs(exact).max()))


def test_integrals_match_quadrature(fitted):
    model, X = fitted
    lower, upper = [-6, -0.5][: X.shape[1]], [1.5, 1][: X.shape[1]]
    axes = [np.linspace(*ends, 100_001 if X.shape[1] == 1 else 501) for ends in zip(lower, upper, strict=True)]
    values = model.predict(np.stack(np.meshgrid(*axes, indexing="ij"), -1).reshape(-1, X.shape[1])).reshape(
        [*map(len, axes)]
    )
    for axis in axes[::-1]:
        values = integrate.simpson(values, x=axis)
    assert model.integrate(lower, upper) == pytest.approx(values, rel=1e-9 if X.shape[1] == 1 else 1e-6)


def test_an_integral_to_infinity_needs_a_function_that_decays(rng):
    X = rng.normal(size=(200, 1))
    y = np.exp(-(X[:, 0] ** 2) / 2)
    decaying = bf.ProjectionRegressor(bf.Hermite(0, 1), trend=None, dimensions=4).fit(X, y)
    assert decaying.integrate(-np.inf, np.inf) == pytest.approx(np.sqrt(2 * np.pi))
    with pytest.raises(ValueError, match="does not decay"):
        bf.BasisRegressor().fit(X, y).integrate(0, np.inf)


def test_a_category_is_held_and_dates_count_in_days(regressor, rng):
    frame = pd.DataFrame({"day": np.datetime64("2020-01-01") + np.arange(200), "kind": ["a", "b"] * 100})
    model = regressor().fit(frame, 2.0 + (frame.kind == "b") + 0.01 * rng.normal(size=200))
    value, error = model.integrate(["2020-02-01", "b"], {"day": "2020-02-11", "kind": "b"}, return_std=True)
    assert value == pytest.approx(30, abs=4 * error)
    assert error < 0.03
    with pytest.raises(ValueError, match="no derivative"):
        model.derivative(frame, "kind")
