"""Heavy tails, many weak effects and large categories, as real tables have them."""

import numpy as np
import pytest
from sklearn.linear_model import RidgeCV

import basisfit as bf

SKEWS = [lambda z: np.exp(0.8 * z) - 1, lambda z: np.exp(1.5 * z), np.sinh, lambda z: np.maximum(z - 0.3, 0) ** 2]
BOUNDED = [
    lambda a, b, c: np.exp(-3 * a**2) + np.cos(b),
    lambda a, b, c: np.tanh(a * b) + 1 / (1 + c**2),
    lambda a, b, c: np.tanh(a - b + c),
]


@pytest.mark.parametrize("seed", range(12))
def test_no_wild_prediction_on_skewed_correlated_inputs(seed):
    rng = np.random.default_rng(seed)
    shared = rng.choice([0, 0.7, 2.0])
    Z = (rng.normal(size=(rng.integers(2, 6), 4200)) + shared * rng.normal(size=4200)) / np.hypot(1, shared)
    X = np.column_stack([SKEWS[rng.integers(len(SKEWS))](z) for z in Z])
    truth = BOUNDED[seed % 3](X[:, 0], X[:, 1], X[:, -1])
    y = truth[:200] + [0, 0.01, 0.1, 0.3][seed % 4] * rng.normal(size=200)
    fitted = bf.BasisRegressor().fit(X[:200], y).predict(X)
    inside = np.all((X[:200].min(axis=0) <= X) & (X[:200].max(axis=0) >= X), axis=1)
    beyond = np.maximum(fitted - y.max(), y.min() - fitted) / np.ptp(y)
    assert beyond[inside].max() < 0.75
    assert beyond.max() < 3  # beyond the data a trend may carry on


def test_a_straight_tail_carries_on_beside_other_inputs(rng):
    X = rng.lognormal(0, 1, (800, 3))
    model = bf.BasisRegressor().fit(X, 2 * X[:, 0] + np.tanh(X[:, 1]) * np.tanh(X[:, 2]) + 0.3 * rng.normal(size=800))
    assert model.predict([[200, 1, 1]])[0] == pytest.approx(400.6, rel=0.05)


@pytest.mark.parametrize(("n", "inputs"), [(60, 30), (120, 100), (300, 60)])
def test_many_weak_linear_effects_lose_little_to_ridge_regression(n, inputs):
    errors = []
    for rng in map(np.random.default_rng, range(3)):
        X = rng.normal(size=(n + 1000, inputs))
        truth = X @ rng.normal(size=inputs) / inputs**0.5
        y = truth[:n] + rng.normal(size=n)
        models = bf.BasisRegressor(), RidgeCV(np.geomspace(0.1, 1e4, 30))
        errors.append([np.mean((model.fit(X[:n], y).predict(X[n:]) - truth[n:]) ** 2) for model in models])
    ours, ridge = np.mean(errors, axis=0)
    assert ours < 1.1 * ridge


def test_a_large_category_interacts(rng):
    x, shop = rng.uniform(size=3000), rng.integers(50, size=3000)
    X, slopes = {"x": x, "shop": np.char.add("s", shop.astype(str))}, rng.normal(size=50)
    truth = np.sin(4 * x) + 2 * slopes[shop] * (x - 0.5)
    model = bf.BasisRegressor().fit(X, truth + 0.2 * rng.normal(size=3000))
    assert np.mean((model.predict(X) - truth) ** 2) < 0.02  # without the interaction it would be 0.3


def test_more_levels_than_a_candidate_has_functions(rng):
    codes, effects = rng.integers(39, size=(40, 6000)), rng.normal(size=(40, 39))
    X, truth = (
        {f"c{j}": np.char.add("L", c.astype(str)) for j, c in enumerate(codes)},
        np.take_along_axis(effects, codes, 1).sum(0),
    )
    model = bf.BasisRegressor().fit(X, truth + rng.normal(size=6000))
    assert np.mean((model.predict(X) - truth) ** 2) < 0.35  # least squares would have 0.26
    assert model.noise_variance_ == pytest.approx(1, abs=0.3)


def test_crossed_categories_beyond_the_sample(rng):
    (a, b), x = rng.integers(4000, size=(2, 50_000)), rng.uniform(size=50_000)
    X = {"a": np.char.add("a", a.astype(str)), "b": np.char.add("b", b.astype(str)), "x": x}
    y = rng.normal(size=4000)[a] + rng.normal(size=4000)[b] + np.cos(5 * x) + 0.3 * rng.normal(size=50_000)
    model = bf.BasisRegressor().fit(X, y)
    assert len(model._fit.models[0].members[0].block.space) < 200
    assert model.summary().to_dict()["outputs"][0]["rmse"] == pytest.approx(0.3 / (1 - 8 / 50) ** 0.5, rel=0.08)


@pytest.mark.parametrize("seed", range(3))
def test_counts_that_are_mostly_zero_with_a_square_beside_them(seed):
    rng = np.random.default_rng(seed)
    X = (rng.uniform(size=(1500, 5)) < 0.06) * rng.geometric(0.3, (1500, 5))
    X, rate = np.column_stack([X, X[:, 0] ** 2, X[:, 1] + X[:, 2]]), 0.3 + 0.5 * (X[:, 0] > 0)
    model = bf.BasisRegressor().fit(X, rng.poisson(rate))
    assert np.mean((model.predict(X) - rate) ** 2) < 0.8 * rate.var()
