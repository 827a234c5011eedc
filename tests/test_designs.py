"""Optimal designs against their theory, and suggested rows against plain ones."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.spatial.distance import pdist
from scipy.stats import qmc

import basisfit as bf
from basisfit import theory
from basisfit.cli import run
from basisfit.spaces.optimal import ChristoffelDensity, multi_indices

BASES = [bf.Hermite(1, 2), bf.Laguerre(0, 3), bf.Legendre(-1, 4), bf.Cosine(0, 1), bf.Trigonometric(0, 7)]


def weighted_gram(basis, indices, X, weights):
    design = np.prod([basis.values(x, own.max() + 1)[:, own] for x, own in zip(X.T, indices.T, strict=True)], axis=0)
    return design.T * weights @ design / len(X)


@pytest.mark.parametrize("basis", BASES, ids=lambda basis: basis.name)
@pytest.mark.parametrize(("inputs", "size", "index_set"), [(1, 15, "box"), (2, 4, "box"), (5, 3, "total degree")])
def test_the_guaranteed_rows_are_stable(basis, inputs, size, index_set):
    indices = multi_indices([basis] * inputs, size, index_set)
    rows = theory.optimal_rows_needed(len(indices), 0.5)
    X, weights = bf.optimal_design([basis] * inputs, size, rows, seed=0, index_set=index_set)
    assert np.linalg.norm(weighted_gram(basis, indices, X, weights) - np.eye(len(indices)), 2) < 0.25


def test_the_points_follow_the_christoffel_density(rng):
    t = ChristoffelDensity(bf.Hermite(0, 1), np.array([[0, 1]])).drawn(rng.random((2, 5000)))
    assert stats.kstest(t[0], stats.norm(0, 0.5**0.5).cdf).pvalue > 0.01
    assert stats.kstest(2 * t[1] ** 2, stats.chi2(3).cdf).pvalue > 0.01


def test_sparse_sets_and_the_bound():
    assert len(multi_indices(bf.Legendre(), [5, 5, 5], "total degree")) == 35
    assert len(multi_indices(bf.Legendre(), [6, 6], "hyperbolic cross")) == 14
    rows = theory.optimal_rows_needed(70)
    assert theory.optimal_bound(70, rows) <= 0.05 < theory.optimal_bound(70, rows - 1)
    assert rows == pytest.approx(70 * np.log(70 / 0.05) / (1.5 * np.log(1.5) - 0.5), rel=0.02)


@pytest.mark.parametrize("stability", ["christoffel", "gram", "gram_squared"])
@pytest.mark.parametrize("basis", [bf.Hermite(0, 1), bf.Legendre(-3, 3)], ids=lambda basis: basis.name)
def test_the_stability_tests_admit_a_weighted_design(basis, stability):
    def simulator(X):
        return np.exp(-(X[:, 0] ** 2) / 3) * np.cos(2 * X[:, 0])

    X, weights = bf.optimal_design(basis, 70, 500, seed=0)
    model = bf.ProjectionRegressor(basis, None, stability, max_dimensions=70).fit(X, simulator(X), weights)
    grid = np.linspace(-3, 3, 200)[:, None]
    assert all(entry.admitted for entry in model.path_)
    assert model.path_[-1].sup_norm * model.path_[-1].inverse_gram_norm == pytest.approx(70, rel=0.6)
    assert_allclose(model.predict(grid), simulator(grid), atol=1e-10)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((bf.BSpline(0, 1), 5, 50), "orthonormal"),
        ((bf.Hermite(), 5, 50), "no position"),
        ((bf.Hermite(0, 1), 50, 5), "50 functions"),
        ((bf.Hermite(0, 1), [50] * 9, 500), "over 5,000 functions"),
        (([bf.Hermite(0, 1)] * 2, [3] * 3, 500), "2 bases for 3"),
    ],
)
def test_an_impossible_design_is_refused(arguments, message):
    with pytest.raises(bf.BasisfitError, match=message):
        bf.optimal_design(*arguments)


def rosenbrock(U):
    a, b = 4 * U.T - 2
    return 100 * (b - a**2) ** 2 + (1 - a) ** 2


def test_a_few_exact_rows_are_passed_through_and_scored_honestly(rng):
    X, queries = qmc.LatinHypercube(2, rng=0).random(20), rng.random((500, 2))
    model, truth = bf.BasisRegressor().fit(X, rosenbrock(X)), rosenbrock(queries)
    errors = [np.std(m.predict(queries) - truth) for m in (model, bf.ProjectionRegressor().fit(X, rosenbrock(X)))]
    assert errors[0] < min(errors[1], 0.01 * truth.std())
    assert 0.1 < model.summary().to_dict()["outputs"][0]["rmse"] / errors[0] < 10
    lower, upper = model.predict_interval(queries)
    assert np.mean((lower <= truth) & (truth <= upper)) > 0.8
    assert np.std(bf.Statistics(model).add(X, rosenbrock(X)).refit().predict(queries) - truth) < 0.05 * truth.std()
    noisy = rosenbrock(X) + 0.5 * truth.std() * rng.normal(size=20)
    assert bf.BasisRegressor().fit(X, noisy).limited_by_ != "rows"


def test_suggestions_home_in_on_a_local_feature(rng):
    def simulator(U):
        return (8 * U[:, 0] - 2) * np.exp(-np.sum((8 * U - 2) ** 2, axis=1))

    even, queries = qmc.Sobol(2, rng=1).random(64), rng.random((2000, 2))
    X = even[:32]
    for seed in range(4):
        batch = bf.BasisRegressor().fit(X, simulator(X)).suggest(8, bounds=(0, 1), seed=seed)
        assert pdist(batch).min() > 0.08
        X = np.vstack([X, batch])
    suggested, plain = (bf.BasisRegressor().fit(own, simulator(own)).predict(queries) for own in (X, even))
    assert np.mean((suggested - simulator(queries)) ** 2) < 0.5 * np.mean((plain - simulator(queries)) ** 2)


def test_suggestions_go_where_rows_are_lacking(rng):
    X = pd.DataFrame({"x": rng.random(300), "kind": rng.choice(["common", "rare"], 300, p=[0.95, 0.05])})
    Y = pd.DataFrame({"u": np.sin(5 * X.x) * np.where(X.kind == "rare", -1, 1), "v": X.x}) + rng.normal(
        0, 0.1, (300, 2)
    )
    model = bf.BasisRegressor().fit(X, Y)
    rows = model.suggest(10, seed=0)
    assert (rows.kind == "rare").mean() > 0.7
    assert rows.x.between(X.x.min(), X.x.max()).all()
    wider = model.suggest(10, {"x": (0, 3), "kind": "common"}, seed=0)
    assert (wider.kind == "common").all()
    assert (wider.x > 1).mean() > 0.7
    pd.testing.assert_frame_equal(rows, model.suggest(10, seed=0))
    with pytest.raises(bf.BasisfitError, match="must be"):
        model.suggest(3, {"x": (2, 1)})


def test_suggestions_have_the_form_of_x(rng):
    columns = {"day": np.datetime64("2020-01-01") + rng.integers(900, size=80), "x": rng.random(80)}
    labels = rng.random(80) < columns["x"]
    for X in (columns, pl.DataFrame(columns), columns["x"][:, None]):
        model = bf.BasisClassifier().fit(X, labels)
        assert type(model.suggest(4)) is type(X)
        assert len(model.predict(model.suggest(4))) == 4


def test_the_commands_write_tables_to_fill_in(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    design = "design --basis a=legendre:0,1 --basis b=legendre:0,1 --dimensions 5,3 -n 40 --y cost -o runs.csv"
    assert run(design.split()) == 0
    runs = pd.read_csv("runs.csv")
    assert list(runs) == ["a", "b", "weight", "cost"]
    runs.assign(cost=rosenbrock(runs[["a", "b"]].to_numpy())).to_csv("runs.csv", index=False)
    assert run(design.split()) == 1  # it would overwrite the measurements
    fit = "fit runs.csv --y cost --weight weight --method projection --basis legendre:0,1 --dimensions 5,3 -o m.json"
    assert run(fit.split()) == 0
    assert bf.load("m.json").predict({"a": [0.75], "b": [0.75]}) == pytest.approx(0, abs=1e-8)
    assert run(["suggest", "m.json", "-n", "5", "--bounds", "A=0.2,0.4", "-o", "next.xlsx"]) == 0
    further = pd.read_excel("next.xlsx", engine="openpyxl")
    assert further.a.between(0.2, 0.4).all()
    assert further.cost.isna().all()
