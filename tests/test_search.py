"""The default estimator: what it finds for itself."""

import numpy as np
import pytest

import basisfit as bf
from basisfit.model.terms import fitted_terms
from basisfit.passes.data import Data
from basisfit.passes.moments import Moments


def test_a_faint_surface_is_not_padded_with_weak_terms():
    dimensions = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        X = rng.uniform(size=(30_000, 2))
        dimensions.append(bf.BasisRegressor().fit(X, X.prod(axis=1) + rng.normal(size=len(X))).effective_dimension_)
    assert np.mean(dimensions) < 10


def excess(truth, X, noise, rng, **options):
    """The model, and its error as the number of parameters that least squares would spend for it."""
    model = bf.BasisRegressor(**options).fit(X, truth + noise * rng.normal(size=len(X)))
    return model, np.sum((model.predict(X) - truth) ** 2) / noise**2


@pytest.mark.parametrize(
    ("truth", "most"),
    [
        (lambda x: 3 * x, 5),
        (lambda x: np.abs(x - 0.37), 12),
        (lambda x: np.clip(x, 0.3, 0.6), 16),
        (lambda x: x + np.exp(-(((x - 0.7) / 0.01) ** 2)), 22),
        (lambda x: np.log(x + 0.003), 26),
        (lambda x: np.sin(23 * x), 14),
    ],
)
def test_curves_cost_few_parameters(rng, truth, most):
    x = rng.uniform(size=(5, 1500))
    assert np.mean([excess(truth(row), row[:, None], 0.05, rng)[1] for row in x]) < most


@pytest.mark.parametrize("inputs", [1, 2, 4])
def test_error_keeps_falling_with_the_rows(rng, inputs):
    def error(n):
        X = rng.uniform(size=(n, inputs))
        return excess(np.abs(X[:, 0] - 0.4) ** 1.5 + np.sin(5 * X[:, 0] * X[:, -1]), X, 0.3, rng)[1] / n

    assert error(400_000) < error(20_000) / 5


@pytest.mark.parametrize("n", [1500, 120_000])
def test_an_idle_input_or_a_gap_costs_a_spike_and_a_step_little(n):
    def truth(x):
        return np.cos(3 * x) + 1.5 * np.exp(-(((x - 0.8) / 0.012) ** 2)) - (x > 0.45)

    errors = []
    for rng in map(np.random.default_rng, range(4 if n < 1e4 else 1)):
        X, queries = rng.uniform(size=(n, 2)), rng.uniform(size=(100_000, 2))
        y, gapped = truth(X[:, 0]) + 0.15 * rng.normal(size=n), np.where(np.arange(n)[:, None] == 3, np.nan, X[:, :1])
        fits = (bf.BasisRegressor().fit(own, y).predict(queries[:, : own.shape[1]]) for own in (X[:, :1], X, gapped))
        errors.append([np.mean((fit - truth(queries[:, 0])) ** 2) for fit in fits])
    alone, idle, gap = np.mean(errors, axis=0)
    assert max(idle, gap) < 1.5 * alone


def test_more_rows_sharpen_a_step_among_several_inputs(rng):
    def spent(n):
        X = rng.uniform(size=(n, 3))
        return excess((X[:, 2] > 0.55) + np.abs(X[:, 0] - 0.3) + X[:, 1], X, 0.3, rng)[1]

    assert spent(10_000) < 120
    assert spent(250_000) < 120


def test_a_model_has_one_term_for_each_set_of_inputs(rng):
    X = {"a": rng.lognormal(size=600), "b": rng.normal(size=600), "kind": rng.choice(["p", "q"], 600)}
    model = bf.BasisRegressor().fit(X, np.log(X["a"]) * np.tanh(X["b"]) + (X["kind"] == "p") + rng.normal(0, 0.2, 600))
    fit = model._fit
    terms, x = fitted_terms(fit.models[0], fit.encoding), model._encoded(X)
    assert len(fit.models[0].members) > 1
    assert len({term.label for term in terms}) == len(terms)
    assert {"s(a)", "s(b)", "kind", "te(a, b)"} <= {term.label for term in terms}
    whole = fit.models[0].scale * sum(block(x) for term in terms for block in term.blocks)
    assert np.ptp(model.predict(X) - whole) < 1e-9
    assert 1 + sum(term.dimension for term in terms) == pytest.approx(model.effective_dimension_, rel=1e-4)


def test_given_b_splines_are_used(rng):
    X, grid = rng.uniform(size=(400, 1)), np.linspace(0.1, 0.9, 101)
    model, cost = excess(np.sin(5 * X[:, 0]), X, 0.1, rng, basis=bf.BSpline(degree=1))
    assert cost < 20
    assert not model.derivative(grid, order=2).any()


def test_a_hundred_inputs_of_which_four_matter(rng):
    X = rng.uniform(-1, 1, size=(1500, 100))
    model, cost = excess(np.sin(3 * X[:, 5]) + 2 * X[:, 17] * X[:, 80] + X[:, 99], X, 0.2, rng)
    assert cost < 40
    assert set(np.flatnonzero(model.sobol_indices().total > 0.002)) == {5, 17, 80, 99}


