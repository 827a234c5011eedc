"""What every family must do."""

from functools import cache

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from families.family_samples import FAMILIES, drawn
from scipy import stats

import basisfit as bf
from basisfit.cli import run
from basisfit.likelihoods import LIKELIHOODS

RANGES = {"gaussian": (-np.inf, np.inf), "student": (-np.inf, np.inf), "binomial": (0, 1)}
ROWS = 3000


@cache
def fitted(family):
    return bf.BasisRegressor(family=family).fit(*drawn(family, ROWS)[:2])


@pytest.fixture(params=FAMILIES)
def family(request):
    return request.param


@pytest.fixture
def model(family):
    return fitted(family)


def test_the_suite_covers_every_family():
    assert set(FAMILIES) == {name for name, kind in LIKELIHOODS.items() if kind.__module__.startswith("basisfit")}


def test_the_mean_is_found_and_its_intervals_hold_it(family, model):
    X, _, mean, _ = drawn(family, 500, seed=1)
    (values, errors), (lower, upper) = model.predict(X, return_std=True), model.predict_interval(X)
    assert model.family_ == family
    assert np.mean((values - mean) ** 2) < 0.03 * mean.var()
    assert np.mean((lower <= mean) & (mean <= upper)) > 0.85
    np.testing.assert_allclose(upper - lower, 2 * 1.96 * errors, rtol=0.1)


def test_auto_finds_it(family):
    expected = "gaussian" if family == "student" else family
    assert bf.BasisRegressor().fit(*drawn(family, ROWS)[:2]).family_ == expected


@pytest.mark.parametrize(
    ("family", "name", "truth"),
    [("student", "freedom", 3), ("negative_binomial", "frailty", 0.5), ("tweedie", "power", 1.5)],
)
def test_its_own_parameter_is_estimated(model, family, name, truth):
    assert model.summary().to_dict()["outputs"][0]["family_parameters"][name] == pytest.approx(truth, rel=0.15)


def test_the_distribution_is_near_the_true_one(family, model):
    X, y, _, distribution = drawn(family, 500, seed=1)
    assert np.mean(np.abs(model.cdf(X, y) - distribution.cdf(y))) < 0.025


def test_quantiles_invert_the_cdf_never_cross_and_keep_to_the_range(family, model, rng):
    X, levels = rng.uniform(-2, 3, (60, 2)), np.array([0.001, 0.05, 0.3, 0.5, 0.8, 0.975])
    quantiles, (low, high) = model.predict_quantiles(X, levels), RANGES.get(family, (0, np.inf))
    assert (np.diff(quantiles) >= 0).all()
    for ends in (quantiles, model.predict(X), model.predict_interval(X), model.predict_interval(X, kind="prediction")):
        assert np.isfinite(ends).all()
        assert low <= np.min(ends) <= np.max(ends) <= high
    X = rng.uniform(size=(60, 2))
    for level, values in zip(levels, model.predict_quantiles(X, levels).T, strict=True):
        assert (model.cdf(X, values) >= level - 1e-7).all()
        assert (model.cdf(X, values - 1e-4) <= level + 1e-7).all()
    np.testing.assert_allclose(model.predict_interval(X, 0.9, "prediction"), model.predict_quantiles(X, [0.05, 0.95]).T)


def test_samples_agree_with_the_errors_and_the_cdf(model, rng):
    X = np.vstack([rng.uniform(size=(4, 2)), [[0.5, 0.5], [0.5, 0.501]]])
    means, (values, errors) = model.sample(X, 2000, seed=0), model.predict(X, return_std=True)
    np.testing.assert_allclose(means.std(axis=0), errors, rtol=0.1)
    assert np.corrcoef(means.T)[-1, -2] > 0.99
    observations = model.sample(X, 2000, "observation", seed=0)
    np.testing.assert_allclose(np.mean(observations <= values, axis=0), model.cdf(X, values), atol=0.04)
    np.testing.assert_array_equal(model.sample(X, 3, "observation", seed=5), model.sample(X, 3, "observation", seed=5))


@pytest.mark.parametrize("order", [1, 2])
def test_derivatives_and_their_errors_are_those_of_the_mean(model, rng, order):
    X, step = rng.uniform(0.1, 0.9, (5, 2)), np.array([1e-4, 0])
    stencil = np.array([[-0.5, 0, 0.5], [1, -2, 1]][order - 1]) / 1e-4**order
    values, errors = model.derivative(X, 0, order, return_std=True)
    around = np.vstack([X - step, X, X + step])
    np.testing.assert_allclose(values, stencil @ model.predict(around).reshape(3, -1), rtol=0.01, atol=0.01)
    draws = np.einsum("k,skr->sr", stencil, model.sample(around, 2000, seed=0).reshape(2000, 3, -1))
    np.testing.assert_allclose(errors, draws.std(axis=0), rtol=0.15)


def test_the_integral_and_its_error_are_those_of_the_mean(model):
    grid = np.stack(np.meshgrid(*[0.1 + 0.8 * (np.arange(40) + 0.5) / 40] * 2), -1).reshape(-1, 2)
    value, error = model.integrate(0.1, 0.9, return_std=True)
    assert value == pytest.approx(0.64 * model.predict(grid).mean(), rel=2e-3, abs=1e-3)
    assert error == pytest.approx(0.64 * model.sample(grid, 1000, seed=0).mean(axis=1).std(), rel=0.12)


