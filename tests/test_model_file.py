"""Saving and loading."""

import json
import random

import numpy as np
import pandas as pd
import pytest

import basisfit as bf


def rich_table(rng, n=240):
    """Uneven noise, a gap flag, a date and both kinds of category."""
    x, shop = rng.uniform(size=n), np.arange(n) % 45
    frame = pd.DataFrame({"x": x, "day": np.datetime64("2020-01-01") + rng.integers(300, size=n)})
    frame = frame.assign(kind=rng.choice(["a", "b"], n), shop=shop.astype(str).astype(object) + "s")
    y = np.sin(5 * x) + (frame.kind == "a") * x + np.cos(shop) + (0.03 + 0.5 * x) * rng.normal(size=n)
    return frame.assign(x=np.where(np.arange(n) % 20, x, np.nan)), y


def answers(model, X):
    return np.array(
        [
            *model.predict(X, return_std=True),
            *model.predict_interval(X, kind="prediction"),
            model.is_supported(X),
        ]
    )


def test_a_loaded_model_gives_the_same_answers(regressor, rng, tmp_path):
    X, y = rich_table(rng)
    model = regressor().fit(X, y)
    model.save(tmp_path / "m.json")
    loaded = bf.load(tmp_path / "m.json")
    np.testing.assert_array_equal(answers(loaded, X), answers(model, X))
    assert str(loaded.summary()) == str(model.summary())
    assert [path.name for path in tmp_path.iterdir()] == ["m.json"]


def test_the_file_holds_no_response(regressor, rng, tmp_path):
    X, y = rng.uniform(size=(300, 2)), rng.normal(size=300)
    regressor().fit(X, y).save(tmp_path / "m.json")
    text = (tmp_path / "m.json").read_text()
    assert not any(repr(value)[:12] in text for value in y.tolist())


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda text: text[: len(text) // 2], "cannot be loaded"),
        (lambda text: "", "cannot be loaded"),
        (lambda text: "[" * 100_000, "cannot be loaded"),
        (lambda text: text.replace('"version":2', '"version":3'), "format version 3.*upgrade"),
        (lambda text: text.replace('"drift"', '"link":"logit","drift"'), "unknown field `link`"),
        (lambda text: text.replace('"degree"', '"wrap":true,"degree"'), "no field 'wrap'"),
        (lambda text: text.replace('"spline"', '"os.system"'), "basis 'os.system' is not known"),
    ],
)
def test_damaged_and_newer_files(rng, tmp_path, change, words):
    bf.BasisRegressor().fit(rng.normal(size=(50, 1)), rng.normal(size=50)).save(path := tmp_path / "m.json")
    path.write_text(change(path.read_text()))
    with pytest.raises(bf.BasisfitError, match=words):
        bf.load(path)


def places(node):
    for key, child in node.items() if isinstance(node, dict) else enumerate(node[:3]):
        yield node, key
        if isinstance(child, dict | list):
            yield from places(child)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_mutated_file_is_refused_or_still_predicts(regressor, rng, tmp_path):
    X, y = rich_table(rng)
    regressor().fit(X, y).save(path := tmp_path / "m.json")
    content, choose, refused = json.loads(path.read_text()), random.Random(0).choice, 0
    spots = list(places(content))
    for _ in range(400):
        node, key = choose(spots)
        original, node[key] = node[key], choose([None, "text", -1, 0, 10**12, 10**30, 0.5, [], {}, True])
        path.write_text(json.dumps(content))
        node[key] = original
        try:
            assert answers(bf.load(path), X[:3]).shape == (5, 3)
        except bf.BasisfitError:
            refused += 1
    assert refused > 250


class Haar(bf.IntervalBasis):
    name, window = "test haar", (0.0, 1.0)

    def evaluate(self, t, size, order):
        return np.array([t**0, np.sign(0.5 - t)])[:size] * (order == 0)


def test_a_basis_of_ones_own_must_be_registered(rng, tmp_path, monkeypatch):
    from basisfit.bases import base

    X = rng.uniform(size=(50, 1))
    model = bf.ProjectionRegressor(Haar(0, 1), trend=None, dimensions=2).fit(X, X[:, 0] > 0.5)
    with pytest.raises(bf.BasisfitError, match="register_basis"):
        model.save(tmp_path / "m.json")
    with monkeypatch.context() as patch:
        patch.setitem(base.REGISTERED, Haar.name, Haar)
        model.save(tmp_path / "m.json")
        np.testing.assert_allclose(bf.load(tmp_path / "m.json").predict([[0.2], [0.8]]), [0, 1], atol=1e-12)
    with pytest.raises(bf.BasisfitError, match="import the module that registers it"):
        bf.load(tmp_path / "m.json")
