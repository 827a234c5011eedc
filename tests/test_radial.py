"""Radial functions: their arithmetic against plain formulas, and a model that has them in every interface."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

import basisfit as bf
from basisfit.bases import Hermite
from basisfit.passes.sums import Rows, accumulate
from basisfit.posterior.radial_prior import needed_centres, process_prior
from basisfit.posterior.solve import solve
from basisfit.search.proposers.metric import Metric, Process
from basisfit.spaces.axis import Axis
from basisfit.spaces.coordinate import Coordinate
from basisfit.spaces.joined import joined, side_by_side
from basisfit.spaces.radial import RadialSpace, bumps
from basisfit.spaces.tensor import CONSTANT, TensorSpace

PROFILES = {"matern": lambda r: (1 + r) * np.exp(-r), "gaussian": lambda r: np.exp(-(r**2))}
FEATURES = side_by_side([TensorSpace.of(Axis(Coordinate((j,)), Hermite(0, 1), 2)) for j in range(2)])
profiles = pytest.mark.parametrize("profile", PROFILES)


@profiles
def test_the_compiled_profile_equals_the_formula(rng, profile):
    centres, points = rng.normal(size=(40, 3)) * np.geomspace(0.01, 30, 40)[:, None], rng.normal(size=(3, 50))
    assert_allclose(bumps(centres, points, profile), PROFILES[profile](cdist(centres, points.T)), rtol=0, atol=1e-12)


@profiles
@pytest.mark.parametrize("order", [1, 2, 3])
def test_derivatives_equal_differences(rng, profile, order):
    space, x, step = RadialSpace(FEATURES, rng.normal(size=(7, 4)), profile), rng.normal(size=(2, 30)), [[0], [1e-5]]
    above, below = (space.combine(x + sign * np.array(step), np.eye(7), 1, order - 1) for sign in (1, -1))
    assert_allclose(space.combine(x, np.eye(7), 1, order), (above - below) / 2e-5, atol=1e-7)


@profiles
def test_with_a_centre_at_each_row_the_fit_is_a_gaussian_process(rng, profile):
    x, y = rng.normal(size=(2, 25)), rng.normal(size=25)
    space = RadialSpace(FEATURES, 6 * FEATURES.design(x).T, profile)
    space = RadialSpace(
        side_by_side([TensorSpace.of(a.combined(6 * np.eye(2))) for a in FEATURES.axes]), space.centres, profile
    )
    whole = joined([CONSTANT, space])
    mean = solve([process_prior(space, np.log(3))], accumulate(whole, Rows(x, y, np.ones(25))), 0)[0].mean
    covariance = 3 * PROFILES[profile](cdist(space.centres, space.centres)) + 1e7
    assert_allclose(mean @ whole.design(x), covariance @ np.linalg.solve(covariance + np.eye(25), y), atol=1e-4)
    assert len(needed_centres(space.subspace(np.arange(50) % 25), 0)) <= 25


@profiles
def test_the_slopes_of_the_evidence_equal_differences(rng, profile):
    groups, rows = np.array([0, 1, 1]), (rng.normal(size=(3, 40)), rng.normal(size=40), rng.uniform(1, 2, 40))

    def process(values):
        return Process(Metric(values[:2], values[2], profile), groups, *rows)

    at = np.array([0.2, -0.5, -1.0])
    differences = [(process(at + step).evidence - process(at - step).evidence) / 2e-5 for step in 1e-5 * np.eye(3)]
    assert_allclose(process(at).slopes(), differences, rtol=1e-4)


def terrain(X):
    centres = np.random.default_rng(1).uniform(size=(12, 3))
    return np.exp(-14 * cdist(X[["a", "b", "c"]], centres, "sqeuclidean")) @ (-1.0) ** np.arange(12) + (X.kind == "p")


def table(rng, n):
    X = pd.DataFrame(rng.uniform(size=(n, 3)), columns=list("abc")).assign(kind=rng.choice(["p", "q"], n))
    return X, terrain(X) + 0.03 * rng.normal(size=n)


@pytest.fixture(scope="module")
def fitted():
    X, y = table(np.random.default_rng(0), 500)
    model = bf.BasisRegressor().fit(X, y)
    members = model._fit.models[0].members
    assert sum(m.share for m in members if any(isinstance(s, RadialSpace) for _, s in m.block.space.parts)) > 0.4
    return model, X, y


def test_bumps_are_fitted_and_covered(fitted, rng):
    model, X = fitted[0], table(rng, 2000)[0]
    lower, upper = model.predict_interval(X)
    assert np.mean((model.predict(X) - terrain(X)) ** 2) < 7e-4
    assert np.mean((lower < terrain(X)) & (terrain(X) < upper)) > 0.9


def test_no_centre_is_a_row(fitted):
    model, X, _ = fitted
    spaces = [s for m in model._fit.models[0].members for _, s in m.block.space.parts if isinstance(s, RadialSpace)]
    assert min(cdist(space.centres, space.points(model._encoded(X)).T).min() for space in spaces) > 1e-4


def test_calculus(fitted):
    model, X, _ = fitted
    above, below = (model.predict(X.assign(b=X.b + step)) for step in (1e-5, -1e-5))
    assert_allclose(model.derivative(X, "b"), (above - below) / 2e-5, atol=1e-5)
    nodes, weights = np.polynomial.legendre.leggauss(24)
    grid = dict(zip("abc", np.reshape(np.meshgrid(*[0.5 + 0.3 * nodes] * 3), (3, -1)), strict=True))
    expected = 0.027 * np.einsum("i,j,k->ijk", *[weights] * 3).ravel() @ model.predict(grid | {"kind": "p"})
    corners = (dict.fromkeys("abc", end) | {"kind": "p"} for end in (0.2, 0.8))
    assert model.integrate(*corners) == pytest.approx(expected, abs=1e-6)


def test_sensitivity_follows_the_truth(fitted, rng):
    (X, _), (other, _) = table(rng, 40_000), table(rng, 40_000)
    totals = [np.mean((terrain(X) - terrain(X.assign(**{name: other[name]}))) ** 2) / 2 for name in X]
    assert_allclose(fitted[0].sobol_indices().total, np.array(totals) / terrain(X).var(), atol=0.02)


def test_a_saved_and_an_exported_model_agree(fitted, tmp_path):
    model, X, y = fitted
    X, exported = X.assign(a=np.where(X.index == 3, np.nan, X.a), kind=np.where(X.index == 4, "new", X.kind)), {}
    model.save(tmp_path / "m.json")
    loaded = bf.load(tmp_path / "m.json")
    np.testing.assert_array_equal(loaded.predict(X, return_std=True), model.predict(X, return_std=True))
    exec(loaded.to_python(), exported)
    assert_allclose(exported["predict"](X), model.predict(X), atol=1e-8)
    assert "radial1" in {record["term"] for record in loaded.coefficients()}
    assert "te(a, b, c, kind)" in str(loaded.summary())
    loaded.report(tmp_path / "r.html", X, y)
    assert "effect of each input" in (tmp_path / "r.html").read_text()


def test_more_rows_are_pooled(fitted, rng):
    (model, X, y), (more, further), (new, _) = fitted, table(rng, 3000), table(rng, 1000)
    inside = (more[["a", "b", "c"]] - 0.5).abs().max(axis=1) < 0.495
    pooled = (bf.Statistics(model).add(X, y) + bf.Statistics(model).add(more[inside], further[inside])).refit()
    assert np.mean((pooled.predict(new) - terrain(new)) ** 2) < 0.4 * np.mean((model.predict(new) - terrain(new)) ** 2)
