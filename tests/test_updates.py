"""Statistics that are saved, pooled and refitted."""

import json

import numpy as np
import pandas as pd
import pytest

import basisfit as bf


def site(rng, n, inputs=1, uneven=False):
    X = rng.uniform(size=(n, inputs))
    truth = np.sin(7 * X[:, 0]) * np.exp(X[:, -1])
    return X, truth + (0.05 + X[:, 0] if uneven else 0.5) * rng.normal(size=n), truth


def fixed(**options):
    return bf.ProjectionRegressor(bf.Legendre(0, 1), dimensions=4, **options)


@pytest.mark.parametrize(("inputs", "uneven"), [(1, False), (1, True), (3, False), (3, True)])
def test_sites_pool_without_sharing_rows(regressor, rng, tmp_path, inputs, uneven):
    (X, y, truth), *others = (site(rng, n, inputs, uneven) for n in (1500, 6000, 6000))
    first = regressor().fit(X, y)
    bf.Statistics(first).save(tmp_path / "frozen.json")
    for k, (other_X, other_y, _) in enumerate(others):
        bf.load_statistics(tmp_path / "frozen.json").add(other_X, other_y).save(tmp_path / f"{k}.json")
    pooled = (
        bf.Statistics(first).add(X, y)
        + bf.load_statistics(tmp_path / "0.json")
        + bf.load_statistics(tmp_path / "1.json")
    )
    assert pooled.rows == 13_500
    pooled.refit().save(tmp_path / "pooled.json")
    fitted, errors = bf.load(tmp_path / "pooled.json").predict(X, return_std=True)
    assert np.mean((fitted - truth) ** 2) < 0.75 * np.mean((first.predict(X) - truth) ** 2)
    assert errors.mean() < 0.5 * first.predict(X, return_std=True)[1].mean()
    all_X, all_y = np.vstack([X, others[0][0], others[1][0]]), np.concatenate([y, others[0][1], others[1][1]])
    np.testing.assert_allclose(bf.Statistics(first).add(all_X, all_y).refit().predict(X), fitted, atol=1e-6)


@pytest.mark.parametrize("trend", ["linear", None])
@pytest.mark.filterwarnings("ignore::basisfit.StabilityWarning")
def test_partial_fit_on_sorted_batches_equals_one_fit(rng, trend):
    X, y, _ = site(rng, 900, 2)
    X, weights = X[np.argsort(X[:, 0])], rng.uniform(1, 5, 900)
    whole, model = fixed(trend=trend).fit(X, y, weights), fixed(trend=trend).fit(X[:5], y[:5], weights[:5])
    for rows in (slice(5, 300), slice(300, 900)):
        model.partial_fit(X[rows], y[rows], weights[rows])
    np.testing.assert_allclose(model.predict(X), whole.predict(X), atol=1e-8)
    np.testing.assert_allclose(model.coef_, whole.coef_, atol=1e-8)
    assert model.noise_variance_ == pytest.approx(whole.noise_variance_)
    assert model.is_supported(X).all()
    np.testing.assert_allclose(model.sobol_indices().total, whole.sobol_indices().total, atol=0.03)


@pytest.mark.parametrize("noise", [0, 1e-7, 1e-4, 1e-2])
@pytest.mark.parametrize("inputs", [1, 2])
def test_a_refit_at_any_noise(rng, noise, inputs):
    X = rng.uniform(size=(400, inputs))
    truth = np.cos(2 * X[:, 0]) + X[:, -1]
    y = truth + noise * rng.normal(size=400)
    refitted = bf.Statistics(bf.BasisRegressor().fit(X, y)).add(X, y).refit()
    np.testing.assert_allclose(refitted.predict(X), truth, atol=noise + 1e-7)


def test_a_refit_of_copied_rows(rng):
    X, y, truth = (np.repeat(values, 10, axis=0) for values in site(rng, 200))
    assert np.mean((bf.Statistics(bf.BasisRegressor().fit(X, y)).add(X, y).refit().predict(X) - truth) ** 2) < 0.1


def test_a_refit_keeps_a_step_beside_another_input(rng):
    X = rng.uniform(size=(9000, 2))
    truth = (X[:, 0] > 0.6) + np.sin(3 * X[:, 1])
    y = truth + 0.2 * rng.normal(size=9000)
    first = bf.BasisRegressor().fit(X[:3000], y[:3000])
    inside = (X.min(axis=1) > 0.01) & (X.max(axis=1) < 0.99)
    pooled = bf.Statistics(first).add(X[inside], y[inside]).refit()
    assert np.mean((pooled.predict(X) - truth) ** 2) < min(np.mean((first.predict(X) - truth) ** 2), 5e-4)


