"""What a fit leaves out, weights that are not precisions, the score, and the checks of the residuals."""

import numpy as np
import pytest

import basisfit as bf


def facts(model):
    return model.summary().to_dict()["outputs"][0]


def coverage(model, X, truth):
    lower, upper = model.predict_interval(X)
    return np.mean((lower <= truth) & (truth <= upper))


def test_a_weak_input_keeps_its_doubt(rng):
    found = []
    for _ in range(25):
        X = np.column_stack([rng.uniform(size=400), rng.normal(size=400)])
        model = bf.BasisRegressor().fit(X, np.sin(6 * X[:, 0]) + 0.07 * X[:, 1] + rng.normal(size=400))
        found.append(np.ravel(model.derivative_interval([[0.5, 0.0]], 1)))
    lower, upper = np.transpose(found)
    assert np.mean((lower < 0.07) & (upper > 0.07)) >= 0.88
    assert 0.1 < (upper - lower).min() < np.median(upper - lower) < 0.45  # least squares has 0.2


def test_a_dropped_input_keeps_its_doubt_through_a_file_and_a_refit(rng, tmp_path):
    X = rng.uniform(size=(500, 2))
    y = np.sin(6 * X[:, 0]) + 0.3 * rng.normal(size=500)
    bf.BasisRegressor().fit(X, y).save(tmp_path / "model.json")
    model = bf.load(tmp_path / "model.json")
    for one in (model, bf.Statistics(model).add(X, y).refit()):
        assert 0.03 < one.derivative([[0.5, 0.5]], 1, return_std=True)[1][0] < 0.2


def test_a_new_label_adds_as_much_doubt_as_the_old_ones_differ(rng):
    X = {"x": rng.uniform(size=600), "idle": rng.choice(list("abc"), 600), "strong": rng.choice(list("abcd"), 600)}
    y = np.sin(6 * X["x"]) + (X["strong"] > "b") + 0.1 * rng.normal(size=600)
    queries = {"x": 0.5, "idle": ["a", "new", "a"], "strong": ["a", "a", "new"]}
    known, idle, strong = bf.BasisRegressor().fit(X, y).predict(queries, return_std=True)[1]
    assert idle < 1.5 * known
    assert 0.5 < strong < 1


def test_what_the_terms_cannot_express_is_in_the_interval(rng):
    X = rng.uniform(size=(150_000, 2))
    truth = 1.0 * (X.sum(axis=1) > 0.9)
    model = bf.BasisRegressor(family="gaussian").fit(X, truth + 0.2 * rng.normal(size=len(X)))
    assert coverage(model, X[:3000], truth[:3000]) > 0.92


def test_an_established_slope_carries_on(rng):
    x, beyond = rng.uniform(-2, 2, (500, 1)), np.array([[-2.6], [2.6]])
    model = bf.BasisRegressor().fit(x, np.abs(x[:, 0]) - 1 + 0.2 * rng.normal(size=500))
    np.testing.assert_allclose(model.predict(beyond), 1.6, atol=0.15)


@pytest.mark.parametrize("precisions", [True, False])
def test_weights_give_right_intervals_whatever_they_mean(regressor, rng, precisions):
    found = []
    for _ in range(12):
        x, weights = rng.uniform(size=(400, 1)), 10 ** rng.uniform(0, 3, 400)
        noise = 0.1 * rng.normal(size=400) * (weights.mean() / weights) ** (precisions / 2)
        model = regressor().fit(x, np.sin(6 * x[:, 0]) + noise, weights)
        lower, upper = model.predict_interval([[0.5]], kind="prediction")
        found.append([coverage(model, x, np.sin(6 * x[:, 0])), upper[0] - lower[0], bool(facts(model)["notes"])])
    covered, width, noted = np.mean(found, axis=0)
    assert covered > 0.9
    assert width == pytest.approx(0.4, rel=0.2)
    assert noted == (not precisions)


def test_the_score_of_a_series_with_kinks_is_that_of_real_refits():
    noise, t = np.random.default_rng(118).normal(size=141), np.arange(140.0)[:, None]
    y = np.interp(t[:, 0], [0, 30, 62, 95, 139], [-0.2, -0.4, 0.1, 0, 1]) + 0.15 * (noise[1:] + 0.3 * noise[:-1])
    folds = np.arange(140) // 14
    held = [bf.BasisRegressor().fit(t[folds != k], y[folds != k]).predict(t[folds == k]) for k in range(10)]
    real = np.sqrt(np.mean((np.concatenate(held) - y) ** 2))
    assert facts(bf.BasisRegressor().fit(t, y))["rmse"] == pytest.approx(real, rel=0.2)


def test_the_score_on_many_rows_is_that_of_new_groups(rng):
    x, group = rng.uniform(size=(21_000, 1)), np.arange(21_000) // 3
    y = np.sin(5 * x[:, 0]) + 0.5 * rng.normal(size=7000)[group] + 0.2 * rng.normal(size=21_000)
    assert facts(bf.BasisRegressor().fit(x, y, groups=group))["rmse"] == pytest.approx(np.hypot(0.5, 0.2), rel=0.04)


def test_a_greedy_search_finds_a_pure_product(rng):
    X, new = rng.uniform(-1, 1, (2, 2000, 10))
    model = bf.ProjectionRegressor().fit(X, X[:, 6:].prod(axis=1))
    assert facts(model)["r_squared"] == pytest.approx(model.score(new, new[:, 6:].prod(axis=1)), abs=0.05)


def test_the_checks_are_silent_where_the_model_is_right(rng):
    failed = 0
    for _ in range(30):
        X = rng.uniform(size=(1000, 3))
        y = np.sin(5 * X[:, 0]) + X[:, 1] * X[:, 2] + (0.1 + 0.3 * X[:, 1]) * rng.standard_t(8, 1000)
        failed += bool(facts(bf.BasisRegressor().fit(X, y))["checks"])
    assert failed <= 2


def test_a_check_finds_a_biased_region(rng):
    x = rng.uniform(size=1000)
    model = bf.ProjectionRegressor(bf.Legendre(), dimensions=2).fit({"x": x}, (x > 0.87) + 0.3 * rng.normal(size=1000))
    assert "Check          the fit is too low where x is from 0.8" in str(model.summary())


def test_a_check_finds_a_level_that_escapes_its_band(rng):
    X = {"x": rng.uniform(size=3000), "site": np.char.add("s", rng.integers(60, size=3000).astype(str))}
    y = np.sin(5 * X["x"]) + np.where(X["site"] == "s7", 1.0, 0.2) * rng.normal(size=3000)
    assert any(
        line.endswith("band for a new row where site is s7") for line in facts(bf.BasisRegressor().fit(X, y))["checks"]
    )


def test_a_check_finds_a_missed_interaction(rng):
    X = {name: rng.uniform(-1, 1, 1000) for name in "abc"}
    model = bf.BasisRegressor(max_interaction=1).fit(X, X["a"] + X["b"] * X["c"] + 0.5 * rng.normal(size=1000))
    assert any("pattern along b and c" in line or "c and b" in line for line in facts(model)["checks"])


def test_stretches_without_a_rare_event_fail_no_check(rng):
    y = np.isin(np.arange(3000), rng.choice(3000, 5))
    assert "Check" not in str(bf.BasisRegressor().fit(rng.uniform(size=(3000, 2)), y).summary())
