"""Shapes hold exactly, everywhere, and lower the error where they are true."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.isotonic import IsotonicRegression

import basisfit as bf
from basisfit.terms.constraints import SHAPES


def worst_violation(function, inputs, shape, rng):
    """By finite differences at random points within the unit box, around it and far from it."""
    worst = 0.0
    for scale in (1, 3, 1000):
        X = 0.5 + scale * rng.uniform(-0.6, 0.6, (200, inputs))
        for column, (order, sign) in ((c, SHAPES[word]) for c, words in shape.items() for word in words.split()):
            step = np.outer(scale * 10 ** rng.uniform(-3, 0, 200), np.eye(inputs)[column])
            before, here, after = function(X - step), function(X), function(X + step)
            change = after - here if order == 1 else after + before - 2 * here
            worst = max(worst, np.max(-sign * change / (1 + np.abs(here))))
    return worst


@pytest.mark.parametrize("seed", range(8))
def test_no_fit_or_draw_breaks_its_shape_whatever_the_data(seed):
    rng, inputs = np.random.default_rng(seed), 1 + seed % 3
    X = rng.beta(*rng.uniform(0.5, 3, 2), (200, inputs))
    y = np.sin(X @ rng.normal(0, 3, inputs)) + 2 * X[:, 0] * X[:, -1] + rng.normal(0, 0.1, 200)
    words = ["increasing", "decreasing", "convex", "concave", "increasing concave", "decreasing convex"]
    shape = {0: words[seed % 6]} | ({1: "increasing"} if seed == 7 else {})
    model = bf.BasisRegressor(shape=shape).fit(X, y)
    assert worst_violation(model.predict, inputs, shape, rng) < 1e-9
    assert worst_violation(lambda X: model.sample(X, 3, seed=0), inputs, shape, rng) < 1e-9


@pytest.mark.parametrize("family", ["poisson", "binomial", "gamma", "student"])
def test_a_false_shape_under_a_link_holds_and_keeps_the_mean(rng, family):
    X = rng.random((600, 1))
    mean = np.exp(np.sin(7 * X[:, 0])) / 3
    y = {"poisson": rng.poisson(mean), "binomial": rng.random(600) < mean}.get(family, mean * rng.gamma(20, 0.05, 600))
    model = bf.BasisRegressor(family=family, shape="decreasing").fit(X, y)
    assert worst_violation(model.predict, 1, {0: "decreasing"}, rng) < 1e-9
    assert model.predict(X).mean() == pytest.approx(y.mean(), rel=0.1)


def test_a_shape_holds_for_every_label_and_after_saving_and_updating(rng, tmp_path):
    X = {"x": rng.random(500), "g": rng.choice(["p", "q", "r"], 500)}
    y = np.where(X["g"] == "p", -0.3, 1) * np.sin(2.5 * X["x"]) + rng.normal(0, 0.1, 500)
    model = bf.BasisRegressor(shape={"x": ["increasing", "concave"]}).fit(X, y)
    model.save(tmp_path / "m.json")
    exported = {}
    exec(model.to_python(), exported)
    updated = bf.Statistics(model).add(X, y).refit()
    for label in ("p", "q", "new"):
        grid = {"x": np.linspace(-3, 4, 500), "g": [label] * 500}
        assert_allclose(bf.load(tmp_path / "m.json").predict(grid), model.predict(grid))
        assert_allclose(exported["predict"](grid), model.predict(grid), atol=1e-9)
        for values in (model.predict(grid), updated.predict(grid)):
            assert np.diff(values).min() > -1e-10
            assert np.diff(values, 2).max() < 1e-10
    assert "increasing and concave in x" in str(model.summary())


def test_a_true_shape_lowers_the_error():
    errors, grid = [], np.linspace(0.01, 0.99, 200)[:, None]
    for seed in range(8):
        rng = np.random.default_rng(seed)
        X = rng.random((200, 1))
        y = 3 * np.maximum(X[:, 0] - 0.5, 0) + rng.normal(0, 0.3, 200)
        models = bf.BasisRegressor(shape="increasing"), bf.BasisRegressor(), IsotonicRegression(out_of_bounds="clip")
        errors.append([np.mean((m.fit(X, y).predict(grid) - 3 * np.maximum(grid[:, 0] - 0.5, 0)) ** 2) for m in models])
    shaped, *others = np.mean(errors, axis=0)
    assert shaped < 0.95 * min(others)


def test_intervals_respect_a_shape(rng):
    X = rng.random((200, 2))
    model = bf.BasisRegressor(shape={0: "increasing"}).fit(X, (X[:, 0] > 0.5) + X[:, 1] + rng.normal(0, 0.3, 200))
    grid = np.column_stack([np.linspace(-5, 6, 400), np.full(400, 0.4)])
    lower, upper = model.predict_interval(grid)
    assert np.diff([lower, upper]).min() > -1e-10
    assert ((lower <= model.predict(grid)) & (model.predict(grid) <= upper)).all()
    assert model.derivative_interval(grid)[0].min() == 0
    assert model.contrast(grid[1:], grid[:-1]).lower.min() >= -1e-12
    assert np.diff([record["lower"] for record in model.effect(0)]).min() >= 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shape": {"x": "rising"}}, "one or two of increasing"),
        ({"shape": {"x": "convex, concave"}}, "contradict"),
        ({"shape": {"g": "increasing"}}, "holds labels"),
        ({"shape": "increasing"}, "which input"),
        ({"shape": {"x": "increasing"}, "period": {"x": 1}}, "has a shape"),
        ({"shape": {"x": "increasing"}, "formula": "x*z"}, "x:z cannot keep a shape"),
    ],
)
def test_a_shape_that_cannot_hold_is_refused(rng, options, message):
    X = {"x": rng.random(30), "z": rng.random(30), "g": rng.choice(["p", "q"], 30)}
    with pytest.raises(bf.BasisfitError, match=message):
        bf.BasisRegressor(**options).fit(X, rng.random(30))


def test_only_two_classes_take_a_shape(rng):
    X = rng.random((300, 1))
    model = bf.BasisClassifier(shape="increasing").fit(X, rng.random(300) < np.abs(2 * X[:, 0] - 0.7))
    assert worst_violation(lambda X: model.predict_proba(X)[:, 1], 1, {0: "increasing"}, rng) < 1e-9
    with pytest.raises(bf.BasisfitError, match="two classes"):
        bf.BasisClassifier(shape="increasing").fit(X, rng.integers(3, size=300))
