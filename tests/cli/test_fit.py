"""The options of `fit` give the library's own models, from tables in any form."""

import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import basisfit as bf

PUBLIC = Path(__file__).parents[3] / "shared" / "data"


@pytest.fixture
def survey(cli):
    generator = np.random.default_rng(1)
    a, b, w = generator.random((3, 120))
    site = generator.integers(0, 6, 120)
    y = np.sin(4 * a) + b + 0.3 * (site == 2) + 0.1 * generator.standard_normal(120)
    frame = pd.DataFrame({"A": a, "B": b, "w": w + 0.5, "Site": site, "y": y})
    frame.to_csv("s.csv", index=False)
    return frame


@pytest.mark.parametrize(
    ("options", "model"),
    [
        (
            "--max-interaction 1 --max-terms 30 --robust",
            bf.BasisRegressor(max_interaction=1, max_terms=30, robust=True),
        ),
        ("--coordinates a b", bf.BasisRegressor(coordinates=["A", "B"])),
        ("--period a=0.5", bf.BasisRegressor(period={"A": 0.5})),
        (
            "--method projection --basis legendre:0,1 --basis b=cosine --dimensions 4,2 --trend none",
            bf.ProjectionRegressor([bf.Legendre(0, 1), bf.Cosine()], trend=None, dimensions=(4, 2)),
        ),
        (
            "--method projection --basis hermite:0.5,0.2 --stability gram-squared --beta 1e5 --theta 1 "
            "--noise-variance 0.02 --max-dimensions 5 --trend constant",
            bf.ProjectionRegressor(bf.Hermite(0.5, 0.2), "constant", "gram_squared", 1e5, 1, 0.02, None, 5),
        ),
    ],
)
def test_options_reach_the_estimator(options, model, survey, cli):
    assert cli(f"fit s.csv --y Y --x a --x b --weight W -o m.json {options}").status == 0
    expected = model.fit(survey[["A", "B"]], survey.y, survey.w).predict(survey)
    assert_allclose(cli("predict m.json s.csv").table.prediction, expected, atol=1e-7)


@pytest.mark.parametrize("role", ["group", "category"])
def test_groups_and_categories(role, survey, cli):
    assert cli(f"fit s.csv --y y --exclude w --exclude b --{role} site -o m.json").status == 0
    labelled = survey.astype({"Site": "category"})
    inputs, groups = (["A"], survey.Site) if role == "group" else (["A", "Site"], None)
    expected = bf.BasisRegressor().fit(labelled[inputs], survey.y, groups=groups).predict(labelled)
    assert_allclose(cli("predict m.json s.csv").table.prediction, expected, atol=1e-7)


def test_the_summary_accounts_for_rows_and_columns(curve, cli):
    messy = curve.assign(id=range(1, 201), unit="kg", y=curve.y.mask(curve.index < 7))
    Path("messy.csv").write_text("Field trial\n" + messy.to_csv(index=False))
    text = cli("fit messy.csv --y y -o m.json").out
    fit = bf.load("m.json")._fit
    assert (fit.rows_read, fit.models[0].rows) == (200, 193)
    assert fit.left_out == {"id": "a row number", "unit": "constant"}
    assert all(words in text for words in ("193", "a row number", "Skipped 1 line"))
    assert cli("show m.json").out == text


def test_labels_that_look_alike_are_pointed_out(curve, cli):
    curve.assign(town=["OSLO", *["Oslo"] * 99, *["Bern"] * 100]).to_csv("t.csv", index=False)
    assert "town has both 'OSLO' and 'Oslo'" in cli("fit t.csv --y y").out


def test_every_way_of_saving_gives_the_same_predictions(cli, monkeypatch):
    generator = np.random.default_rng(2)
    x, town = generator.random(60).round(4), generator.choice(["Zürich", "None", "Köln"], 60)
    day = pd.Timestamp("2020-01-13") + pd.to_timedelta(generator.integers(0, 300, 60), "D")
    y = (np.sin(5 * x) + (town == "None") + generator.normal(0, 0.1, 60)).round(4)
    frame = pd.DataFrame({"x": x, "town": town, "day": day, "y": y})
    ways = {
        "a.csv": {},
        "a.csv.gz": {},
        "a.tsv": {"sep": "\t", "encoding": "utf-16"},
        "b.csv": {"sep": ";", "decimal": ",", "encoding": "cp1252", "date_format": "%d.%m.%Y"},
    }
    for name, options in ways.items():
        frame.to_csv(name, index=False, **options)
    frame.to_parquet("a.parquet")
    frame.to_excel("a.xlsx", index=False)
    Path("a.txt").write_text(frame.to_string(index=False), encoding="utf-8")
    frame[:25].to_csv("part1.csv", index=False)
    frame[25:].iloc[:, ::-1].rename(columns=str.upper).to_csv("part2.csv", index=False)
    found = []
    for name in [*ways, "a.parquet", "a.xlsx", "a.txt", "part*.csv", "-"]:
        for command in (f"fit {name} --y y --max-interaction 1 -o m.json", f"predict m.json {name}"):
            monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path("a.csv").read_bytes())))
            outcome = cli(command)
            assert outcome.status == 0, outcome.err
        found.append(outcome.table.prediction)
    assert_allclose(found, [found[0]] * len(found), atol=1e-9)
    assert np.std(found[0] - y) < 0.12


@pytest.mark.skipif(not PUBLIC.is_dir(), reason="the public tables are not beside the checkout")
@pytest.mark.parametrize(
    ("name", "response", "rows"),
    [
        ("tables/mcycle.csv", "accel", 133),
        ("tables/topo.csv", "z", 52),
        ("raw/mcycle.csv", "accel", 133),
        ("raw/airquality.csv", "ozone", 116),
        ("raw/ustemp.txt", "min.temp", 56),
        ("raw/penguins_raw.csv", "Body Mass (g)", 342),
    ],
)
def test_public_tables(name, response, rows, cli):
    assert cli("fit -o m.json --y", response, PUBLIC / name).status == 0
    assert bf.load("m.json")._fit.models[0].rows == rows


def test_the_example_runs_without_heavy_imports(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "basisfit", "example"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "numpy" in imported
    assert not imported & {"sklearn", "pandas", "matplotlib", "dask"}
    assert "simulated" in done.stderr
    assert "rainfall" in done.stdout
    assert not list(tmp_path.iterdir())
