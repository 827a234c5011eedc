"""Contrasts, inversions, effects and importances."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy.special import expit

import basisfit as bf


def trial(rng, count=800):
    X = pd.DataFrame({"dose": rng.uniform(0, 2, count), "arm": rng.choice(["a", "b"], count)})
    return X, X.dose + 0.5 * (X.arm == "b")


@pytest.fixture
def parabola(rng):
    x = rng.uniform(size=60)
    y = (1 + x) ** 2 + 0.1 * rng.normal(size=60)
    model = bf.ProjectionRegressor(bf.Legendre(0, 1), trend=None, dimensions=3).fit(x[:, None], y)
    return model, sm.OLS(y, np.vander(x, 3)).fit()


def test_a_contrast_is_that_of_least_squares(parabola):
    model, classical = parabola
    first, second = np.array([0.2, 0.5, 0.9]), np.array([0.4])
    exact = classical.t_test(np.vander(first, 3) - np.vander(second, 3))
    found = model.contrast(first[:, None], second[:, None], level=0.9)
    assert_allclose([found.estimate, found.std_error], [exact.effect, exact.sd], rtol=1e-4)
    assert_allclose([found.lower, found.upper], exact.conf_int(0.1).T, atol=1e-5)


def test_an_inversion_ends_where_the_classical_band_meets_the_value(parabola):
    model, classical = parabola
    values = np.array([1.5, 2.0, 3.2])
    found = model.invert(values)
    assert_allclose(classical.predict(np.vander(found.estimate, 3)), values, atol=1e-7)
    for side, ends in enumerate([found.upper, found.lower]):
        assert_allclose(classical.get_prediction(np.vander(ends, 3)).conf_int()[:, side], values, atol=1e-5)
    assert_allclose(found.std_error, (found.upper - found.lower) / 4, rtol=0.05)


@pytest.mark.parametrize("ratio", [False, True])
@pytest.mark.parametrize("family", ["gaussian", "poisson", "binomial"])
def test_the_error_of_a_contrast_is_the_spread_of_joint_draws(rng, family, ratio, tmp_path):
    X, predictor = trial(rng, 3000)
    y = rng.random(3000) < expit(predictor - 1) if family == "binomial" else rng.poisson(np.exp(predictor))
    bf.BasisRegressor(family=family).fit(X, y).save(tmp_path / "model.json")
    model, rows = bf.load(tmp_path / "model.json"), pd.DataFrame({"dose": [1.0, 0.8], "arm": ["b", "a"]})
    first, second = model.sample(rows, 8000, seed=0).T
    draws, found = first / second if ratio else first - second, model.contrast(rows[:1], rows[1:], ratio=ratio)
    assert found.std_error[0] == pytest.approx(draws.std(), rel=0.06)
    assert_allclose([found.lower[0], found.upper[0]], np.quantile(draws, [0.025, 0.975]), atol=0.3 * draws.std())


def test_levels_of_a_large_category_have_their_own_errors(rng):
    store, x = rng.integers(80, size=1600), rng.uniform(size=1600)
    y = rng.normal(size=80)[store] + x + 0.3 * rng.normal(size=1600)
    model = bf.BasisRegressor().fit({"store": store.astype(str), "x": x}, y)
    found = model.contrast({"store": ["1", "1", "2"], "x": [0.5, 0.6, 0.5]}, {"store": ["1"], "x": [0.5]})
    between = 0.3 * np.sqrt(1 / np.sum(store == 1) + 1 / np.sum(store == 2))
    assert found.std_error[0] == found.estimate[0] == 0
    assert found.std_error[1] < 0.02
    assert found.std_error[2] == pytest.approx(between, rel=0.15)


def test_each_of_three_classes_has_its_answers(rng):
    X, predictor = trial(rng)
    model = bf.BasisClassifier().fit(X, np.digitize(2 * predictor + rng.logistic(size=len(X)), [1.5, 3.5]))
    found = model.contrast(X[:5], X[5:10])
    assert_allclose(found.estimate, model.predict_proba(X[:5]) - model.predict_proba(X[5:10]))
    assert ((found.lower < found.estimate) & (found.estimate < found.upper)).all()
    dose = model.invert(0.3, "dose", {"arm": "a", "dose": 1}).estimate[0, 2]
    assert model.predict_proba({"dose": [dose], "arm": ["a"]})[0, 2] == pytest.approx(0.3)


def test_an_inversion_holds_other_inputs_and_stays_within_the_data(regressor, rng):
    X, mean = trial(rng)
    model = regressor().fit(X, mean + 0.1 * rng.normal(size=len(X)))
    found = model.invert([1, 1, 9], "dose", {"arm": ["a", "b", "a"]})
    assert_allclose(found.estimate, [1, 0.5, np.nan], atol=0.04)
    highest = model.predict({"dose": [X.dose.max() - 1e-4], "arm": ["a"]})
    assert model.invert(highest, "dose", {"arm": "a"}).upper[0] == np.inf
    assert model.invert([], "dose").estimate.shape == (0,)


def test_separate_solutions_need_a_guess(rng):
    x = rng.uniform(-1, 1, 300)
    model = bf.BasisRegressor().fit({"x": x}, x**2 + 0.02 * rng.normal(size=300))
    with pytest.raises(bf.BasisfitError, match=r"several values of 'x', such as -0\.\d+ and 0\.\d+"):
        model.invert(0.25)
    assert_allclose(model.invert(0.25, at={"x": [-1, 1]}).estimate, [-0.5, 0.5], atol=0.02)


def test_an_exact_fit_is_inverted_exactly():
    x = np.linspace(0, 1, 40)
    found = bf.BasisRegressor().fit(x[:, None], np.exp(x)).invert(2)
    assert_allclose([found.lower, found.estimate, found.upper], np.log(2), atol=1e-5)


def test_an_inverted_date_is_a_date(rng):
    days = np.datetime64("2020-01-01") + np.arange(200)
    found = bf.BasisRegressor().fit({"day": days}, np.arange(200) + rng.normal(size=200)).invert([50.5, 500])
    assert found.estimate.astype("datetime64[D]").tolist() == [days[50].item(), None]


def test_effects_are_what_the_plot_draws(rng):
    X, predictor = trial(rng)
    model = bf.BasisRegressor().fit(X, predictor + 0.1 * rng.normal(size=len(X)))
    table = pd.DataFrame(model.effect("dose"))
    [axes] = model.plot_effects(ax=Figure(), features=["dose"])
    assert_allclose(max(axes.lines, key=lambda line: len(line.get_xdata())).get_xydata(), table[["value", "effect"]])
    assert_allclose(table.effect, table.value - X.dose.mean(), atol=0.05)
    curves = pd.DataFrame(model.effect("dose", by="arm")).pivot_table("effect", "value", "by")
    assert_allclose(curves.b - curves.a, 0.5, atol=0.05)
    assert_allclose(pd.DataFrame(model.effect("arm", "dose")).by.unique(), X.dose.quantile([0.1, 0.5, 0.9]), atol=0.03)


def test_under_a_link_effects_are_ratios(rng):
    X, predictor = trial(rng)
    first, second = bf.BasisRegressor(family="poisson").fit(X, rng.poisson(np.exp(2 + predictor))).effect("arm")
    assert second["effect"] / first["effect"] == pytest.approx(np.exp(0.5), rel=0.05)


def test_importances_are_the_shapley_effects_of_a_linear_model(rng, tmp_path):
    covariance, slopes = np.array([[1, 0.8, 0], [0.8, 1, 0], [0, 0, 1]]), np.array([2, 0.5, 1])
    X = rng.multivariate_normal(np.zeros(3), covariance, 8000)
    model = bf.BasisRegressor().fit(X, X @ slopes + 0.1 * rng.normal(size=len(X)))

    def explained(known):
        cross = (covariance @ slopes)[list(known)]
        return cross @ np.linalg.solve(covariance[np.ix_(known, known)], cross) if known else 0.0

    exact = np.zeros(3)
    for order in permutations(range(3)):
        exact[list(order)] += np.diff([explained(order[:count]) for count in range(4)])
    found = {record["input"]: record["share"] for record in model.importances()}
    assert_allclose([found["x0"], found["x1"], found["x2"]], exact / exact.sum(), atol=0.02)
    model.report(tmp_path / "report.html")
    for text in (str(model.summary()), (tmp_path / "report.html").read_text()):
        assert f"x0 {found['x0']:.0%}, x1 {found['x1']:.0%}" in text


def test_an_interaction_is_shared_equally_and_a_constant_has_no_importances(rng):
    X = rng.uniform(-1, 1, (2000, 3))
    found = pd.DataFrame(bf.BasisRegressor().fit(X, X[:, 0] * X[:, 1]).importances()).set_index("input").share
    assert_allclose(found[["x0", "x1", "x2"]], [0.5, 0.5, 0], atol=0.02)
    assert all(np.isnan(record["share"]) for record in bf.BasisRegressor().fit(X, np.ones(2000)).importances())


def test_questions_that_have_no_answer_say_why(rng):
    X, predictor = trial(rng, 200)
    model = bf.BasisRegressor().fit(X, predictor - 1 + 0.1 * rng.normal(size=200))
    for question, words in [
        (lambda: model.contrast(X[:3], X[:2]), "A has 3 rows and B has 2"),
        (lambda: model.contrast(X, X[:1], ratio=True), "positive means"),
        (lambda: model.contrast(X.assign(dose=np.nan), X), "lacks 'dose'"),
        (lambda: model.contrast(X, X, level=95), "between 0 and 1"),
        (lambda: model.invert(0, "arm"), "no number or date"),
        (lambda: model.invert(0, "dose", {"arn": "a"}), "arn"),
        (lambda: model.invert(0, "dose", {"arm": "c"}), "never had that label"),
        (lambda: model.invert(0, "dose", [[1, "a"]]), "by name"),
        (lambda: model.invert([0, 1, 2], "dose", {"arm": ["a", "b"]}), "one for each"),
        (lambda: model.effect("dose", by="dose"), "by itself"),
    ]:
        with pytest.raises(bf.BasisfitError, match=words):
            question()
