"""The default estimator: its algebra against dense formulas, and what it finds for itself."""

import numpy as np
import pytest
from scipy.special import logsumexp

import basisfit as bf
from basisfit.passes.moments import Moments
from basisfit.passes.reader import Reader
from basisfit.passes.statistics import Statistics
from basisfit.search import curve_evidence as curve
from basisfit.search.curve_priors import Prior
from basisfit.search.tensor_evidence import Centred, Posterior


def dense_posterior(design, y, covariance):
    """The log restricted likelihood, and the posterior mean of the coefficients, with a flat constant."""
    design, y = design - design.mean(axis=0), y - y.mean()
    marginal = np.eye(len(y)) + design @ covariance @ design.T
    solved = np.linalg.solve(marginal, y)
    evidence = -np.linalg.slogdet(marginal)[1] / 2 - (len(y) - 1) / 2 * np.log(y @ solved)
    return evidence, covariance @ design.T @ solved


@pytest.mark.parametrize("fixed", [[], [1, 3]])
def test_a_mixture_equals_the_sum_over_its_members(rng, fixed):
    design, y = rng.dirichlet(np.ones(9), 40), rng.normal(size=40)
    root, shapes = rng.normal(size=(9, 4)), rng.normal(size=(9, 6))
    rows = curve.PseudoRows(Statistics(40, design.T @ design, design.T @ y, y @ y), np.eye(9))
    spectrum = curve.Spectrum(rows, Prior(root, 0.0), 1.0)
    mixture = curve.Mixture(
        curve.Scan(rows, spectrum, curve.Dictionary(rows, shapes, np.zeros(6)), np.arange(5)), fixed
    )
    smooth = root @ root.T / np.sum(((design - design.mean(axis=0)) @ root) ** 2)
    members = [
        dense_posterior(design, y, scale * smooth + shapes[:, [*fixed, entry]] @ shapes[:, [*fixed, entry]].T)
        for scale in spectrum.scales[:5]
        for entry in range(6)
        if entry not in fixed
    ]
    logs = np.array([evidence for evidence, _ in members]) / curve.TEMPERATURE
    np.testing.assert_allclose(
        mixture.mean(), np.exp(logs - logsumexp(logs)) @ [mean for _, mean in members], atol=1e-7
    )
    assert mixture.evidence + np.log(8) == pytest.approx(curve.TEMPERATURE * logsumexp(logs))


def test_a_tensor_posterior_equals_the_dense_one(rng):
    design, y, logs = rng.normal(1, size=(30, 7)), rng.normal(size=30), rng.normal(size=7)
    whole = np.column_stack([np.ones(30), design])
    posterior = Posterior(Centred.of(Statistics(30, whole.T @ whole, whole.T @ y, y @ y)), logs, np.eye(7), 1.0)
    evidence, mean = dense_posterior(design, y, np.diag(np.exp(logs)))
    assert posterior.occam + posterior.fit + np.log(30) / 2 == pytest.approx(evidence)
    np.testing.assert_allclose(posterior.coefficients, [np.mean(y - design @ mean), *mean])


def test_the_doubt_about_the_prior_follows_the_slope_of_the_fit(rng):
    design, y, logs, levers = (rng.normal(size=size) for size in ((30, 7), 30, 7, (7, 3)))
    whole = np.column_stack([np.ones(30), design])
    data = Centred.of(Statistics(30, whole.T @ whole, whole.T @ y, y @ y))
    posterior = Posterior(data, logs, levers, 1.0)
    moved = [Posterior(data, logs + 1e-6 * lever, levers, 1.0).coefficients for lever in levers.T]
    slopes = (np.array(moved) - posterior.coefficients).T / 1e-6
    precision = np.eye(3) + (levers.T * posterior.determined**2) @ levers / 2
    root = posterior.doubt()[::-1]
    np.testing.assert_allclose(root @ root.T, slopes @ np.linalg.solve(precision, slopes.T), atol=1e-7)
    assert posterior.parameter_occam == pytest.approx(-np.linalg.slogdet(precision)[1] / 2)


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
    assert sum(len(block.space) for block in fitted.blocks[: len(fitted.shares)]) <= budget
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
    compared, quick = [], Moments.statistics

    def checked(moments, space, tolerance):
        compared.append((quick(moments, space, tolerance), space))
        return compared[-1][0]

    monkeypatch.setattr(Moments, "statistics", checked)
    fill = bf.BasisRegressor().fit(X, y).result_._fit.encoding.inputs[0].fill
    found, space = compared[0]
    design = space.design(np.array([x, kind] if second == "category" else [np.where(kind == 0, fill, x), kind == 0]))
    np.testing.assert_allclose(found.gram, design @ design.T, atol=1e-6 * len(x))


@pytest.mark.parametrize("levels", [5, 60])
def test_sums_kept_between_rounds_equal_fresh_ones(rng, monkeypatch, levels):
    X = {name: rng.uniform(size=3000) for name in "abc"} | {"kind": rng.integers(levels, size=3000).astype(str)}
    y = np.sin(9 * X["a"] * X["b"]) + np.abs(X["c"] - 0.3) + 0.05 * rng.normal(size=3000)
    reused, quick = [], Reader.extended

    def checked(reader, space, known, tolerance):
        found, (plain,) = (yield from quick(reader, space, known, tolerance)), (yield from reader.statistics([space]))
        np.testing.assert_allclose(found.gram, plain.gram, atol=1e-7 * len(y))
        reused.append(len(known))
        return found

    monkeypatch.setattr(Reader, "extended", checked)
    bf.BasisRegressor().fit(X, y)
    assert max(reused) > 50
