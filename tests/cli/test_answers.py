"""`predict` and `show` give the library's answers."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import basisfit as bf


@pytest.mark.parametrize("kind", ["confidence", "simultaneous", "prediction"])
def test_added_columns(kind, curve, cli):
    extras = "--level 0.8 --standard-error --derivative X --noise"
    out, model = cli(f"predict m.json t.csv --interval {kind} {extras}").table, bf.load("m.json")
    assert_allclose(out[["x", "y"]], curve)
    assert_allclose(out[["prediction", "standard_error"]].T, model.predict(curve, return_std=True))
    assert_allclose(out[["lower", "upper"]].T, model.predict_interval(curve, 0.8, kind))
    assert_allclose(out[["derivative_x", "derivative_x_standard_error"]].T, model.derivative(curve, 0, 1, True))
    band = model.derivative_interval(curve, level=0.8, kind=kind.replace("prediction", "confidence"))
    assert_allclose(out[["derivative_x_lower", "derivative_x_upper"]].T, band)
    assert_allclose(out.noise_std, model.noise_std(curve))


def test_far_and_missing_rows_stay_in_place(curve, cli):
    Path("new.csv").write_text("name,X\na,0.25\nb,NA\nc,7\nd,8\n")
    outcome = cli("predict m.json new.csv --interval simultaneous")
    assert list(outcome.table.name) == list("abcd")
    assert list(outcome.table.supported) == [True, False, False, False]
    assert outcome.table.prediction[1] == pytest.approx((1 - np.cos(6)) / 6, abs=0.15)  # the mean over x
    assert outcome.table.prediction[0] == pytest.approx(np.sin(1.5), abs=0.06)
    assert "2 of 4 rows are away" in outcome.err
    assert "1 of 4 rows is averaged over a missing input" in outcome.err
    Path("new.csv").write_text("name,x\nb,NA\n")
    assert cli("predict m.json new.csv").table.prediction[0] == outcome.table.prediction[1]


def test_components_of_a_series(cli):
    day = np.arange(200)
    cycle = np.sin(2 * np.pi * day / 10)
    y = day / 50 + cycle + np.random.default_rng(0).normal(0, 0.05, 200)
    pd.DataFrame({"day": np.datetime64("2020-01-01") + day, "y": y}).to_csv("d.csv", index=False)
    assert cli("fit d.csv --y y --period 10 -o m.json").status == 0
    out = cli("predict m.json d.csv --components").table
    assert_allclose(out["day: period 10"], cycle, atol=0.06)
    assert_allclose(out.trend, day / 50, atol=0.06)
    area = cli("show m.json --integrate 2020-01-01,2020-01-21").table.integral[0]
    assert area == pytest.approx(20**2 / 100, abs=0.5)


def test_exports(curve, cli):
    model = bf.load("m.json")
    assert json.loads(cli("show m.json --json").out) == model.summary().to_dict()
    assert_allclose(
        cli("show m.json --coefficients").table.coefficient, [c["coefficient"] for c in model.coefficients()]
    )
    assert cli("show m.json --python").out.strip() == model.to_python().strip()
    [integral] = json.loads(cli("show m.json --integrate 0,0.5 --json").out)
    assert integral["integral"] == pytest.approx((1 - np.cos(3)) / 6, abs=3 * integral["standard_error"])


def test_sobol_indices_and_integrals_with_a_category(cli):
    generator = np.random.default_rng(0)
    (a, b), kind = generator.uniform(-2, 2, (2, 150)), generator.choice(["p", "q"], 150)
    y = a + 2 * b + generator.normal(0, 0.01, 150)
    pd.DataFrame({"a": a, "b": b, "kind": kind, "y": y}).to_csv("t.csv", index=False)
    assert cli("fit t.csv --y y -o m.json").status == 0
    table = cli("show m.json --sobol --distribution uniform:-1,1 --distribution B=uniform:0,2").table
    found = table.set_index(["index", "inputs"]).estimate
    assert_allclose(
        [found["total", "a"], found["first_order", "b"], found["pairwise", "a * b"]], [0.2, 0.8, 0], atol=0.01
    )
    assert cli("show m.json --integrate 0,1 --integrate kind=p").table.integral[0] == pytest.approx(1.5, abs=0.01)
    assert "--integrate kind=LABEL" in cli("show m.json --integrate 0,1").err


def test_reports_draw_the_rows(curve, cli):
    assert cli("fit t.csv --y y --report fit.html").status == 0
    assert cli("show m.json --report rows.html --data t.csv").status == 0
    assert cli("show m.json --report bare.html").status == 0
    fitted, rows, bare = (Path(f"{name}.html").stat().st_size for name in ("fit", "rows", "bare"))
    assert fitted == pytest.approx(rows, rel=0.01)
    assert rows > bare


def test_flags_match_in_any_spelling_and_unseen_labels_are_named(cli, tmp_path):
    rows = "".join(f"{i / 40},{i % 2 == 1},{i / 40 + 5 * (i % 2)}\n" for i in range(40))
    (tmp_path / "t.csv").write_text("x,promo,y\n" + rows)
    (tmp_path / "q.csv").write_text("x,promo\n.5,1\n.5,0\n.5,tRUE\n.5,maybe\n")
    cli("fit t.csv --y y -o m.json")
    outcome = cli("predict m.json q.csv")
    assert list(outcome.table.prediction[:3]) == pytest.approx([5.5, 0.5, 5.5], abs=0.01)
    assert "column 'promo' has labels unseen in training, such as 'maybe'" in outcome.err


def test_contrasts_inversions_and_effects(cli, rng):
    dose, arm = rng.uniform(1, 3, 200), rng.choice(["p", "q"], 200)
    y = dose + (arm == "q") + rng.normal(0, 0.01, 200)
    pd.DataFrame({"dose": dose, "arm": arm, "y": y}).to_csv("t.csv", index=False)
    assert cli("fit t.csv --y y -o m.json").status == 0
    assert cli("show m.json --contrast arm=q,p").table.estimate[0] == pytest.approx(1, abs=0.01)
    [ratio] = json.loads(cli("show m.json --contrast Arm=q,p --at dose=2 --ratio --level 0.9 --json").out)
    exact = bf.load("m.json").contrast({"dose": 2, "arm": "q"}, {"dose": 2, "arm": "p"}, 0.9, ratio=True)
    assert_allclose([ratio["estimate"], ratio["upper"]], [exact.estimate[0], exact.upper[0]])
    assert_allclose(cli("show m.json --invert dose=2.5,9 --at arm=q").table.estimate, [1.5, np.nan], atol=0.01)
    assert list(cli("show m.json --effect dose --by arm").table.by.unique()) == ["p", "q"]
    assert_allclose(cli("show m.json --importances").table.share, [4 / 7, 3 / 7], atol=0.06)
    assert "--invert dose=2" in cli("show m.json --invert 2").err
    assert "--at needs --contrast or --invert" in cli("show m.json --at arm=q").err
