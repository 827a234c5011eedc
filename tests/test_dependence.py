"""Time series, maps and repeated measurements."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.spatial import Delaunay

import basisfit as bf


def autoregressive(rng, n, correlation=0.8):
    return lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], rng.normal(size=n + 100))[100:]


def covered(truth, ends):
    return np.mean((ends[0] < truth) & (truth < ends[1]))


def test_correlated_noise_is_not_fitted(rng):
    x = np.linspace(0, 1, 300)
    truth, results = np.sin(2 * np.pi * x), []
    for _ in range(24):
        y = truth + 0.3 * autoregressive(rng, 300)
        model = bf.BasisRegressor().fit(x[:, None], y)
        errors = [np.mean((fit - truth) ** 2) for fit in (model.predict(x), np.polyval(np.polyfit(x, y, 5), x))]
        results.append([*errors, model.noise_variance_**0.5, covered(truth, model.predict_interval(x))])
    ours, quintic, noise, coverage = np.mean(results, axis=0)
    assert ours <= quintic
    assert noise == pytest.approx(0.3, rel=0.2)
    assert coverage >= 0.9


def test_correlated_noise_in_a_long_series(rng):
    x = np.arange(200_000.0)
    truth = np.sin(x / 20_000)
    model = bf.BasisRegressor().fit(x[:, None], truth + autoregressive(rng, len(x), 0.9))
    assert model._fit.models[0].noise.serial.correlation == pytest.approx(0.9, abs=0.01)
    assert model.effective_dimension_ < 15
    assert covered(truth, model.predict_interval(x)) > 0.8


@pytest.mark.parametrize("n", [500, 100_000])
def test_sharp_features_in_independent_noise_are_not_taken_for_correlation(rng, n):
    x = np.linspace(0, 1, n)
    truth = np.sin(3 / (x + 0.1)) + (x > 0.7)
    model = bf.BasisRegressor().fit(x[:, None], truth + 0.2 * rng.normal(size=n))
    assert model._fit.models[0].noise.serial is None
    assert np.mean((model.predict(x) - truth) ** 2) < 0.04 * 200 / n


def test_calendar_cycles_continue_and_are_returned_apart(rng):
    days = np.arange(1500)
    frame = pd.DataFrame({"day": np.datetime64("2020-01-01") + days})
    year, week, trend = 3 * np.sin(2 * np.pi * days / 365.2425), (days % 7 == 2) - 1 / 7, days / 500
    model = bf.BasisRegressor().fit(frame[:1100], (year + week + trend + 0.3 * rng.normal(size=1500))[:1100])
    parts = model.components(frame)
    assert list(parts) == ["trend", "day: period 365.243", "day: period 7"]
    np.testing.assert_allclose(list(parts.values()), [trend, year, week], atol=0.15)
    errors = model.predict(frame, return_std=True)[1]
    assert errors[-1] > 2 * errors[1150] > 2 * errors[500]


@pytest.mark.parametrize("period", [None, 0.37])
def test_a_numeric_period_is_found_or_taken(rng, period):
    x = rng.uniform(0, 10, 600)

    def truth(x):
        return x / 4 + np.exp(np.sin(2 * np.pi * x / 0.37))

    model = bf.BasisRegressor(period=period).fit(x[:, None], truth(x) + 0.2 * rng.normal(size=600))
    ahead = np.linspace(10, 12, 200)
    assert np.sqrt(np.mean((model.predict(ahead) - truth(ahead)) ** 2)) < 0.08


def test_the_last_wiggle_fades(rng):
    days = np.arange(1000)
    frame = pd.DataFrame({"day": np.datetime64("2020-01-01") + np.arange(1400)})
    wiggles = np.cos((days - 999) / 17 + (days - 999) ** 2 / 4e4) + np.cos((days - 999) / 41 - (days - 999) ** 2 / 9e4)
    forecast = bf.BasisRegressor().fit(frame[:1000], wiggles + 0.05 * rng.normal(size=1000)).predict(frame)
    assert forecast[1000] == pytest.approx(wiggles[-1], abs=0.15)
    assert np.abs(forecast[1200:]).max() < wiggles[-1] / 2


def test_temperatures_are_forecast(public_data):
    frame = pd.read_csv(public_data / "raw" / "daily-min-temperatures.csv")
    past, future = frame[frame.Date < "1989"], frame[frame.Date >= "1989"]
    model = bf.BasisRegressor().fit(past[["Date"]], past.Temp)
    assert np.sqrt(np.mean((model.predict(future) - future.Temp) ** 2)) < 2.8
    assert "blocks of time" in str(model.summary())


def test_carbon_dioxide_has_an_annual_cycle(public_data):
    frame = pd.read_csv(public_data / "tables" / "co2_southpole.csv")
    model = bf.BasisRegressor().fit(frame[["c_month"]], frame.co2)
    assert "c_month: period 12" in model.components(frame)
    assert np.sqrt(np.mean((model.predict(frame) - frame.co2) ** 2)) < 0.2


@pytest.mark.parametrize("between", [False, True])
def test_groups_widen_the_population_curve(regressor, rng, between):
    subjects, grid, results = np.repeat(np.arange(40), 10), np.linspace(0.05, 0.95, 40), []
    for _ in range(40):
        x = rng.uniform(size=40)[subjects] if between else rng.uniform(size=400)
        y = np.sin(6 * x) + 0.3 * rng.normal(size=40)[subjects] + 0.3 * rng.normal(size=400)
        model = regressor().fit(x[:, None], y, groups=subjects)
        results.append([covered(np.sin(6 * grid), model.predict_interval(grid)), model.noise_std(grid).mean()])
    coverage, noise = np.mean(results, axis=0)
    assert coverage >= 0.92
    assert noise == pytest.approx(0.3 * 2**0.5, rel=0.08)
    assert "whole groups" in str(model.summary())


def test_a_turned_map_gives_the_same_surface(rng):
    X = rng.uniform(size=(200, 2)) @ [[900, 300], [0, 500]] + 180_000
    bump = np.exp(-np.sum((X - X.mean(axis=0)) ** 2, axis=1) / 1e5)
    y, turn = bump * (1 + 0.2 * rng.normal(size=200)), np.array([[1, 1], [-1, 1]]) / 2**0.5
    queries = rng.uniform(X.min(axis=0), X.max(axis=0), size=(500, 2))
    queries = queries[Delaunay(X).find_simplex(queries) >= 0]
    plain, turned = (
        bf.BasisRegressor(coordinates=(0, 1)).fit(X @ m, y).predict(queries @ m) for m in (np.eye(2), turn)
    )
    assert np.sqrt(np.mean((plain - turned) ** 2)) < 0.005 * y.std()


def test_three_years_of_months_show_a_december_peak(rng):
    months = np.arange(48)
    days, sales = (np.datetime64("2020-01") + months).astype("datetime64[D]"), 100 + months + 60 * (months % 12 == 11)
    model = bf.BasisRegressor().fit({"day": days[:36]}, sales[:36] + 3 * rng.normal(size=36))
    np.testing.assert_allclose(model.predict({"day": days[36:]}), sales[36:], atol=8)


def test_random_walks_seldom_get_a_season():
    days, seasons = np.datetime64("2018-01-01") + np.arange(1400), 0
    for rng in map(np.random.default_rng, range(8)):
        model = bf.BasisRegressor().fit({"day": days}, np.cumsum(rng.normal(size=1400)))
        seasons += len(model.components({"day": days[:1]})) > 1
    assert seasons <= 1
