"""Formulas: how they are read, and their estimates and tests against statsmodels and simulation."""

import runpy
import sys
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import basisfit as bf
from basisfit.cli import run
from basisfit.terms.formula import Formula, quoted


@pytest.fixture
def table(rng):
    count = 400
    table = pd.DataFrame({"dose": rng.normal(5, 2, count), "age": rng.random(count), "day": rng.uniform(0, 10, count)})
    table["diet"], table["subject"] = rng.choice(list("uvw"), count), rng.integers(25, size=count)
    table["y"] = 1 + 0.3 * table.dose + 0.05 * table.day * (table.diet == "v") + rng.normal(0, 0.5, count)
    return table


def terms(model):
    return {term["term"]: term for term in model.terms()}


def fit(formula, table, **options):
    return bf.BasisRegressor(formula=formula, **options).fit(table, table.y)


def agree(model, reference, tolerance):
    found = terms(model)
    for name in reference.params.index[1:]:
        term = found[name.replace("[T.", "[")]
        assert term["estimate"] == pytest.approx(reference.params[name], abs=tolerance * reference.bse[name])
        assert term["std_error"] == pytest.approx(reference.bse[name], rel=tolerance)


@pytest.mark.parametrize("formula", ["dose + diet", "day*diet + dose*age", "dose + day:diet"])
def test_plain_terms_are_least_squares(table, formula):
    model, reference = fit(formula, table), smf.ols(f"y ~ {formula}", table).fit()
    agree(model, reference, 1e-5)
    far = table.assign(dose=table.dose * 50, day=-table.day * 7)
    assert_allclose(model.predict(far), reference.predict(far), rtol=1e-6)


def test_a_factor_has_the_f_test(table):
    expected = sm.stats.anova_lm(smf.ols("y ~ dose + diet", table).fit(), typ=2)["PR(>F)"]["diet"]
    assert terms(fit("dose + diet", table))["diet"]["p_value"] == pytest.approx(expected, rel=1e-4)


def test_uneven_noise_gets_sandwich_errors(rng):
    table = pd.DataFrame({"x": rng.normal(size=3000)})
    table["y"] = table.x + np.exp(0.6 * table.x) * rng.normal(size=3000)
    term, reference = terms(fit("x", table))["x"], smf.ols("y ~ x", table).fit(cov_type="HC1")
    assert term["estimate"] == pytest.approx(reference.params["x"], rel=1e-6)
    assert term["std_error"] == pytest.approx(reference.bse["x"], rel=0.2)


@pytest.mark.parametrize("family", ["poisson", "binomial", "gamma"])
def test_plain_terms_under_a_link(table, rng, family):
    mean = np.exp(0.2 * table.dose - 1 + 0.3 * (table.diet == "v"))
    table["y"], theirs = {
        "poisson": (rng.poisson(mean), sm.families.Poisson()),
        "binomial": (1 * (rng.random(400) < mean / (1 + mean)), sm.families.Binomial()),
        "gamma": (mean * rng.gamma(5, 0.2, 400), sm.families.Gamma(sm.families.links.Log())),
    }[family]
    agree(fit("dose + diet", table, family=family), smf.glm("y ~ dose + diet", table, family=theirs).fit(), 0.05)


def test_random_slopes_agree_with_a_mixed_model(table, rng):
    table["y"] += rng.normal(size=25)[table.subject] + rng.normal(0, 0.2, 25)[table.subject] * table.day
    model = fit("dose + day + re(subject, day)", table)
    reference = smf.mixedlm("y ~ dose + day", table, groups=table.subject, re_formula="~day").fit()
    for name in ("dose", "day"):
        assert terms(model)[name]["estimate"] == pytest.approx(reference.params[name], abs=0.1 * reference.bse[name])
        assert terms(model)[name]["std_error"] == pytest.approx(reference.bse[name], rel=0.1)
    assert_allclose(model.predict(table), reference.fittedvalues, atol=0.25)
    assert terms(model)["re(subject, day)"]["p_value"] < 1e-10


def test_idle_terms_are_kept_and_rejected_one_time_in_twenty():
    rejected = []
    for seed in range(60):
        rng = np.random.default_rng(seed)
        X = dict(zip("abcd", rng.random((4, 150)), strict=True)) | {"g": rng.choice(["p", "q"], 150)}
        y = np.sin(5 * X["a"]) + rng.normal(0, 0.4, 150)
        found = terms(bf.BasisRegressor(formula="s(a) + s(b) + c + g + s(d) + s(a, by=g)").fit(X, y))
        assert found["s(a)"]["p_value"] < 1e-6
        assert found["s(b)"]["effective_dimension"] > 0.99
        rejected += [found[name]["p_value"] < 0.05 for name in ("s(b)", "c", "g", "s(d)", "s(a, by=g)")]
    assert 0.02 < np.mean(rejected) < 0.085


def test_each_kind_of_smooth_finds_its_function(rng):
    X = pd.DataFrame(rng.random((1500, 5)), columns=list("abcde")).assign(g=rng.choice(["p", "q"], 1500))
    truth = np.sin(5 * X.a) * (X.g == "q") + 2 * X.c * np.cos(4 * X.b) + np.sin(4 * X.d * X.e)
    model = bf.BasisRegressor(formula="s(a, by=g) + s(b, by=c) + te(d, e)").fit(X, truth + rng.normal(0, 0.2, 1500))
    assert np.mean((model.predict(X) - truth) ** 2) < 0.002
    assert [term["p_value"] < 1e-10 for term in model.terms()] == [True] * 3
    doubled, zero = (model.predict(X.assign(c=factor * X.c)) - model.predict(X) for factor in (2, 0))
    assert_allclose(doubled, -zero, atol=1e-9)  # a varying coefficient


