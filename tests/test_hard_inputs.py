"""Inputs that break other smoothers, each checked by value on both estimators."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import basisfit as bf

GRID = np.linspace(0.02, 0.98, 97)[:, None]


def curve(x):
    return 1 + np.sin(6 * x)


def sample(rng, n=400, noise=0.1):
    x = rng.uniform(size=n)
    return x[:, None], curve(x) + noise * rng.normal(size=n)


def error(model, grid=GRID):
    return np.mean((model.predict(grid) - curve(grid[:, 0])) ** 2)


def notes(model):
    return " ".join(str(model.summary()).split())


@pytest.mark.parametrize(
    ("shift", "stretch", "offset", "factor"),
    [(4e9, 1, 0, 1), (0, 1e-9, 1e8, 1), (0, 1e8, 0, 1e-12), (0, 1, 0, 1e150)],
)
def test_wild_units_give_the_tame_fit(regressor, rng, shift, stretch, offset, factor):
    X, y = sample(rng)
    wild = regressor().fit(X * stretch + shift, y * factor + offset).predict(GRID * stretch + shift)
    np.testing.assert_allclose((wild - offset) / factor, regressor().fit(X, y).predict(GRID), atol=1e-4)


def test_huge_input_beside_a_tiny_one(regressor, rng):
    X = rng.uniform(size=(300, 2))
    y, units = curve(X[:, 0]) * X[:, 1] + 0.1 * rng.normal(size=300), np.array([1e8, 1e-9])
    tame = regressor().fit(X, y).predict(X)
    np.testing.assert_allclose(regressor().fit(X * units, y).predict(X * units), tame, atol=1e-6)


@pytest.mark.parametrize("inputs", [1, 2])
def test_one_remote_x_leaves_the_bulk_resolved(regressor, rng, inputs):
    ratios, queries = [], np.column_stack([GRID, np.full((len(GRID), inputs - 1), 0.5)])
    for _ in range(12):
        X, y = sample(rng)
        X = np.column_stack([X, rng.uniform(size=(len(y), inputs - 1))])
        before = error(regressor().fit(X, y), queries)
        X[0, 0] = 1e6
        ratios.append((error(regressor().fit(X, y), queries), before))
    with_outlier, without = np.mean(ratios, axis=0)
    assert with_outlier < 1.6 * without


@pytest.mark.parametrize("design", ["lognormal", "standard_cauchy", "pareto"])
def test_heavy_tailed_x_resolves_the_bulk(regressor, rng, design):
    x = getattr(rng, design)(*{"lognormal": (0, 2), "standard_cauchy": (), "pareto": (1,)}[design], size=2000)

    def truth(x):
        return np.sin(3 * x) * np.exp(-(x**2) / 8)

    y, bulk = truth(x) + 0.1 * rng.normal(size=len(x)), np.abs(x) < 8
    inner = x[np.abs(x) < 3, None]
    errors = [
        np.mean((regressor().fit(x[rows, None], y[rows]).predict(inner) - truth(inner[:, 0])) ** 2)
        for rows in (..., bulk)
    ]
    assert errors[0] < 2 * errors[1]


@pytest.mark.parametrize("distinct", [2, 3, 7])
def test_few_distinct_values_give_their_means(regressor, rng, distinct):
    x = rng.integers(distinct, size=600).astype(float)
    y = np.cos(2.5 * x) + 0.1 * rng.normal(size=600)
    model = regressor().fit(x[:, None], y)
    np.testing.assert_allclose(
        model.predict(np.arange(distinct)[:, None]), np.cos(2.5 * np.arange(distinct)), atol=0.04
    )
    assert model.effective_dimension_ <= distinct + 0.1


def test_redundant_columns_are_fitted_and_named(regressor, rng):
    a, b = rng.uniform(size=(2, 400))
    X = pd.DataFrame({"a": a, "b": b, "flat": 3.0, "twin": 2 * a + 1, "sum": a + b})
    model = regressor().fit(X, curve(a) + b + 0.1 * rng.normal(size=400))
    assert np.mean((model.predict(X) - curve(a) - b) ** 2) < 0.0015
    for words in ("flat is constant", "twin is redundant: it duplicates a", "sum is redundant"):
        assert words in notes(model)


@pytest.mark.parametrize("inputs", [1, 3])
@pytest.mark.parametrize("value", [0.0, 0.1, -7e12])
def test_constant_y(regressor, rng, inputs, value):
    model = regressor().fit(rng.normal(size=(50, inputs)), np.full(50, value))
    np.testing.assert_array_equal(model.predict(10 * rng.normal(size=(5, inputs))), value)


@pytest.mark.parametrize("n", [59, 60, 61, 30_000])
@pytest.mark.parametrize("truth", [lambda x: 1 - 2 * x + 3 * x**3, np.exp, lambda x: np.sin(5 * x)])
def test_noise_free_curves_reach_machine_precision(regressor, n, truth):
    x = np.linspace(0, 1, n)
    np.testing.assert_allclose(
        regressor().fit(x[:, None], truth(x)).predict(GRID), truth(GRID[:, 0]), rtol=0, atol=1e-12
    )


def test_noise_free_polynomial_in_several_inputs(regressor, rng):
    X, queries = rng.uniform(size=(200, 4)), rng.uniform(0.1, 0.9, size=(50, 4))

    def truth(X):
        return X[:, 0] * X[:, 1] - X[:, 2] ** 3 + 2

    np.testing.assert_allclose(regressor().fit(X, truth(X)).predict(queries), truth(queries), rtol=0, atol=1e-11)


@pytest.mark.parametrize("n", [1, 2, 3, 4, 5])
@pytest.mark.parametrize("inputs", [1, 2, 12])
def test_a_handful_of_rows(regressor, rng, n, inputs):
    X = rng.normal(size=(n, inputs))
    y = 5 + X[:, 0] + 0.01 * rng.normal(size=n)
    model = regressor().fit(X, y)
    assert np.mean((model.predict(X) - y) ** 2) <= y.var() * (1.001 if n < 4 or inputs > 1 else 0.01) + 1e-20
    lower, upper = model.predict_interval(X, kind="prediction")
    assert (lower < y).all()
    assert (y < upper).all()
    assert np.isfinite([lower, upper]).all()


def test_more_inputs_than_rows_finds_the_one_that_matters(regressor, rng):
    X = rng.normal(size=(240, 60))
    model = regressor().fit(X[:40], 3 * X[:40, 7] + 0.1 * rng.normal(size=40))
    assert np.mean((model.predict(X[40:]) - 3 * X[40:, 7]) ** 2) < 0.3


def test_no_rows_is_an_error(regressor):
    with pytest.raises(ValueError, match=r"0 (sample|rows)"):
        regressor().fit(np.empty((0, 2)), np.empty(0))
    with pytest.raises(ValueError, match="0 rows"):
        regressor().fit(pd.DataFrame({"a": np.empty(0)}), np.empty(0))


@pytest.mark.parametrize("gap", [2, 10, 1000])
@pytest.mark.parametrize("seed", range(3))
def test_no_swings_in_a_wide_gap(regressor, gap, seed):
    rng = np.random.default_rng(seed)
    X, y = sample(rng)
    model = regressor().fit(X + (1 + gap) * (np.arange(len(y)) % 2)[:, None], y)
    inside = np.linspace(1.2, 0.8 + gap, 300)[:, None]
    assert np.abs(model.predict(inside) - 1).max() < 3
    assert not model.is_supported(inside).any()
    assert error(model) < 0.005  # half the noise variance


def test_far_queries_follow_the_overall_trend_only(regressor, rng):
    x = rng.uniform(size=500)
    y = 2 * x + 0.5 * np.sin(40 * x) + 0.05 * rng.normal(size=500)
    far = np.array([[-1e6], [-10], [3], [10], [1e6]])
    model = regressor().fit(x[:, None], y)
    assert (np.abs(model.predict(far) - 1) < 2.05 * np.abs(far[:, 0]) + 1).all()
    assert not model.is_supported(far).any()
    straight = regressor().fit(x[:, None], 2 * x + 0.01 * rng.normal(size=500))
    np.testing.assert_allclose(straight.predict(far), 2 * far[:, 0], rtol=0.01)


@pytest.mark.parametrize(
    ("n", "copies", "inputs"), [(200, 2, 1), (200, 5, 1), (200, 5, 3), (9000, 5, 1), (11, 2, 1), (10, 5, 1)]
)
def test_copied_rows_are_not_evidence(regressor, rng, n, copies, inputs):
    X, y = sample(rng, n, 0.3)
    X, queries = (np.column_stack([x, rng.uniform(size=(len(x), inputs - 1))]) for x in (X, GRID))
    order = rng.permutation(np.tile(np.arange(n), copies))
    single, copied = regressor().fit(X, y), regressor().fit(X[order], y[order])
    assert error(copied, queries) < 1.3 * error(single, queries)
    widths = [model.predict(queries, return_std=True)[1].mean() for model in (single, copied)]
    assert widths[1] == pytest.approx(widths[0], rel=0.2)


def test_many_copies_in_a_long_table(regressor, rng):
    X, y = sample(rng, 200, 0.3)
    order = rng.permutation(np.tile(np.arange(200), 150))
    assert error(regressor().fit(X[order], y[order])) < 2 * error(regressor().fit(X, y))


@pytest.mark.parametrize("levels", [3, 4])
@pytest.mark.parametrize("truth", [lambda X: X.prod(axis=1), lambda X: np.exp(2 * X[:, 0]) / (1 + X[:, 2]) / 3])
@pytest.mark.filterwarnings("error")
def test_a_full_factorial_without_noise(regressor, levels, truth):
    X = np.linspace(0, 1, levels)[np.indices([levels] * 3).reshape(3, -1).T]
    np.testing.assert_allclose(regressor().fit(X, truth(X)).predict(X), truth(X), atol=0.02)


@pytest.mark.parametrize("inputs", [1, 2, 3])
def test_a_kink_on_a_grid_raises_no_swing_between_the_levels(regressor, rng, inputs):
    X, queries = rng.integers(30, size=(5000, inputs)), rng.uniform(0, 29, (3000, inputs))
    model = regressor().fit(X, np.maximum(X[:, 0] - 25, 0))
    np.testing.assert_allclose(model.predict(queries), np.maximum(queries[:, 0] - 25, 0), atol=0.7)


@pytest.mark.parametrize(("levels", "most"), [(12, 0.2), (22, 0.02), (30, 0.01)])
def test_runges_function_on_a_grid(regressor, rng, levels, most):
    def runge(X):
        return (1 + X[:, 1]) / (1 + 25 * (2 * X[:, 0] - 1) ** 2)

    X, queries = np.indices([levels, levels]).reshape(2, -1).T / (levels - 1), rng.uniform(size=(3000, 2))
    np.testing.assert_allclose(regressor().fit(X, runge(X)).predict(queries), runge(queries), atol=most)


def test_uneven_copies_at_tied_inputs(regressor, rng):
    X = rng.integers(41, size=(200, 1)) / 40
    y = curve(X[:, 0]) + 0.3 * rng.normal(size=200)
    order = np.repeat(np.arange(200), rng.integers(1, 8, size=200))
    single, copied = regressor().fit(X, y), regressor().fit(X[order], y[order])
    assert copied.predict(X[order]).mean() == pytest.approx(y[order].mean(), abs=2e-3)
    widths = [model.predict(GRID, return_std=True)[1].mean() for model in (single, copied)]
    assert widths[1] / widths[0] == pytest.approx(1.25**0.5, abs=0.15)  # Kish's factor for one to seven copies
    assert "copies" in notes(copied)


@pytest.mark.parametrize(
    ("regressor", "n"), [(bf.ProjectionRegressor, 800), *((bf.BasisRegressor, n) for n in (800, 19_500, 20_500))]
)
def test_a_common_outcome_keeps_its_weight(regressor, rng, n):
    visits = rng.gamma(2, size=n) * (rng.uniform(size=n) < 0.4)
    spend = np.where((visits == 0) & (rng.uniform(size=n) < 0.8), 0, 10 + visits + rng.normal(size=n))
    model = regressor().fit(visits[:, None], spend)
    assert model.predict([[0.0]])[0] == pytest.approx(spend[visits == 0].mean(), abs=0.15)
    assert "copies" not in notes(model)


def test_replicates_that_agree_all_count(regressor, rng):
    X = rng.integers(5, size=(3000, 3))
    y = np.floor(X.sum(axis=1) / 3) + (rng.uniform(size=3000) < 0.004)
    assert "copies" not in notes(regressor().fit(X, y))


def test_a_rounded_response_is_seen_to_be_copied_by_its_inputs(regressor, rng):
    X, y = sample(rng, 300, 0.3)
    assert "copies" in notes(
        regressor().fit(*(np.repeat(a, rng.integers(1, 2) + np.arange(300) % 3, 0) for a in (X, y.round())))
    )


@pytest.mark.parametrize("amounts", [False, True])
def test_a_response_that_is_mostly_zero_has_no_copies(regressor, rng, amounts):
    X = rng.integers(50, size=(6000, 2)).astype(float)
    y = rng.poisson(0.05, 6000) * (rng.gamma(4, size=6000) if amounts else 1.0)
    model = regressor().fit(X, y)
    assert model.predict(X).mean() == pytest.approx(y.mean(), rel=0.05)
    assert "copies" not in notes(model)


@pytest.mark.parametrize(("n", "bad", "inputs"), [(12, 1, 1), (2000, 60, 1), (500, 15, 3), (40_000, 100, 1)])
def test_a_code_in_y_is_a_gap(regressor, rng, n, bad, inputs):
    X, y = sample(rng, n)
    X, coded = np.column_stack([X, rng.uniform(size=(n, inputs - 1))]), np.arange(n) < bad
    clean = regressor().fit(X[~coded], y[~coded]).predict(X)
    model = regressor().fit(X, np.where(coded, -999, y))
    np.testing.assert_allclose(model.predict(X), clean, atol=0.01)
    assert "-999 in y" in notes(model)
    assert bf.Statistics(model).add(X[bad:], np.where(np.arange(n - bad) < 2, -999, y[bad:])).rows == n - bad - 2


@pytest.mark.parametrize(("n", "bad", "inputs"), [(2000, 60, 1), (500, 15, 3), (40_000, 100, 1)])
def test_a_stuck_reading_raises_no_spikes(regressor, rng, n, bad, inputs):
    X, y = sample(rng, n)
    X, stuck = np.column_stack([X, rng.uniform(size=(n, inputs - 1))]), np.arange(n) < bad
    clean = regressor().fit(X[~stuck], y[~stuck]).predict(X)
    model = regressor().fit(X, np.where(stuck, -1234, y))
    assert np.ptp(model.predict(X) - clean) < 0.1
    assert "far from that of all nearby rows" in notes(model)


@pytest.mark.parametrize("codes", [[-999], [9999, -99.9], [9.96921e36]])
@pytest.mark.parametrize("n", [500, 30_000])
def test_codes_in_an_input_are_gaps(regressor, rng, tmp_path, codes, n):
    (X, y), coded = sample(rng, n), np.arange(n) % 20 == 0
    written = np.where(coded[:, None], rng.choice(codes, (n, 1)), X)
    regressor().fit(written, y + 3 * coded).save(tmp_path / "m.json")
    model, gapped = bf.load(tmp_path / "m.json"), np.where(coded[:, None], np.nan, X)
    np.testing.assert_allclose(
        model.predict(written), regressor().fit(gapped, y + 3 * coded).predict(gapped), atol=1e-7
    )
    assert "taken to mean missing" in notes(model)


@pytest.mark.parametrize(
    "values", [np.arange(1000), [0, 999] * 50, [*range(500), 999], np.arange(-99, 0), [*range(50), 1e5, 1e6]]
)
def test_nines_among_their_like_are_values(regressor, rng, values):
    x = np.array(values, float)
    model = regressor().fit(x[:, None], x)
    assert "missing" not in notes(model)
    np.testing.assert_allclose(model.predict(x[:, None]), x, atol=1e-3, rtol=1e-5)


@pytest.mark.parametrize("levels", [4, 7, 25])
def test_replicates_on_a_steep_curve_are_not_outliers(regressor, rng, levels):
    x = np.tile(np.linspace(0, 1, levels), 400)
    assert "far from" not in notes(regressor().fit(x[:, None], 5 * curve(x) + 0.1 * rng.normal(size=len(x))))


@pytest.mark.parametrize("n", [7918, 7919, 15_838])
def test_an_outlier_is_found_at_any_size(rng, n):
    X = rng.uniform(size=(n, 2))
    y = np.where(np.arange(n) == 9, 25, X[:, 1] + 0.1 * rng.normal(size=n))
    assert "row 9" in notes(bf.BasisRegressor().fit(X, y))


def test_a_robust_fit_keeps_counts(regressor, rng):
    X = rng.uniform(size=(1000, 1))
    y = rng.poisson(0.5 * X[:, 0])
    assert regressor(robust=True).fit(X, y).predict(X).mean() == pytest.approx(y.mean(), rel=0.05)


def test_an_output_with_gaps_has_its_own_support(regressor, rng, tmp_path):
    X, y = sample(rng)
    pd.DataFrame({"x": X[:, 0], "a": y, "b": np.where(X[:, 0] < 0.5, y, np.nan)}).to_csv(
        tmp_path / "t.csv", index=False
    )
    both = regressor().fit_files(tmp_path / "t.csv", ["a", "b"], progress=False)
    alone = regressor().fit_files(tmp_path / "t.csv", "b", x="x", progress=False)
    np.testing.assert_allclose(both.output("b").predict(GRID), alone.predict(GRID), atol=0.05)
    assert both.is_supported([[0.3], [0.9]]).tolist() == [True, False]
    assert both.output("a").is_supported([[0.9]]).all()


def test_ties_on_a_coarse_scale_are_not_copies(regressor, rng):
    x = rng.integers(20, size=4000).astype(float)
    y = (rng.uniform(size=4000) < 0.1 + 0.04 * x).astype(float)
    grid = np.arange(20.0)
    np.testing.assert_allclose(regressor().fit(x[:, None], y).predict(grid[:, None]), 0.1 + 0.04 * grid, atol=0.04)


@pytest.mark.parametrize(("n", "inputs"), [(300, 1), (300, 3), (50_000, 1)])
def test_one_gross_y_shifts_the_mean_without_a_spike(regressor, rng, n, inputs):
    X, y = sample(rng, n)
    X = np.column_stack([X, rng.uniform(size=(n, inputs - 1))])
    clean = regressor().fit(np.delete(X, 17, axis=0), np.delete(y, 17)).predict(X)
    y[17] = -1234
    model = regressor().fit(X, y)
    assert np.ptp(model.predict(X) - clean) < 0.03
    assert model.predict(X).mean() == pytest.approx(y.mean(), abs=1e-3)
    assert "row 17" in notes(model)
    np.testing.assert_allclose(regressor(robust=True).fit(X, y).predict(X), clean, atol=0.02)


def test_robust_fit_ignores_many_outliers(regressor, rng):
    X, y = sample(rng, 600)
    y[::12] += rng.uniform(2, 30, size=50)
    assert error(regressor(robust=True).fit(X, y)) < 0.001


def test_a_supported_spike_is_not_an_outlier(rng):
    x = rng.uniform(size=1000)
    truth = 50 * np.exp(-(((x - 0.4) / 0.004) ** 2))
    model = bf.BasisRegressor().fit(x[:, None], truth + 0.1 * rng.normal(size=1000))
    assert np.abs(model.predict(x[:, None]) - truth).max() < 1


@pytest.mark.parametrize(("column", "value"), [("y", np.nan), ("y", np.inf), ("a", -np.inf)])
def test_missing_y_and_infinity_name_column_and_row(regressor, rng, column, value):
    frame = pd.DataFrame(rng.normal(size=(30, 2)), columns=["a", "y"])
    frame.loc[11, column] = value
    with pytest.raises(ValueError, match=f"column '{column}', row 11"):
        regressor().fit(frame[["a"]], frame["y"])


def test_missing_inputs_lose_no_row(regressor, rng):
    X = rng.uniform(size=(1500, 30))
    missing = rng.uniform(size=X.shape) < 0.05
    truth = np.where(missing[:, 0], 4, curve(X[:, 0])) + np.where(missing[:, 1], 0.5, X[:, 1])
    X[missing] = np.nan
    model = regressor().fit(X, truth + 0.1 * rng.normal(size=1500))
    assert np.mean((model.predict(X) - truth) ** 2) < 0.001
    assert model.summary().to_dict()["rows"] == 1500


def test_a_first_gap_is_averaged_over(regressor, rng):
    X = {"a": rng.uniform(size=900), "b": rng.uniform(size=900), "kind": rng.choice(["p", "q"], 900)}
    model = regressor().fit(X, X["a"] + 3 * X["b"] ** 2 + (X["kind"] == "p") + 0.1 * rng.normal(size=900))
    new = {"a": [0.2, 0.2, np.nan, 0.2], "b": [1.0 / 3**0.5, np.nan, np.nan, 0.5], "kind": ["q", "q", "q", None]}
    fitted, errors = model.predict(new, return_std=True)
    np.testing.assert_allclose(fitted, [1.2, 1.2, 1.5, 1.45], atol=0.08)
    np.testing.assert_allclose(errors[1:3], [(4 / 5) ** 0.5, (4 / 5 + 1 / 12) ** 0.5], rtol=0.15)
    assert model.is_supported(new).tolist() == [True, False, False, False]
    np.testing.assert_allclose(model.derivative(new, "a"), 1, atol=0.3)
    for kind in ("confidence", "simultaneous", "prediction"):
        lower, upper = model.predict_interval(new, kind=kind)
        assert (upper - lower)[1:].min() > 3 * (upper - lower)[0]


def test_options_on_a_constant_column(rng):
    X = np.column_stack([rng.uniform(size=21_000), np.ones(21_000)])
    y = curve(X[:, 0]) + 0.1 * rng.normal(size=len(X))
    for options in ({"period": {1: 7}}, {"coordinates": [0, 1]}):
        assert error(bf.BasisRegressor(**options).fit(X, y), np.column_stack([GRID, np.ones(len(GRID))])) < 1e-4


def test_a_budget_too_small_for_any_input_is_an_error(rng):
    with pytest.raises(bf.BasisfitError, match="raise it to 21"):
        bf.BasisRegressor(max_terms=5).fit({"c": [f"L{k % 20}" for k in range(200)]}, rng.normal(size=200))


def test_array_layouts_and_types(regressor, rng, tmp_path):
    X = np.column_stack([rng.integers(100, size=200), rng.integers(2, size=200)]).astype(float)
    y = (np.sin(X[:, 0] / 20) + X[:, 1] + 0.1 * rng.normal(size=200)).astype(np.float32)
    expected = regressor().fit(X, y.astype(float)).predict(X)
    np.save(tmp_path / "x.npy", X)
    mapped, strided = np.load(tmp_path / "x.npy", mmap_mode="r"), np.repeat(X, 2, axis=1)[:, ::2]
    for form in (
        X.astype(np.int8),
        X.astype(np.float32),
        X.astype(">f8"),
        np.asfortranarray(X),
        mapped,
        strided,
        X.tolist(),
    ):
        np.testing.assert_allclose(regressor().fit(form, y).predict(form), expected, atol=1e-10)
    flags = X > 0.5
    np.testing.assert_allclose(regressor().fit(flags, y).predict(flags), regressor().fit(1.0 * flags, y).predict(flags))


def test_weights_are_relative_precisions(regressor, rng):
    X, weights = rng.uniform(size=(400, 1)), 10 ** rng.uniform(5, 11, 400)
    y = curve(X[:, 0]) + 300 * rng.normal(size=400) / np.sqrt(weights)
    model = regressor().fit(X, y, weights)
    assert error(model) < 1e-6
    np.testing.assert_allclose(regressor().fit(X, y, weights * 1e-20).predict(GRID), model.predict(GRID), atol=1e-8)
    padded = regressor().fit(np.vstack([X, [[50], [np.nan]]]), [*y, 1e9, np.nan], [*weights, 0, 0])
    np.testing.assert_allclose(padded.predict(GRID), model.predict(GRID), atol=1e-8)


@pytest.mark.parametrize(("weights", "words"), [([1, -1, 1], "row 1"), ([1, 1, np.nan], "row 2"), ([0, 0, 0], "zero")])
def test_bad_weights(regressor, weights, words):
    with pytest.raises(ValueError, match=words):
        regressor().fit([[1], [2], [3]], [1, 2, 4], weights)


def test_each_output_gets_its_own_noise_and_resolution(regressor, rng):
    X, y = sample(rng)
    Y = np.column_stack([1e-9 * y, 1e9 * (X[:, 0] + rng.normal(size=len(y)))])
    model = regressor().fit(X, Y)
    for k in range(2):
        np.testing.assert_allclose(model.predict(GRID)[:, k], regressor().fit(X, Y[:, k]).predict(GRID))
    np.testing.assert_allclose(np.sqrt(model.noise_variance_), [1e-10, 1e9], rtol=0.12)


def test_frames_are_matched_by_name(regressor, rng):
    X = pd.DataFrame(rng.uniform(size=(100, 2)), columns=["a", "b"])
    model = regressor().fit(X, X.a - 3 * X.b + 0.1 * rng.normal(size=100))
    np.testing.assert_array_equal(model.predict(X[["b", "a"]].assign(extra="text")), model.predict(X))
    with pytest.raises(ValueError, match=r"\['b'\]"):
        model.predict(X[["a"]])


def test_high_degree_far_out(rng):
    x = np.linspace(-22, 22, 2000)
    model = bf.ProjectionRegressor(bf.Hermite(0, 1), trend=None, dimensions=220).fit(x[:, None], np.exp(-(x**2) / 8))
    np.testing.assert_allclose(model.predict([[-1000], [0], [1000]]), [0, 1, 0], atol=1e-10)


@pytest.mark.parametrize(
    ("model", "inputs", "words"),
    [
        (bf.ProjectionRegressor(dimensions=100), 5, "10,000,000,000 terms.*5,000"),
        (bf.BasisRegressor(max_terms=10**9), 2, "limit is 5,000"),
        (bf.BasisRegressor(), 501, "500 inputs"),
    ],
)
def test_oversized_requests_are_refused(model, inputs, words):
    with pytest.raises(ValueError, match=words):
        model.fit(np.eye(3, inputs), [1, 2, 3])


def test_too_many_levels_are_refused(regressor):
    with pytest.raises(ValueError, match="100,000 different labels"):
        regressor().fit({"id": pd.Series(np.arange(100_001), dtype="category")}, np.zeros(100_001))


def test_many_rows_and_inputs_take_bounded_memory(rng):
    """Both estimators read rows through the same passes."""
    X = rng.random((1_000_000, 60), dtype=np.float32)
    y = curve(X[:, 3]) + X[:, 40] + rng.normal(size=len(X))
    tracemalloc.start()
    model = bf.BasisRegressor().fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 250e6  # the inputs alone would take 480 MB as float64
    assert np.mean((model.predict(X[:2000]) - curve(X[:2000, 3]) - X[:2000, 40]) ** 2) < 1.5e-4


def test_sensitivity_of_round_off_is_undefined(regressor, rng):
    X = rng.uniform(size=(100, 2))
    assert np.isnan(regressor().fit(X, (0.3 + X[:, 0]) - X[:, 0]).sobol_indices().total).all()


@pytest.mark.parametrize("labels", [["a", "None", "c"], [10, 20, 30], [(1, 2), 2.5, "x"]])
def test_labels_of_any_type_and_unseen_ones(regressor, rng, labels):
    codes, (X, y) = np.arange(400) % 3, sample(rng)
    frame = pd.DataFrame({"x": X[:, 0], "kind": pd.Series([labels[code] for code in codes], dtype="category")})
    model = regressor().fit(frame, y + codes)
    assert np.mean((model.predict(frame) - curve(X[:, 0]) - codes) ** 2) < 0.001
    unseen = pd.DataFrame({"x": [0.5], "kind": ["new"]})
    assert model.predict(unseen)[0] == pytest.approx(curve(0.5) + 1, abs=0.06)
    assert not model.is_supported(unseen)[0]
