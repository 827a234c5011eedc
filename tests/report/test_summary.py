import json
import subprocess
import sys

import numpy as np
import pytest

import basisfit as bf
from basisfit.report.summary import Summary
from basisfit.report.wording import length


def test_the_figures_are_those_of_the_truth(rng):
    a, b, idle = rng.uniform(-1, 1, (3, 1500))
    y = a + 3**0.5 * a * b + 0.3 * rng.normal(size=1500)
    weights = np.arange(1500) >= 20
    summary = bf.BasisRegressor().fit({"a": a, "b": b, "idle": idle}, y, weights).summary()
    facts = summary.to_dict()
    [output] = facts["outputs"]
    assert (facts["rows"], facts["rows_read"], facts["rows_dropped"]) == (1480, 1500, 20)
    assert [output["rmse"], output["noise_level"]] == pytest.approx([0.3, 0.3], rel=0.06)
    assert [entry["inputs"] for entry in output["contributions"]] == [["a"], ["b"], ["idle"]]
    assert [entry["total"] for entry in output["contributions"]] == pytest.approx([1, 0.5, 0], abs=0.04)
    assert output["interactions"][0]["share"] == pytest.approx(0.5, abs=0.04)
    assert output["determined_by"] == []
    assert "20 dropped" in str(summary)
    assert "leave-one-out" in str(summary)


def test_a_second_output_among_the_inputs_is_flagged(rng):
    a, b = rng.normal(size=(2, 500))
    y = a + b + rng.normal(size=500)
    summary = bf.BasisRegressor().fit({"a": a, "b": b, "twin": y + 0.1 * rng.normal(size=500)}, y).summary()
    assert summary.to_dict()["outputs"][0]["determined_by"] == ["twin"]
    assert "twin alone explains most of y" in str(summary)


def test_cycles_are_named(seasonal):
    assert "along day, with a period of 365.25 days" in str(seasonal[0].summary())


def test_uneven_and_shared_noise_are_named(rng):
    x, groups = rng.uniform(size=600), np.arange(600) // 15
    uneven = bf.BasisRegressor().fit(x[:, None], x + (0.1 + x) * rng.normal(size=600))
    assert uneven.summary().to_dict()["outputs"][0]["noise_range"] == pytest.approx([0.15, 1.05], rel=0.35)
    y = x + rng.normal(size=40)[groups] + rng.normal(size=600)
    assert "shared within groups" in str(bf.BasisRegressor().fit(x[:, None], y, groups=groups).summary())


def test_names_stay_text(mixed):
    model, X, _ = mixed
    summary = model.summary()
    assert all(line.isprintable() and len(line) <= 100 for line in str(summary).split("\n"))
    assert "<script>" not in summary._repr_html_()
    facts = json.loads(json.dumps(summary.to_dict(), allow_nan=False))
    assert [(c["name"], c["kind"]) for c in facts["inputs"]] == list(zip(X, ["number", "date", "label"], strict=True))


def test_a_loaded_model_says_the_same_without_heavy_imports(mixed, tmp_path):
    mixed[0].save(tmp_path / "model.json")
    script = """import sys, basisfit
print(basisfit.load(sys.argv[1]).summary())
assert not {"matplotlib", "scipy.stats", "pandas", "sklearn", "jinja2"} & set(sys.modules)"""
    shown = subprocess.check_output([sys.executable, "-c", script, tmp_path / "model.json"], text=True)
    assert shown.strip() == str(mixed[0].summary())


def test_a_date_is_never_taken_for_an_output(rng):
    X = {"day": np.datetime64("2020-01-01") + np.arange(200), "other": rng.uniform(size=200)}
    summary = bf.BasisRegressor().fit(X, np.arange(200) + rng.normal(size=200)).summary()
    assert summary.to_dict()["outputs"][0]["determined_by"] == []


def test_one_day_is_singular():
    assert [length(1.0000001, "date"), length(7, "date"), length(12, "number")] == ["1 day", "7 days", "12"]


def test_a_fit_that_does_not_predict_says_so(mixed):
    facts = mixed[0].summary().to_dict()
    assert "no better" not in str(Summary(facts))
    facts["outputs"][0] |= {"r_squared": -0.3, "limit": "noise", "validation": "blocks of time"}
    assert "(blocks of time), the fit predicts no better than the mean" in str(Summary(facts))
    assert "limited by the noise" not in str(Summary(facts))