def test_only_auto_adds_terms_and_what_it_finds_can_be_given_back(table):
    table["y"] += np.sin(6 * table.age)
    assert list(terms(fit("dose", table))) == ["dose"]
    model = fit("y ~ dose + auto()", table.drop(columns="subject"))
    assert terms(model)["dose"]["estimate"] == pytest.approx(0.3, abs=3 * terms(model)["dose"]["std_error"])
    assert terms(model)["s(age)"]["p_value"] is None
    formula = model.summary().to_dict()["outputs"][0]["formula"]
    assert formula.split(" + ")[:2] == ["dose", "s(age)"]
    assert np.std(fit(formula, table).predict(table) - model.predict(table)) < 0.07


def test_aliased_terms_have_no_estimate(table):
    found = terms(fit("dose + day + both + age", table.assign(both=table.dose + table.day)))
    assert [found[name]["estimate"] is None for name in found] == [True, True, True, False]


def test_names_may_hold_spaces_signs_and_keywords(table):
    renamed = table.rename(columns={"dose": "body mass (g)", "age": "class", "day": "Día del mes"})
    model = fit("`body mass (g)` + CLASS + s(Día del mes)", renamed)
    assert list(terms(model)) == ["`body mass (g)`", "class", "s(Día del mes)"]
    assert_allclose(model.predict(renamed), fit("dose + age + s(day)", table).predict(table))
    array = table[["dose", "age", "day"]].to_numpy()
    assert list(terms(bf.BasisRegressor(formula="x2 + x0").fit(array, table.y))) == ["x2", "x0"]


@settings(max_examples=200)
@given(st.text(min_size=1), st.text("ab ()+*:~,=`'-1s\n\0é", max_size=12))
def test_any_name_can_be_written_and_any_text_is_parsed_or_refused(name, text):
    assert [own.text for own in Formula.parse(f"s({quoted(name)})").names] == [name]
    try:
        assert Formula.parse(text).text == text
    except bf.BasisfitError as error:
        assert ">>" in str(error)  # noqa: PT017


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("dose + s(agee)", r"s\(>>agee<<\).*Did you mean 'age'"),
        ("dose + s(age", r"s>>\(<<age.*never closed"),
        ("dose +", r">>\+<<"),
        ("log(dose)", ">>log<<.*column of its own"),
        ("s(age, k=20)", ">>k=20<<.*leave k out"),
        ("s(diet)", ">>diet<<.*holds labels"),
        ("re(diet) + diet", r"\+ >>diet<<.*no other term"),
        ("__import__('os').mkdir('made')", ">>"),
        ("(" * 5000 + "dose" + ")" * 5000, ">>"),
        ("*".join(["dose", "age"] * 8), "over 5,000 terms"),
    ],
    ids=range(10),
)
def test_a_mistake_is_pointed_at(table, formula, message):
    with pytest.raises(bf.BasisfitError, match=message):
        fit(formula, table)


def test_every_interface_gives_the_same_terms(table, tmp_path, capsys):
    formula, path, saved = "y ~ dose + diet + s(age) + re(subject)", tmp_path / "t.csv", tmp_path / "m.json"
    table.to_csv(path, index=False)
    model, lazy = fit(formula, table, shape={0: "increasing"}), dd.from_pandas(table, npartitions=3)
    assert run(["fit", str(path), "--formula", formula, "--shape", "Dose=Increasing", "-o", str(saved)]) == 0
    assert "diet[v]" in capsys.readouterr().out
    same = {"formula": formula, "shape": {"dose": "increasing"}}
    others = [bf.load(saved), bf.BasisRegressor(**same).fit_files(path), bf.BasisRegressor(**same).fit(lazy, lazy.y)]
    for other in others:
        pd.testing.assert_frame_equal(pd.DataFrame(other.terms()), pd.DataFrame(model.terms()), rtol=1e-4)
    assert run(["show", str(saved), "--terms"]) == 0
    assert "y,s(age),,," in capsys.readouterr().out
    model.report(tmp_path / "r.html")
    assert "diet[v]" in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_many_rows_and_updates_give_least_squares(rng):
    table = pd.DataFrame({"a": rng.normal(size=30_000), "g": rng.choice(list("pqr"), 30_000)})
    table["y"] = table.a + (table.g == "q") + rng.normal(size=30_000)
    reference = smf.ols("y ~ a + g", table).fit()
    agree(fit("a + g", table), reference, 1e-3)
    agree(bf.Statistics(fit("a + g", table[:500])).add(table, table.y).refit(), reference, 1e-3)


def test_a_classifier_takes_a_formula(table, rng):
    labels = np.where(rng.random(400) < 1 / (1 + np.exp(5 - table.dose)), "yes", "no")
    reference = smf.logit("z ~ dose + age", table.assign(z=1 * (labels == "yes"))).fit(disp=False)
    agree(bf.BasisClassifier(formula="dose + age").fit(table, labels), reference, 0.05)


def test_the_examples_agree_with_mgcv(public_data, monkeypatch):
    def example(name, file):
        monkeypatch.setattr(sys, "argv", [name, str(public_data / "jobs" / file)])
        return runpy.run_path(str(Path(__file__).parents[1] / "examples" / name))

    risks = example("air_pollution.py", "chicago.csv")["risks"]
    for name, theirs in (("pm10median", 1.0035), ("o3median", 1.0021)):
        assert risks[name].estimate == pytest.approx(theirs, abs=risks[name].std_error[0])
    assert_allclose(example("growth.py", "chickweight.csv")["gains"].estimate, [48, 105, 68], atol=4)
    assert_allclose(np.exp(example("calibration.py", "dnase.csv")["found"].estimate), [0.52, 2.45, 7.19], rtol=0.02)
