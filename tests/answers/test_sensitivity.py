"""Sobol indices against closed forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import basisfit as bf

ESTIMATORS = pytest.mark.parametrize("estimator", [bf.BasisRegressor, bf.ProjectionRegressor])
UNIT = stats.uniform(-1, 2)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@ESTIMATORS
def test_ishigami(estimator, rng):
    X = rng.uniform(-np.pi, np.pi, (500, 3))
    y = np.sin(X[:, 0]) * (1 + 0.1 * X[:, 2] ** 4) + 7 * np.sin(X[:, 1]) ** 2
    parts = np.array([(1 + 0.1 * np.pi**4 / 5) ** 2 / 2, 49 / 8, 0.08 * np.pi**8 / 225])
    first, second, joint = parts / parts.sum()
    found = estimator().fit(X, y).sobol_indices([stats.uniform(-np.pi, 2 * np.pi)] * 3)
    assert_allclose(found.first_order, [first, second, 0], atol=0.01)
    assert_allclose(found.total, [first + joint, second, joint], atol=0.01)
    assert_allclose(found.pairwise, [[0, 0, joint], [0, 0, 0], [joint, 0, 0]], atol=0.01)


def test_a_triple_interaction_is_no_part_of_a_pair(rng):
    a, b, c = X = rng.uniform(-1, 1, (3, 200))
    model = bf.ProjectionRegressor(bf.Legendre(), dimensions=(2, 2, 2)).fit(X.T, a + 3**0.5 * a * b + 3 * a * b * c)
    found = model.sobol_indices([UNIT] * 3)
    assert_allclose(found.first_order, [1 / 3, 0, 0], atol=0.005)
    assert_allclose(found.total, [1, 2 / 3, 1 / 3], atol=0.005)
    assert_allclose(found.pairwise[[0, 0, 1], [1, 2, 2]], [1 / 3, 0, 0], atol=0.005)


def test_a_ridge_across_the_axes(rng):
    X = rng.uniform(-1, 1, (400, 2))
    found = bf.BasisRegressor().fit(X, np.sin(np.pi * X.sum(axis=1))).sobol_indices([UNIT] * 2)
    assert_allclose([*found.first_order, *found.total, found.pairwise[0, 1]], [0, 0, 1, 1, 1], atol=0.01)


def test_the_data_set_the_marginals_unless_one_is_given(rng):
    X = {"a": rng.exponential(size=4000), "b": rng.normal(size=4000)}
    model = bf.ProjectionRegressor().fit(X, X["a"] + X["b"])
    variances = np.var([X["a"], X["b"]], axis=1)
    assert_allclose(model.sobol_indices().total, variances / variances.sum(), atol=0.015)
    narrow = model.sobol_indices({"b": stats.norm(0, 0.5)})
    assert narrow.first_order[1] == pytest.approx(0.25 / (0.25 + variances[0]), abs=0.015)


@ESTIMATORS
def test_dependent_inputs_form_a_group(estimator, rng):
    a, other, c = rng.normal(size=(3, 2000))
    b = 0.8 * a + 0.6 * other
    found = estimator().fit({"a": a, "b": b, "c": c}, a + b + c + 0.1 * rng.normal(size=2000)).sobol_indices()
    assert found.groups == (("a", "b"),)
    assert_allclose(found.first_order, np.array([3.6, 3.6, 1]) / 4.6, atol=0.025)
    assert np.isnan(found.pairwise[0, 1])


def test_an_arch_and_a_category_count_as_dependence(rng):
    a, c, free = rng.uniform(-1, 1, (3, 1000))
    X = {
        "a": a,
        "b": a**2 + 0.02 * rng.normal(size=1000),
        "c": c,
        "side": np.where(c > 0, "right", "left"),
        "free": free,
    }
    y = a + X["b"] + c + (c > 0) + free + 0.1 * rng.normal(size=1000)
    found = bf.ProjectionRegressor().fit(X, y).sobol_indices()
    assert found.groups == (("a", "b"), ("c", "side"))


@ESTIMATORS
def test_gaps_and_labels_count_toward_their_input(estimator, rng):
    a, code = rng.uniform(-1, 1, 2000), rng.integers(0, 3, 2000)
    gap = rng.random(2000) < 0.3
    parts = np.array([np.where(gap, 1, 2 * a), np.array([0, 2, 1])[code]])
    X = {"a": np.where(gap, np.nan, a), "kind": np.array(list("xyz"))[code]}
    found = estimator().fit(X, parts.sum(axis=0) + 0.1 * rng.normal(size=2000)).sobol_indices()
    assert found.groups == ()
    assert_allclose(found.total, parts.var(axis=1) / parts.var(axis=1).sum(), atol=0.015)


def test_intervals_have_the_width_that_the_delta_method_gives(rng):
    X = rng.uniform(-1, 1, (600, 2))
    model = bf.ProjectionRegressor(dimensions=(1, 1), basis=bf.Legendre()).fit(X, X.sum(axis=1) + rng.normal(size=600))
    found = model.sobol_indices([UNIT] * 2, level=0.9)
    lower, upper = found.first_order_interval
    assert_allclose((upper - lower) / 2, 1.645 * (3 / 600 / 2) ** 0.5, rtol=0.25)
    assert (lower < found.first_order).all()


def test_many_inputs(rng):
    X, slopes = rng.uniform(-1, 1, (1500, 50)), np.linspace(0, 1, 50) ** 3
    model = bf.ProjectionRegressor(bf.Legendre(), dimensions=(1,) * 50).fit(X, X @ slopes)
    assert_allclose(model.sobol_indices([UNIT] * 50).total, slopes**2 / (slopes @ slopes), atol=0.005)


@ESTIMATORS
def test_each_output_has_its_own_indices_and_a_constant_has_none(estimator, rng, tmp_path):
    X = rng.uniform(-1, 1, (100, 2))
    estimator().fit(X, np.column_stack([X[:, 1], np.full(100, 0.1)])).save(tmp_path / "model.json")
    found = bf.load(tmp_path / "model.json").sobol_indices()
    assert_allclose(found.total, [[0, np.nan], [1, np.nan]], atol=0.005)
    assert found.pairwise_interval[0].shape == (2, 2, 2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([UNIT],), "each of the 2 inputs"),
        (({"z": UNIT},), "no input 'z'"),
        (([1, 2],), "needs a distribution"),
        ((None, 95), "level"),
    ],
)
def test_bad_arguments(arguments, message, rng):
    X = rng.uniform(size=(30, 2))
    with pytest.raises(bf.BasisfitError, match=message):
        bf.ProjectionRegressor().fit(X, X[:, 0]).sobol_indices(*arguments)


@ESTIMATORS
@pytest.mark.parametrize(("used", "groups"), [([0], ()), ([0, 2], ()), ([0, 1], (("x0", "x1"),))])
def test_unused_inputs_neither_join_nor_bridge_groups(estimator, used, groups, rng):
    X = rng.multivariate_normal(np.zeros(8), 0.6 ** np.abs(np.subtract.outer(range(8), range(8))), 1000)
    found = estimator().fit(X, X[:, used].sum(axis=1) + 0.2 * rng.normal(size=1000)).sobol_indices()
    assert found.groups == groups
    assert_allclose(found.total, np.isin(range(8), used) / (1 if groups else len(used)), atol=0.04)


def test_a_near_copy_shares_the_index_of_its_twin(rng):
    a, other, c = rng.normal(size=(3, 500))
    found = bf.ProjectionRegressor().fit({"a": a, "twin": a + 0.1 * other, "c": c}, a + c).sobol_indices()
    assert found.groups == (("a", "twin"),)
    assert_allclose(found.total, 0.5, atol=0.06)
