"""Noise that is far from even and Gaussian, and tables with few rows for their inputs."""

import itertools

import numpy as np
import pytest

import basisfit as bf

GRID = np.linspace(0.01, 0.99, 400)[:, None]


def fitted(x, y):
    return bf.BasisRegressor().fit(x[:, None], y).predict(GRID)


@pytest.mark.parametrize("seed", range(4))
def test_heavy_tails_raise_no_spikes(seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(size=1200)
    errors = fitted(x, np.cos(5 * x) + 0.3 * rng.standard_t(2.5, 1200)) - np.cos(5 * GRID[:, 0])
    assert np.abs(errors).max() < 0.3


@pytest.mark.parametrize("n", [4000, 60_000])
def test_rare_large_amounts_keep_their_mean(rng, n):
    x = rng.uniform(size=n)
    y = (rng.uniform(size=n) < 0.003 + 0.12 * x**2) * rng.lognormal(0, 1, n)
    truth, prediction = (0.003 + 0.12 * GRID[:, 0] ** 2) * np.exp(0.5), fitted(x, y)
    assert prediction.mean() == pytest.approx(y.mean(), rel=0.1)
    assert np.mean((prediction - truth) ** 2) < 10 * y.var() / n  # the error of ten free parameters


def test_the_noise_is_found_on_many_weighted_rows_at_few_values(rng):
    x, weights = rng.binomial(12, 0.25, 100_000) * 1.0, rng.lognormal(0, 1, 100_000)
    noise = 0.004 * np.exp(np.tanh(x - 3))
    y = 3 * np.exp(-((x - 3) ** 2)) + noise * rng.normal(size=len(x)) / np.sqrt(weights / weights.mean())
    found = bf.BasisRegressor().fit(x[:, None], y, weights).noise_std(x[:, None])
    assert np.median(found / noise) == pytest.approx(1, abs=0.06)


def test_the_noise_of_counts_is_the_root_of_their_mean(rng):
    X = rng.uniform(size=(6000, 1))
    model, places = bf.BasisRegressor().fit(X, rng.poisson(np.exp(4 * X[:, 0] - 2))), np.array([[0.4], [0.6], [0.9]])
    np.testing.assert_allclose(model.noise_std(places), np.exp(2 * places[:, 0] - 1), rtol=0.15)


@pytest.mark.parametrize("even", [True, False])
def test_a_chirp_is_not_taken_for_noise(rng, even):
    x = np.linspace(0, 1, 500) if even else rng.uniform(size=500)
    errors = fitted(x, np.sin(90 * x**2) + 0.05 * rng.normal(size=500)) - np.sin(90 * GRID[:, 0] ** 2)
    assert np.sqrt(np.mean(errors**2)) < 0.04


@pytest.mark.parametrize(("n", "inputs"), [(20, 5), (30, 10), (80, 120)])
def test_few_rows_of_noise_are_not_explained(n, inputs):
    scores, covered = [], []
    for rng in map(np.random.default_rng, range(5 if inputs < n else 2)):
        X, y = rng.uniform(size=(n + 300, inputs)), rng.normal(size=n + 300)
        model = bf.BasisRegressor().fit(X[:n], y[:n])
        lower, upper = model.predict_interval(X[n:], kind="prediction")
        scores.append(model.summary().to_dict()["outputs"][0]["r_squared"])
        covered.append(np.mean((lower < y[n:]) & (y[n:] < upper)))
    assert np.mean(scores) < 0.2
    assert np.mean(covered) > 0.87


def test_doubt_remains_between_the_levels_of_a_grid():
    X = np.array(list(itertools.product(np.linspace(0, 1, 5), repeat=2)))
    model = bf.BasisRegressor().fit(X, np.exp(3 * X[:, 0]) + X[:, 1] ** 2)
    on, between = model.predict([[0.75, 0.5], [0.875, 0.5]], return_std=True)[1]
    assert between > 3 * on


def test_a_decay_that_has_flattened_stays_flat(rng):
    x = rng.uniform(size=400)
    model = bf.BasisRegressor().fit(x[:, None], 1 + 9 * np.exp(-10 * x) + 0.05 * rng.normal(size=400))
    assert model.predict([[2.0]])[0] == pytest.approx(1, abs=0.4)


def test_the_score_allows_for_levels_with_few_rows(rng):
    customer, day = rng.integers(300, size=800), np.datetime64("2023-01-01") + rng.integers(500, size=800)
    y, names = rng.normal(size=300)[customer] + 0.3 * rng.normal(size=800), np.char.add("c", customer.astype(str))
    model = bf.BasisRegressor().fit({"day": day[:400], "customer": names[:400]}, y[:400])
    real = np.sqrt(np.mean((model.predict({"day": day[400:], "customer": names[400:]}) - y[400:]) ** 2))
    assert model.summary().to_dict()["outputs"][0]["rmse"] == pytest.approx(real, rel=0.2)


@pytest.mark.parametrize("kind", ["tied inputs", "groups"])
def test_uneven_noise_is_found_beside(rng, kind):
    x, subject = rng.integers(11, size=3000) / 10, rng.integers(100, size=3000)
    y, groups = np.sin(3 * x) + (0.1 + x) * rng.normal(size=3000), subject if kind == "groups" else None
    shared = 0 if groups is None else 3 * rng.normal(size=100)[subject]
    model = bf.BasisRegressor().fit(x[:, None], y + shared, groups=groups).result_._fit.models[0]
    own = model.scale * model.noise.level * np.exp(model.noise.shape(np.array([[0.2, 0.9]])))
    np.testing.assert_allclose(own, [0.3, 1.0], rtol=0.15)


@pytest.mark.parametrize("seed", range(12))
def test_a_payoff_that_is_mostly_zero_does_not_swing_between_remote_rows(regressor, seed):
    x = np.sort(np.random.default_rng(seed).lognormal(0, 2, 60))
    y, between = np.maximum(x - x[51], 0), np.linspace(x[0], x[-1], 300)[:, None]
    assert np.abs(regressor().fit(x[:, None], y).predict(between)).max() < 2.5 * y.max()
