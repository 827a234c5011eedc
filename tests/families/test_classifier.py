import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax

import basisfit as bf
from basisfit.cli import run


@pytest.fixture(scope="module")
def birds():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(size=(2500, 2)), columns=["a", "b"])
    truth = softmax(np.column_stack([2 * np.sin(5 * X.a), 4 * X.b - 2, np.zeros(len(X))]), axis=1)
    y = pd.Series(
        np.array(["crow", "gull", "wren"])[(truth.cumsum(axis=1) < rng.random((len(X), 1))).sum(axis=1)], name="bird"
    )
    return X, y, truth, bf.BasisClassifier().fit(X, y)


def test_probabilities_are_near_the_truth_and_add_up(birds):
    X, _, truth, model = birds
    found, (lower, upper) = model.predict_proba(X), model.predict_interval(X)
    assert np.sqrt(np.mean((found - truth) ** 2)) < 0.04
    assert np.mean((lower <= truth) & (truth <= upper)) > 0.88
    assert ((lower < found) & (found < upper)).all()
    np.testing.assert_allclose(found.sum(axis=1), 1)
    np.testing.assert_array_equal(model.predict(X), model.classes_[model.decision_function(X).argmax(axis=1)])


def test_calculus_draws_and_export_are_of_the_probabilities(birds):
    X, _, _, model = birds
    X, step, scope = X.to_numpy()[:20], np.array([1e-6, 0]), {}
    slopes = (model.predict_proba(X + step) - model.predict_proba(X - step)) / 2e-6
    np.testing.assert_allclose(model.derivative(X, "a"), slopes, atol=1e-5)
    assert model.integrate(0, 1).sum() == pytest.approx(1)
    shares = np.mean(model.sample(X, 3000, "observation", seed=0)[..., None] == model.classes_, axis=0)
    np.testing.assert_allclose(shares, model.predict_proba(X), atol=0.04)
    exec(model.to_python(), scope)
    np.testing.assert_allclose(scope["predict"](X), model.predict_proba(X), rtol=1e-8)


def test_the_command_line_dask_and_statistics_agree(birds, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    X, y, _, model = birds
    X.assign(bird=y).to_csv("rows.csv", index=False)
    assert run(["fit", "rows.csv", "--y", "bird", "-o", "model.json", "--report", "page.html"]) == 0
    assert "crow, gull, wren" in capsys.readouterr().out
    assert run(["predict", "model.json", "rows.csv", "--interval", "confidence", "-o", "out.csv"]) == 0
    written, expected = pd.read_csv("out.csv"), model.predict_proba(X)
    np.testing.assert_allclose(written.filter(like="probability_"), expected, atol=1e-5)
    assert (written.prediction == bf.load("model.json").predict(X)).all()
    assert (written.lower_gull < written.probability_gull).all()
    frame = dd.from_pandas(X.assign(bird=y), npartitions=3)
    lazy = bf.BasisClassifier().fit(frame[["a", "b"]], frame.bird)
    np.testing.assert_allclose(lazy.predict_proba(frame[["a", "b"]]).compute(), expected, atol=1e-5)
    assert lazy.score(frame[["a", "b"]], frame.bird) == model.score(X, y)
    assert (lazy.predict(frame[["a", "b"]]).compute() == model.predict(X)).all()
    np.testing.assert_allclose(bf.Statistics(model).add(X, y).refit().predict_proba(X), expected, atol=0.05)


@pytest.mark.parametrize("labels", [[False, True], [-1, 10], [2.0, 10.0], ["NA", " no"], ["10", "9"]], ids=repr)
def test_labels_keep_their_type_through_a_file(labels, rng, tmp_path):
    x = rng.uniform(size=(200, 1))
    y = np.array(labels)[(rng.random(200) < x[:, 0]).astype(int)]
    model = bf.BasisClassifier().fit(x, y)
    model.save(tmp_path / "model.json")
    for one in (model, bf.load(tmp_path / "model.json")):
        assert [(label, type(label)) for label in one.predict([[0.0], [1.0]]).tolist()] == [
            (k, type(k)) for k in labels
        ]


def test_separate_classes_get_finite_odds_and_doubt_at_their_border(rng):
    x = rng.uniform(-1, 1, (300, 1))
    model = bf.BasisClassifier().fit(x, x[:, 0] > 0)
    low, near, high = model.predict_proba([[-0.5], [0.0], [0.5]])[:, 1]
    assert 1e-9 < low < 0.02 < near < 0.98 < high < 1 - 1e-9
    assert model.score(x, x[:, 0] > 0) > 0.98


def test_rare_events_among_many_rows_are_found(rng):
    X = rng.normal(size=(300_000, 3))
    truth = expit(-7.5 + X[:, 0] + np.sin(2 * X[:, 1]))
    found = bf.BasisClassifier().fit(X, rng.random(len(X)) < truth).predict_proba(X[:20_000])[:, 1]
    assert np.average(np.log(found / truth[:20_000]) ** 2, weights=truth[:20_000]) < 0.08


def test_wrong_labels_set_a_floor_under_the_probabilities(rng):
    X = rng.uniform(-1, 1, (3000, 2))
    y = (X.sum(axis=1) > 0) ^ (rng.random(3000) < 0.08)
    model = bf.BasisClassifier().fit(X, y)
    for one in (model, bf.Statistics(model).add(X, y).refit()):
        np.testing.assert_allclose(one.predict_proba([[0.8, 0.8], [0.3, 0.3]])[:, 0], 0.08, atol=0.03)
        assert np.mean(one.predict(X) == (X.sum(axis=1) > 0)) > 0.97


@pytest.mark.parametrize(
    ("y", "message"),
    [(["a"] * 6, "1 class"), (["a", "b", None] * 2, "row 2: the label is missing"), (["a", 1] * 3, "mixes text")],
)
def test_labels_that_cannot_be_fitted_are_refused(y, message):
    with pytest.raises(bf.BasisfitError, match=message):
        bf.BasisClassifier().fit(np.arange(6.0)[:, None], np.array(y, object))
