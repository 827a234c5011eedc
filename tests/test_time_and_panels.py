"""Calendars, forecasts, a declared time, and groups with curves of their own."""

from dataclasses import replace

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.signal import lfilter

import basisfit as bf
from basisfit.cli import run
from basisfit.passes.levels import Factor
from basisfit.passes.serial import Serial
from basisfit.passes.sums import Rows
from basisfit.spaces.axis import Axis, Coordinate
from basisfit.spaces.clock import Clock
from basisfit.spaces.tensor import TensorSpace
from basisfit.tables.zones import offset_changes


def facts(model):
    return model.summary().to_dict()["outputs"][0]


def same_when_saved_and_exported(model, X, tmp_path):
    model.save(tmp_path / "model.json")
    scope = {}
    exec(model.to_python(), scope)
    np.testing.assert_allclose(scope["predict"](X), model.predict(X), rtol=1e-7, atol=1e-7)
    np.testing.assert_array_equal(bf.load(tmp_path / "model.json").predict(X, True), model.predict(X, True))


@pytest.mark.parametrize("zone", ["Australia/Melbourne", "America/New_York", "Asia/Kolkata"])
def test_a_clock_agrees_with_pandas(zone):
    moments = pd.date_range("2019-12-20", "2021-04-10", freq="47min", tz="UTC")
    days, local = (moments - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1), moments.tz_convert(zone)
    table, days = offset_changes(zone, days[0], days[-1]), days.to_numpy()
    np.testing.assert_array_equal(np.floor(Clock("time", *table)(days) * 24 + 1e-6) % 24, local.hour)
    np.testing.assert_array_equal(Clock("weekday", *table)(days), local.day_of_week)
    np.testing.assert_array_equal(Clock("monthday", *table)(days), np.where(local.is_month_end, 30, local.day - 1))


def test_a_day_follows_the_local_clock_across_its_change(rng, tmp_path):
    X = pd.DataFrame({"at": pd.date_range("2023-03-01", periods=1200, freq="h", tz="Europe/Paris")})
    truth = np.exp(-(((X["at"].dt.hour - 8) / 2) ** 2)) + 0.5 * (X["at"].dt.day_of_week == 6)
    model = bf.BasisRegressor().fit(X[:500], (truth + 0.05 * rng.normal(size=1200))[:500])
    assert np.sqrt(np.mean((model.predict(X[700:]) - truth[700:]) ** 2)) < 0.04
    same_when_saved_and_exported(model, X[::7], tmp_path)
    labels = [[text.get_text() for text in axes.get_xticklabels()] for axes in model.plot_components(X, truth)[1:]]
    assert [own[0] for own in labels] == ["Monday", "00:00"]


def test_the_first_and_the_last_of_each_month_are_forecast(rng):
    days = pd.date_range("2018", "2020-06-30")
    y = 40.0 * (days.day == 1) - 20 * days.is_month_end + rng.normal(size=len(days))
    model = bf.BasisRegressor().fit({"day": days}, y)
    found = model.predict({"day": ["2021-02-27", "2021-02-28", "2021-03-01", "2021-03-28"]})
    np.testing.assert_allclose(found, [0, -20, 40, 0], atol=1)
    assert model.integrate("2021-02-27", "2021-03-02") == pytest.approx(found[:3].sum(), abs=0.01)


def test_hours_and_days_that_were_never_seen_are_unsupported(regressor, rng):
    at = pd.date_range("2023", periods=1500, freq="h")
    seen = (at.hour >= 7) & (at.hour <= 17) & (at.day_of_week < 5)
    model = regressor().fit({"at": at[seen]}, np.sin(at.hour[seen] / 3) + 0.1 * rng.normal(size=seen.sum()))
    np.testing.assert_array_equal(model.is_supported({"at": at[100:1300]}), seen[100:1300])


def test_a_long_series_is_fitted_alike_with_and_without_its_hour_and_weekday(rng):
    at = pd.date_range("2022", periods=5000, freq="h")
    heat = lfilter([0.2], [1, -0.98], rng.normal(size=5000))
    truth = np.sin(at.hour * np.pi / 12) * (1 + 0.3 * heat) + heat + (at.day_of_week > 4)
    y, X = truth + lfilter([0.1], [1, -0.8], rng.normal(size=5000)), pd.DataFrame({"at": at, "heat": heat})
    more = X.assign(hour=at.hour, weekday=at.day_name())
    plain, redundant = (bf.BasisRegressor().fit(table[:4500], y[:4500]).predict(table) for table in (X, more))
    assert np.sqrt(np.mean((plain - truth)[4600:] ** 2)) < 0.1
    np.testing.assert_allclose(redundant, plain, atol=0.05)


