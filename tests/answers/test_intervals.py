import numpy as np
import pytest
import statsmodels.api as sm

import basisfit as bf


def test_a_fixed_projection_has_the_intervals_of_least_squares(rng):
    x, weights, grid = rng.uniform(-1, 1, 25), rng.uniform(0.5, 1.5, 25), np.linspace(-0.7, 0.7, 9)
    y = x**2 + rng.normal(size=25) / np.sqrt(weights)
    model = bf.ProjectionRegressor(bf.Legendre(), dimensions=3).fit(x[:, None], y, weights)
    reference = sm.WLS(y, np.vander(x, 3), weights / weights.mean()).fit()
    expected = reference.get_prediction(np.vander(grid, 3), weights=np.ones(9))
    for kind in ("confidence", "prediction"):
        ends = expected.conf_int(obs=kind == "prediction", alpha=0.1).T
        np.testing.assert_allclose(model.predict_interval(grid, 0.9, kind), ends, rtol=1e-5)
    slopes = reference.t_test(np.column_stack([2 * grid, grid**0, 0 * grid])).conf_int().T
    np.testing.assert_allclose(model.derivative_interval(grid), slopes, rtol=1e-5)
    press = reference.resid / (1 - np.diag(reference.model.wexog @ reference.model.pinv_wexog))
    assert model._fit.models[0].quality.rmse == pytest.approx(np.sqrt(np.average(press**2, weights=weights)), rel=1e-5)


def test_coverage_with_uneven_skewed_noise(regressor, rng):
    grid, results = np.linspace(0.02, 0.98, 60), []

    def draw(n):
        x = rng.uniform(size=n)
        return x, np.sin(6 * x) + (0.1 + 0.5 * x) * (rng.gamma(2, size=n) - 2) / 2**0.5

    for _ in range(40):
        (x, y), (new_x, new_y) = draw(800), draw(1000)
        model, row = regressor().fit(x[:, None], y), []
        lower, upper = model.predict_interval(new_x, kind="prediction")
        row += [np.mean(miss[half]) for miss in (new_y < lower, new_y > upper) for half in (new_x < 0.5, new_x > 0.5)]
        for truth, (lower, upper), summarise in (
            (np.sin(6 * grid), model.predict_interval(grid), np.mean),
            (6 * np.cos(6 * grid), model.derivative_interval(grid), np.mean),
            (np.sin(6 * grid), model.predict_interval(grid, kind="simultaneous"), np.all),
        ):
            row.append(summarise((lower < truth) & (truth < upper)))
        results.append(row)
    *misses, pointwise, slopes, band = np.mean(results, axis=0)
    np.testing.assert_allclose(misses, 0.025, atol=0.017)
    assert 0.91 < pointwise < 0.99
    assert slopes > 0.85
    assert band >= 0.85


def test_support_marks_the_outside_and_empty_corners(regressor, rng):
    X = rng.normal(size=(2000, 2)) @ [[1, 0.9], [0, 0.4]]
    model = regressor().fit(X[:1000], X[:1000].sum(axis=1) + rng.normal(size=1000))
    queries = np.array([[0, 0], [1.5, 1.5], [1.5, -1.5], [9, 9]])
    assert model.is_supported(queries).tolist() == [True, True, False, False]
    assert model.is_supported(X[:1000]).all()
    assert model.is_supported(X[1000:]).mean() > 0.98
    errors = model.predict(queries, return_std=True)[1]
    assert errors[2:].min() > 3 * errors[:2].max()


def test_intervals_widen_where_hermite_functions_vanish(rng):
    X = rng.normal(size=(300, 1))
    model = bf.ProjectionRegressor(bf.Hermite(0, 1), trend=None).fit(X, np.cos(X[:, 0]) + 0.1 * rng.normal(size=300))
    near, far = model.predict([[0], [30]], return_std=True)[1]
    assert far > 100 * near


@pytest.mark.parametrize(("options", "words"), [({"level": 95}, "between 0 and 1"), ({"kind": "band"}, "kind must be")])
def test_bad_requests(rng, options, words):
    with pytest.raises(ValueError, match=words):
        bf.BasisRegressor().fit(rng.normal(size=(9, 1)), rng.normal(size=9)).predict_interval([[0]], **options)


def test_a_splines_banded_variance_equals_the_dense_one(rng):
    from basisfit.bases import Spline
    from basisfit.spaces.axis import Axis
    from basisfit.spaces.block import Block
    from basisfit.spaces.coordinate import Coordinate
    from basisfit.spaces.tensor import TensorSpace

    space = TensorSpace.of(Axis(Coordinate((0,)), Spline(np.sort(rng.normal(size=12))), 14))
    root, x = rng.normal(size=(14, 5)), rng.normal(size=(1, 200))
    dense = np.sum((root.T @ space.design(x)) ** 2, axis=0)
    np.testing.assert_allclose(Block(space, np.zeros(14), root).variance(x), dense, rtol=1e-9)