def test_partial_fit_needs_a_fixed_space():
    assert hasattr(fixed(), "partial_fit")
    assert not hasattr(bf.ProjectionRegressor(bf.Legendre(), dimensions=3), "partial_fit")
    assert not hasattr(bf.ProjectionRegressor(bf.Legendre(0, 1)), "partial_fit")


def test_level_effects_are_updated(regressor, rng):
    effects = rng.normal(size=60)

    def rows(n):
        x, shop = rng.uniform(size=n), np.arange(n) % 60
        return pd.DataFrame({"x": x, "shop": pd.Categorical(shop)}), 2 * x + effects[shop]

    (X, truth), (more, further) = rows(300), rows(12_000)
    statistics = bf.Statistics(regressor().fit(X, truth + rng.normal(size=300)))
    assert np.mean((statistics.add(more, further + rng.normal(size=12_000)).refit().predict(X) - truth) ** 2) < 0.008


def test_what_does_not_fit_is_refused_and_loses_nothing(rng):
    X, y, _ = site(rng, 200)
    model = fixed().partial_fit(X, y)
    before, statistics = model.predict(X), bf.Statistics(bf.BasisRegressor().fit(X, y)).add(X, y)
    for add in (model.partial_fit, statistics.add):
        for bad, words in (
            ([[0.5], [1.5]], "row 1: the value is outside"),
            ([[np.nan], [0.5]], "row 0: the value is missing"),
        ):
            with pytest.raises(ValueError, match=words):
                add(bad, [1, 2])
    with pytest.raises(ValueError, match="different models"):
        statistics + bf.Statistics(model)
    with pytest.raises(ValueError, match="no rows"):
        bf.Statistics(model).refit()
    with pytest.raises(ValueError, match="share noise"):
        bf.Statistics(bf.BasisRegressor().fit(X, y, groups=np.arange(200) // 9))
    assert statistics.rows == 200
    np.testing.assert_allclose(model.partial_fit(X, y).predict(X), before)


def test_damaged_statistics_are_refused(rng, tmp_path):
    X, y, _ = site(rng, 50)
    bf.Statistics(fixed().fit(X, y)).add(X, y).save(path := tmp_path / "s.json")
    with pytest.raises(ValueError, match="not a basisfit model"):
        bf.load(path)
    content = json.loads(path.read_text())
    content["content"]["totals"]["outputs"][0][0].pop()
    path.write_text(json.dumps(content))
    with pytest.raises(ValueError, match="do not match"):
        bf.load_statistics(path)


def test_outputs_are_matched_by_name(rng):
    X, y, _ = site(rng, 200)
    model = fixed().fit(X, {"a": y, "b": -y})
    for named in ({"b": -y, "a": y}, np.c_[y, -y]):
        np.testing.assert_allclose(bf.Statistics(model).add(X, named).refit().predict(X), model.predict(X))
    with pytest.raises(ValueError, match=r"y has the columns \['b', 'A'\]"):
        bf.Statistics(model).add(X, {"b": -y, "A": y})
    with pytest.raises(ValueError, match=r"y has the columns \['b'\]"):
        bf.Statistics(model.output("a")).add(X, pd.Series(-y, name="b"))
    assert bf.Statistics(fixed().fit(X, y)).add(X, pd.Series(y, name="any")).rows == 200


@pytest.mark.parametrize("n", [100, 25_000])
def test_a_row_of_weight_zero_may_hold_anything(rng, n):
    X, y, _ = site(rng, n)
    X[0], y[0], weights = np.inf, np.inf, np.arange(n) > 0
    np.testing.assert_allclose(fixed().fit(X, y, weights).coef_, fixed().fit(X[1:], y[1:]).coef_, atol=1e-3)


def test_a_robust_fit_cannot_be_frozen(rng, tmp_path):
    bf.BasisRegressor(robust=True).fit(*site(rng, 100)[:2]).save(tmp_path / "m.json")
    with pytest.raises(ValueError, match="a robust fit judges each row"):
        bf.Statistics(bf.load(tmp_path / "m.json"))
