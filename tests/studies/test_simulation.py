"""The Monte Carlo loop against closed forms, and the kernel estimator against its plain twin."""

import math

import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import LinearRegression

import basisfit as bf
from basisfit.studies import Case, NadarayaWatson, Projected, Shrunk, simulate
from basisfit.studies.published import published_cells, talk_estimator
from basisfit.theory import Design

LINE = Case("line", lambda x: x, stats.norm(), 30, signal_to_noise=4)


def test_a_users_estimator_has_its_exact_risk():
    """Least squares on a Gaussian design has risk σ²(1/n + (1 + 1/n)/(n − 3))."""
    results = simulate([LINE], {"ols": LinearRegression}, 600, jobs=1)
    risk, error = results.mean(LINE, "ols", "whole")
    assert abs(risk - 25 * (1 / 30 + 31 / 30 / 27)) < 3 * error < 0.3
    assert error == pytest.approx(stats.sem(results.samples(LINE, "ols", "whole")))
    assert results.ratio(LINE, "ols", "ols") == pytest.approx((1, 0))


def test_figures_depend_on_the_seed_but_not_on_workers_or_other_cases():
    other = Case("other", lambda u, v: u * v, [stats.uniform()] * 2, 50, noise=stats.t(3, scale=0.1))
    estimators = {"kernel": NadarayaWatson, "series": lambda: Projected(max_dimensions=3)}
    alone = simulate([LINE], estimators, 12, jobs=1).values[0, ..., :4]
    np.testing.assert_array_equal(simulate([other, LINE], estimators, 12, jobs=2).values[1, ..., :4], alone)
    assert not np.isin(simulate([LINE], estimators, 12, seed=1, jobs=1).values[..., 0], alone).any()


@pytest.mark.parametrize(
    ("design", "tolerance"),
    [
        ([stats.norm()], 1e-6),
        ([stats.norm()] * 2, 1e-3),
        ([stats.norm()] * 3, 0.03),
        (stats.multivariate_normal([0, 0]), 0.03),
    ],
)
def test_risks_on_both_regions(design, tolerance):
    case = Case("first", lambda *x: x[0], design, 10, 2)
    edge = stats.norm.ppf((1 + 0.95 ** (1 / case.law.inputs)) / 2)
    expected = [100 / stats.truncnorm(-edge, edge).var(), 100]
    assert case.scoring.risks(case.scoring.truth + 1) == pytest.approx(expected, tolerance)
    assert case.scoring.weights.sum(axis=1) == pytest.approx([0.95, 1], 1e-3)
    assert case.noise_variance == pytest.approx(0.5, tolerance)


def test_the_scoring_grid_resolves_a_swinging_fit():
    case = next(case for case in published_cells() if case.name == "Laplace b8 snr=20 n=2000")
    fit = talk_estimator(case, bf.Hermite(0, 1), "gram", 18).fit(*case.draw(np.random.default_rng(0)))
    edge = stats.laplace.isf((1 - 0.95**0.5) / 2)
    for risk, reach in zip(case.scoring.risks(fit.predict(case.scoring.points)), (edge, 20), strict=True):
        middles = np.linspace(-reach, reach, 1001)[1::2]
        points = np.stack(np.meshgrid(middles, middles), axis=-1).reshape(-1, 2)
        weights, truth = np.exp(-np.abs(points).sum(axis=1)), case.function(*points.T)
        assert risk == pytest.approx(100 * weights @ (fit.predict(points) - truth) ** 2 / (weights @ truth**2), 0.01)


def test_noise_is_centred_and_scaled():
    case = Case("skewed", lambda x: 2.0, Design.from_density(lambda x: 2 * x, 0, 1), 50_000, 16, stats.expon(3))
    x, y = case.draw(np.random.default_rng(0))
    assert [x.mean(), y.mean(), y.std(), y.min()] == pytest.approx([2 / 3, 2, 0.5, 1.5], 0.02)


def test_an_empty_collection_is_counted_but_a_mistake_is_raised():
    strict = {"strict": lambda: Projected(basis=bf.Hermite(0, 1), trend=None, stability="gram", beta=1e-3)}
    row = simulate([LINE], strict, 3, jobs=1).table().records()[0]
    assert row["refused"] == 3
    assert math.isnan(row["central"])
    with pytest.raises(bf.BasisfitError, match="trend must"):
        simulate([LINE], {"wrong": lambda: Projected(trend="cubic")}, 3, jobs=1)
    with pytest.raises(bf.BasisfitError, match="factories"):
        simulate([LINE], {"instance": LinearRegression()}, 3, jobs=1)
    with pytest.raises(bf.BasisfitError, match="distinct names"):
        simulate([LINE, LINE])


@pytest.mark.parametrize(("light", "full"), [(Shrunk, "BasisRegressor"), (Projected, "ProjectionRegressor")])
def test_the_light_estimators_are_the_public_ones(light, full):
    x, y = LINE.draw(np.random.default_rng(0))
    np.testing.assert_allclose(light().fit(x, y).predict(x), getattr(bf, full)().fit(x, y).predict(x))


@pytest.mark.parametrize("name", ["normal b1 snr=20 n=250", "Laplace b3 snr=2 n=250", "Laplace b7 snr=20 n=500"])
def test_binned_nadaraya_watson_matches_the_plain_one(name):
    case = next(case for case in published_cells() if case.name == name)
    x, y = case.draw(np.random.default_rng(0))

    def plain(points, bandwidth, leave_out=False):
        squares = np.sum(((points[:, None] - x) / x.std(axis=0)) ** 2, axis=2)
        if leave_out:
            np.fill_diagonal(squares, np.inf)
        weights = np.exp(-(squares - squares.min(axis=1, keepdims=True)) / bandwidth**2 / 2)
        return weights @ y / weights.sum(axis=1)

    def error(bandwidth):
        return np.mean((plain(x, bandwidth, leave_out=True) - y) ** 2)

    fit = NadarayaWatson().fit(x, y)
    assert error(fit.bandwidth_) < 1.02 * min(map(error, np.geomspace(0.02, 1, 25)))
    for points in (case.scoring.points, case.law.sample(300, 1)):
        difference = fit.predict(points) - plain(points, fit.bandwidth_)
        assert np.quantile(np.abs(difference), 0.5) < 0.01 * y.std()
    exact = case.scoring.risks(plain(case.scoring.points, fit.bandwidth_))
    assert case.scoring.risks(fit.predict(case.scoring.points)) == pytest.approx(exact, 0.03)