def test_a_ridge_off_the_axes(rng):
    X = rng.normal(size=(1500, 6))
    assert excess(np.tanh(X @ [1, -1, 1, 0.5, -1, 0.7]), X, 0.1, rng)[1] < 120


def test_uneven_noise_is_found_and_used(rng):
    x = rng.uniform(size=5000)
    noise, quiet = np.exp(4 * x - 4), np.linspace(0.02, 0.2, 30)[:, None]
    model = bf.BasisRegressor().fit(x[:, None], np.sin(9 * x) + noise * rng.normal(size=5000))
    np.testing.assert_allclose(model.noise_std(x[:, None]), noise, rtol=0.15)
    assert model.predict(quiet, return_std=True)[1].mean() < 0.006


def test_order_one_is_additive(rng):
    X = rng.uniform(size=(400, 3))
    corners = excess(X[:, 0] * X[:, 1] + X[:, 2] ** 2, X, 0.05, rng, max_interaction=1)[0].predict(
        [[0.1, 0.1, 0.5], [0.9, 0.9, 0.5], [0.1, 0.9, 0.5], [0.9, 0.1, 0.5]]
    )
    assert corners[:2].sum() == pytest.approx(corners[2:].sum(), abs=1e-12)


@pytest.mark.parametrize(("inputs", "budget"), [(1, 6), (1, 15), (3, 25)])
def test_the_budget_on_terms_holds(rng, inputs, budget):
    X = rng.uniform(size=(2000, inputs))
    truth = np.sin(6 * X[:, 0]) + X[:, 0] * X[:, -1]
    model, cost = excess(truth, X, 0.1, rng, max_terms=budget)
    fitted = model._fit.models[0]
    assert sum(len(member.block.space) for member in fitted.members) <= budget
    assert cost < 150


def test_a_given_period_repeats_exactly(rng):
    X = rng.uniform(0, 24, size=(300, 2))
    truth = np.exp(np.cos(np.pi * X[:, 0] / 12)) + X[:, 1] / 9
    model, cost = excess(truth, X, 0.1, rng, basis={0: bf.Trigonometric(0, 24)})
    np.testing.assert_allclose(model.predict(X + np.array([240, 0])), model.predict(X), atol=1e-10)
    assert cost < 25


def test_a_given_half_line(rng):
    X = rng.exponential(size=(500, 1))
    assert excess(X[:, 0] * np.exp(-X[:, 0]), X, 0.02, rng, basis=bf.Laguerre(0, 1))[1] < 14


def test_a_long_table_is_searched_in_part_and_fitted_in_full(rng):
    X = rng.uniform(size=(400_000, 5))
    model, spent = excess(np.sin(3 * X[:, 0] * X[:, 1]) + X[:, 2] ** 2, X, 0.5, rng)
    assert spent < 70  # a fit on a tenth of the rows would spend ten times its dimension
    assert model.effective_dimension_ > 15


@pytest.mark.parametrize("second", ["category", "gaps"])
def test_local_moments_serve_a_number_beside_codes(rng, monkeypatch, second):
    x, kind = rng.uniform(size=200_000), rng.integers(4, size=200_000)
    y = np.sin(6 * x + kind) + 0.3 * rng.normal(size=len(x))
    X = {"x": x, "kind": kind.astype(str)} if second == "category" else {"x": np.where(kind == 0, np.nan, x)}
    compared, quick = [], Moments.sums

    def checked(moments, space, tolerance):
        compared.append((quick(moments, space, tolerance), space))
        return compared[-1][0]

    monkeypatch.setattr(Moments, "sums", checked)
    fill = bf.BasisRegressor().fit(X, y).result_._fit.encoding.inputs[0].fill
    found, space = compared[0]
    design = space.design(np.array([x, kind] if second == "category" else [np.where(kind == 0, fill, x), kind == 0]))
    np.testing.assert_allclose(found.gram, design @ design.T, atol=1e-6 * len(x))


@pytest.mark.parametrize("levels", [5, 60])
def test_sums_kept_between_rounds_equal_fresh_ones(rng, monkeypatch, levels):
    X = {name: rng.uniform(size=3000) for name in "abc"} | {"kind": rng.integers(levels, size=3000).astype(str)}
    y = np.sin(9 * X["a"] * X["b"]) + np.abs(X["c"] - 0.3) + 0.05 * rng.normal(size=3000)
    reused, quick = [], Data.extended

    def checked(data, space, known, tolerance):
        found, (plain,) = (yield from quick(data, space, known, tolerance)), (yield from data.sums([space]))
        np.testing.assert_allclose(found.gram, plain.gram, atol=1e-7 * len(y))
        reused.append(0 if known is None else np.count_nonzero(known[0].places_of(space) >= 0))
        return found

    monkeypatch.setattr(Data, "extended", checked)
    bf.BasisRegressor().fit(X, y)
    assert max(reused) > 50
