"""Exposure, weights, the choice of a family, and agreement with other software and with real tables."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from families.family_samples import drawn
from scipy.special import expit

import basisfit as bf
from basisfit.bases import Line
from basisfit.cli import run
from basisfit.likelihoods import LIKELIHOODS
from basisfit.likelihoods.linearisation import Linearisation
from basisfit.passes.data import Data, Variables
from basisfit.passes.jobs import Response, finish
from basisfit.passes.sums import Rows
from basisfit.posterior.prior import Unpenalised
from basisfit.search.budget import Budget
from basisfit.search.candidate import Candidate
from basisfit.search.scoring import Scoring, settled
from basisfit.search.stacking import Stack
from basisfit.spaces.axis import Axis
from basisfit.spaces.block import Block
from basisfit.spaces.coordinate import Coordinate
from basisfit.spaces.tensor import TensorSpace
from basisfit.terms.structure import Structure
from basisfit.terms.term import Term
from basisfit.tuning import TUNING

LOG = sm.families.links.Log()
GLM = {
    "binomial": lambda own: sm.families.Binomial(),
    "poisson": lambda own: sm.families.Poisson(),
    "negative_binomial": lambda own: sm.families.NegativeBinomial(alpha=own.frailty),
    "gamma": lambda own: sm.families.Gamma(LOG),
    "tweedie": lambda own: sm.families.Tweedie(LOG, own.power),
}


@pytest.mark.parametrize("family", GLM)
def test_unpenalised_terms_match_statsmodels(family, monkeypatch):
    monkeypatch.setattr(TUNING, "settled", 1e-12)
    X, y, *_ = drawn(family, 2000)
    X[:, 0] = np.sin(5 * X[:, 0])
    rows, likelihood = Rows(X.T.copy(), y.astype(float), np.ones(len(y))), LIKELIHOODS[family]()
    data = Data(rows, len(y), Variables("ab", (0, 1), {}, (), (), (0, 1), {}), Response("y"), complete=True)
    lines = TensorSpace(tuple(Axis(Coordinate((j,)), Line(), 1) for j in (0, 1)), np.eye(2, dtype=int))
    level = Block.constant(float(likelihood.link.predictor(y.mean())))
    start = Scoring(data, Linearisation(likelihood, predictor=(level,)), (1.0,) * likelihood.unit_dispersion)
    first = finish(Candidate.fitted([Term(lines, Unpenalised(2))], start.working))
    stack, scoring = finish(settled(Stack([first], np.ones(1)), start, Budget.of(data, Structure()), 50))
    posterior = stack.candidates[0].posterior
    expected = sm.GLM(y, sm.add_constant(X), GLM[family](scoring.linearisation.likelihood)).fit(tol=1e-12)
    np.testing.assert_allclose(posterior.mean, expected.params, atol=1e-5)
    np.testing.assert_allclose(
        np.linalg.norm(posterior.root, axis=1) * posterior.noise_variance**0.5, expected.bse, rtol=0.01
    )


def test_exposure_multiplies_the_mean_in_every_interface(rng, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x, years = rng.uniform(size=(4000, 1)), rng.exponential(size=4000)
    rate = np.exp(np.sin(6 * x[:, 0]))
    claims = rng.poisson(rate * years)
    model = bf.BasisRegressor().fit(x, claims, exposure=years)
    assert model.family_ == "poisson"
    assert np.mean((model.predict(x) / rate - 1) ** 2) < 0.005
    np.testing.assert_allclose(model.predict(x, exposure=years), model.predict(x) * years)
    assert np.mean(claims <= model.predict_quantiles(x, 0.99, exposure=years)[:, 0]) > 0.985
    assert model.score(x, claims, exposure=years) > 0.5
    pd.DataFrame({"x": x[:, 0], "years": years, "claims": claims}).to_csv("rows.csv", index=False)
    assert (
        run(["fit", "rows.csv", "--y", "claims", "--exposure", "years", "-o", "model.json", "--report", "page.html"])
        == 0
    )
    assert run(["predict", "model.json", "rows.csv", "--exposure", "years", "-o", "out.csv"]) == 0
    np.testing.assert_allclose(pd.read_csv("out.csv").prediction, model.predict(x, exposure=years), rtol=1e-6)
    refitted = bf.Statistics(model).add(x, claims, exposure=years).refit()
    np.testing.assert_allclose(refitted.predict(x), model.predict(x), rtol=0.03)
    with pytest.raises(bf.BasisfitError, match="row 3: an exposure must be finite and not negative"):
        model.predict(x[:5], exposure=[1, 1, 1, -1, 1])


def test_shares_of_trials_carry_the_information_of_all_their_rows(rng):
    x = np.linspace(0, 1, 40)
    trials = rng.integers(20, 200, 40)
    successes = rng.binomial(trials, expit(3 * x - 1))
    single = np.concatenate([np.arange(n) < k for n, k in zip(trials, successes, strict=True)])
    fits = [
        bf.BasisRegressor().fit({"x": x.repeat(trials)}, single),
        bf.BasisRegressor().fit({"x": x}, successes / trials, sample_weight=trials),
        bf.BasisRegressor(family="binomial").fit({"x": x}, successes, exposure=trials),
    ]
    (values, errors), *others = (model.predict({"x": x}, return_std=True) for model in fits)
    assert [model.family_ for model in fits] == ["binomial"] * 3
    for other, its_errors in others:
        assert (np.abs(other - values) < errors).all()
        np.testing.assert_allclose(its_errors, errors, rtol=0.3)


def test_positive_values_with_additive_noise_stay_gaussian(rng):
    X = rng.uniform(size=(1000, 2))
    assert (
        bf.BasisRegressor().fit(X, 5 + np.sin(6 * X[:, 0]) + 2 * X[:, 1] + 0.3 * rng.normal(size=1000)).family_
        == "gaussian"
    )


def test_an_amount_that_stops_at_zero_is_never_predicted_below_it(rng):
    x, far = rng.uniform(size=(1000, 1)), np.linspace(-3, 3, 50)[:, None]
    model = bf.BasisRegressor().fit(x, np.maximum(4 * x[:, 0] - 1 + 0.2 * rng.normal(size=1000), 0))
    assert np.min([model.predict(far), model.predict_interval(far)[0], model.predict_quantiles(far, 0.01)[:, 0]]) >= 0


def test_quantiles_follow_a_spread_and_a_skew_that_change(rng):
    x, levels = rng.uniform(size=(12_000, 1)), [0.05, 0.5, 0.95]
    skewed = np.sinh(np.arcsinh(rng.normal(size=len(x))) + 1.6 * (x[:, 0] - 0.5))
    y = np.sin(4 * x[:, 0]) + (0.2 + x[:, 0]) * skewed
    below = y[:, None] <= bf.BasisRegressor().fit(x[:4000], y[:4000]).predict_quantiles(x, levels)
    for part in (x[:, 0] < 0.25, x[:, 0] > 0.75):
        np.testing.assert_allclose(below[part].mean(axis=0), levels, atol=0.03)


def test_groups_and_large_categories_work_under_a_link(rng):
    x, level = rng.uniform(size=6000), rng.integers(150, size=6000)
    rate = np.exp(np.sin(5 * x) + 0.5 * rng.normal(size=150)[level])
    X, y = {"x": x, "k": level.astype(str)}, rng.poisson(rate)
    X["k"] = np.char.add("k", X["k"])
    assert np.std(np.log(bf.BasisRegressor(family="poisson").fit(X, y).predict(X) / rate)) < 0.2
    grouped = bf.BasisRegressor(family="poisson").fit({"x": x}, y, groups=level)
    assert np.std(np.log(grouped.predict({"x": x})) - np.sin(5 * x)) < 0.06
    assert grouped.predict({"x": x}).mean() == pytest.approx(y.mean(), rel=0.05)


def test_fitted_claims_are_near_the_actual_ones_in_each_class(public_data):
    table = pd.read_parquet(public_data / "frames" / "dataohlsson.parquet")
    claims, years = table.pop("antskad"), table.pop("duration")
    fitted = bf.BasisRegressor().fit(table, claims, exposure=years).predict(table, exposure=years)
    totals = pd.DataFrame({"actual": claims, "fitted": fitted}).groupby(table["mcklass"]).sum()
    assert (abs(totals.actual - totals.fitted) < 2 * totals.actual**0.5).all()


def test_centiles_of_head_size_hold_their_share_at_every_age(public_data):
    boys, levels = pd.read_csv(public_data / "jobs" / "db.csv"), [0.03, 0.5, 0.97]
    centiles = bf.BasisRegressor().fit(boys[["age"]], boys["head"]).predict_quantiles(boys[["age"]], levels)
    shares = pd.DataFrame(boys[["head"]].to_numpy() <= centiles).groupby(pd.qcut(boys.age, 5), observed=True).mean()
    assert (abs(shares - levels) < [0.012, 0.035, 0.012]).all(axis=None)