def test_sobol_indices_are_those_of_the_mean(model):
    grid = np.stack(np.meshgrid(*[(np.arange(100) + 0.5) / 100] * 2, indexing="ij"), -1)
    means = model.predict(grid.reshape(-1, 2)).reshape(100, 100)
    first = np.array([means.mean(axis=1).var(), means.mean(axis=0).var()]) / means.var()
    found = model.sobol_indices([stats.uniform()] * 2)
    np.testing.assert_allclose(found.first_order, first, atol=0.005)
    np.testing.assert_allclose(found.total, 1 - first[::-1], atol=0.005)
    assert found.pairwise[0, 1] == pytest.approx(1 - first.sum(), abs=0.005)


def test_saving_exporting_and_short_cuts_change_nothing(model, rng, tmp_path):
    X, scope = rng.uniform(-0.2, 1.2, (16_000, 2)), {}
    model.save(tmp_path / "model.json")
    loaded = bf.load(tmp_path / "model.json")
    exec(model.to_python(), scope)
    for other in (scope["predict"](X[:99]), model.predict(X)[:99], [loaded.predict(row[None])[0] for row in X[:99]]):
        np.testing.assert_allclose(other, model.predict(X[:99]), rtol=1e-8, atol=1e-9)
    np.testing.assert_array_equal(
        loaded.predict_quantiles(X[:9], [0.1, 0.9]), model.predict_quantiles(X[:9], [0.1, 0.9])
    )
    assert str(loaded.summary()) == str(model.summary())
    assert family_line(loaded) == model.family_


def family_line(model):
    line = next(line for line in str(model.summary()).splitlines() if line.startswith("  Family"))
    return line.split(maxsplit=1)[1].split(",")[0].split(";")[0].replace(" ", "_")


def test_statistics_of_more_rows_improve_it(family, model, tmp_path):
    X, y, mean, _ = drawn(family, 40_000, seed=2)
    X, y, mean = (values[(np.abs(X - 0.5) < 0.499).all(axis=1)] for values in (X, y, mean))
    bf.Statistics(model).add(X[:9000], y[:9000]).save(tmp_path / "first.json")
    refitted = (bf.load_statistics(tmp_path / "first.json") + bf.Statistics(model).add(X[9000:], y[9000:])).refit()
    (before, old), (after, new) = (one.predict(X[:500], return_std=True) for one in (model, refitted))
    assert np.mean((after - mean[:500]) ** 2) < 0.5 * np.mean((before - mean[:500]) ** 2)
    assert 0.2 < np.median(new / old) < 0.45
    assert np.median(refitted.noise_std(X[:500]) / model.noise_std(X[:500])) == pytest.approx(1, abs=0.06)


def test_files_and_dask_give_the_same_fit(family, model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y, *_ = drawn(family, ROWS)
    pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": y}).to_csv("rows.csv", index=False)
    assert run(f"fit rows.csv --y y --family {family} -o model.json".split()) == 0
    assert (
        run(
            [
                "predict",
                "model.json",
                "rows.csv",
                "--quantiles",
                "0.1,0.9",
                "--cdf",
                "y",
                "--sample",
                "2",
                "--seed",
                "1",
                "-o",
                "out.csv",
            ]
        )
        == 0
    )
    written, spread = pd.read_csv("out.csv"), model.predict(X).std()
    np.testing.assert_allclose(written.prediction, model.predict(X), atol=1e-5 * spread)
    np.testing.assert_allclose(written.cdf, model.cdf(X, y), atol=1e-4)
    np.testing.assert_allclose(written["quantile_0.9"], model.predict_quantiles(X, 0.9)[:, 0], rtol=1e-4, atol=1e-4)
    np.testing.assert_allclose(
        written[["sample_1", "sample_2"]].T, bf.load("model.json").sample(X, 2, seed=1), atol=1e-9 * spread
    )
    lazy = bf.BasisRegressor(family=family).fit(da.from_array(X, (1000, 2)), da.from_array(y, 1000))
    np.testing.assert_allclose(
        lazy.predict(da.from_array(X, (1000, 2))).compute(), model.predict(X), atol=1e-5 * spread
    )


def test_many_rows_take_passes_and_come_closer(family):
    X, y, mean, _ = drawn(family, 60_000)
    found = bf.BasisRegressor(family=family).fit(X, y).predict(X[:2000])
    assert np.mean((found - mean[:2000]) ** 2) < 0.002 * mean.var()


@pytest.mark.parametrize(
    ("family", "value"),
    [("binomial", 2), ("poisson", -1), ("poisson", 0.5), ("negative_binomial", -1), ("gamma", 0), ("tweedie", -2)],
)
def test_a_value_that_it_cannot_take_is_refused_with_its_row(family, model, value):
    X, y, *_ = drawn(family, 100)
    y = np.where(np.arange(100) == 17, value, y)
    for call in (bf.BasisRegressor(family=family).fit, bf.Statistics(model).add):
        with pytest.raises(bf.BasisfitError, match=f"row 17: the {family} family takes .* not {value}"):
            call(X, y)


@pytest.mark.parametrize("rows", [1, 2, 5, 25])
def test_few_rows_give_finite_answers(family, rows):
    X, y, *_ = drawn(family, rows)
    model = bf.BasisRegressor(family=family).fit(X, y)
    assert np.isfinite([*model.predict_interval(X), *model.predict_quantiles(X, [0.1, 0.9]).T]).all()
    assert "Family" in str(model.summary())