def test_a_random_walk_is_forecast_from_its_last_value(rng):
    days, found = np.datetime64("2020-01-01") + np.arange(250), []
    for _ in range(15):
        y = np.cumsum(rng.normal(size=250))
        model = bf.BasisRegressor().fit({"day": days[:200]}, y[:200])
        lower, upper = model.predict_interval({"day": days[200:]}, kind="prediction")
        first = model.predict({"day": days[200:201]})[0]
        covered, growth = np.mean((lower < y[200:]) & (y[200:] < upper)), (upper - lower)[-1] / (upper - lower)[0]
        found.append([abs(first - y[199]), covered, growth, facts(model)["forecasts"][0]["rmse"]])
    start, covered, growth, score = np.mean(found, axis=0)
    assert start < 0.4
    assert covered > 0.85
    assert growth > 2
    assert score == pytest.approx(1, abs=0.2)


def test_a_declared_time_gives_the_errors_of_generalised_least_squares(rng, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x, noise = lfilter([1], [1, -0.9], rng.normal(size=(2, 600)))
    order = rng.permutation(600)
    table = pd.DataFrame({"x": x, "y": 2 * x + noise, "step": np.arange(600)}).iloc[order]
    model = bf.BasisRegressor().fit(table[["x"]], table.y, time=table.step)
    expected = sm.GLSAR(2 * x + noise, sm.add_constant(x), 1).iterative_fit()
    assert facts(model)["serial_correlation"] == pytest.approx(0.9, abs=0.05)
    assert model.predict([[0.0]], return_std=True)[1][0] == pytest.approx(expected.bse[0], rel=0.25)
    assert model.sample([[0.0]], 2, "observation").shape == (2, 1)
    table.to_csv("rows.csv", index=False)
    assert run(["fit", "rows.csv", "--y", "y", "--time", "step", "-o", "model.json"]) == 0
    np.testing.assert_allclose(bf.load("model.json").predict(table), model.predict(table), atol=1e-5)


def test_random_slopes_agree_with_a_mixed_model(rng):
    group, t = np.repeat(np.arange(60), 8), rng.uniform(size=480)
    own = rng.multivariate_normal([1, 2], [[0.25, 0.2], [0.2, 0.64]], 60)[group]
    y, design = own[:, 0] + own[:, 1] * t + 0.2 * rng.normal(size=480), sm.add_constant(t)
    expected, at = sm.MixedLM(y, design, group, design).fit(), np.array([[1, 0.1], [1, 0.5], [1, 0.9]])
    model = bf.BasisRegressor().fit(t[:, None], y, groups=group)
    values, errors = model.predict(at[:, 1:], return_std=True)
    np.testing.assert_allclose(values, at @ expected.fe_params, atol=0.04)
    np.testing.assert_allclose(errors**2, np.diag(at @ expected.cov_params()[:2, :2] @ at.T), rtol=0.25)
    np.testing.assert_allclose(model.noise_std(at[:, 1:]) ** 2, np.diag(at @ expected.cov_re @ at.T) + 0.04, rtol=0.15)


def test_each_of_many_levels_gets_its_own_curve(rng, tmp_path):
    level, t = np.repeat(np.arange(300), 12), np.tile(np.linspace(-1, 1, 12), 300)
    slopes = 2 * rng.normal(size=300)
    X, truth = (
        {"t": t, "well": np.char.add("w", level.astype(str))},
        slopes[level] * t + rng.normal(size=300)[level] * t**2,
    )
    model = bf.BasisRegressor().fit(X, truth + 0.1 * rng.normal(size=len(t)))
    lower, upper = model.predict_interval(X)
    assert np.sqrt(np.mean((model.predict(X) - truth) ** 2)) < 0.06
    assert np.mean((lower < truth) & (truth < upper)) > 0.9
    assert model.derivative({"t": 0.0, "well": "w7"}, "t")[0] == pytest.approx(slopes[7], abs=0.3)
    grid = {"t": (np.arange(200) + 0.5) / 200, "well": "w7"}
    assert model.integrate([0, "w7"], [1, "w7"]) == pytest.approx(model.predict(grid).mean(), abs=1e-4)
    same_when_saved_and_exported(model, {name: values[::50] for name, values in X.items()}, tmp_path)
    refitted = bf.Statistics(model).add(X, truth + 0.1 * rng.normal(size=len(t))).refit()
    assert np.sqrt(np.mean((refitted.predict(X) - truth) ** 2)) < 0.06


def test_an_effect_plot_has_a_curve_for_each_level_that_differs(rng):
    X = {"dose": rng.uniform(size=600), "diet": rng.choice(["high", "low"], 600)}
    model = bf.BasisRegressor().fit(X, X["dose"] * np.where(X["diet"] == "high", 3, 0) + 0.2 * rng.normal(size=600))
    [axes] = model.plot_effects(features=["dose"])
    assert [text.get_text().strip() for text in axes.get_legend().get_texts()] == ["high", "low"]


def wandering_subjects(rng, count, visits, correlation):
    subject, week = np.repeat(np.arange(count), visits), np.tile(np.linspace(0, 1, visits), count)
    lags = np.abs(np.subtract.outer(np.arange(visits), np.arange(visits)))
    noise = rng.normal(size=(count, visits)) @ np.linalg.cholesky(correlation**lags).T
    return subject, week, np.sin(4 * week) + 0.4 * rng.normal(size=count)[subject] + 0.5 * noise.ravel()


def test_sums_with_correlation_within_groups_are_those_of_generalised_least_squares(rng):
    subject, week = rng.integers(5, size=60), rng.uniform(0, 20, 60)
    rows = Rows(np.array([week, subject]), rng.normal(size=60), rng.uniform(0.5, 2, 60))
    axis = Axis(Coordinate((0,)), bf.Legendre(0, 20), 3)
    space, slope = TensorSpace.of(axis), replace(axis, mixing=np.array([[0.0, 1.0, 0.0]]))
    factors = (Factor(1, 5, 2.0, group=True), Factor(1, 5, 0.5, group=True, along=slope))
    found = Serial(0, 1.0, 0.7, within=1).sums(space, rows, factors).absorbed(factors)

    noise = 0.7 ** np.abs(week[:, None] - week) / np.sqrt(np.outer(rows.weights, rows.weights))
    shared = 1 / 2.0 + np.outer(*2 * [slope(rows.x)[0]]) / 0.5
    values = np.vstack([space.design(rows.x), rows.y])
    exact = values @ np.linalg.solve((noise + shared) * (subject[:, None] == subject), values.T)
    np.testing.assert_allclose(found.gram, exact[:-1, :-1], atol=1e-7)
    np.testing.assert_allclose([*found.cross, found.squares], exact[-1], atol=1e-7)


@pytest.mark.parametrize("correlation", [0.0, 0.8])
def test_serial_correlation_within_groups_is_found(rng, correlation, tmp_path):
    subject, week, y = wandering_subjects(rng, 30, 60, correlation)
    order = rng.permutation(len(y))
    bf.BasisRegressor().fit({"week": week[order]}, y[order], groups=subject[order]).save(tmp_path / "model.json")
    model = bf.load(tmp_path / "model.json")
    serial = model._fit.models[0].noise.serial
    assert (serial.correlation if serial else 0) == pytest.approx(correlation, abs=0.1)
    assert ("serially correlated" in str(model.summary())) == bool(correlation)
    assert model._fit.models[0].dimension < 10
    assert model.sample({"week": week[:60]}, 200, "observation", 0).std() == pytest.approx(y.std(), rel=0.15)


def test_slopes_of_their_own_are_not_taken_for_serial_correlation(rng):
    subject, week, y = wandering_subjects(rng, 40, 30, 0.0)
    model = bf.BasisRegressor().fit({"week": week}, y + 2 * rng.normal(size=40)[subject] * week, groups=subject)
    assert "serially" not in str(model.summary())


def test_serial_correlation_within_groups_is_found_from_files_and_dask(rng, tmp_path):
    noise = lfilter([1], [1, -0.7], rng.normal(size=(60, 45)))[:, 30:].ravel()
    table = pd.DataFrame({"subject": np.repeat(np.arange(60), 15), "t": np.tile(np.arange(15.0), 60)})
    table["y"] = np.sin(table.t / 3) + 0.3 * noise
    table.to_parquet(tmp_path / "panel.parquet")
    lazy = dd.from_pandas(table, npartitions=2)
    for model in (
        bf.BasisRegressor().fit_files(tmp_path / "panel.parquet", "y", group="subject"),
        bf.BasisRegressor().fit(lazy[["t"]], lazy.y, groups=lazy.subject),
    ):
        assert model.summary().to_dict()["outputs"][0]["serial_correlation"] == pytest.approx(0.7, abs=0.15)
